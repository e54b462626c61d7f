"""Explains a failed dump. The value is searched only then, so success pays nothing."""

import collections
import contextlib
import inspect
import pickle
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

from ironpickle import _native
from ironpickle._base import display, origins
from ironpickle._base.errors import SaveError
from ironpickle._base.mixed_errors import also
from ironpickle._reducing import owned
from ironpickle._reducing.session import Session

_ATOMS = type(None), bool, int, float, str, bytes, bytearray, pickle.PickleBuffer
_CONTAINERS = list, tuple, set, frozenset, dict
_DEFINITIONS = type, types.FunctionType, types.ModuleType
# A reducer may make new objects each time that it is called, so the search needs a limit.
_MOST_OBJECTS = 2_000_000
_MOST_STEPS = 40

_GENERAL_REMEDY = "leave it out in __getstate__, or give it a reducer with ironpickle.register."
_REMEDIES = {
    "generator": "Make it a list",
    "coroutine": "Send the function and its arguments",
    "socket": "Send its address",
    "PyCapsule": "Send what it was made from",
    **dict.fromkeys(
        ["BufferedReader", "BufferedWriter", "BufferedRandom", "FileIO"], "Send its path"
    ),
}

# The step is empty if only the C++ fields of the holder can tell it.
_Path = tuple["_Path | None", str, object]


def find_cause(error: Exception, root: object, session: Session) -> _Path | None:
    """The way to the object that raised the error: its holder's way, the last step, and itself."""
    if not isinstance(error, MemoryError | RecursionError):
        with contextlib.suppress(Exception):
            return _find_offender(root, type(error), session)
    return None


def path_along(objects: list[object]) -> _Path | None:
    """The same, for a caller that knows each object on the way. It may list containers that a
    reducer has made."""
    path: _Path | None = None
    for obj in objects:
        if path is None:
            path = None, _name_of(obj), obj
            continue
        step = ""
        with contextlib.suppress(Exception):
            step = next((step for step, part in _names_in(path[2]) if part is obj), "")
        if step or type(obj) not in _CONTAINERS:
            path = path, step, obj
    return path


def borrow_instead(cause: _Path | None, session: Session) -> bool:
    """Whether a library owns the cause or a holder. The receiver then uses its own."""
    if session.destination.file:  # It may be read long after, when the module has changed.
        return False
    holders = []
    while cause is not None:
        cause, _, obj = cause
        if type(obj) not in _CONTAINERS and not issubclass(type(obj), _DEFINITIONS):
            holders.append(obj)
    homes = owned.homes_of({id(one) for one in holders if one is not sys.stdin})
    for obj in holders:
        home = homes.get(id(obj))
        if home and origins.is_library(home[0]) and id(obj) not in session.lessons.borrowed:
            session.lessons.borrowed[id(obj)] = obj, home, owned.settings_of(obj)
            return True
    return False


def explain(error: Exception, found: _Path | None) -> Exception:
    """The error to raise. One that is no refusal, but a fault in a reducer, only gets a note."""
    if isinstance(error, RecursionError):
        return also(SaveError, RecursionError)(
            "cannot save the value: excessively deep recursion is required. A reducer, a "
            "__getstate__ or a __getattr__ calls itself, makes new objects without end, or has the "
            "object among its own arguments. Break that cycle."
        )
    offender, path = (found[2], _spelled(found)) if found else (None, "")
    if not isinstance(error, TypeError | pickle.PicklingError):
        if path:
            # From Python 3.14 on, pickle adds a note for each level, with our own calls among them.
            notes = getattr(error, "__notes__", ())
            error.__notes__ = [it for it in notes if not str(it).startswith("when serializing ")]
            error.add_note(f"This was raised while saving {path}.")
        return error

    kind = also(SaveError, TypeError) if isinstance(error, TypeError) else SaveError
    text = str(error)
    if isinstance(error, SaveError):
        if " at value" in text and path:
            return kind(text.replace(" at value", f" at {path}", 1))
        return kind(re.sub(r"(?=[:,] |\. )", lambda _: f" at {path}" * bool(path), text, count=1))
    name = type(offender).__name__
    subject = f"a{'n' * (name[0] in 'aeiouAEIOU')} {name} at {path}" if found else "the value"
    remedy = (
        f"{_REMEDIES[name]}, {_GENERAL_REMEDY}" if name in _REMEDIES else f"L{_GENERAL_REMEDY[1:]}"
    )
    return kind(f"cannot save {subject}: {text.rstrip('.')}.\n{remedy}")


