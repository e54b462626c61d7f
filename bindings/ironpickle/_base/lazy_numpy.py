"""NumPy, imported only once a value needs it. It takes longer to import than all of this package.

`numpy` imports it on the first use of a name. `if_imported` is for checks of a type: until somebody
has imported NumPy, no object can have one of its classes, so each is a class with no instances.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any, TypeAlias

__all__ = ["Array", "if_imported", "numpy"]


class _Absent:
    pass


class _OnFirstUse:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Tools that look through modules ask for these.
            raise AttributeError(name)
        module = importlib.import_module("numpy")
        if name == "typing":  # Only now: threads that take the two locks in opposite orders fail.
            importlib.import_module("numpy.typing")
        return vars(self).setdefault(name, getattr(module, name))


class _IfImported:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        found = getattr(sys.modules.get("numpy"), "__dict__", {}).get(name)
        return _Absent if found is None else vars(self).setdefault(name, found)


if TYPE_CHECKING:
    import numpy
    import numpy as if_imported
    import numpy.typing

    Array: TypeAlias = numpy.typing.NDArray[Any]
else:
    numpy, if_imported, Array = _OnFirstUse(), _IfImported(), Any
