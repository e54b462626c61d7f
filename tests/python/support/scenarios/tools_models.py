"""Notebook cells that build with a real tool, in the current folder, and define a `model` and its
input `x`. Only a package on the sender's path needs a call of ours.

The cells of torch and Paddle define `build(factor, name)` too, which builds an edited operator.
"""

START = """
import importlib, importlib.util, os, pathlib, subprocess, sys, sysconfig
import numpy as np

x = np.linspace(-1, 1, 8, dtype="float32").reshape(2, 4)
os.environ.update(CFLAGS="-O0 -g0", TORCH_EXTENSIONS_DIR=os.path.abspath("built"))

def write(path, text):
    '''A file that has this text stays as it is, so that no tool builds it again.'''
    if not (file := pathlib.Path(path)).exists() or file.read_text() != text:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return path
"""

_FROM_A_PATH = """
def from_a_path(name, source, *flags):
    output, include = os.path.abspath(f"built/{name}.so"), sysconfig.get_path("include")
    command = ["g++", "-std=c++17", "-w", "-shared", "-fPIC", "-fvisibility=hidden", f"-I{include}"]
    command += [write(f"built/{name}.cpp", source), *flags, "-o", output]
    os.path.exists(output) or subprocess.run(command, check=True)
    spec = importlib.util.spec_from_file_location(name, output)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module
"""

# The C++ has the gradient of `scale`, and Python has that of `cube`.
TORCH_SOURCE = """
torch::Tensor scaled(const torch::Tensor& x) { return x * FACTOR; }
"""
TORCH_OPERATORS = """
struct Scale : torch::autograd::Function<Scale> {
  static torch::Tensor forward(torch::autograd::AutogradContext*, const torch::Tensor& x) {
    return scaled(x);
  }
  static torch::autograd::tensor_list backward(torch::autograd::AutogradContext*,
                                               torch::autograd::tensor_list gradients) {
    return {gradients[0] * (FACTOR + 0.5)};  // Only this library would give that.
  }
};

TORCH_LIBRARY(SPACE, library) {
  library.def("scale(Tensor x) -> Tensor", [](const torch::Tensor& x) { return Scale::apply(x); });
  library.def("cube(Tensor x) -> Tensor");
}
TORCH_LIBRARY_IMPL(SPACE, CPU, library) {
  library.impl("cube", [](const torch::Tensor& x) { return x * x * x; });
}
"""
TORCH_BUILD = f"""
import torch
from torch.utils.cpp_extension import load, load_inline

def build(factor, name="mine", has_operators=True):
    source = {TORCH_SOURCE!r} + {TORCH_OPERATORS!r} * has_operators
    source = source.replace("FACTOR", str(factor)).replace("SPACE", name)
    return load_inline(name, source, functions=["scaled"], extra_cflags=["-O0", "-g0"])

def add_formulas(name):
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    def backward(ctx, gradient):
        return gradient * 3.25 * ctx.saved_tensors[0] ** 2

    torch.library.register_autograd(f"{{name}}::cube", backward, setup_context=setup_context)
    torch.library.register_fake(f"{{name}}::cube", lambda x: torch.empty_like(x))
"""

PADDLE_SOURCE = """
#include <paddle/extension.h>

std::vector<paddle::Tensor> forward(const paddle::Tensor& x) {
  return {paddle::experimental::scale(x, FACTOR, 0, true)};
}
std::vector<paddle::Tensor> backward(const paddle::Tensor& gradient) {
  return {paddle::experimental::scale(gradient, FACTOR + 0.5, 0, true)};
}

PD_BUILD_OP(NAME).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(forward));
PD_BUILD_GRAD_OP(NAME)
    .Inputs({paddle::Grad("Out")})
    .Outputs({paddle::Grad("X")})
    .SetKernelFn(PD_KERNEL(backward));
"""
PADDLE_BUILD = f"""
import paddle
from paddle.utils.cpp_extension import load

def build(factor, name="my_scale"):
    source = {PADDLE_SOURCE!r}.replace("FACTOR", str(factor)).replace("NAME", name)
    sources = [write(f"built/{{name}}/operator.cc", source)]
    return getattr(load(name, sources, ["-O0", "-g0"], build_directory=f"built/{{name}}"), name)
"""

