"""Exceptions, with all that they hold. The receiver needs only the standard library.

Pickle calls an exception's class with its `args`, which is wrong for most constructors, and drops
its slots, cause, context and traceback. Here a constructor in Python does not run again, unless
the class has its own way with its state, and the traceback becomes a note.

The cause and the context, its *links*, are there by chance, so they must never make a dump or a
load fail. One that holds more than built-in values is guarded, with a stand-in that has its text.
A context that `raise ... from` has suppressed stays behind.
"""

import builtins
import contextlib
import copyreg
import functools
import itertools
import reprlib
import traceback
import types
from typing import Any

from ironpickle._base import origins
from ironpickle._kinds import subclasses, trials
from ironpickle._reducing import steps
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Fields, Step

_HEADING = "Traceback on the sender (most recent call last):"
_LONGEST_TEXT = 2000
_ARGS, _CAUSE, _CONTEXT, _SUPPRESS, _TRACEBACK = (
    vars(BaseException)[name]
    for name in ("args", "__cause__", "__context__", "__suppress_context__", "__traceback__")
)
_MEMBERS = vars(BaseExceptionGroup)["exceptions"]
_NUMBER_AND_TEXT = vars(OSError)["errno"], vars(OSError)["strerror"]
_ATOMS = type(None), bool, int, float, complex, str, bytes, bytearray
_CONTAINERS = list, tuple, set, frozenset, dict
_ONLY_ARGS = {
    cls
    for cls in vars(builtins).values()
    if type(cls) is type and issubclass(cls, BaseException)
    if cls.__basicsize__ == BaseException.__basicsize__
}
_PLAIN_REDUCERS: list[Any] = [
    one.__reduce__ for one in (BaseException, OSError, ImportError, AttributeError)
]


@reducer(BaseException, subclasses=True, unless=())
def _reduce_exception(error: Any, session: Session) -> Any:
    cls = type(error)
    notes = _notes_of(error, session)
    if cls in _ONLY_ARGS:
        reduced: Any = cls, error.args, vars(error) | notes or None
    elif cls.__reduce__ in _PLAIN_REDUCERS and _has_plain_constructor(cls):
        reduced = _reduce_plain(error, notes)
    else:
        reduced = error.__reduce_ex__(session.destination.protocol)
        if base := subclasses.unaware_base(cls):
            reduced = subclasses.extend(error, base, reduced, session)
        if isinstance(reduced, str) or _makes_something_else(reduced[0]):
            return reduced
        if notes and not _holds(reduced, notes):
            reduced = steps.followed_by(error, reduced, steps.assign(error, notes, {}))
    if isinstance(session, trials.Trial):
        return reduced
    return steps.followed_by(error, reduced, _link(error, session))


def _makes_something_else(make: object) -> bool:
    return isinstance(make, type) and not issubclass(make, BaseException)


def _holds(reduced: tuple[Any, ...], notes: dict[str, Any]) -> bool:
    state = steps.padded(reduced)[2]
    return type(state) is dict and state.get("__notes__") is notes["__notes__"]


# The exception itself.


def _has_plain_constructor(cls: Any) -> bool:
    """Whether no compiled class but the built-in ones keeps any state."""
    return cls.__reduce_ex__ is object.__reduce_ex__ and all(
        one.__module__ == "builtins" or _is_python(vars(one).get(name, _is_python))
        for one in cls.__mro__
        for name in ("__new__", "__init__")
    )


def _is_python(function: Any) -> bool:
    return type(getattr(function, "__func__", function)) is types.FunctionType


def _has_own_state(cls: Any) -> bool:
    return _is_python(cls.__getstate__) or _is_python(cls.__setstate__)


