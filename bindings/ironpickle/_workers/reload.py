"""`reload`: moves a value's live objects to a new build of their plugin.

`outdated.py` finds what must move, and C++ makes the native objects again. The Python objects that
move are then copied by a pickler and an unpickler, which know how to order a graph with cycles.
That pickle never leaves this call. Whatever stays is a persistent id in it, and so is shared and
need not be picklable. So is any function that a reducer here makes up.

A Python subclass of an outdated class moves too: to its latest definition, if that has the new
base, or else to a copy. Its methods that use `super()` hold the class in a cell, and so follow.
"""

import abc
import copyreg
import functools
import io
import pickle
import threading
import types
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from ironpickle import _native
from ironpickle._base import stock
from ironpickle._base.errors import Error, SaveError, SchemaError
from ironpickle._base.stored_names import public
from ironpickle._objects import classes, reduction, subclasses
from ironpickle._objects.classes import Namespace
from ironpickle._workers.outdated import NATIVE_CALLS, SCALARS, Survey

T = TypeVar("T")
_Build = Namespace | Callable[..., Any]

_DEFINITIONS = type, types.FunctionType, types.ModuleType
# What a new class makes for itself.
_MADE_BY_CLASS = types.MemberDescriptorType, types.GetSetDescriptorType
_FUNCTION_STATE = "__defaults__", "__kwdefaults__", "__dict__"


@public
def reload(obj: T, build: _Build, /, *more: _Build) -> T:
    """The value, with its objects in this build of their plugin: `model = reload(model, build)`.

    A build is a plugin's namespace, or one of its classes or functions. The objects of any other
    build of that plugin, and those that lead to them, are made again as a load would make them. All
    other objects, and the tensors' memory, are shared with `obj`.

    Raises SchemaError, which names what cannot move, or SaveError. `obj` is then as it was.
    """
    return moved_by(_native.Reload([_plugin_of(one) for one in (build, *more)]), obj)


def moved_by(native: _native.Reload, obj: T) -> T:
    try:
        mover = _Mover(Survey(obj, native), native)
        moved: T = mover.move(obj)
        native.finish()
    finally:
        native.close()
    for cls in mover.copied_classes.values():
        subclasses.record(cls, defined_here=True)
    return moved


def _plugin_of(build: Any) -> _native.Plugin:
    if type(build) in NATIVE_CALLS:
        return _plugin_of(build._found_at[0])
    if isinstance(build, Namespace):
        plugin = build.__plugin__
    else:
        native = getattr(build, "__native_type__", None) if isinstance(build, type) else None
        plugin = native and _native.plugin_of(native)
    if plugin is None:
        raise TypeError(
            f"expected the new build, and got {build!r}. Pass what load_plugin or compile_plugin "
            "has returned, or one of its classes or functions."
        )
    return plugin


class _Mover(pickle.Pickler):
    def __init__(self, survey: Survey, native: _native.Reload) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file, pickle.HIGHEST_PROTOCOL)
        self._survey, self._native = survey, native
        self._halves = [one for one in survey.halves if id(one) in survey.moving]
        self._places = {id(one): place for place, one in enumerate(self._halves)}
        self._shared: list[object] = []
        self._last: type = object
        self.copied_classes: dict[int, type] = {}

    def move(self, obj: object) -> Any:
        self._native.rebuild(self._halves)
        try:
            # Only C++ holds some of them, and they need their classes and attributes too.
            self.dump((obj, self._halves))
        except Error:
            raise
        except (TypeError, pickle.PicklingError, RuntimeError) as error:
            raise SaveError(
                f"cannot move a {self._last.__name__} that leads to an earlier build: {error}. "
                "Leave it out of the value, and make it again afterwards."
            ) from error
        self._file.seek(0)
        moved, halves = _Receiver(self._file, self._shared).load()
        for cls in set(map(type, halves)):
            if missing := sorted(getattr(cls, "__abstractmethods__", ())):
                raise SchemaError(
                    f"cannot move a {cls.__name__}: in the new build it must override "
                    f"{', '.join(missing)}. Define the class again on the new base, and reload."
                )
        return moved

    def persistent_id(self, obj: object) -> int | None:
        kind, survey = type(obj), self._survey
        if kind in SCALARS or id(obj) in survey.moving:
            return None
        is_shell = kind is types.MethodType and obj == self._native.shell
        if not (id(obj) in survey.seen or is_shell or issubclass(kind, _DEFINITIONS)):
            return None
        self._shared.append(obj)
        return len(self._shared) - 1

    def reducer_override(self, obj: Any) -> Any:
        kind = self._last = type(obj)
        if (place := self._places.get(id(obj))) is not None:
            state = (), *reduction.python_half(obj)
            return self._native.shell, (place, kind), state, None, None, reduction.attach
        if _native.is_native(obj):
            if view := _native.viewed_field(obj):
                return _same_attribute, view
            if self._native.is_outdated(obj.__native_type__):
                raise TypeError("a __getstate__ or a __reduce__ has made it in the earlier build")
        if id(_native.lender_of(obj)) in self._places:
            # It is on the old object's matrix, where a write would be lost.
            frozen = obj.copy(order="K")
            frozen.flags.writeable = False
            return _given(frozen)
        if kind in NATIVE_CALLS:
            return _same_attribute, obj._found_at
        if kind is Namespace:
            return _given(classes.namespace_of(self._native.current(obj.__plugin__)))
        if kind is _native.Type:
            return _given(self._native.successor_of(obj))
        if issubclass(kind, type):
            return self._reduce_class(obj)
        if type(kind) is classes.NativeEnumMeta:
            return _same_attribute, (kind, obj.name)
        if id(obj) in self._survey.targets:
            return _reduce_weak(obj, self._survey.targets[id(obj)])
        if issubclass(kind, threading.Thread):
            raise TypeError("a thread goes on with the objects that it has")
        reducer = _REDUCERS.get(kind) or copyreg.dispatch_table.get(kind)
        return reducer(obj) if reducer else NotImplemented

    def _reduce_class(self, cls: Any) -> Any:
        native = self._native.successor_of(cls.__native_type__)
        if not subclasses.is_subclass(cls):
            return _given(classes.class_of(native))
        latest: Any = subclasses.by_name.get(subclasses.name_of(cls))
        is_new = latest and latest.__native_type__ == _native.canonical(native)
        # A function may make many classes of one name, which differ in what they have captured.
        if is_new and "<locals>" not in cls.__qualname__:
            return _given(latest)
        attributes = {
            name: value
            for name, value in vars(cls).items()
            if not (name.startswith("_abc_") or issubclass(type(value), _MADE_BY_CLASS))
        }
        # The metaclass may read these as it makes the class.
        early = {
            name: attributes.pop(name)
            for name in ("__module__", "__slots__", "__orig_bases__")
            if name in attributes
        }
        early["__qualname__"] = cls.__qualname__

        def make(*bases: type) -> type:
            if id(cls) not in self.copied_classes:
                self.copied_classes[id(cls)] = type(cls)(cls.__name__, bases, early)
                # It takes the name only once the whole reload has succeeded.
                subclasses.record(latest or cls, defined_here=True)
            return self.copied_classes[id(cls)]

        return make, cls.__bases__, attributes, None, None, _fill_class


