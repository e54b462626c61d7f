"""Code objects. The source goes along, for `inspect` and for tracebacks."""

import hashlib
import marshal
import re
import types
import weakref
from typing import Any

from ironpickle import _native
from ironpickle._base import stock, versions
from ironpickle._base.rebuilders import made, rebuilder
from ironpickle._definitions import received_source, source, submodules
from ironpickle._definitions.bytecode import globals_of
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session

# The last version whose bytes do not depend on reference counts.
_MARSHAL_VERSION = 2
# It lacks slices, which are constants from Python 3.14 on. They go as tuples that start with this.
_SLICE = StopIteration

_received: weakref.WeakValueDictionary[bytes, types.CodeType] = weakref.WeakValueDictionary()


@reducer(types.CodeType)
def _reduce_code(code: types.CodeType, session: Session) -> Any:
    digest, _, marshalled, text, _ = _native.notes_of(code)
    connection = session.destination.connection
    if connection and (known := connection.refer_to(code, digest)):
        return known
    session.manifest.has_bytecode = True
    if marshalled is None:
        return stock.reducers[types.CodeType](code)
    return made("code", marshalled, text)


@rebuilder("code")
def _rebuild_code(marshalled: bytes, text: str) -> types.CodeType:
    if (code := _received.get(marshalled)) is None:
        code = _received[marshalled] = _restored(marshal.loads(marshalled))
    if text:
        received_source.keep(text, code)
    return code


def _take_notes(code: types.CodeType) -> "_native._Notes":
    """What `_native.notes_of` keeps with each code object."""
    text = source.of(code)
    # Two builds of one file, or two notebooks' cells, must not show each other's lines.
    label = re.sub(r"^<|( #\w{12})?>$", "", code.co_filename.rpartition("/")[2])
    if text:
        place = f"{code.co_firstlineno} {text}".encode()
        label += f" #{hashlib.blake2b(place, digest_size=6).hexdigest()}"
    names, mentions = globals_of(code), submodules.mentions_in(code)
    try:
        marshalled = marshal.dumps(_portable(code, f"<{label}>"), _MARSHAL_VERSION)
    except ValueError:  # A tool has put other objects among its constants.
        return id(code), names, None, text, mentions
    digest = hashlib.blake2b(marshalled, digest_size=7).digest()
    return int.from_bytes(digest), names, marshalled, text, mentions


def _portable(constant: Any, filename: str) -> Any:
    if type(constant) is types.CodeType:
        constants = _portable(constant.co_consts, filename)
        return constant.replace(co_filename=filename, co_consts=constants)
    if type(constant) is slice and versions.HAS_CONSTANT_SLICES:
        return _SLICE, constant.start, constant.stop, constant.step
    if type(constant) is tuple:
        return tuple(_portable(one, filename) for one in constant)
    return constant


def _restored(constant: Any) -> Any:
    if type(constant) is types.CodeType and versions.HAS_CONSTANT_SLICES:
        return constant.replace(co_consts=tuple(map(_restored, constant.co_consts)))
    if type(constant) is tuple and constant:
        return slice(*constant[1:]) if constant[0] is _SLICE else tuple(map(_restored, constant))
    return constant


_native.upcalls.take_notes = _take_notes