def _reduce_plain(error: Any, notes: dict[str, Any]) -> tuple[Any, ...]:
    cls = type(error)
    fields = fields_of(error)
    if not _has_own_state(cls) and (reduced := _stock_reduction(error, fields)):
        return *reduced[:2], (steps.padded(reduced)[2] or {}) | notes or None

    allocator: Any = cls
    while "__new__" not in vars(allocator) or _is_python(allocator.__new__):
        allocator = allocator.__base__
    members = [fields.pop(one) for one in list(fields) if one.__objclass__ is BaseExceptionGroup]
    state = error.__getstate__() if _is_python(cls.__getstate__) else vars(error)
    if _is_python(cls.__setstate__):
        rest = steps.restore(error, state or None) + steps.assign(error, notes, {})
    elif isinstance(state, dict):
        rest = steps.assign(error, state | notes, {})
    else:
        rest = steps.assign_state(error, state) + steps.assign(error, notes, {})
    if _is_python(cls.__getstate__):
        fields = {one: value for one, value in fields.items() if _is_built_in(one)}
    blank: Any = Step(getattr, allocator, "__new__"), (cls, *members)
    if _has_own_state(cls):
        # Those methods count on pickle's call of the class, if that can take these arguments.
        call = Step(itertools.starmap, cls, [error.__reduce__()[1]])
        blank = trials.first_of(call, Step(blank[0], *blank[1])).__reduction__
    return steps.followed_by(error, blank, steps.assign(error, {}, fields) + rest)


def _stock_reduction(error: Any, fields: Fields) -> Any:
    """Pickle's own, if that gives the same exception."""
    cls = type(error)
    if any(map(_is_python, (cls.__new__, cls.__init__, cls.__setattr__))):
        return None
    reduced = error.__reduce__()
    try:
        copy = cls(*reduced[1])
        copy.__setstate__(steps.padded(reduced)[2])
    except Exception:
        return None
    theirs = fields_of(copy)
    is_same = type(copy) is cls and theirs.keys() == fields.keys()
    return reduced if is_same and all(_same(fields[one], theirs[one]) for one in fields) else None


def _same(first: Any, second: Any) -> bool:
    if type(first) is type(second) is tuple:
        return len(first) == len(second) and all(map(_same, first, second))
    return first is second or (type(first) is type(second) is int and first == second)


def fields_of(error: BaseException) -> Fields:
    """Its `args`, its slots, and what the built-in classes keep, such as `errno`."""
    fields = {_ARGS: _ARGS.__get__(error)}
    for cls in type(error).__mro__:
        for field in _built_in_fields(cls) if cls.__module__ == "builtins" else ():
            with contextlib.suppress(AttributeError):
                if (value := field.__get__(error)) is not None:
                    fields[field] = value
    if issubclass(type(error), OSError):
        # Its text differs between these two being None and never having been set.
        pair = {field: field.__get__(error) for field in _NUMBER_AND_TEXT}
        if _same(fields[_ARGS][:2], tuple(pair.values())):
            fields |= pair
    return fields | steps.slots_of(error, type(error).__mro__)


@functools.cache
def _built_in_fields(cls: type) -> list[Any]:
    """An AttributeError's `obj` is whatever was asked for the attribute, so it stays behind."""
    kinds = types.MemberDescriptorType, types.GetSetDescriptorType
    return [
        field
        for name, field in vars(cls).items()
        if type(field) in kinds and name[:2] != "__" and name not in ("args", "obj")
    ]


def _is_built_in(field: Any) -> bool:
    return bool(field.__objclass__.__module__ == "builtins")


def _notes_of(error: BaseException, session: Session) -> dict[str, Any]:
    """The attribute `__notes__`, if it is to have one. The traceback is that of the first sender,
    with no source lines or folders. An engine reports tracebacks in its own way, and a
    class's own `__eq__` may compare the attributes."""
    notes = vars(error).get("__notes__")
    host, raised = session.destination.host, _TRACEBACK.__get__(error)
    is_wanted = raised and not (host and host.batches) and type(notes) in (list, type(None))
    is_wanted = is_wanted and not _is_python(type(error).__eq__)
    if is_wanted and not any(type(one) is str and one.startswith(_HEADING) for one in notes or ()):
        places = [
            (frame.f_code.co_filename.rpartition("/")[2], line or 0, frame.f_code.co_name, "")
            for frame, line in traceback.walk_tb(raised)
        ]
        notes = [*(notes or ()), f"{_HEADING}\n{''.join(traceback.format_list(places))}"[:-1]]
    return {} if notes is None else {"__notes__": notes}


# Its links.


class _Chains(dict[int, tuple[BaseException, BaseException, object]]):
    """By id, each linked exception of a pass, the one that sets its links, and what goes for it."""


