"""Makes a Python class for each native type, from its declaration."""

import abc
import copyreg
import enum
from collections.abc import Callable
from typing import Any

from ironpickle import _attributes, _namespaces, _native, _rebuild, _reduction, _subclasses

_generated: dict[_native.Type, type] = {}


class NativeMeta(abc.ABCMeta):
    """The metaclass of generated classes and of their subclasses."""

    __module__ = "ironpickle._rebuild"

    def __init__(
        cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], /, **keywords: Any
    ) -> None:
        super().__init__(name, bases, namespace, **keywords)
        if _subclasses.is_subclass(cls):
            _subclasses.check(cls)
            _subclasses.record(cls, defined_here="__qualname__" in namespace)

    def __setattr__(cls, name: str, value: object) -> None:
        if hasattr(cls, "__native_type__"):
            _subclasses.check_attribute(cls, name)
        super().__setattr__(name, value)
        if name == "__module__" and _subclasses.is_subclass(cls):
            # cloudpickle sets this on the class that it keeps, and not on a skeleton that it drops.
            _subclasses.record(cls, defined_here=True)

    def __call__(cls, /, *args: Any, **keywords: Any) -> Any:
        return _native.instantiate(cls, super().__call__, *args, **keywords)


class NativeEnumMeta(enum.EnumType):
    """The metaclass of generated enums. It lets them have a reducer."""


class Object(_native.Instance, metaclass=NativeMeta):
    """The base of generated classes."""

    __slots__ = ()
    __setattr__ = _attributes.set_attribute
    __setstate__ = _attributes.restore_attributes
    __reduce__ = _reduction.reduce
    __reduce_ex__ = _reduction.reduce_ex
    __copy__ = _reduction.shallow_copy
    __deepcopy__ = _reduction.deep_copy


def class_of(native: _native.Type) -> type:
    """The class that stands for a type in Python."""
    if native.origin == "python":
        return _subclasses.by_name[native.name]
    return _native.bound_class(native) or _generated_class(_native.canonical(native))


def type_of(cls: type) -> _native.Type:
    """The reverse of `class_of`."""
    native = getattr(cls, "__native_type__", None)
    if not isinstance(cls, type) or not isinstance(native, _native.Type):
        raise TypeError(f"expected a native class, and got {cls!r}.")
    return (
        _native.subclass_type(_subclasses.name_of(cls), native)
        if _subclasses.is_subclass(cls)
        else native
    )


def adopt(cls: type) -> None:
    """Makes a class that is written by hand stand for its `__native_type__`."""
    _generated[vars(cls)["__native_type__"]] = cls


def member_of(cls: type[enum.IntEnum], number: int) -> int:
    """C++ allows an enum to have a value with no name."""
    try:
        return cls(number)
    except ValueError:
        return number


def member_named(cls: type[enum.IntEnum], value: object) -> object:
    """Lets an enumerator be given by its name."""
    if isinstance(value, enum.Enum) and not isinstance(value, cls):
        raise TypeError(f"expected a {cls.__name__}, and got {value!r}.")
    if not isinstance(value, str):
        return value
    if value not in cls.__members__:
        raise ValueError(f"{value!r} is not a {cls.__name__}. Use one of {list(cls.__members__)}.")
    return cls[value]


def _generated_class(native: _native.Type) -> type:
    if native not in _generated:
        home = _namespaces.namespace_of(_native.plugin_of(native))
        if native not in _generated:  # A plugin's namespace makes its listed classes.
            _generated.setdefault(native, _generate(native, home))
            _namespaces.publish(home, _generated[native])
    return _generated[native]


def _generate(native: _native.Type, home: _namespaces.Namespace) -> type:
    name = _namespaces.attribute_name(home, native)
    traits = _native.traits_of(native)
    if "enum" in traits:
        return _generate_enum(native, name, home)

    fields, methods = _native.members_of(native)
    if "layer" in traits:
        methods.pop("forward", None)
    namespace: dict[str, Any] = {
        "__module__": home.__name__,
        "__slots__": (),
        "__doc__": "\n".join(
            [name + one for one in _native.signatures_of(native)] + [f"\nC++ type {native.name}."]
        ),
        "__native_type__": native,
        "__native_members__": frozenset([*fields, *methods]),
        **fields,
        **{key: _method(f"{name}.{key}", call, doc) for key, (call, doc) in methods.items()},
    }
    bases = [_generated_class(base) for base in native.bases]
    if "layer" in traits:
        bases = bases or [_generated[_native.stored_type(None, "ironpickle.Layer")]]
        if "abstract" not in traits:
            namespace["forward"] = _method(f"{name}.forward", _native.forward, "forward(x)")
    if "closure" in traits:
        namespace["__call__"] = _method(
            f"{name}.__call__", _native.call_closure, "Calls the C++ code."
        )
    # C++ lets a class name a virtual base before a class that derives from it. Python does not.
    direct = [base for base in bases if not any(base in other.__mro__[1:] for other in bases)]
    return NativeMeta(name, tuple(direct) or (Object,), namespace)


def _generate_enum(native: _native.Type, name: str, home: _namespaces.Namespace) -> type:
    namespace = NativeEnumMeta.__prepare__(name, (enum.IntEnum,))
    for key, value in [
        ("__module__", home.__name__),
        ("__native_type__", native),
        *_native.enumerators_of(native),
    ]:
        namespace[key] = value
    return NativeEnumMeta(name, (enum.IntEnum,), namespace)


def _method(qualname: str, call: Callable[..., Any], doc: str) -> Callable[..., Any]:
    def method(self: Object, /, *args: Any, **keywords: Any) -> Any:
        return call(self, *args, **keywords)

    method.__qualname__ = qualname
    method.__name__ = qualname.rpartition(".")[2]
    method.__doc__ = doc
    return method


def _reduce_class(cls: type) -> Any:
    """Picklers ask for a class that looks importable. A generated one takes its plugin along."""
    native = vars(cls).get("__native_type__")
    if native is None:
        return cls.__qualname__
    plugin = _native.plugin_of(native)
    return _rebuild.native_class, (plugin and _namespaces.namespace_of(plugin), native.name)


copyreg.pickle(NativeMeta, _reduce_class)
copyreg.pickle(NativeEnumMeta, _reduce_class)
