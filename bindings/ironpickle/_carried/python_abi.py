"""Which Pythons can run a compiled module.

A message says it in one word: the sender's SOABI, or for a module of the stable ABI, "abi3-3.14",
with the sender's version. Format 1 has an empty word, since it said nothing.

A stable module runs on that version and on later ones. Its file does not say which is the oldest,
so an older receiver judges by the functions that it calls.
"""

import ctypes
import re
import sys
import sysconfig
from importlib.machinery import EXTENSION_SUFFIXES

from ironpickle import _native
from ironpickle._base.errors import IncompatibleError

_OURS = str(sysconfig.get_config_var("SOABI"))
_STABLE = re.compile(r"(abi3t?)-3\.(\d{1,4})|")
# 3.11 has these too. But a module calls them only if it is for 3.12 or later, and it then takes
# None to be immortal.
_SIGNS_OF_3_12 = {"_Py_IncRef", "_Py_DecRef"}


def of_file(path: str) -> str:
    stable = re.search(r"\.(abi3t?)\.so$", path)
    return f"{stable[1]}-3.{sys.version_info.minor}" if stable else _OURS


def require(name: str, python: str, package: bytes) -> None:
    """Raises IncompatibleError unless this Python can run the module."""
    if python == _OURS:
        return
    if not (stable := _STABLE.fullmatch(python)):
        raise IncompatibleError(
            f"the module {name!r} was compiled for {python}, and this is {_OURS}. Use the "
            "sender's Python, or build the module for the stable ABI, as an .abi3.so file."
        )
    if stable[1] == "abi3" and sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise IncompatibleError(
            f"the module {name!r} uses the stable ABI, which this free-threaded Python does not "
            "have. Use a Python with the GIL."
        )
    if stable[1] == "abi3t" and ".abi3t.so" not in EXTENSION_SUFFIXES:
        raise IncompatibleError(
            f"the module {name!r} uses the stable ABI abi3t, which {_OURS} does not have. Use "
            "the sender's Python."
        )
    if (not python or int(stable[2]) > sys.version_info.minor) and (missing := _lacking(package)):
        ours = sys.version_info.minor
        raise IncompatibleError(
            f"the module {name!r} was compiled for a later Python than 3.{ours}: it calls "
            f"{', '.join(missing[:3])}. Use the sender's Python, or build it with "
            f"Py_LIMITED_API=0x03{ours:02x}0000."
        )


def _lacking(package: bytes) -> list[str]:
    called = {one for one in _native.symbols_from_outside(package) if re.match(r"_?Py", one)}
    missing = sorted(one for one in called if not hasattr(ctypes.pythonapi, one))
    return missing or sorted(called & _SIGNS_OF_3_12 if sys.version_info < (3, 12) else ())
