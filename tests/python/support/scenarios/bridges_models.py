"""Notebook cells that each build with a real tool, in the current folder, and define a `model` and
its input `x`.

A library or a module that is loaded by its path needs no call of ours. SWIG's module imports its
compiled part by name, so its folder is on `sys.path`, and that cell calls `carry`.
"""

_START = """
import importlib.util, os, subprocess, sys, sysconfig
from pathlib import Path
import numpy as np

x = np.linspace(-1, 1, 8)
CXX = "clang++" if "clang" in os.environ.get("CXX", "") else "g++"

def build(output, name, source, *flags, compiler=CXX, first=(), sources=None):
    '''`first` is a command that writes `sources` from the source. A build that is there stays.'''
    if not Path(output).exists():
        Path(output).parent.mkdir(exist_ok=True)
        Path(name).write_text(source)
        options = ["-O0", "-w", "-shared", "-fPIC", "-I" + sysconfig.get_path("include")]
        compiling = [compiler, *options, "-o", output, *(sources or [name]), *flags]
        for command in filter(None, [first, compiling]):
            subprocess.run(command, check=True, stdout=sys.stderr)
    return output

def load(name, path):
    spec = importlib.util.spec_from_file_location(name, os.path.abspath(path))
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module
"""

_FILTER = """
DECLARATIONS = '''
typedef struct { int size; double *taps; double (*shape)(double); const char *name; } filter;
void filter_apply(const filter *f, const double *x, double *y, int count);
'''
SOURCE = DECLARATIONS + '''
void filter_apply(const filter *f, const double *x, double *y, int count) {
  for (int i = 0; i < count; ++i) {
    double sum = f->name[0];
    for (int j = 0; j < f->size && j <= i; ++j) sum += f->taps[j] * x[i - j];
    y[i] = f->shape(sum);
  }
}
'''
"""
_LIBRARY = """
build("built/libfilter.so", "filter.cpp", 'extern "C" {' + SOURCE + "}")
"""
_CFFI_MODEL = """
class Smooth:
    def __init__(self, taps):
        self.taps, self.name = ffi.new("double[]", taps), ffi.new("char[]", b"smooth")
        self.shape = shape
        self.filter = ffi.new("filter *", [len(taps), self.taps, self.shape, self.name])

    def __call__(self, x):
        y = np.empty_like(x)
        source, target = ffi.from_buffer("double[]", x), ffi.from_buffer("double[]", y)
        lib.filter_apply(self.filter, source, target, len(x))
        return y

model = Smooth([0.5, 0.25])
"""

_SCALE = """
CLASSES = '''
enum Mode { fast, exact };
struct Scale {
  explicit Scale(double factor) : factor(factor) {}
  virtual ~Scale() {}
  virtual double one(double x) { return factor * x; }
  double run(double x) { return one(x) + 1; }
  static int version() { return 3; }
  double factor;
  int calls = 0;
};
struct Opaque {
  explicit Opaque(int secret) : secret(secret) {}
  virtual ~Opaque() {}
  virtual int tell() { return secret; }
  int ask() { return tell(); }
  int secret;
};
struct Derived : Opaque {
  Derived() : Opaque(1) {}
};
double twice(double x) { return 2 * x; }
'''
"""
_SUBCLASS = """
class Shifted(native.Scale):
    def __init__(self, shift):
        super().__init__(3.0)
        self.shift = shift

    def one(self, x):
        return super().one(x) + self.shift

    def __call__(self, x):
        return np.array([native.twice(self.run(one)) for one in x])

model = Shifted(0.5)
"""

