"""cffi's `FFI` objects, which hold declarations.

A structure's type belongs to one `FFI`, and the same declaration in another is a different type. So
a process has one `FFI` for each that it receives, as it has one class, and a later message only
adds declarations. If a module has the `FFI`, and the receiver has that module, it uses that one.
"""

import collections
import contextlib
import ctypes
import gc
import importlib
import operator
import os
import re
import sys
import threading
import uuid
import weakref
from collections.abc import Iterator
from typing import Any

from ironpickle._base.errors import SaveError
from ironpickle._base.rebuilders import made, rebuilder
from ironpickle._kinds.bridges import exports, memory
from ironpickle._reducing.owned import Home
from ironpickle._reducing.session import Session

_TEXT_OR_COMMENT = re.compile(r'"[^"\n]*"|/\*.*?\*/|//(?:[^\n\\]|\\.)*', re.DOTALL)

# By the id that each has in every process. A receiver keeps its own, since it may hold nothing but
# data, whose type it could not send on without. So does the sender of a compiled one.
_sent: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_kept: dict[str, Any] = {}
_packings: weakref.WeakKeyDictionary[Any, list[int]] = weakref.WeakKeyDictionary()
# By process, since a thread may hold it while another forks.
_declaring: dict[int, threading.Lock] = {}


def backend() -> Any:
    """cffi's compiled part, which is imported if one of its objects exists."""
    return sys.modules["_cffi_backend"]


def is_compiled_by_cffi(module: object) -> bool:
    cls = type(vars(module).get("lib"))
    return cls.__name__ == "Lib" and cls.__module__ == "_cffi_backend"


def known() -> list[Any]:
    return [*_sent.values(), *_kept.values()]


def reduce_ffi(ffi: Any, session: Session) -> Any:
    if type(ffi) is not backend().FFI:
        entries = list(_entries_of(ffi))
        declarations = tuple(zip(entries, _packing_of(ffi, entries), strict=True))
        return made("cffi.ffi", type(ffi), *_identity_of(ffi, _sent, session), declarations)
    if (arguments := _arguments_of(ffi)) is None:
        return exports.in_compiled_module(ffi, "cffi's FFI")
    return made("cffi.tables", type(ffi), *_identity_of(ffi, _kept, session), *arguments)


def _identity_of(ffi: Any, table: Any, session: Session) -> tuple[str, Home | None]:
    its_id = next((key for key, one in [*_sent.items(), *_kept.copy().items()] if one is ffi), None)
    if its_id is None:
        table[its_id := uuid.uuid4().hex] = ffi
    if home := exports.home_of(ffi):
        session.manifest.carry(home[0])
    return its_id, home


def _own(cls: type, its_id: str, home: Home | None) -> Any:
    with contextlib.suppress(AttributeError, ImportError):
        own = home and operator.attrgetter(home[1])(importlib.import_module(home[0]))
        if type(own) is cls:
            return own
    return _sent.get(its_id) or _kept.get(its_id)


def refuse_subclass(parser: Any, session: Session) -> Any:
    raise SaveError(
        "cannot save cffi's parser: only the class FFI itself can send its declarations. Keep an "
        "FFI in an attribute, and do not derive from it."
    )


def _entries_of(ffi: Any) -> Iterator[Any]:
    """The text of each `cdef`, and each `FFI` that it has included, whose texts are in brackets."""
    included, depth = iter(ffi._included_ffis), 0
    for text in list(ffi._cdefsources):
        if depth == 0:
            yield next(included) if text == "[" else _TEXT_OR_COMMENT.sub(_without_comment, text)
        depth += (text == "[") - (text == "]")


def _without_comment(found: re.Match[str]) -> str:
    return found[0] if found[0][0] == '"' else " " + "\n" * found[0].count("\n")


def _packing_of(ffi: Any, entries: list[Any]) -> list[int]:
    """The `pack` of each `cdef`. Only the structures have it, so they are declared once more to
    see which came from where."""
    if len(known := _packings.get(ffi, [])) == len(entries):
        return known
    packs, found = {name: one.packed for name, one in _records_of(ffi).items()}, []
    trial = type(ffi)() if any(packs.values()) else None
    for entry in entries if trial else ():
        _declare(trial, entry, 0)
        new = [packs.pop(name) for name in _records_of(trial) if name in packs]
        found.append(max(new, default=0) if isinstance(entry, str) else 0)
    _packings[ffi] = found = found or [0] * len(entries)
    return found


def _records_of(ffi: Any) -> dict[str, Any]:
    """The parser's structures and unions that have fields."""
    records, waiting = {}, [one for one, _ in ffi._parser._declarations.values()]
    for one in waiting:
        if getattr(one, "fldtypes", None) is not None:
            records[f"{one.kind} {one.name}"] = one
        waiting += filter(None, (getattr(one, "totype", None), getattr(one, "item", None)))
    return records


def _declare(ffi: Any, entry: Any, pack: int) -> None:
    if isinstance(entry, str):
        ffi.cdef(entry, override=True, pack=pack or None)
    else:
        ffi.include(entry)


@rebuilder("cffi.ffi")
def _rebuild_ffi(cls: Any, its_id: str, home: Home | None, declarations: tuple[Any, ...]) -> Any:
    ffi = _own(cls, its_id, home) or _kept.setdefault(its_id, cls())
    with _declaring.setdefault(os.getpid(), threading.Lock()):
        had = collections.Counter(_entries_of(ffi))
        is_the_modules = ffi is not _kept.get(its_id)
        if is_the_modules and had - collections.Counter(entry for entry, _ in declarations):
            return ffi  # The module has another version here, with its own declarations.
        for entry, pack in declarations:
            had[entry] -= 1
            if had[entry] < 0:
                _declare(ffi, entry, pack)
    return ffi


def _arguments_of(ffi: Any) -> tuple[Any, Any] | None:
    """A module of the ABI mode makes its `FFI` from tables, which that keeps in its last two words.
    Its types, by which this layout is recognised, come three words before them."""
    end = id(ffi) + type(ffi).__basicsize__
    types, _, _, *kept = (memory.word_at(end - back * memory.WORD) for back in range(5, 0, -1))
    if not all(kept) or types != id(gc.get_referents(ffi)[0]):
        return None
    args, keywords = (ctypes.cast(one, ctypes.py_object).value for one in kept)
    return args, keywords


@rebuilder("cffi.tables")
def _rebuild_from_tables(cls: Any, its_id: str, home: Home | None, args: Any, keywords: Any) -> Any:
    return _own(cls, its_id, home) or _kept.setdefault(its_id, cls(*args, **keywords))