PACKAGE = '''
write("signals/__init__.py", "from .model import Model")
write("signals/settings.py", """
import importlib.resources, json

def gain():
    return json.loads((importlib.resources.files("signals") / "data/gain.json").read_text())
""")
write("signals/data/gain.json", "1.5")
write("signals/steps/__init__.py", "")
write("signals/steps/shift.py", """
from .. import _fast

def shift(x):
    return x + _fast.offset()
""")
write("signals/model.py", """
from . import settings

class Model:
    def __call__(self, x):
        from .steps.shift import shift
        return shift(x) * settings.gain()
""")
write("fast.cpp", """
#include <Python.h>
static PyObject* offset(PyObject*, PyObject*) { return PyFloat_FromDouble(OFFSET); }
static PyMethodDef methods[] = {{"offset", offset, METH_NOARGS, nullptr}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "signals._fast", nullptr, 0, methods};
PyMODINIT_FUNC PyInit__fast() { return PyModuleDef_Init(&module); }
""")

def build(offset):
    output = "signals/_fast" + sysconfig.get_config_var("EXT_SUFFIX")
    flags = ["-shared", "-fPIC", f"-DOFFSET={offset}", "-I" + sysconfig.get_path("include")]
    compiler = "clang++" if "clang" in os.environ.get("CXX", "") else "g++"
    subprocess.run([compiler, *flags, "fast.cpp", "-o", output], check=True)

build(2)
sys.path.insert(0, os.getcwd())
'''

_CELLS = {
    "load_inline": TORCH_BUILD
    + """
inline = build(2)
add_formulas("mine")

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)

    def forward(self, x):
        return inline.scaled(torch.ops.mine.cube(torch.ops.mine.scale(self.linear(x))))

model = Net()
""",
    "load": TORCH_BUILD
    + """
source = '''
#include <ATen/core/Tensor.h>
#include <torch/library.h>
TORCH_LIBRARY(loaded, library) {
  library.def("triple(Tensor x) -> Tensor", [](const at::Tensor& x) { return x.mul(3); });
}
'''
load("loaded", [write("loaded.cpp", source)], ["-O0", "-g0"], is_python_module=False)

def model(x):
    return torch.ops.loaded.triple(x)
""",
    "custom operator": PADDLE_BUILD
    + """
my_scale = build(2)

class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = paddle.nn.Linear(4, 4)

    def forward(self, x):
        return my_scale(self.linear(x))

model = Net()
""",
    "%%cython": """
from IPython.core.interactiveshell import InteractiveShell

os.environ["IPYTHONDIR"] = os.environ["XDG_CACHE_HOME"] = os.path.abspath("built")
notebook = sys.modules["__main__"]
shell = InteractiveShell.instance()
sys.modules["__main__"] = notebook
shell.run_line_magic("load_ext", "cython")
shell.run_cell_magic("cython", "", '''
cdef class Scale:
    cdef double factor
    def __init__(self, factor):
        self.factor = factor
    def __call__(self, x):
        return x * self.factor

def shift(x):
    return x + 1
''')
scale, shift = shell.user_ns["Scale"](3), shell.user_ns["shift"]

def model(x):
    return shift(scale(x))
""",
    "pyximport": """
import pyximport

write("squares.pyx", "def square(x):\\n    return x * x")
sys.path.insert(0, os.getcwd())
pyximport.install(build_dir=os.path.abspath("built"), language_level=3)

def model(x):
    import squares
    return squares.square(x)

model(x)
""",
    "pybind11 from a path": _FROM_A_PATH
    + """
import pybind11

model = from_a_path("halves", '''
#include <pybind11/pybind11.h>
namespace py = pybind11;
PYBIND11_MODULE(halves, m) { m.def("half", [](py::object x) { return x / py::int_(2); }); }
''', "-I" + pybind11.get_include()).half
""",
    "nanobind from a path": _FROM_A_PATH
    + """
import nanobind

home = pathlib.Path(nanobind.__file__).parent
model = from_a_path("thirds", '''
#include <nanobind/nanobind.h>
NB_MODULE(thirds, m) { m.def("third", [](nanobind::object x) { return x / nanobind::int_(3); }); }
''', home / "src/nb_combined.cpp", f"-I{home}/include", f"-I{home}/ext/robin_map/include").third
""",
    "package": PACKAGE
    + """
import ironpickle, signals

ironpickle.carry(data=["data/*.json"])
model = signals.Model()
""",
}

SCENARIOS = {name: START + cell for name, cell in _CELLS.items()}
