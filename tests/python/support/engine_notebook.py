"""One notebook with a C++ cell, run by IPython, whose files are gone before any worker starts."""

import json
import shutil
import textwrap

from once import built_once
from processes import output_of, script

_CPP = """%%cpp
struct Affine : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override {
    ip::Tensor y = x.clone();
    for (double& value : y.values<double>()) value = value * slope + 1;
    return y;
  }
  double slope = 1;
};
"""
_PYTHON = """
import os, threading
import numpy as np, ironpickle as ip

class Model(Affine):
    def __init__(self, slope):
        super().__init__(slope=slope)
        self.first, self.lock = Affine(slope=0.1), threading.Lock()

    def forward(self, x):
        with self.lock:
            return np.sin(super().forward(self.first(x)))

model = Model(3)

def predict(x):
    return model(np.full(1, x, "float64")).item()

ip.install()
"""
_FORGET = """
import shutil
shutil.rmtree(os.environ["XDG_CACHE_HOME"])
os.environ |= {"XDG_CACHE_HOME": "/run/workers", "CXX": "/nonexistent"}
"""
_SHELL = """
import IPython, json
shell = IPython.InteractiveShell.instance(colors="nocolor")
for cell in json.loads(data):
    shell.run_cell(cell).raise_error()
"""
COMMAND = script(_SHELL)
_START = "%load_ext ironpickle", _CPP, _PYTHON


def run_notebook(machine, tmp_path_factory, *cells, command=COMMAND):
    """The cells follow those that define `Affine`, `Model`, `model` and `predict`."""

    def compile_once(folder):
        output_of(COMMAND, json.dumps(_START).encode(), env={"XDG_CACHE_HOME": folder / "cache"})

    home = tmp_path_factory.mktemp("notebook")
    shutil.copytree(built_once(tmp_path_factory, "cell", compile_once) / "cache", home / "cache")
    every = [*_START, _FORGET, *map(textwrap.dedent, cells)]
    return machine.run(command, json.dumps(every), home=home, seconds=400)
