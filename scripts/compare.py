"""Prints the table of docs/comparison.md: which serializers can send which models to a worker.

Run it after `make test-full`, whose scenarios, frameworks and example plugin it uses. Each cell has
a sender and a worker of its own, forked from a process that has only imported the framework. A
row's senders share a folder, so that a tool builds once. That is deleted before the workers start,
and each worker is given only the bytes.
"""

import argparse
import concurrent.futures
import importlib
import importlib.metadata
import linecache
import multiprocessing
import os
import pickle
import re
import runpy
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import traceback
import types
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy
import pybind11

ROOT = Path(__file__).resolve().parents[1]
PLUGIN = ROOT / "build/release/examples/liblayers.so"
# A sender may have a model to download.
SECONDS_TO_SEND, SECONDS_TO_RECEIVE = 600, 30

# By framework: the label of each row, and the name of its scenario.
ROWS = {
    "plain": {
        "A notebook class": "notebook class",
        "A notebook class with an `RLock`": "lock",
        "A subclass of a plugin's C++ layer ¹": "plugin subclass",
        "A subclass of somebody's pybind11 class": "pybind11 subclass",
        "Your package, with a data file and an extension ³": "package",
        "A `%%cython` cell": "%%cython",
        "pyximport": "pyximport",
        "A subclass of a Cython class": "Cython subclass",
        "A pybind11 module from a path": "pybind11 from a path",
        "A nanobind module from a path": "nanobind from a path",
        "ctypes: your library, a structure and a callback": "ctypes",
        "cffi: the same, in ABI mode": "cffi ABI",
        "cffi: the same, compiled": "cffi compiled",
        "f2py": "f2py",
        "A subclass of a SWIG class ³": "SWIG subclass",
        "A subclass of a Boost.Python class": "Boost.Python subclass",
    },
    "torch": {
        "PyTorch: DistilBERT": "distilbert",
        "PyTorch: a notebook module": "notebook module",
        "PyTorch: closure hooks": "closure hooks",
        "PyTorch: a custom autograd function": "autograd function",
        "PyTorch: a module that holds a C++ layer ¹": "native layer",
        "PyTorch: parametrizations": "parametrization",
        "PyTorch: `torch.jit.script`": "scripted",
        "PyTorch: `torch.compile` of nested notebook modules": "compiled",
        "PyTorch: `module.compile()` ²": "compiled in place",
        "PyTorch: the module of `torch.export`": "exported",
        "PyTorch: a `torch.library.custom_op`": "custom_op",
        "PyTorch: a class that is registered as a pytree": "pytree",
        "PyTorch: `load_inline`, with operators": "load_inline",
        "PyTorch: an operator from `load`": "load",
    },
    "paddle": {
        "Paddle: a notebook SE-ResNet": "se_resnet",
        "Paddle: an LSTM": "lstm",
        "Paddle: layer hooks": "hooks",
        "Paddle: `to_static`, after a call": "to_static_decorator_after_a_run",
        "Paddle: a `TranslatedLayer`": "translated_layer",
        "Paddle: a custom operator": "custom operator",
    },
    "keras": {
        "Keras: a `Sequential` of stock layers": "sequential",
        "Keras: a subclassed model": "subclassed, mid-training",
        "Keras: a custom loss and metric": "custom loss, metric and schedule",
    },
    "keras on jax": {"Keras: a subclassed model, on JAX": "subclassed, mid-training"},
    "keras on torch": {"Keras: a subclassed model, on PyTorch": "subclassed, mid-training"},
    "jax": {
        "JAX: a training step of an equinox module": "equinox",
        "JAX: the same, of a subclass of flax's `TrainState`": "flax.linen",
        "JAX: the same, of a flax.nnx module": "flax.nnx",
        "JAX: the gradient of a `custom_vjp`": "custom_vjp",
    },
}
# The options to try for each, of which the best result counts.
SERIALIZERS: dict[str, list[dict[str, Any]]] = {
    "pickle": [{}],
    "cloudpickle": [{}],
    "dill": [{"recurse": True}, {}],
    "ironpickle": [{}],
}
PASSED = "✓"
BEST_FIRST = [PASSED, "refused", "error on worker", "**wrong value**", "**crash**", "**hang**"]
NOTES = """\
✓: a fresh process without the sender's files gave bit-identical output. Refused: saving
raised. No model has a `__getstate__`, a `get_config` or a reducer of its own. Made by
`scripts/compare.py`, with
{versions}.

¹ ironpickle's classes carry their plugin under any pickler. ² With a backend that shows in the
output, so that dropping it gives a wrong value. ³ After `ironpickle.carry()`."""


class Outcome(NamedTuple):
    verdict: str
    # What the next step needs, or else the reason for the verdict.
    value: Any


def output_of(framework: str, model: Any, x: Any) -> object:
    """The input and the output are NumPy's, so that only the model is being judged."""
    if framework == "torch":
        y = model(sys.modules["torch"].from_numpy(x))
        y = getattr(y, "last_hidden_state", y).detach()
    elif framework == "paddle":
        sys.modules["paddle"].seed(1)
        y = model(sys.modules["paddle"].to_tensor(x))
    elif framework.startswith("keras"):
        y = sys.modules["keras"].ops.convert_to_numpy(model(x))
    else:
        y = model(x)
    array = numpy.asarray(y)
    return str(array.dtype), array.shape, array.tobytes()


def send(framework: str, cell: str, serializer: str, options: dict[str, Any]) -> Outcome:
    signal.alarm(SECONDS_TO_SEND)
    shutil.copy(PLUGIN, ".")
    linecache.cache["<cell>"] = len(cell), None, cell.splitlines(keepends=True), "<cell>"
    notebook = vars(sys.modules["__main__"])
    exec(compile(cell, "<cell>", "exec"), notebook)
    dumps = importlib.import_module(serializer).dumps
    try:
        data = dumps(notebook["model"], protocol=5, **options)
    except Exception as error:
        return Outcome("refused", repr(error))
    x = numpy.asarray(notebook["x"])
    return Outcome(PASSED, (data, x, output_of(framework, notebook["model"], x)))


