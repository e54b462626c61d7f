"""Extension modules that know nothing of ironpickle."""

import shutil
import subprocess
import sys
from pathlib import Path

import nanobind
import pytest
from processes import python
from toolchain import PYTHON, SOURCES, Toolchain, in_parallel

NAMES = ["with_nanobind", "with_pybind11", "with_cython"]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Two builds of each module, which differ in a private library."""
    first, second = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("second")
    toolchain, home = Toolchain(), Path(nanobind.__file__).parent
    toolchain.private_libraries(first, 1)
    generated = tmp_path_factory.mktemp("cython") / "with_cython.cpp"
    subprocess.run(
        [
            sys.executable,
            "-m",
            "cython",
            "-3",
            "--cplus",
            SOURCES / "with_cython.pyx",
            "-o",
            generated,
        ],
        check=True,
    )
    runtime = [home / "src/nb_combined.cpp", f"-I{home}/include", f"-I{home}/ext/robin_map/include"]
    sources = [["with_nanobind.cpp", *runtime], ["with_pybind11.cpp"], [generated]]
    in_parallel(
        *[
            lambda name=name, source=source: toolchain.library(
                first / f"{name}.so", *source, "-w", "-lhelper", *PYTHON
            )
            for name, source in zip(NAMES, sources, strict=True)
        ]
    )
    shutil.copytree(first, second, dirs_exist_ok=True)
    toolchain.private_libraries(second, 2)
    return first, second


def sent(name, folder):
    return python(
        f"""
        import {name} as module
        ip.register_pickle_by_value(module)
        send(ip.dumps((module.Tally(5), module.offset, lambda: module.Tally(1).read())))
        """,
        files=[folder],
    )


CHECK = """
    tally, offset, make = got = ip.loads(data)
    assert (tally.read(), offset(), make()) == (1005, 1000, 1001)
"""


@pytest.mark.parametrize("name", NAMES)
def test_it_travels_with_its_libraries_and_then_travels_on(folders, name):
    data = python(CHECK, CHECK, "send(ip.dumps(got))", data=sent(name, folders[1]))
    python(CHECK, data=data)
    python(
        f"import {name}",
        CHECK,
        f"assert type(tally) is {name}.Tally",
        data=data,
        files=[folders[1]],
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_worker_with_another_build_refuses(folders, name):
    data = sent(name, folders[1])
    refuse = f"with raises(ip.IncompatibleError, '{name}', 'another build'): ip.loads(data)"
    python(refuse, f"import {name}", refuse, data=data, files=[folders[0]])
    python(
        "import io; file = io.BytesIO(data); ip.load(file); data = file.read()",
        refuse,
        data=sent(name, folders[0]) + data,
    )


def test_a_package_takes_its_extension_along(folders, tmp_path):
    shutil.copytree(folders[1], tmp_path / "package")
    (tmp_path / "package/__init__.py").write_text(
        "from .with_pybind11 import Tally\ndef read(n): return Tally(n).read()"
    )
    data = python(
        "import package; ip.register_pickle_by_value(package); send(ip.dumps(package.read))",
        files=[tmp_path],
    )
    python("assert ip.loads(data)(2) == 1002", data=data)


def test_it_travels_only_while_it_is_registered_and_its_file_is_the_running_one(folders):
    python(
        """
        import with_cython, with_pybind11
        ip.register_pickle_by_value(with_cython)
        assert len(ip.dumps(with_cython.Tally(1))) > 10_000 > len(ip.dumps([1]))
        ip.unregister_pickle_by_value(with_cython)
        assert len(ip.dumps(with_cython.Tally(1))) < 1000
        os.replace("with_nanobind.so", "with_pybind11.so")
        with raises(ip.SaveError, "rebuilt"):
            ip.register_pickle_by_value(with_pybind11)
        """,
        files=[folders[0]],
    )


FROM_A_PATH = """
import importlib.util

def from_a_path(name):
    spec = importlib.util.spec_from_file_location(name, os.path.abspath(f"built/{name}.so"))
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module

os.mkdir("built")
for name in os.listdir():
    name.endswith(".so") and os.rename(name, f"built/{name}")
"""


@pytest.mark.parametrize("name", NAMES)
def test_one_that_was_loaded_from_a_path_travels_by_itself(folders, name):
    data = python(
        FROM_A_PATH,
        f"""
        module = from_a_path({name!r})
        value = module.Tally(5), module.offset, lambda cls=module.Tally: cls(1).read()
        del module
        gc.collect()
        send(ip.dumps(value))
        """,
        files=[folders[1]],
    )
    python(CHECK, data=python(CHECK, CHECK, "send(ip.dumps(got))", data=data))
    own = f"module = from_a_path({name!r})"
    is_own = "assert type(tally) is module.Tally"
    python(FROM_A_PATH, own, CHECK, is_own, data=data, files=[folders[1]])
    refuse = "with raises(ip.IncompatibleError, 'cannot live in one process'): ip.loads(data)"
    python(FROM_A_PATH, own, refuse, data=data, files=[folders[0]])


def test_modules_that_link_one_library_share_it_on_the_receiver_too(folders):
    data = python(
        FROM_A_PATH,
        "send(ip.dumps([from_a_path(name).offset for name in ('with_cython', 'with_pybind11')]))",
        files=[folders[1]],
    )
    python(
        """
        assert [offset() for offset in ip.loads(data)] == [1000, 1000]
        mapped = {line.split()[-1] for line in open("/proc/self/maps") if "/cache/" in line}
        assert len(mapped) == 4, mapped  # The two modules, libhelper and libdeep.
        """,
        data=data,
    )


def test_a_library_of_an_installed_distribution_stays_behind(folders, tmp_path):
    site = tmp_path / "site-packages"
    shutil.copytree(folders[1], site / "vendor", ignore=shutil.ignore_patterns("with_*"))
    (site / "vendor/__init__.py").touch()
    installed = {"PYTHONPATH": site}
    data = python(
        FROM_A_PATH,
        """
        import ctypes, vendor
        ctypes.CDLL(f"{vendor.__path__[0]}/libhelper.so")
        send(ip.dumps(from_a_path("with_cython").offset))
        """,
        files=[folders[1] / "with_cython.so"],
        env=installed,
    )
    assert (site / "vendor/libhelper.so").read_bytes() not in data
    python("assert ip.loads(data)() == 1000 and 'vendor' in sys.modules", data=data, env=installed)
    python("with raises(ModuleNotFoundError, 'vendor'): ip.loads(data)", data=data)