_CELLS = {
    "ctypes": _FILTER
    + _LIBRARY
    + """
import ctypes

Shape = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)

class Filter(ctypes.Structure):
    _fields_ = [
        ("size", ctypes.c_int),
        ("taps", ctypes.POINTER(ctypes.c_double)),
        ("shape", Shape),
        ("name", ctypes.c_char_p),
    ]

lib = ctypes.CDLL("./built/libfilter.so")
vector = np.ctypeslib.ndpointer("float64", ndim=1, flags="C")
lib.filter_apply.argtypes = [ctypes.POINTER(Filter), vector, vector, ctypes.c_int]
lib.filter_apply.restype = None

class Smooth:
    def __init__(self, taps):
        array = (ctypes.c_double * len(taps))(*taps)
        self.filter = Filter(len(taps), array, Shape(lambda value: value / 2), b"smooth")

    def __call__(self, x):
        y = np.empty_like(x)
        lib.filter_apply(self.filter, x, y, len(x))
        return y

model = Smooth([0.5, 0.25])
""",
    "cffi ABI": _FILTER
    + _LIBRARY
    + """
import cffi

ffi = cffi.FFI()
ffi.cdef(DECLARATIONS)
lib = ffi.dlopen("./built/libfilter.so")
shape = ffi.callback("double(double)", lambda value: value / 2)
"""
    + _CFFI_MODEL,
    "cffi compiled": _FILTER
    + """
import cffi

path = "built/_filter" + sysconfig.get_config_var("EXT_SUFFIX")
if not Path(path).exists():
    builder = cffi.FFI()
    builder.cdef(DECLARATIONS + '''
        extern "Python" double halve(double);
        double halve_twice(double);
        typedef struct { int shown; ...; } partial;
        void hide_pointer(partial *);
    ''')
    builder.set_source("_filter", SOURCE + '''
        static double halve(double);
        static double halve_twice(double x) { return halve(halve(x)); }
        typedef struct { void *hidden; int shown; } partial;
        static void hide_pointer(partial *p) { p->hidden = malloc(1); }
    ''', extra_compile_args=["-O0"])
    builder.compile("built")
native = load("_filter", path)
ffi, lib = native.ffi, native.lib

@ffi.def_extern()
def halve(value):
    return value / 2

shape = lib.halve
"""
    + _CFFI_MODEL,
    "f2py": """
import numpy.f2py

parts = numpy.f2py.get_include()
native = load("solver", build("built/solver.so", "solver.f90", '''
subroutine twice(x, y, n)
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  y = 2 * x
end
module physics
  real(8) :: gravity = 9.75
contains
  function weight(mass)
    real(8) :: mass, weight
    weight = gravity * mass
  end
end
''', "-I" + parts, "-I" + np.get_include(), compiler="gfortran",
    first=[sys.executable, "-m", "numpy.f2py", "--quiet", "solver.f90", "-m", "solver"],
    sources=["solver.f90", "solver-f2pywrappers2.f90", "solvermodule.c",
             parts + "/fortranobject.c"]))

class Weigh:
    def __init__(self):
        self.twice, self.physics = native.twice, native.physics

    def __call__(self, x):
        return self.twice(x) + self.physics.weight(2.0)

model = Weigh()
""",
    "SWIG subclass": _SCALE
    + """
INTERFACE = '''
%feature("director") Scale;
%feature("director") Opaque;
%inline %{''' + CLASSES + '''
int counter = 0;
int *raw() { return &counter; }
%}
'''
build("./_scales.so", "scales.i", '%module(directors="1") scales' + INTERFACE + '''
%extend Scale {
%pythoncode %{
def __getstate__(self):
    return self.factor, self.calls

def __setstate__(self, state):
    self.__init__(state[0])
    self.calls = state[1]
%}
}
''', first=["swig", "-c++", "-python", "scales.i"], sources=["scales_wrap.cxx"])
sys.path.insert(0, os.getcwd())
import ironpickle
import scales as native

ironpickle.carry()
"""
    + _SUBCLASS,
    "Boost.Python subclass": _SCALE
    + """
native = load("boosted", build("built/boosted.so", "boosted.cpp", '''
#define BOOST_BIND_GLOBAL_PLACEHOLDERS
#define BOOST_ALLOW_DEPRECATED_HEADERS
#include <boost/python.hpp>
namespace py = boost::python;
''' + CLASSES + '''
struct PyScale : Scale, py::wrapper<Scale> {
  using Scale::Scale;
  double one(double x) override {
    if (py::override found = get_override("one")) return found(x);
    return Scale::one(x);
  }
  double own_one(double x) { return Scale::one(x); }
};
struct PyOpaque : Opaque, py::wrapper<Opaque> {
  using Opaque::Opaque;
  int tell() override { return get_override("tell")(); }
};
struct Suite : py::pickle_suite {
  static py::tuple getinitargs(const Scale& it) { return py::make_tuple(it.factor); }
  static py::tuple getstate(const Scale& it) { return py::make_tuple(it.calls); }
  static void setstate(Scale& it, py::tuple state) { it.calls += py::extract<int>(state[0]); }
};
BOOST_PYTHON_MODULE(boosted) {
  py::def("twice", twice);
  py::class_<PyOpaque, boost::noncopyable>("Opaque", py::init<int>())
      .def("ask", &Opaque::ask)
      .def_readonly("secret", &Opaque::secret);
  py::class_<Derived, py::bases<Opaque>>("Derived");
  py::scope inside = py::class_<PyScale, boost::noncopyable>("Scale", py::init<double>())
      .def("one", &Scale::one, &PyScale::own_one)
      .def("run", &Scale::run)
      .def("version", &Scale::version).staticmethod("version")
      .def_readwrite("calls", &Scale::calls)
      .def_pickle(Suite());
  py::enum_<Mode>("Mode").value("fast", fast).value("exact", exact);
}
''', "-lboost_python{}{}".format(*sys.version_info)))
"""
    + _SUBCLASS,
    "Cython subclass": """
native = load("typed", build("built/typed.so", "typed.pyx", '''
cdef class Scale:
    cdef public double factor
    cdef public int calls

    def __init__(self, factor):
        self.factor = factor

    cpdef double one(self, double x):
        return self.factor * x

    def run(self, x):
        return self.one(x) + 1

    @staticmethod
    def version():
        return 3

cdef class Opaque:
    cdef readonly int secret
    cdef void *pointer

    def __init__(self, secret):
        self.secret = secret

    cpdef int tell(self):
        return self.secret

    def ask(self):
        return self.tell()

ctypedef fused number:
    int
    double

def twice(number x):
    return 2 * x

class Fused:
    def half(self, number x):
        return x / 2

def adder(more):
    return lambda x: x + more
''', first=[sys.executable, "-m", "cython", "--cplus", "typed.pyx"], sources=["typed.cpp"]))
"""
    + _SUBCLASS,
}

SCENARIOS: dict[str, str] = {name: _START + cell for name, cell in _CELLS.items()}