class _Receiver(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, shared: list[object]) -> None:
        super().__init__(file)
        self._shared = shared

    def persistent_load(self, index: int, /) -> object:
        return self._shared[index]


def _given(obj: object) -> Any:
    return (lambda: obj), ()


def _fill_class(cls: type, attributes: dict[str, object]) -> None:
    try:
        _set_all(cls, attributes)
    except TypeError as error:
        raise SchemaError(f"cannot move {cls.__name__} to the new build: {error}") from error
    abc.update_abstractmethods(cls)


def _set_all(obj: object, attributes: dict[str, object]) -> None:
    for name, value in attributes.items():
        setattr(obj, name, value)


def _same_attribute(owner: object, name: str) -> object:
    if not hasattr(owner, name):
        cls = owner if isinstance(owner, type) else type(owner)
        raise SchemaError(
            f"the value refers to {cls.__name__}.{name}, which the new build lacks. Remove that "
            "reference first."
        )
    return getattr(owner, name)


def _reduce_function(function: Any) -> Any:
    def make(*cells: types.CellType) -> object:
        copy = types.FunctionType(function.__code__, function.__globals__, closure=cells)
        _set_all(copy, {name: getattr(function, name) for name in functools.WRAPPER_ASSIGNMENTS})
        return copy

    state = {name: getattr(function, name) for name in _FUNCTION_STATE}
    return make, function.__closure__ or (), state, None, None, _set_all


def _reduce_cell(cell: types.CellType) -> Any:
    return types.CellType, (), {"cell_contents": cell.cell_contents}, None, None, _set_all


def _reduce_method(method: Any) -> Any:
    """If it is what its object's class has, it becomes what the new class has."""
    owner, function = method.__self__, method.__func__
    name = getattr(function, "__name__", "")
    if getattr(getattr(owner, name, None), "__func__", None) is function:
        return _same_attribute, (owner, name)
    return types.MethodType, (function, owner)


def _reduce_weak(reference: Any, target: object) -> Any:
    if type(reference) in weakref.ProxyTypes:
        return weakref.proxy, (target,)
    if type(reference) is not weakref.ref:
        raise TypeError("it is a special kind of weak reference")
    return weakref.ref, (target, reference.__callback__)


def _reduce_weak_dict(mapping: Any) -> Any:
    return type(mapping), (), None, None, iter(list(mapping.items()))


_REDUCERS: dict[type, Callable[[Any], Any]] = {
    **{
        kind: stock.reducers[kind]
        for kind in (property, classmethod, staticmethod, types.MappingProxyType)
    },
    types.FunctionType: _reduce_function,
    types.CellType: _reduce_cell,
    types.MethodType: _reduce_method,
    weakref.WeakKeyDictionary: _reduce_weak_dict,
    weakref.WeakValueDictionary: _reduce_weak_dict,
}
