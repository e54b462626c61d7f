"""Objects that do not know their own names, and are found by searching the modules."""

import contextlib
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from ironpickle._base.errors import SaveError
from ironpickle._base.mixed_errors import also
from ironpickle._carried import extensions
from ironpickle._reducing import owned
from ironpickle._reducing.steps import Step

# By id. A compiled module is never unloaded, so keeping its objects costs nothing.
_found: dict[int, tuple[object, types.ModuleType, tuple[str, ...]]] = {}
_homes: dict[int, owned.Home | None] = {}


def in_compiled_module(
    obj: object, what: str, may_hold: Callable[[Any], bool] = lambda holder: False
) -> Any:
    """Its reduction by name. `may_hold` chooses the members of a module that are searched too."""
    if id(obj) not in _found:
        for module in extensions.loaded_modules():
            if (names := next(_names_of(obj, module, may_hold, set()), None)) is not None:
                _found[id(obj)] = obj, module, names
                break
        else:
            raise also(SaveError, TypeError)(
                f"cannot save {what}: no compiled module has it by name. Send a Python function "
                "that gets it on the receiver."
            )
    holder: object
    _, holder, (*way, name) = _found[id(obj)]
    for one in way:
        holder = Step(getattr, holder, one)
    return getattr, (holder, name)


def _names_of(
    obj: object, holder: object, may_hold: Callable[[Any], bool], seen: set[int]
) -> Iterator[tuple[str, ...]]:
    seen.add(id(holder))
    members = dict(getattr(holder, "__dict__", {}))
    for name, member in members.items():
        if (member.__func__ if type(member) is staticmethod else member) is obj:
            yield (name,)
    for name, member in members.items():
        if id(member) not in seen and (may_hold(member) or _is_made_in_code(member)):
            yield from ((name, *rest) for rest in _names_of(obj, member, may_hold, seen))


def _is_made_in_code(member: object) -> bool:
    """Whether it is a submodule that the compiled module has made for itself."""
    return type(member) is types.ModuleType and member.__spec__ is None


def home_of(obj: Any) -> owned.Home | None:
    """The module that had it when it was first saved, if any, and its name there."""
    if id(obj) not in _homes:
        _homes[id(obj)] = owned.homes_of({id(obj)}).get(id(obj))
        with contextlib.suppress(TypeError):  # The caller keeps one that takes no weak references.
            weakref.finalize(obj, _homes.pop, id(obj), None)
    home = _homes[id(obj)]
    return home if home and owned.is_at(home, obj) else None
