"""conda environments, from conda-forge."""

from releases import check
from toolchain import ROOT

COMPILED_WITH = "cereal", "dlpack", "libboost-devel", "libsodium", "xxhash"


def environment(prefix, *packages):
    """Makes it, unless it is there, and returns its folder of programs."""
    check(ROOT / "scripts/conda.sh", prefix, *packages)
    return prefix / "bin"


def pip_install(programs, *arguments, **options):
    check(programs / "python", "-m", "pip", "install", "--no-compile", *arguments, **options)
