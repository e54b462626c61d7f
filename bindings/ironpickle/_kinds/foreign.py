"""Anybody's pybind11 and nanobind classes: their subclasses, instances, functions and enums."""

import itertools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from ironpickle import _native
from ironpickle._base import stock
from ironpickle._base.errors import LoadError, SaveError
from ironpickle._base.rebuilders import Loading, made, rebuilder, set_attributes, then
from ironpickle._carried import references
from ironpickle._carried.extensions import modules_named
from ironpickle._kinds.bridges import wrapped
from ironpickle._reducing.dispatch import Family, Reducer, finder, pickles_itself, reducer
from ironpickle._reducing.session import Session


@finder(Family.FOREIGN)
def _find_reducer(obj: object) -> Reducer | None:
    cls = type(obj)
    if cls.__module__ == "nanobind" or cls.__name__ == "instancemethod":
        return _reduce_method if cls.__name__ == "nb_bound_method" else _reduce_function
    base = native_base(cls)
    if base is None:
        return None
    return _reduce_enumerator if hasattr(base, "__entries") else _reduce_instance


def native_base(cls: type) -> Any:
    """The nearest class that a binding library made, if there is one."""
    if type(cls) is type or not any(map(_is_binding_metaclass, type(cls).__mro__)):
        return None
    return next((base for base in cls.__mro__[:-1] if _native.is_compiled(base)), None)


def _is_binding_metaclass(cls: type) -> bool:
    return cls.__name__ == "pybind11_type" or cls.__name__.startswith("nb_type")


# Classes that no module holds under their name.


def note_metaclasses(cls: type, session: Session) -> None:
    """A binding library's metaclass cannot be imported, but the base that has it can."""
    base = None if type(cls) is type else native_base(cls) or wrapped.base_of(cls)
    if base is not None:
        session.metaclass_users[type(base)] = base


def reduce_hidden_class(cls: type, session: Session) -> Any:
    if issubclass(cls, type):
        user = session.metaclass_users.get(cls) or next(_classes_made_by(cls, object), None)
        if user is not None:
            return type, (user,)
    # A compiled class may name its module without the package.
    for home, module in sys.modules.copy().items():
        if f".{home}".endswith(f".{cls.__module__}"):
            for name, value in getattr(module, "__dict__", {}).copy().items():
                if value is cls:
                    return getattr, (module, name)
    raise SaveError(
        f"cannot save the class {cls.__name__}: it is compiled, and no module has it by name. "
        "Send something that the receiver can import, and get the class from that."
    )


def _classes_made_by(metaclass: type, base: type) -> Iterator[type]:
    subclasses: list[type] = type.__subclasses__(base)
    for cls in subclasses:
        if type(cls) is metaclass and stock.goes_by_reference(cls):
            yield cls
        yield from _classes_made_by(metaclass, cls)


# Instances.


def _reduce_instance(obj: Any, session: Session) -> Any:
    cls = type(obj)
    base = native_base(cls)
    below = cls.__mro__[: cls.__mro__.index(base)]
    if any("__reduce__" in vars(one) or "__reduce_ex__" in vars(one) for one in below):
        return obj.__reduce_ex__(max(session.destination.protocol, 2))
    # pybind11 aborts the process under the older protocols.
    if base.__reduce__ is not object.__reduce__ or base.__reduce_ex__ is not object.__reduce_ex__:
        return with_python_half(obj, obj.__reduce_ex__(max(session.destination.protocol, 2)))
    if not hasattr(base, "__setstate__") or base.__getstate__ is object.__getstate__:
        if (setter := _own_setter(cls, base)) and "__init__" in setter.__code__.co_names:
            return obj.__reduce_ex__(2)  # It builds the native half itself.
        raise wrapped.lacks_state(cls, base)

    native = base.__getstate__(obj)
    attributes = getattr(obj, "__dict__", None)
    if isinstance(native, tuple) and attributes and any(part is attributes for part in native):
        if not below:
            return obj.__reduce_ex__(2)
        native = tuple({} if part is attributes else part for part in native)
    half = _python_half(obj, base)
    setter = _own_setter(cls, base)
    if setter is None and not _is_attributes(half):  # Its __getstate__ speaks to the native one.
        return made("native", cls, base, half)
    if setter and "__setstate__" in setter.__code__.co_names and not _is_pybind11(base):
        return obj.__reduce_ex__(2)  # It builds the native half, and nanobind allows that once.
    return then(made("native", cls, base, native), "native.half", half)


@rebuilder("native")
def _rebuild_instance(cls: type, base: Any, state: object) -> Any:
    obj = base.__new__(cls)
    try:
        base.__setstate__(obj, state)
    except TypeError as error:
        raise LoadError(
            f"the __setstate__ of {base.__name__} cannot build a {cls.__name__}: {error}. Give the "
            "sender a reducer that calls its constructor, with ironpickle.register."
        ) from error
    return obj


@rebuilder("native.half")
def _set_python_half(obj: Any, state: object) -> None:
    if state is not None:
        (_own_setter(type(obj), native_base(type(obj))) or set_attributes)(obj, state)


