"""Instances of a Python subclass, when the reduction was written for its base.

The `__reduce__` of `datetime`, `ndarray` or a Cython class, or a reducer that is registered for a
base, knows nothing of the subclass. It leaves out the attributes, and may call the subclass's
constructor with the base's arguments, or make the base itself. So the base's part is built as its
reduction says, on an instance of the subclass, and what the subclass has added is then assigned.

The subclass's constructor runs, as under pickle, where the base's arguments mean the same to it, or
where it is needed for what does not travel.

An attribute is the base's, and left to its reduction, if only the base's code assigns it.
"""

import collections
import contextlib
import enum
import functools
import inspect
import itertools
import struct
import types
from collections.abc import Callable, Iterable, Set
from typing import Any

from ironpickle import _native
from ironpickle._base import origins
from ironpickle._base.errors import LoadError
from ironpickle._base.lazy_numpy import if_imported
from ironpickle._base.rebuilders import finish, rebuilder
from ironpickle._base.versions import instructions
from ironpickle._kinds import trials
from ironpickle._reducing import steps
from ironpickle._reducing.dispatch import PICKLING, Family, Reducer, finder, reducer
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step

_CONSTRUCTORS = "__new__", "__init__"
_STORES = collections.OrderedDict, dict, collections.deque, set, frozenset
_CONTAINERS = *_STORES, collections.defaultdict, collections.Counter


@finder(Family.SUBCLASSES)
def _find_reducer(obj: object) -> Reducer | None:
    base = unaware_base(type(obj))
    if base is None:
        return None
    return lambda obj, session: extend(
        obj, base, obj.__reduce_ex__(session.destination.protocol), session
    )


def unaware_base(cls: type) -> type | None:
    """The library's class that pickles this one of the user's, if it needs our help.

    A library's own subclasses were written against pickle, and so was a library in Python that has
    a reduction: it has its own rule for its subclasses' attributes.
    """
    if origins.is_installed(cls.__module__) or issubclass(cls, enum.Enum):
        return None
    for owner in cls.__mro__[:-1]:
        methods = {name: vars(owner)[name] for name in PICKLING if name in vars(owner)}
        if not methods or (_is_users(owner) and list(methods) == ["__getstate__"]):
            continue  # The user's `__getstate__` alone only chooses among the attributes.
        is_known = origins.is_standard(owner.__module__) or owner.__module__.startswith("numpy.")
        if _is_users(owner) or (any(map(_is_python, methods.values())) and not is_known):
            return None
        base = next(one for one in cls.__mro__ if issubclass(one, owner) and not _is_users(one))
        return None if base is cls or _overrides(cls, base, "__setstate__") else base
    return None


def _is_users(cls: type) -> bool:
    return not _native.is_compiled(cls) and not origins.is_installed(cls.__module__)


def _added(cls: type, base: type) -> list[type]:
    return [one for one in cls.__mro__ if one not in base.__mro__]


def _overrides(cls: type, base: type, *names: str) -> bool:
    added = _added(cls, base)
    before = itertools.takewhile(added.__contains__, cls.__mro__)
    return any(name in vars(one) for one in before for name in names)


def extend(
    obj: Any,
    base: Any,
    reduced: Any,
    session: Session,
    is_registered: bool = False,
    left: Set[str] = frozenset(),
) -> Any:
    """Makes a reduction that was written for the base serve this instance of a subclass. It makes
    the attributes in `left` itself."""
    cls = type(obj)
    if cls is base or not isinstance(reduced, tuple):
        return reduced
    if not is_registered:
        reduced = _for_numpy(obj, base, reduced)
    make, args = reduced[:2]
    if isinstance(make, type):
        if make not in cls.__mro__:
            return reduced
        if make is not cls:
            return _constructed(obj, make, reduced)
        if not is_registered and _overrides(cls, base, *_CONSTRUCTORS):
            return _with_own_constructor(obj, base, reduced, session)

    knows_class = any(one is cls for one in (make, getattr(make, "__self__", None), *args))
    if is_registered:
        if not knows_class:
            return steps.followed_by(obj, reduced, [Step(finish, obj, ("subclass", cls, False))])
        if not _is_users(cls):
            return reduced
        # The reducer has the subclass's constructor run, and what that assigns is left to it.
        left = _assigned_by(vars(one).get("__init__") for one in _added(cls, base))
        return steps.followed_by(obj, reduced, _addition(obj, base, reduced, left))
    if not knows_class and _is_python(cls.__reduce__):
        return reduced  # It looks the object up, as for a logger.
    # A compiled class's own factory makes a new object, whose class we are free to change.
    converted = [] if knows_class else [Step(finish, obj, ("subclass", cls, True))]
    return steps.followed_by(obj, reduced, converted + _addition(obj, base, reduced, left))