def receive(framework: str, serializer: str, data: bytes, x: Any, expected: object) -> Outcome:
    signal.alarm(SECONDS_TO_RECEIVE)
    os.environ.update(HF_HOME="hub", HF_HUB_CACHE="hub", HF_HUB_OFFLINE="1")
    loads = importlib.import_module(serializer).loads
    try:
        output = output_of(framework, loads(data), x)
    except Exception as error:
        return Outcome("error on worker", repr(error))
    return Outcome(PASSED if output == expected else "**wrong value**", "")


def in_own_process(step: Callable[[], Outcome], home: str) -> Outcome:
    """With an empty `__main__`, in that folder. Raises if the scenario itself is broken."""
    with tempfile.TemporaryFile() as answer:
        if (child := os.fork()) == 0:
            try:
                os.chdir(home)
                os.environ["XDG_CACHE_HOME"] = home
                sys.modules["__main__"] = types.ModuleType("__main__")
                for stream in (sys.stdout, sys.stderr):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
                pickle.dump(tuple(step()), answer)
            except BaseException:
                pickle.dump(("broken", traceback.format_exc()), answer)
            finally:
                answer.flush()
                os._exit(0)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code != 0:
            return Outcome("**hang**" if code == -signal.SIGALRM else "**crash**", f"status {code}")
        answer.seek(0)
        outcome = Outcome(*pickle.load(answer))
    if outcome.verdict == "broken":
        raise RuntimeError(f"a scenario failed by itself:\n{outcome.value}")
    return outcome


def judge(framework: str, serializer: str, sent: list[Outcome]) -> Outcome:
    outcomes = []
    for outcome in sent:
        if outcome.verdict == PASSED:
            with tempfile.TemporaryDirectory() as home:
                step = partial(receive, framework, serializer, *outcome.value)
                outcome = in_own_process(step, home)
        if outcome.verdict == PASSED:
            return outcome
        outcomes.append(outcome)
    return min(outcomes, key=lambda one: BEST_FIRST.index(one.verdict))


def rows_of(framework: str, cells: dict[str, str], installed: str) -> list[str]:
    """Runs in a new interpreter. The reason for each failure goes to stderr."""
    sys.path.append(installed)
    imports = {"plain": [], "torch": ["torch", "torch._dynamo", "transformers.modeling_utils"]}
    package, _, backend = framework.partition(" on ")
    os.environ["KERAS_BACKEND"] = backend or "tensorflow"
    for name in imports.get(framework, [package]):
        importlib.import_module(name)
    rows = []
    for label, cell in cells.items():
        with tempfile.TemporaryDirectory() as home:
            sent = {
                name: [
                    in_own_process(partial(send, framework, cell, name, one), home) for one in each
                ]
                for name, each in SERIALIZERS.items()
            }
        outcomes = {name: judge(framework, name, each) for name, each in sent.items()}
        for name, (verdict, reason) in outcomes.items():
            if verdict != PASSED:
                print(f"{label}, {name}: {verdict}: {reason[:200]}", file=sys.stderr)
        rows.append(row([label, *(one.verdict for one in outcomes.values())]))
    return rows


def row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def cells_of(framework: str) -> dict[str, str]:
    cells: dict[str, str] = {}
    for group in ("bridges", "tools", framework.partition(" on ")[0]):
        path = ROOT / f"tests/python/support/scenarios/{group}_models.py"
        found = runpy.run_path(str(path))
        cells |= found["SCENARIOS"] | found.get("COMPARED", {})
    return {label: cells[name] for label, name in ROWS[framework].items()}


def build_vendor_module(folder: str) -> None:
    includes = [f"-isystem{one}" for one in (sysconfig.get_path("include"), pybind11.get_include())]
    source = str(ROOT / "tests/python/support/native/vendor_pybind11.cpp")
    flags = ["-std=c++20", "-shared", "-fPIC", "-fvisibility=hidden", *includes]
    subprocess.run(["g++", *flags, source, "-o", f"{folder}/vendor.so"], check=True)


def table() -> str:
    # Thread pools do not survive a fork. The senders share one download of the pretrained model.
    os.environ.update(OMP_NUM_THREADS="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as installed,
        concurrent.futures.ProcessPoolExecutor(2, spawn, max_tasks_per_child=1) as pool,
    ):
        build_vendor_module(installed)
        jobs = [pool.submit(rows_of, one, cells_of(one), installed) for one in ROWS]
        rows = [line for job in jobs for line in job.result()]
    packages = ["cloudpickle", "dill", "torch", "paddlepaddle", "keras", "jax"]
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    head = [row(["Model", *SERIALIZERS]), "|---" * (1 + len(SERIALIZERS)) + "|"]
    return "\n".join([*head, *rows, "", NOTES.format(versions=versions)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="also replace the page's table")
    write = parser.parse_args().write
    page = ROOT / "docs/comparison.md"
    place = re.compile(r"(?<=<!-- compare -->).*?(?=<!-- /compare -->)", re.DOTALL)
    if write and not place.search(page.read_text()):
        sys.exit(f"{page} has no place for it. Add <!-- compare --> and <!-- /compare -->.")
    if not PLUGIN.exists():
        sys.exit(f"{PLUGIN} is missing. Build it with `make`.")
    text = table()
    print(text)
    if write:
        page.write_text(place.sub(lambda _: f"\n{text}\n", page.read_text(), count=1))


if __name__ == "__main__":
    main()
