"""Code objects. Each goes as bytecode, and has its text in the container's table of sources."""

import hashlib
import linecache
import re
import types
import weakref
from typing import Any, NamedTuple

from ironpickle import _native
from ironpickle._base import shared_code, stock, versions
from ironpickle._base.rebuilders import Loading, made, rebuilder
from ironpickle._definitions import (
    data_classes,
    marshalling,
    received_source,
    source,
    source_table,
    submodules,
)
from ironpickle._definitions.bytecode import globals_of, may_read_scope
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session

_received: weakref.WeakValueDictionary[bytes, types.CodeType] = weakref.WeakValueDictionary()


class Notes(NamedTuple):
    """What `_native.notes_of` keeps with each code object. `notes.hpp` has the same order."""

    digest: int
    globals: tuple[str, ...]
    marshalled: bytes | None
    row: source_table.Row
    mentions: submodules.Mentions
    # The code's own, unless it takes more work.
    reduction: tuple[Any, ...] | None
    # Whether a function with this code needs no more than the globals that it names.
    is_simple: bool


def _reduce_code(code: types.CodeType, session: Session) -> Any:
    notes = _native.notes_of(code)
    connection, row = session.destination.connection, notes.row
    if connection and (known := connection.refer_to(code, notes.digest)):
        return known
    session.sources[row.key] = row
    if "proved" not in row.facts and data_classes.is_generated(code):
        data_classes.find_text(code, row, session)
    if notes.marshalled is None:
        return stock.reducers[types.CodeType](code)
    return made("bytecode", notes.marshalled, row.key)


@rebuilder("bytecode", takes_loading=True)
def _rebuild_code(loading: Loading, marshalled: bytes, key: str) -> types.CodeType:
    table: source_table.Table = loading.sources or source_table.NONE
    if table.compiled is not None:
        return shared_code.for_one_load(table.compiled[key])
    code = _received.get(marshalled)
    if code is None or code.co_filename not in linecache.cache:
        code = _with_text(marshalled, table.text_of(key))
    has_text = code.co_filename in linecache.cache
    shared_code.keep(marshalled, code, code.co_filename if has_text else None)
    return shared_code.for_one_load(code)


# Format 1 has no table.
@rebuilder("code")
def _rebuild_with_text(marshalled: bytes, text: str) -> types.CodeType:
    return shared_code.for_one_load(_with_text(marshalled, text))


def _with_text(marshalled: bytes, text: str) -> types.CodeType:
    if (code := _received.get(marshalled)) is None:
        code = _received[marshalled] = marshalling.loads(marshalled)
    if text:
        received_source.keep(text, code)
    return code


def _take_notes(code: types.CodeType) -> Notes:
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
    names, mentions = globals_of(code), submodules.mentions_in(code)
    is_whole = marshalled is not None and (context or not data_classes.is_generated(code))
    reduction = made("bytecode", marshalled, key) if is_whole else None
    reaches_further = mentions.imports.statements or may_read_scope(names, mentions.words)
    is_simple = not (reaches_further or "ops" in mentions.words or versions.is_evaluator(code))
    return Notes(digest, names, marshalled, row, mentions, reduction, is_simple)


reducer(types.CodeType)(_native.reduce_usual_code)
_native.upcalls.reduce_code, _native.upcalls.take_notes = _reduce_code, _take_notes