def _find_offender(root: object, kind: type, session: Session) -> _Path | None:
    """Breadth first, for the shortest path."""
    waiting: collections.deque[_Path] = collections.deque([(None, _name_of(root), root)])
    seen = {id(root): root}
    while waiting and len(seen) < _MOST_OBJECTS:
        path = waiting.popleft()
        try:
            parts = list(_parts_of(path[2], session))
        except Exception as error:
            if type(error) is kind:
                return path
            continue
        for step, part in parts:
            if type(part) not in _ATOMS and id(part) not in seen:
                seen[id(part)] = part
                waiting.append((path, step, part))
    return None


def _parts_of(obj: Any, session: Session) -> Iterator[tuple[str, object]]:
    if type(obj) is dict:
        yield from ((f"[{_key(key)}]", value) for key, value in obj.items())
        yield from ((".keys()", key) for key in obj)
    elif type(obj) in _CONTAINERS:
        yield from ((f"[{index}]", item) for index, item in enumerate(obj))
    elif isinstance(reduced := session.reduction_of(obj), str):
        if not issubclass(type(obj), type | types.FunctionType):
            pickle.dumps(obj)
    else:
        yield from _named_parts(
            obj, [list(one) if isinstance(one, Iterator) else one for one in reduced]
        )


def _named_parts(obj: object, reduced: list[Any]) -> Iterator[tuple[str, object]]:
    """The containers that a reducer has made are no steps of the path."""
    names = {id(value): step for step, value in _names_in(obj)}
    opened = set()
    for part in reduced:
        if id(part) in names or type(part) not in _CONTAINERS:
            yield names.get(id(part), ""), part
        elif id(part) not in opened:
            opened.add(id(part))
            reduced += [*part.keys(), *part.values()] if type(part) is dict else part


def _names_in(obj: Any) -> Iterator[tuple[str, object]]:
    yield ".__class__", type(obj)
    if isinstance(obj, types.FunctionType):
        for name in filter(obj.__globals__.__contains__, _names_read_by(obj.__code__)):
            yield f".__globals__[{_key(name)}]", obj.__globals__[name]
        for name, cell in zip(obj.__code__.co_freevars, obj.__closure__ or (), strict=True):
            yield f".<closure {name}>", cell
        yield from [(".__defaults__", obj.__defaults__), (".__kwdefaults__", obj.__kwdefaults__)]
    elif isinstance(obj, types.MethodType):
        yield from [(".__self__", obj.__self__), (".__func__", obj.__func__)]
    elif issubclass(type(obj), dict):
        yield from ((f"[{_key(key)}]", value) for key, value in dict.items(obj))
    elif issubclass(type(obj), list | tuple | collections.deque):
        yield from ((f"[{index}]", item) for index, item in enumerate(obj))
    for base in type(obj).__mro__:
        for name, slot in vars(base).items():
            if type(slot) is types.MemberDescriptorType and not name.startswith("__"):
                yield f".{name}", getattr(obj, name, None)
    yield from ((f".{name}", value) for name, value in getattr(obj, "__dict__", {}).items())


def _names_read_by(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_read_by(constant)


def _key(key: object) -> str:
    if type(key) is not str:
        return repr(key)[:60]
    return '"' + key.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _spelled(path: _Path) -> str:
    """A step through C++ fields costs a search of the holder, so only those shown are found."""
    steps: list[str] = []
    while (holder := path[0]) is not None:
        if len(steps) < _MOST_STEPS:
            steps.append(path[1] or _native.native_path(holder[2], path[2]))
        elif len(steps) == _MOST_STEPS:
            steps.append("...")
        path = holder
    return display.printable(path[1] + "".join(reversed(steps)))


def _name_of(root: object) -> str:
    """The name of the caller's variable that holds it."""
    frame = inspect.currentframe()
    while frame is not None and _is_ours(frame):
        frame = frame.f_back
    variables = frame.f_locals.items() if frame is not None else ()
    return next((name for name, one in variables if one is root and name[0] != "_"), "value")


def _is_ours(frame: types.FrameType) -> bool:
    return str(frame.f_globals.get("__package__")).partition(".")[0] == "ironpickle"
