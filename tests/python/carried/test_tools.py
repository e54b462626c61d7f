"""What real tools build reaches a process that has no compiler, and none of the sender's files."""

import pickle
import shutil

import pytest
from processes import NO_COMPILER, python, sent_by
from scenarios.tools_models import PACKAGE, SCENARIOS, START
from toolchain import PYTHON, Toolchain
from user_packages import EDIT, write

SEND = "send(pickle.dumps((ip.dumps(model), x, model(x))))"
CHECK = """
    message, x, expected = pickle.loads(data)
    model = pickle.loads(message)
    assert model(x).tolist() == expected.tolist() != x.tolist()
"""


@pytest.mark.parametrize(
    "name",
    [
        "package",
        pytest.param("%%cython", marks=pytest.mark.slow),
        pytest.param("pyximport", marks=pytest.mark.slow),
    ],
)
def test_it_arrives_and_travels_on(name):
    relayed = python(CHECK, SEND, data=sent_by(SCENARIOS[name], SEND), env=NO_COMPILER)
    python(CHECK, data=relayed, env=NO_COMPILER)


def test_a_spawn_pool_runs_a_package_whose_folder_it_cannot_see():
    python(
        SCENARIOS["package"],
        """
        import multiprocessing
        ip.install()
        os.mkdir("empty")
        home, sys.path[:] = os.getcwd(), [one for one in sys.path if one not in ("", os.getcwd())]
        os.chdir("empty")
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            sys.path.insert(0, home)
            assert pool.apply(importlib.util.find_spec, ["signals"]) is None
            assert pool.map(model, range(3)) == [3, 4.5, 6] == [*map(model, range(3))]
            assert type(pool.apply(signals.Model)) is signals.Model
        """,
    )


def test_a_compiled_module_on_the_path_needs_carry_and_the_error_says_so():
    data = sent_by(START, PACKAGE, "from signals import _fast; send(ip.dumps(_fast.offset))")
    python("with raises(ip.LoadError, 'carry(signals'): ip.loads(data)", data=data)


def test_a_rebuilt_module_of_functions_replaces_the_old_one_which_goes_on_working():
    first = sent_by(SCENARIOS["package"], "model(x); send(ip.dumps((model, signals._fast.offset)))")
    second = sent_by(SCENARIOS["package"], "build(4); send(ip.dumps(model))")
    again = python(
        """
        first, second = pickle.loads(data)
        model, offset = ip.loads(first)
        assert model(0) == 3
        assert ip.loads(second)(0) == 6 and offset() == 2
        send(ip.dumps(offset))
        assert ip.loads(first)[0](0) == 3
        """,
        data=pickle.dumps([first, second]),
    )
    python("assert ip.loads(data)() == 2", data=again)


def test_a_module_for_another_python_is_refused_before_it_is_opened():
    data = sent_by(
        "from ironpickle._carried import python_abi",
        "python_abi._OURS = 'cpython-39-x86_64-linux-gnu'",
        SCENARIOS["package"],
        "send(ip.dumps(model))",
    )
    python(
        """
        import sysconfig
        ours = sysconfig.get_config_var("SOABI")
        with raises(ip.IncompatibleError, "signals._fast", "cpython-39", ours):
            ip.loads(data)
        assert "signals._fast" not in sys.modules
        """,
        data=data,
    )


@pytest.mark.slow
def test_an_edit_reaches_a_cython_module_that_has_imported_the_old_version():
    data = sent_by(
        START,
        """
        import pyximport
        write("lab/__init__.py", ""), write("settings.py", "GAIN = 2")
        write("lab/fast.pyx", "from settings import GAIN\\ndef gain(): return GAIN")
        pyximport.install(build_dir=os.path.abspath("built"), language_level=3)
        import lab.fast
        ip.carry()
        first = ip.dumps(lab.fast.gain)
        write("settings.py", "GAIN = 3")
        send(pickle.dumps([first, ip.dumps(lab.fast.gain)]))
        """,
    )
    python("assert [ip.loads(one)() for one in pickle.loads(data)] == [2, 3]", data=data)


def test_an_edit_of_python_alone_neither_loads_a_library_again_nor_loses_a_submodule(tmp_path):
    source = """
        #include <Python.h>
        extern "C" [[gnu::visibility("default")]] int count() { static int calls; return ++calls; }
        static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "lab._core"};
        PyMODINIT_FUNC PyInit__core() {
          PyObject* module = PyModule_Create(&definition);
          PyObject* inner = PyImport_AddModule("lab._core.inner");
          PyModule_AddIntConstant(inner, "ONE", 1);
          PyModule_AddObjectRef(module, "inner", inner);
          return module;
        }"""
    package = """
        import ctypes
        from ._core.inner import ONE
        def get(): return ONE, 10, ctypes.CDLL(__path__[0] + "/libcount.so").count()
        """
    write(tmp_path, {"core.cpp": source, "lab/__init__.py": package})
    built = Toolchain().library(tmp_path / "lab/_core.so", tmp_path / "core.cpp", "-w", *PYTHON)
    shutil.copy(built, tmp_path / "lab/libcount.so")
    data = python(
        EDIT,
        """
        import lab
        ip.carry(lab, data="lib*.so")
        first = ip.dumps(lab.get)
        edit("lab/__init__.py", "10", "20")
        send(pickle.dumps([first, ip.dumps(lab.get)]))
        """,
        files=[tmp_path],
    )
    check = "assert [ip.loads(one)() for one in pickle.loads(data)] == [(1, 10, 1), (1, 20, 2)]"
    python(check, data=data)
