"""What `.def(ip::pickling())` adds to a class of somebody's pybind11 module."""

import gc
import sys
import types
from typing import Any

from ironpickle import _native
from ironpickle._objects import attributes, reduction, subclasses

_METACLASS = "_ironpickle_type"
_unlisted: list[types.ModuleType] = []


def prepare(cls: Any, native: _native.Type) -> type:
    """Adds the methods, and returns the metaclass that the class must have from now on."""
    cls.__native_type__ = native
    cls.__native_virtuals__ = frozenset(_native.virtuals_of(native))
    cls.__getstate__ = _get_state
    cls.__setstate__ = attributes.restore_attributes
    cls.__reduce__ = reduction.reduce
    cls.__reduce_ex__ = reduction.reduce_ex
    cls.__copy__ = reduction.shallow_copy
    cls.__deepcopy__ = reduction.deep_copy
    if "__dict__" in dir(cls):
        cls.__setattr__ = attributes.set_attribute
    return _importable_metaclass(cls)


def _get_state(self: object) -> object:
    """`object.__getstate__`, which in Python 3.11 misses the dictionary of `py::dynamic_attr`."""
    if mixin := attributes.hidden_by(_get_state, type(self), "__getstate__"):
        return mixin(self)
    default = object.__getstate__(self)
    own = getattr(self, "__dict__", None) or None
    return (own, default[1]) if isinstance(default, tuple) else own


def _importable_metaclass(cls: type) -> type:
    """cloudpickle cannot import pybind11's own, and the copy that it makes conflicts with it.

    This one is found through the module of the first bound class.
    """
    for base in cls.__mro__:
        if type(base).__name__ == _METACLASS:
            return type(base)

    def initialise(
        subclass: type,
        name: str,
        bases: tuple[type, ...],
        namespace: dict[str, Any],
        /,
        **keywords: Any,
    ) -> None:
        super(metaclass, subclass).__init__(name, bases, namespace, **keywords)
        if subclasses.is_subclass(subclass):
            subclasses.record(subclass, defined_here="__qualname__" in namespace)

    def make(subclass: type, /, *args: Any, **keywords: Any) -> Any:
        instance = super(metaclass, subclass).__call__(*args, **keywords)
        _native.is_native(instance)  # Joins its halves, before C++ can meet the native one.
        return instance

    home = namespace_around(cls)
    metaclass: Any = home.get(_METACLASS) or type(
        _METACLASS,
        (type(cls),),
        {"__module__": cls.__module__, "__init__": initialise, "__call__": make},
    )
    home[_METACLASS] = metaclass
    return metaclass  # type: ignore[no-any-return]


def namespace_around(cls: type) -> dict[str, Any]:
    """That of the module which is binding the class.

    pybind11 2 fills a module before Python lists it in `sys.modules`, and a module that is loaded
    from a path may never be listed. The class does not refer to it, so only a search finds it.
    """

    def holds_class(module: object) -> bool:
        if type(module) is not types.ModuleType or vars(module).get("__name__") != cls.__module__:
            return False
        found: object = module
        for name in cls.__qualname__.split("."):
            found = getattr(found, name, None)
        return found is cls

    listed = sys.modules.get(cls.__module__)
    module: object = next(filter(holds_class, [listed, *_unlisted]), None)
    if module is None:
        _unlisted[:] = filter(holds_class, gc.get_objects())
        module = next(iter(_unlisted), listed)
    return {} if module is None else vars(module)


_native.upcalls.prepare_bound_class = prepare