def _with_own_constructor(obj: Any, base: type, reduced: tuple[Any, ...], session: Session) -> Any:
    cls, args = type(obj), reduced[1]
    if not all(accepts(getattr(cls, name), args) for name in _CONSTRUCTORS):
        return _constructed(obj, base, reduced)
    own, left = _own_constructors(cls, base), left_to_constructor(obj, base, reduced, session)
    if not left and not _overrides(cls, base, "__getstate__", "__getinitargs__"):
        if args and not all(_hands_on(one.__code__) for one in own):
            return _constructed(obj, base, reduced)
        if base in _CONTAINERS and any(part is not None for part in reduced[3:5]):
            # Pickle would add the items under the constructor's defaults, and on top of its items.
            return _constructed(obj, base, reduced, is_called=True)
    return steps.followed_by(obj, reduced, _addition(obj, base, reduced, left))


def _own_constructors(cls: type, base: type) -> list[Any]:
    added = _added(cls, base)
    own = [getattr(one, name) for one in added for name in _CONSTRUCTORS if name in vars(one)]
    return list(filter(_is_python, own))


def left_to_constructor(obj: Any, base: type, reduced: Any, session: Session) -> set[str]:
    """The attributes that cannot be saved, and that the subclass's constructor makes."""
    added, own = _added(type(obj), base), _own_constructors(type(obj), base)
    called = {name for one in own for name in one.__code__.co_names}
    assigned = _assigned_by([*own, *(vars(one).get(name) for one in added for name in called)])
    attributes, slots = _missing(obj, base, reduced)
    values = attributes | {slot.__name__: value for slot, value in slots.items()}
    return {
        name for name in values if name in assigned and not trials.can_save(values[name], session)
    }


def accepts(constructor: Any, args: tuple[Any, ...]) -> bool:
    try:
        if _is_python(constructor):
            inspect.signature(constructor, follow_wrapped=False).bind(None, *args)
    except TypeError:
        return False
    return True


@functools.lru_cache(4096)
def _hands_on(code: types.CodeType) -> bool:
    """Whether it takes `*args` and calls the next constructor with those alone."""
    if code.co_argcount != 1 or not code.co_flags & inspect.CO_VARARGS:
        return False
    _, starred, keywords = inspect.getargs(code)
    rest = itertools.dropwhile(lambda one: one.value not in _CONSTRUCTORS, instructions(code))
    call = itertools.takewhile(lambda one: one.name != "CALL_FUNCTION_EX", rest)
    loaded = [one.value for one in call if one.name.startswith("LOAD_")][1:]
    return [one for one in loaded if one not in (code.co_varnames[0], keywords)] == [starred]


