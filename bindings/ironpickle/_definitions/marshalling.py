"""A code object as bytes, which are equal for equal code. Only the same Python can read them."""

import marshal
import types
from typing import Any

from ironpickle._base import versions

# The last version whose bytes do not depend on reference counts.
_MARSHAL_VERSION = 2
# It lacks slices, which are constants from Python 3.14 on. They go as tuples that start with this.
_SLICE = StopIteration


def dumps(code: types.CodeType, **fields: Any) -> bytes:
    """The fields are replaced in it, and in all the code inside it.

    Raises ValueError if a tool has put other objects among its constants.
    """
    return marshal.dumps(_portable(code, fields), _MARSHAL_VERSION)


def loads(marshalled: bytes) -> types.CodeType:
    code: types.CodeType = _restored(marshal.loads(marshalled))
    return code


def _portable(constant: Any, fields: dict[str, Any]) -> Any:
    if type(constant) is types.CodeType:
        return constant.replace(co_consts=_portable(constant.co_consts, fields), **fields)
    if type(constant) is slice and versions.HAS_CONSTANT_SLICES:
        return _SLICE, constant.start, constant.stop, constant.step
    if type(constant) is tuple:
        return tuple(_portable(one, fields) for one in constant)
    return constant


def _restored(constant: Any) -> Any:
    if type(constant) is types.CodeType and versions.HAS_CONSTANT_SLICES:
        return constant.replace(co_consts=tuple(map(_restored, constant.co_consts)))
    if type(constant) is tuple and constant:
        return slice(*constant[1:]) if constant[0] is _SLICE else tuple(map(_restored, constant))
    return constant