def with_python_half(obj: Any, reduced: Any) -> Any:
    """Extends a reduction that was written for a native class to an instance of its subclass."""
    cls = type(obj)
    base = native_base(cls)
    if base is None or base is cls or isinstance(reduced, str):
        return reduced
    make, args, state, *rest = (*reduced, None, None, None, None)[:6]
    if any(part is not None for part in rest):
        return reduced
    if make in cls.__mro__:
        constructed = made("native.constructed", cls, base, args, state)
    else:
        constructed = made("native.checked", cls, make, args, state)
    return then(constructed, "native.half", _python_half(obj, base))


@rebuilder("native.constructed")
def _construct(cls: type, base: Any, args: tuple[Any, ...], state: object) -> Any:
    obj = base.__new__(cls)
    base.__init__(obj, *args)
    return _with_state(obj, state)


@rebuilder("native.checked")
def _call_factory(cls: type, make: Callable[..., Any], args: tuple[Any, ...], state: object) -> Any:
    obj = make(*args)
    if type(obj) is not cls:
        raise LoadError(
            f"the reducer of a {cls.__name__} made a {type(obj).__name__}. Have it return the "
            "native class and its constructor's arguments, which serves subclasses too."
        )
    return _with_state(obj, state)


def _with_state(obj: Any, state: object) -> Any:
    if state is not None:
        getattr(native_base(type(obj)), "__setstate__", set_attributes)(obj, state)
    return obj


def _python_half(obj: Any, base: type) -> Any:
    if pickles_itself(type(obj), base):
        return obj.__getstate__()
    default = object.__getstate__(obj)
    attributes = getattr(obj, "__dict__", None) or None
    return (attributes, default[1]) if isinstance(default, tuple) else attributes


def _own_setter(cls: type, base: type) -> Any:
    setter = getattr(cls, "__setstate__", None)
    is_own = isinstance(setter, types.FunctionType) and setter is not getattr(
        base, "__setstate__", None
    )
    return setter if is_own else None


def _is_attributes(state: object) -> bool:
    parts = state if isinstance(state, tuple) and len(state) == 2 else (state,)
    return all(part is None or isinstance(part, dict) for part in parts)


def _is_pybind11(base: type) -> bool:
    return any(one.__name__ == "pybind11_object" for one in base.__mro__)


# What must be the receiver's own.


def _reduce_enumerator(member: Any, session: Session) -> Any:
    if member.name in type(member).__members__:
        return getattr, (type(member), member.name)
    return type(member), (member.value,)


@reducer(types.BuiltinFunctionType)
def _reduce_builtin(function: Any, session: Session) -> Any:
    owner = type(function.__self__).__name__
    if owner == "PyCapsule" or owner.startswith("pybind11_detail_function_record"):
        return _reduce_function(function, session)
    return references.by_name(function, session.manifest) or NotImplemented


def _reduce_function(function: Any, session: Session) -> Any:
    """Its qualified name does not tell where it is, so its module is searched."""
    function = _unwrapped(function)
    module = sys.modules.get(function.__module__)
    for home in itertools.chain([module] if module else [], modules_named(function.__module__)):
        holders: list[Any] = [home]
        for holder in holders:
            if _unwrapped(getattr(holder, function.__name__, None)) is function:
                return getattr, (holder, function.__name__)
            holders += [
                one for one in vars(holder).values() if isinstance(one, type) and one not in holders
            ]
    if type(function).__name__ == "nb_func" and (
        reduced := references.in_freed_module(function, session.manifest)
    ):
        return reduced
    raise SaveError(
        f"cannot save the native function {function.__name__!r}: no module has it by name. Send a "
        "Python function that gets it on the receiver."
    )


def _unwrapped(function: Any) -> Any:
    """pybind11 keeps a method in a wrapper that binds it."""
    return function.__func__ if type(function).__name__ == "instancemethod" else function


@reducer(types.MethodType)
def _reduce_method(method: Any, session: Session) -> Any:
    function = method.__func__
    name = getattr(function, "__name__", "")
    is_native = not isinstance(function, types.FunctionType) or _native.is_native(method.__self__)
    for owner in type(method.__self__).__mro__ if is_native else ():
        found = _unwrapped(getattr(owner, name, None))
        if found is function and stock.goes_by_reference(owner):
            return made("method", owner, name, method.__self__)
    for owner in type(method.__self__).__mro__ if type(function) is types.FunctionType else ():
        if vars(owner).get(name) is function and not session.goes_by_reference(owner):
            return made("method", owner, name, method.__self__, function)
    return types.MethodType, (function, method.__self__)


@rebuilder("method", takes_loading=True)
def _bind(loading: Loading, owner: type, name: str, obj: object, function: Any = None) -> Any:
    """A class keeps its own functions where it was defined, so the one that came is a copy."""
    if loading.replacements and loading.replacements.has(owner):
        return types.MethodType(getattr(owner, name), obj)
    own: Any = getattr(owner, name, None) if function else getattr(owner, name)
    is_own = function is None or (
        stock.is_own_class(owner) and getattr(own, "__code__", None) == function.__code__
    )
    return types.MethodType(own if is_own else function, obj)
