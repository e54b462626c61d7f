"""The other versions of Python, each in a conda environment that has this tree installed."""

import functools
import importlib.metadata
import sys

from environments import environment, pip_install
from once import built_once
from toolchain import ROOT

VERSIONS = "3.11", "3.12", "3.13", "3.14"
THIS = "{}.{}".format(*sys.version_info)
# In this process's versions, so that only Python differs.
_PACKAGES = (
    *("attrs", "cloudpickle", "hypothesis", "ipython", "msgspec", "numpy", "psutil", "pybind11"),
    *("pydantic", "pytest", "pytest-xdist", "scikit-build-core", "wrapt", "xxhash"),
)


def interpreter_of(tmp_path_factory, version):
    if version == THIS:
        return sys.executable
    folder = ROOT / f"build/conda/python-{version}"
    built_once(tmp_path_factory, folder.name, functools.partial(_install, folder, version))
    return str(folder / "bin/python")


def _install(folder, version, _):
    programs = environment(folder, f"python={version}", "pip")
    pip_install(programs, *(f"{one}=={importlib.metadata.version(one)}" for one in _PACKAGES))
    pip_install(programs, "--no-build-isolation", f"-Cbuild-dir={folder}/build", ROOT)