def _for_numpy(obj: Any, base: type, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
    """Its scalars and random generators are made by factories that know only its own classes."""
    if issubclass(base, if_imported.number | if_imported.character):
        return type(obj), (obj.item(),)
    if base.__module__.startswith("numpy.random") and hasattr(obj, "_bit_generator"):
        return type(obj), (obj._bit_generator,), *reduced[2:]
    return reduced


@rebuilder("subclass")
def _require_class(obj: object, cls: type, may_convert: bool) -> None:
    """Only the receiver can see what a factory makes."""
    if may_convert and type(obj) in cls.__mro__[1:]:
        with contextlib.suppress(TypeError):
            object.__setattr__(obj, "__class__", cls)
    if type(obj) in cls.__mro__[1:]:
        raise LoadError(
            f"the reducer of a {cls.__name__} made a {type(obj).__name__}. Have it return the base "
            f"class and its constructor's arguments, or give {cls.__name__} a reducer of its own "
            "with ironpickle.register."
        )


def _constructed(obj: Any, base: Any, reduced: tuple[Any, ...], is_called: bool = False) -> Any:
    """The base's constructor runs, alone or after a call of the class. It may call the subclass's
    methods, so they get their attributes before it, and again after it."""
    _, args, state, items, pairs, setter = steps.padded(reduced)
    cls, addition, store = type(obj), _addition(obj, base, reduced), base
    if base in _CONTAINERS:
        # The subclass's methods do not put the items in, so they must not be those that read them.
        store = next(one for one in cls.__mro__ if one in _STORES)
        if issubclass(store, dict):
            pairs = vars(store)["items"](obj)
            args = () if base is collections.Counter else args
        elif store is collections.deque:
            items = store.__iter__(obj)
        else:
            args = (list(store.__iter__(obj)),)
    built = [steps.method(store, "clear", obj)] if is_called else []
    if base.__init__ is not object.__init__:
        built.append(steps.method(base, "__init__", obj, *args))
    if items is not None:
        built.append(steps.method(store, "extend", obj, list(items)))
    if pairs := list(pairs or ()):
        columns = [obj] * len(pairs), *map(list, zip(*pairs, strict=True))
        built.append(Step(list, Step(map, Step(getattr, store, "__setitem__"), *columns)))
    if state is not None and setter is None and hasattr(base, "__setstate__"):
        built += [state, steps.method(base, "__setstate__", obj, state)]
    elif state is not None:
        built += steps.restore(obj, state, setter) if setter else steps.assign_state(obj, state)
    # A descriptor's functions may refer back to it, so it must exist before they do.
    # From Python 3.15 on, two of them cannot be made without a function, so None stands in.
    if base in (property, classmethod, staticmethod):
        args = (None,)
    new_args = (cls,) if base.__new__ is object.__new__ else (cls, *args)
    before = _addition(obj, base, reduced[:2]) if built and _is_python(base.__init__) else []
    blank = reduced[:2] if is_called else (Step(getattr, base, "__new__"), new_args)
    return steps.followed_by(obj, blank, [*before, *built, *addition])


def _is_python(function: object) -> bool:
    return isinstance(function, types.FunctionType)


def _addition(obj: Any, base: type, reduced: tuple[Any, ...], left: Set[str] = frozenset()) -> Any:
    """The steps that assign what the subclass has added, and the reduction does not hold."""
    cls = type(obj)
    if _overrides(cls, base, "__getstate__") and _overrides(cls, base, "__setstate__"):
        return steps.restore(obj, obj.__getstate__()) if steps.padded(reduced)[2] is None else []
    if _attributes_of(obj) is obj:
        return [Step(object.__setattr__, obj, "__dict__", obj)]
    return steps.assign(obj, *_missing(obj, base, reduced, left))


def _attributes_of(obj: object) -> Any:
    return object.__getattribute__(obj, "__dict__") if type(obj).__dictoffset__ else {}


def _missing(
    obj: Any, base: type, reduced: tuple[Any, ...], left: Set[str] = frozenset()
) -> tuple[dict[str, Any], steps.Fields]:
    """The attributes and the slots."""
    cls, added = type(obj), _added(type(obj), base)
    if _overrides(cls, base, "__getstate__"):
        state = obj.__getstate__()
        attributes, slots = state if isinstance(state, dict) else {}, {}
    else:
        attributes, slots = _attributes_of(obj), steps.slots_of(obj, added)
    if not attributes and not slots:
        return {}, {}
    if theirs := _assigned_by(_functions_of(base.__mro__)):
        left |= theirs - _assigned_by(_functions_of(added))
    if "this" in attributes and hasattr(base, "thisown"):
        left |= {"this"}  # SWIG's pointer to the C++ object.
    held = [one for one in _shallow_parts(reduced[1:3]) if type(one) is dict]

    def is_missing(name: str, value: object) -> bool:
        return name not in left and not any(name in one and one[name] is value for one in held)

    return (
        {name: value for name, value in attributes.items() if is_missing(name, value)},
        {slot: value for slot, value in slots.items() if is_missing(slot.__name__, value)},
    )


def _shallow_parts(parts: Iterable[Any], depth: int = 3) -> Iterable[Any]:
    for part in parts:
        yield from _shallow_parts(part, depth - 1) if type(part) is tuple and depth else [part]


def _functions_of(classes: Iterable[type]) -> Iterable[object]:
    for cls in classes:
        for one in () if _native.is_compiled(cls) else vars(cls).values():
            yield from (one.fget, one.fset) if type(one) is property else (one,)


def _assigned_by(functions: Iterable[Any]) -> set[str]:
    codes = (one.__code__ for one in functions if type(one) is types.FunctionType)
    return set().union(*map(_assigned_in, codes))


@functools.lru_cache(4096)
def _assigned_in(code: types.CodeType) -> frozenset[str]:
    return frozenset(one.value for one in instructions(code) if one.name == "STORE_ATTR")


# Built-in classes that have no reduction at all, and the arguments of their constructors.

_DOC = vars(property)["__doc__"]
_ARGUMENTS: dict[type, Callable[[Any], tuple[Any, ...]]] = {
    property: lambda one: (one.fget, one.fset, one.fdel, _DOC.__get__(one)),
    classmethod: lambda one: (one.__func__,),
    staticmethod: lambda one: (one.__func__,),
    struct.Struct: lambda one: (one.format,),
}


@reducer(*_ARGUMENTS, subclasses=True, unless=PICKLING[:2])
def _reduce_built_in(obj: Any, session: Session) -> Any:
    base = next(one for one in type(obj).__mro__ if one in _ARGUMENTS)
    reduced = base, _ARGUMENTS[base](obj)
    if type(obj) is not base:
        return _constructed(obj, base, reduced)
    # A method's constructor copies the rest from its function.
    own = {key: one for key, one in getattr(obj, "__dict__", {}).items() if key[:2] != "__"}
    return (*reduced, own) if own else reduced
