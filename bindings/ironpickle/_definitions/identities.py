"""Sentinels and type aliases that go by value. Each is one object in a process, as a class is.

They take no weak references, so a process keeps those that have an id.
"""

import sys
import uuid
from typing import Any, TypeVar

from ironpickle._base import stock, versions
from ironpickle._base.rebuilders import made, rebuilder
from ironpickle._reducing import change_hash
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session

T = TypeVar("T")

_NAMED = "named "
_objects: dict[str, Any] = {}
# By each object's address.
_ids: dict[int, str] = {}


def id_of(obj: object) -> str:
    """It says whether the object had a name in the process that defined it."""
    if id(obj) not in _ids:
        its_id = _NAMED * is_named(obj) + uuid.uuid4().hex
        _objects[_ids.setdefault(id(obj), its_id)] = obj
    return _ids[id(obj)]


def given_to(obj: object) -> str | None:
    return _ids.get(id(obj))


def known_or(obj: T, its_id: str | None) -> T:
    if its_id is not None:
        obj = _objects.setdefault(its_id, obj)
        _ids.setdefault(id(obj), its_id)
    return obj


def is_named(obj: Any) -> bool:
    """Whether the name that pickle would write leads to it."""
    return _find(obj.__module__, getattr(obj, "__qualname__", obj.__name__)) is obj


def _find(module: str, qualname: str) -> object:
    found: object = sys.modules.get(module)
    for part in qualname.split("."):
        found = getattr(found, part, None)
    return found


def goes_by_reference(obj: Any, session: Session) -> bool:
    return is_named(obj) and session.is_imported(obj.__module__)


@reducer(*versions.SENTINEL)
def _reduce_sentinel(sentinel: Any, session: Session) -> Any:
    if goes_by_reference(sentinel, session):
        return NotImplemented
    words = id_of(sentinel), sentinel.__name__, sentinel.__module__, repr(sentinel)
    return made("sentinel", *map(stock.copied, words))


@rebuilder("sentinel")
def _rebuild_sentinel(its_id: str, name: str, module: str, text: str) -> object:
    """A child of multiprocessing has the script's sentinels, which its functions compare with."""
    versions.require((3, 15), f"the sentinel {name}")
    [kind] = versions.SENTINEL
    sentinel: Any = _find(module, name) if its_id.startswith(_NAMED) else None
    if type(sentinel) is not kind:
        sentinel = kind(name, repr=text)
        sentinel.__module__ = module
    return known_or(sentinel, its_id)


change_hash.values += versions.SENTINEL
