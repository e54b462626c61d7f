"""Functions and their code. The source goes along, for `inspect` and for tracebacks."""

import contextlib
import hashlib
import inspect
import linecache
import marshal
import re
import tokenize
import types
import weakref
from collections.abc import Iterator
from typing import Any

from ironpickle import _native
from ironpickle._base import adapters, stock
from ironpickle._base.rebuilders import made, rebuilder
from ironpickle._base.stored_names import REBUILD
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session

# The last version whose bytes do not depend on reference counts.
_MARSHAL_VERSION = 2

_received: weakref.WeakValueDictionary[bytes, types.CodeType] = weakref.WeakValueDictionary()
_source_users: dict[str, set[weakref.ref[types.CodeType]]] = {}


@reducer(types.FunctionType)
def _reduce_function(function: types.FunctionType, session: Session) -> Any:
    session.manifest.definitions.append(function)
    if function.__module__ == REBUILD or session.goes_by_reference(function):
        return session.manifest.refer_to(function) or NotImplemented
    return adapters.reduce_function(function, session) or session.functions.reduce(function)


@reducer(types.CodeType)
def _reduce_code(code: types.CodeType, session: Session) -> Any:
    digest, _, marshalled, source = _native.notes_of(code)
    connection = session.destination.connection
    if connection and (known := connection.refer_to(code, digest)):
        return known
    session.manifest.has_bytecode = True
    if marshalled is None:
        return stock.reducers[types.CodeType](code)
    return made("code", marshalled, source)


@rebuilder("code")
def _rebuild_code(marshalled: bytes, source: str) -> types.CodeType:
    if (code := _received.get(marshalled)) is None:
        code = _received[marshalled] = marshal.loads(marshalled)
    if source and code.co_filename not in linecache.cache:
        lines = ["\n"] * (code.co_firstlineno - 1) + re.findall(r".*\n|.+", source)
        linecache.cache[code.co_filename] = len(source), None, lines, code.co_filename
    if source:
        _keep_source_for(code)
    return code


def _keep_source_for(code: types.CodeType) -> None:
    """Drops the source from `linecache` once the code, and all the code inside it, is freed."""
    name = code.co_filename
    users = _source_users.setdefault(name, set())

    tables = _source_users, linecache.cache  # At exit, globals go before the code does.

    def release(user: weakref.ref[types.CodeType]) -> None:
        users.discard(user)
        for table in () if users else tables:
            table.pop(name, None)

    users.update(weakref.ref(part, release) for part in code_in(code))


def _take_notes(code: types.CodeType) -> tuple[int, tuple[str, ...], bytes | None, str]:
    """What `_native.notes_of` keeps with each code object."""
    source = _source_of(code)
    # Two builds of one file, or two notebooks' cells, must not show each other's lines.
    label = re.sub(r"^<|( #\w{12})?>$", "", code.co_filename.rpartition("/")[2])
    if source:
        place = f"{code.co_firstlineno} {source}".encode(errors="surrogatepass")
        label += f" #{hashlib.blake2b(place, digest_size=6).hexdigest()}"
    names = tuple(stock.global_names(code))
    try:
        marshalled = marshal.dumps(_renamed(code, f"<{label}>"), _MARSHAL_VERSION)
    except ValueError:  # A tool has put other objects among its constants.
        return id(code), names, None, source
    digest = hashlib.blake2b(marshalled, digest_size=7).digest()
    return int.from_bytes(digest), names, marshalled, source


def _source_of(code: types.CodeType) -> str:
    lines = linecache.getlines(code.co_filename)[max(code.co_firstlineno - 1, 0) :]
    last = max(
        (end or 0 for part in code_in(code) for _, end, _, _ in part.co_positions()), default=0
    )
    count = last - code.co_firstlineno + 1
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        count = max(count, len(inspect.getblock(lines)))
    source = "".join(lines[:count])
    # The file may have been edited since, and other lines must not travel in its place.
    name = {"<lambda>": "lambda"}.get(code.co_name, code.co_name)
    return source if name.startswith("<") or name in source else ""


def code_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from code_in(constant)


def _renamed(code: types.CodeType, filename: str) -> types.CodeType:
    constants = tuple(
        _renamed(one, filename) if isinstance(one, types.CodeType) else one
        for one in code.co_consts
    )
    return code.replace(co_filename=filename, co_consts=constants)


_native.upcalls.take_notes = _take_notes
