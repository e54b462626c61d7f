import functools
import os
import subprocess
import sysconfig
import types

import pytest
from once import built_once
from toolchain import IRONPICKLE, PYTHON, ROOT, TOOLCHAINS, Toolchain, in_parallel

import ironpickle as ip


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """OpenBLAS's threads spin as NumPy is imported, which costs each fresh process a third more."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"


@pytest.fixture(scope="session", autouse=True)
def no_word_of_the_gil():
    """A free-threaded Python says that we have turned it on, and some tests read all of stderr."""
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        os.environ["PYTHONWARNINGS"] = "ignore:The global interpreter lock:RuntimeWarning"


@pytest.fixture(scope="session")
def libraries(tmp_path_factory):
    def build(folder):
        library, shapes = Toolchain().library, ROOT / "examples/shapes/module.cpp"
        in_parallel(
            lambda: library(folder / "libkit.so", "kit.cpp", *IRONPICKLE),
            lambda: library(folder / "shapes.so", shapes, *PYTHON, *IRONPICKLE),
        )

    folder = built_once(tmp_path_factory, "libraries", build)
    return folder / "libkit.so", folder / "shapes.so"


@pytest.fixture(scope="session")
def kit_file(libraries):
    return libraries[0]


@pytest.fixture(scope="session")
def shapes_file(libraries):
    return libraries[1]


@pytest.fixture(scope="session")
def kit(kit_file):
    return ip.load_plugin(kit_file)


@pytest.fixture(scope="session")
def build_with(tmp_path_factory):
    """Two builds of the plugin "base", each in a folder with its libraries, and a host."""

    def build(toolchain, folder):
        in_parallel(
            lambda: toolchain.base_plugin(folder / "first", 1),
            lambda: toolchain.base_plugin(folder / "second", 2),
            lambda: toolchain.host(folder / "host", 1),
        )
        toolchain.library(
            folder / "first/libderived.so", "derived.cpp", "-lhelper", "-lbase", *IRONPICKLE
        )

    def built_with(toolchain):
        folder = built_once(tmp_path_factory, str(toolchain), functools.partial(build, toolchain))
        return types.SimpleNamespace(
            toolchain=toolchain,
            first=folder / "first",
            second=folder / "second",
            host=folder / "host",
        )

    return built_with


@pytest.fixture(
    params=[
        pytest.param(toolchain, marks=() if toolchain == Toolchain() else pytest.mark.slow)
        for toolchain in TOOLCHAINS
    ],
    ids=str,
)
def builds(request, build_with):
    return build_with(request.param)


@pytest.fixture
def build(build_with):
    """For what does not depend on the toolchain."""
    return build_with(Toolchain())


@pytest.fixture
def compilations(monkeypatch):
    commands, run = [], subprocess.run

    def record(command, **options):
        if "-shared" in command and "-###" not in command:
            commands.append(command)
        return run(command, **options)

    monkeypatch.setattr(subprocess, "run", record)
    return commands