def _link(first: BaseException, session: Session) -> list[Any]:
    """The first exception that is met links up its whole chain, so a long one needs no depth."""
    if not (_links_of(first) or _members_of(first) or _SUPPRESS.__get__(first)):
        return []
    chains = session.kept(_Chains)
    if id(first) not in chains or chains[id(first)][2] is not first:
        chains[id(first)] = first, first, first  # As a link it may have gone as a copy.
    if chains[id(first)][1] is not first:
        return []
    linked, waiting, seen = [], [first], {id(first)}
    for error in waiting:
        written, links = chains[id(error)][2], _links_of(error)
        # A member may link to its group, which cannot be made until all its members are.
        members = _members_of(error)
        for member in members if written is error else ():
            chains.setdefault(id(member), (member, first, member))
        for other in (*members, *links.values()):
            if id(other) not in chains:
                chains[id(other)] = other, first, _safely(other, error, first, session)
            if chains[id(other)][1] is first and id(other) not in seen:
                seen.add(id(other))
                waiting.append(other)
        fields = {field: chains[id(link)][2] for field, link in links.items()}
        if _SUPPRESS.__get__(error) or _CAUSE in links:  # Setting the cause changes this.
            fields[_SUPPRESS] = _SUPPRESS.__get__(error)
        linked += steps.assign(written, {}, fields)
    return linked


def _members_of(error: BaseException) -> tuple[BaseException, ...]:
    return _MEMBERS.__get__(error) if issubclass(type(error), BaseExceptionGroup) else ()


def _links_of(error: BaseException) -> Fields:
    cause, context = _CAUSE.__get__(error), _CONTEXT.__get__(error)
    if _SUPPRESS.__get__(error) and context is not cause:
        context = None
    return {one: link for one, link in ((_CAUSE, cause), (_CONTEXT, context)) if link is not None}


def _safely(link: BaseException, holder: BaseException, first: object, session: Session) -> object:
    """What to write for a link."""
    if holder is first and any(
        one is link for one in itertools.chain(_ARGS.__get__(holder), vars(holder).values())
    ):
        return link  # It travels in any case.
    if _is_sure_to_load(link, _packages(type(first).__mro__), session):
        return link
    return trials.guarded(link, _stand_in(link, session), session)


def _is_sure_to_load(link: BaseException, present: set[str], session: Session) -> bool:
    """Whether it holds only built-in values, and exceptions that run no code as they load."""
    found, chain, seen = session.kept(trials.Findings), session.kept(trials.Chain), {}
    waiting: list[Any] = [link]
    for one in waiting:
        cls = type(one)
        if id(one) in chain.guarded:
            return False
        if issubclass(cls, BaseException) and _is_simple(cls, present, session):
            parts = [*fields_of(one).values(), vars(one)]
        elif cls in _CONTAINERS:
            parts = [*one, *one.values()] if cls is dict else one
        else:
            return False
        for part in parts:
            if id(part) not in found.safe and id(part) not in seen and type(part) not in _ATOMS:
                seen[id(part)] = part
                waiting.append(part)
    found.safe.update(seen)
    return True


def _is_simple(cls: Any, present: set[str], session: Session) -> bool:
    if cls.__reduce__ not in _PLAIN_REDUCERS or not _has_plain_constructor(cls):
        return False
    if _has_own_state(cls) or cls in copyreg.dispatch_table:
        return False
    imported = _packages(filter(session.goes_by_reference, cls.__mro__)) - present - {"__main__"}
    return all(map(origins.is_standard, imported)) and trials.can_save(cls, session)


def _packages(definitions: Any) -> set[str]:
    return {str(one.__module__).partition(".")[0] for one in definitions}


def _stand_in(link: BaseException, session: Session) -> BaseException:
    """An exception of the nearest built-in class, with the link's name, text and notes."""
    summary = f"{type(link).__module__}.{type(link).__qualname__}".removeprefix("builtins.")
    with contextlib.suppress(Exception):
        # Every guarded link has a stand-in, which must not repeat all that the link holds.
        is_bulky = not _is_python(type(link).__str__) and any(
            type(one) in _CONTAINERS for one in link.args
        )
        summary += f": {reprlib.repr(link.args) if is_bulky else link}"[:_LONGEST_TEXT]
    for base in type(link).__mro__:
        with contextlib.suppress(TypeError):
            if base.__module__ == "builtins":
                stand_in: BaseException = base(summary)
                break
    with contextlib.suppress(Exception):
        for note in _notes_of(link, session).get("__notes__", ()):
            stand_in.add_note(note)
    return stand_in
