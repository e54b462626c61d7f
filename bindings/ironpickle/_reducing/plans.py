"""What a pass does with the instances of one class, and what that means for their contents.

How an array must travel depends on what holds it. So a pass keeps a `scope`, the flags below, for
the place that the pickler has reached. Each object adds its plan's flags to the scope of all that
is inside it. `route.cpp` follows the plans, and skips a class whose plan is None.
"""

import collections
import copyreg
import enum
import operator
import types
from collections.abc import Callable
from typing import Any, NamedTuple

from ironpickle import _native
from ironpickle._base import adapters, origins
from ironpickle._base.lazy_numpy import if_imported
from ironpickle._reducing import half_built
from ironpickle._reducing.destination import Destination
from ironpickle._reducing.dispatch import Reducer
from ironpickle._reducing.steps import Step

# In an object, and not only in lists, dicts and the like.
HELD = 1
# In a native object, or in a framework's layer or tensor.
IN_MODEL = 2
# Under a reducer or a `__getstate__` that is not ours, which may reuse what it hands over.
HANDED_OVER = 4
# Under such a reducer of an installed library, with no model in between.
IN_LIBRARY = 8
# In a class that goes by value, which has no methods until all of this has loaded.
IN_CLASS = 16

_CONTAINERS = dict, list, tuple, set, frozenset, collections.deque
# A `__hash__` that names no more than these reads no attribute.
_BY_IDENTITY = frozenset({"hash", "id", "object", "__hash__"})
_DEFAULT_METHODS = object.__reduce_ex__, object.__reduce__, object.__getstate__
_ASKED_BY_PICKLE = "__getnewargs__", "__getnewargs_ex__", "__getattr__"
_USUAL_DICTS = type(None), types.GetSetDescriptorType
# These leave the scope as it is, as NumPy's arrays do.
neutral: set[type] = {Step}


class Plan(NamedTuple):
    reducer: Reducer | None
    # What pickle would do if the reducer declines. It is called here, so that it gets a scope.
    fallback: Callable[[Any], Any] | None = None
    adds: int = 0
    keeps: int = ~0
    # Whether Python code computes its hash: see `keys.py`.
    is_keyed: bool = False


# The same bytes as with no plan, but sooner.
_INSTANCES = Plan(None, _native.reduce_usual_instance)


def plan_for(obj: object, reducer: Reducer | None, destination: Destination) -> Plan | None:
    cls: Any = type(obj)
    if (is_class := issubclass(cls, type)) or cls is types.FunctionType:
        return Plan(reducer, None, HELD | IN_CLASS * is_class)
    if cls in neutral or cls is if_imported.ndarray or cls is if_imported.memmap:
        return Plan(reducer)

    fallback = copyreg.dispatch_table.get(cls)
    methods = cls.__reduce_ex__, cls.__reduce__, cls.__getstate__
    authors = (
        [] if methods == _DEFAULT_METHODS else [*filter(_is_foreign, map(_author_of, methods))]
    )
    if fallback is not None:
        authors.append(_author_of(fallback))
    elif reducer is None:
        fallback = half_built.reducer_for(cls, methods == _DEFAULT_METHODS, destination.protocol)
    is_keyed = (
        type(cls.__hash__) is types.FunctionType
        and not _BY_IDENTITY.issuperset(cls.__hash__.__code__.co_names)
        and not issubclass(cls, enum.Enum)
        and not origins.is_standard(cls.__hash__.__module__)
    )

    adds, keeps = 0, ~0
    if (reducer or authors) and (_native.is_native(obj) or adapters.of(cls)):
        is_custom = not all(map(adapters.is_framework, authors))
        adds, keeps = HELD | IN_MODEL | HANDED_OVER * is_custom, ~IN_LIBRARY
    elif authors or (reducer and cls.__module__ != "builtins"):
        is_librarys = any(map(_is_library, authors or [cls.__module__]))
        adds = HELD | HANDED_OVER | IN_LIBRARY * is_librarys
    elif destination.out_of_band and not issubclass(cls, _CONTAINERS):
        adds = HELD
    if adds and fallback is None:
        fallback = operator.methodcaller("__reduce_ex__", destination.protocol)
    if reducer is None and fallback is None and not is_keyed:
        is_quicker = destination.host is None and destination.protocol >= 2
        return _INSTANCES if is_quicker and _has_only_a_dict(cls, methods) else None
    return Plan(reducer, fallback, adds, keeps, is_keyed)


def _has_only_a_dict(cls: Any, methods: tuple[Any, ...]) -> bool:
    if methods != _DEFAULT_METHODS or cls.__getattribute__ is not object.__getattribute__:
        return False
    if not cls.__dictoffset__ or any(hasattr(cls, name) for name in _ASKED_BY_PICKLE):
        return False
    return not any(
        _native.is_compiled(base)
        or type((own := vars(base)).get("__dict__")) not in _USUAL_DICTS
        or own.get("__slots__")
        or "__class__" in own
        for base in cls.__mro__[:-1]
    )


def _author_of(method: Any) -> object:
    return getattr(getattr(method, "__objclass__", method), "__module__", None)


def _is_foreign(module: object) -> bool:
    """cffi hands nothing over itself: the reducers of its objects are ours."""
    package = str(module).partition(".")[0]
    return not (origins.is_standard(module) or package in ("ironpickle", "_cffi_backend"))


def _is_library(module: object) -> bool:
    return origins.is_installed(module) and _is_foreign(module)
