"""Code objects. Each goes as bytecode, and has its text in the container's table of sources."""

import hashlib
import linecache
import re
import types
import weakref
from typing import Any

from ironpickle import _native
from ironpickle._base import stock
from ironpickle._base.rebuilders import made, rebuilder
from ironpickle._definitions import (
    data_classes,
    marshalling,
    received_source,
    source,
    source_table,
    submodules,
)
from ironpickle._definitions.bytecode import globals_of
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session

_received: weakref.WeakValueDictionary[bytes, types.CodeType] = weakref.WeakValueDictionary()


@reducer(types.CodeType)
def _reduce_code(code: types.CodeType, session: Session) -> Any:
    digest, _, marshalled, row, _ = _native.notes_of(code)
    connection = session.destination.connection
    if connection and (known := connection.refer_to(code, digest)):
        return known
    session.manifest.sources[row.key] = row
    if "proved" not in row.facts:
        data_classes.find_text(code, row, session)
    if marshalled is None:
        return stock.reducers[types.CodeType](code)
    return made("bytecode", marshalled, row.key)


@rebuilder("bytecode")
def _rebuild_code(marshalled: bytes, key: str) -> types.CodeType:
    table = source_table.current.get()
    if table.compiled is not None:
        return table.compiled[key]
    code = _received.get(marshalled)
    if code is None or code.co_filename not in linecache.cache:
        return _rebuild_with_text(marshalled, table.text_of(key))
    return code


# Format 1 has no table.
@rebuilder("code")
def _rebuild_with_text(marshalled: bytes, text: str) -> types.CodeType:
    if (code := _received.get(marshalled)) is None:
        code = _received[marshalled] = marshalling.loads(marshalled)
    if text:
        received_source.keep(text, code)
    return code


def _take_notes(code: types.CodeType) -> "_native._Notes":
    """What `_native.notes_of` keeps with each code object."""
    text, context = source.of(code)
    label = source_table.label_of(code.co_filename, code.co_firstlineno, text)
    try:
        marshalled = marshalling.dumps(code, co_filename=label)
        digest = int.from_bytes(hashlib.blake2b(marshalled, digest_size=7).digest())
        key = f"{digest:x}"
    except ValueError:
        marshalled, digest, key = None, id(code), ascii(code.co_qualname)
    file = re.sub(r"( #\w{12})?>$", "", label[1:])
    facts = {"qualname": code.co_qualname, "file": file, "line": code.co_firstlineno}
    row = source_table.Row(key, text, facts)
    if context:
        row.add_proof(context)
    return digest, globals_of(code), marshalled, row, submodules.mentions_in(code)


_native.upcalls.take_notes = _take_notes
