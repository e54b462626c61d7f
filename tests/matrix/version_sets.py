"""Three sets of the frameworks and engines, each of about one date, and an environment for each.

docs/versions.md has the same table. An environment sees ironpickle through a link to its Python's.
"""

import os
import sys
from pathlib import Path

from releases import check
from toolchain import ROOT

SETS = "oldest", "middle", "newest"
VERSIONS = {
    "Python": ("3.11", "3.11", "3.13"),
    "numpy": ("1.26.4", "2.2.6", "2.5.5"),
    "pandas": ("2.2.3", "2.3.3", "3.1.2"),
    "pyarrow": ("19.0.1", "22.0.0", "27.0.0"),
    "torch": ("2.6.0", "2.9.1", "2.16.0"),
    "paddlepaddle": ("3.0.0", "3.2.2", "3.3.1"),
    "keras": ("3.8.0", "3.12.4", "3.16.0"),
    "tensorflow-cpu": ("2.19.1", "2.20.0", "2.22.1"),
    "jax": ("0.5.3", "0.8.3", "0.12.2"),
    "equinox": ("0.12.1", "0.13.2", "0.13.8"),
    "flax": ("0.10.4", "0.12.2", "0.12.12"),
    "optax": ("0.2.4", "0.2.6", "0.2.9"),
    "accelerate": ("1.4.0", "1.12.0", "1.16.0"),
    "transformers": ("4.49.0", "4.57.6", "5.27.1"),
    "pyspark": ("3.5.10", "4.0.5", "4.3.0"),
    "mpi4py": ("4.0.0", "4.1.0", "4.1.2"),
}
# What ironpickle and its tests need beside those, in whichever versions suit them.
_OTHERS = (
    *(
        "cloudpickle<3.2",
        "ml_dtypes",
        "safetensors",
        "tqdm",
        "tree-sitter",
        "tree-sitter-cuda<0.22",
    ),
    *("dill", "hypothesis", "ipykernel", "nbclient", "ninja", "psutil", "pybind11", "pytest"),
    *("pytest-xdist", "scikit-learn", "setuptools", "xxhash"),
)


def interpreter_with(name, interpreter):
    """`interpreter` gives a Python of some version that has ironpickle."""
    versions = {one: its[SETS.index(name)] for one, its in VERSIONS.items()}
    base, folder = interpreter(versions.pop("Python")), ROOT / "build/versions" / name
    wanted = [*(f"{one}=={version}" for one, version in versions.items()), *_OTHERS]
    python, record = folder / "bin/python", folder / "requests.txt"
    if not record.exists() or record.read_text().split() != wanted:
        check(base, "-m", "venv", "--without-pip", folder)
        # An older mpi4py has no wheel, and optimising it takes over five minutes.
        pip = sys.executable, "-m", "pip", "--python", python
        check(*pip, "install", *wanted, env=os.environ | {"CFLAGS": "-O0 -g0"})
        record.write_text("\n".join(wanted))
    ours, theirs = map(_packages_of, (base, python))
    for one in ours.glob("ironpickle*"):
        if not (theirs / one.name).is_symlink():
            (theirs / one.name).symlink_to(one)
    return python


def _packages_of(python):
    printed = check(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))")
    return Path(printed.decode().strip())
