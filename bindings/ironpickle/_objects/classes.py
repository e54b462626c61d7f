"""Makes a Python class for each native type, from its declaration, and a module for each plugin.

Those modules are in `sys.modules`, so that cloudpickle takes their classes for importable ones, and
leaves them to `_reduce_generated_class` instead of copying them.
"""

import abc
import copyreg
import enum
import functools
import hashlib
import inspect
import os
import re
import sys
import threading
import types
from collections.abc import Callable, Iterable
from typing import Any, Self, SupportsIndex

from ironpickle import _native
from ironpickle._base import secret_keys
from ironpickle._base.display import printable_lines
from ironpickle._base.errors import LoadError
from ironpickle._base.stored_names import public, stored_as
from ironpickle._objects import (
    attributes,
    bound_bases,
    gradients,
    plugin_source,
    reduction,
    signatures,
    subclasses,
)

_generated: dict[_native.Type, type] = {}
_undocumented: list[type] = []
_lock = threading.RLock()
os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


@stored_as("NativeMeta")
class NativeMeta(abc.ABCMeta):
    """The metaclass of generated classes and of their subclasses."""

    __signature__ = signatures.ClassSignature()

    def __init__(
        cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], /, **keywords: Any
    ) -> None:
        super().__init__(name, bases, namespace, **keywords)
        if subclasses.is_subclass(cls):
            subclasses.check(cls)
            subclasses.record(cls, defined_here="__qualname__" in namespace)

    def __setattr__(cls, name: str, value: object) -> None:
        if hasattr(cls, "__native_type__"):
            subclasses.check_attribute(cls, name)
        super().__setattr__(name, value)
        if name == "__module__" and subclasses.is_subclass(cls):
            # cloudpickle sets this on the class that it keeps, and not on a skeleton that it drops.
            subclasses.record(cls, defined_here=True)

    def __call__(cls, /, *args: Any, **keywords: Any) -> Any:
        return _native.instantiate(cls, super().__call__, *args, **keywords)


class NativeEnumMeta(enum.EnumType):
    """The metaclass of generated enums. It lets them have a reducer."""


@stored_as("Object")
class Object(_native.Instance, metaclass=NativeMeta):
    """The base of generated classes."""

    __slots__ = ()
    __native_virtuals__: frozenset[str] = frozenset()
    __setattr__ = attributes.set_attribute
    __setstate__ = attributes.restore_attributes
    __reduce__ = reduction.reduce
    __reduce_ex__ = reduction.reduce_ex
    __copy__ = reduction.shallow_copy
    __deepcopy__ = reduction.deep_copy


class Namespace(types.ModuleType):
    """The classes and functions of one build of a plugin, each under the last part of its name."""

    __plugin__: _native.Plugin | None
    # False until it has every listed class. Ctrl-C may come while they are made.
    __complete__ = False

    @property
    def digest(self) -> str:
        """Identifies the library with its private libraries. C++'s `Trust` takes it."""
        return self.__build().digest

    @property
    def libraries(self) -> list[str]:
        """The private libraries that travel with the plugin."""
        return self.__build().libraries

    def __build(self) -> _native.Plugin:
        if self.__plugin__ is None:
            raise AttributeError("the host's types have no plugin")
        return self.__plugin__

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        build = self.__build()
        dependencies = [namespace_of(other) for other in build.dependencies]
        bases = bound_bases.bases_of(*build.types)
        return rebuild_plugin, (build.name, build.digest, build.package, *dependencies, *bases)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        names = ", ".join(classes_in(self))
        return f"<plugin {self.__plugin__ and self.__plugin__.name!r} with {names or 'no classes'}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or self.__plugin__ is None:
            return super().__getattribute__(name)
        hint = "If its declaration is in a static library, link that with --whole-archive."
        if plugin_source.source_of(self.__plugin__):
            hint = (
                "A template, a static function, a class that a macro makes, and one whose virtual "
                "functions or destructor are not defined in the source, are not found."
            )
        raise AttributeError(
            f"the plugin {self.__plugin__.name!r} has no class {name!r}. "
            f"It has: {', '.join(classes_in(self)) or 'none'}. {hint}"
        )


@public
@secret_keys.refused(LoadError)
def load_plugin(
    path: str | os.PathLike[str],
    by_value: bool = True,
    *,
    carry: Iterable[str] = (),
    leave: Iterable[str] = (),
    share: Iterable[str] = (),
    builds: Iterable[str | os.PathLike[str]] = (),
) -> Namespace:
    """Loads a plugin from a private copy of the file, and returns a namespace of its classes.

    With `by_value=False`, messages hold only its digest, and the receiver uses its own copy.
    `carry` names system libraries that must travel with it, and `leave` private ones that must not.
    `share` names private ones, such as a BLAS, to load once for all builds that have the same copy.
    `builds` has the files of the same plugin for other CPUs. A process runs the best that it can.
    """
    if any(isinstance(names, str) for names in (carry, leave, share)):
        raise TypeError("carry, leave and share are lists of names. Put the name in a list.")
    if isinstance(builds, str | os.PathLike):
        raise TypeError("builds is a list of paths. Put the path in a list.")
    lists = list(carry), list(leave), list(share), [os.fspath(one) for one in builds]
    return namespace_of(_native.load_plugin(os.fspath(path), by_value, *lists))


def namespace_of(plugin: _native.Plugin | None) -> Namespace:
    """None gives the namespace of the types that are linked into the process."""
    namespace = _home_of(plugin)
    if not namespace.__complete__:
        with _lock:
            for native in plugin.types if plugin else []:
                vars(namespace)[_attribute_name(namespace, native)] = class_of(native)
            if plugin:
                _add_nested_types(plugin)
                _add_functions(namespace, plugin)
            namespace.__complete__ = True
    return namespace


def _add_nested_types(plugin: _native.Plugin) -> None:
    """`Tree::Node` is `Tree.Node` too."""
    by_name = {native.name: native for native in plugin.types}
    for name, native in by_name.items():
        outer, _, last = name.rpartition("::")
        if outer in by_name and last.isidentifier() and not hasattr(class_of(by_name[outer]), last):
            setattr(class_of(by_name[outer]), last, class_of(native))


def _add_functions(namespace: Namespace, plugin: _native.Plugin) -> None:
    """Each is the one static method of a class of its own: see `core/free_function.hpp`."""
    found = {
        name: getattr(holder, name)
        for holder in map(_generated_class, _native.functions_of(plugin))
        for name in vars(holder)["__native_members__"]
    }
    taken = [*(_attribute_name(namespace, one) for one in plugin.types), *map(_last_word, found)]
    for name, function in found.items():
        short = _last_word(name) if taken.count(_last_word(name)) == 1 else _identifier(name)
        function.__name__ = function.__qualname__ = short
        vars(namespace).setdefault(short, function() if name.startswith("using ") else function)


def _last_word(name: str) -> str:
    return _identifier(name.removeprefix("using ").rpartition("::")[2])


def _home_of(plugin: _native.Plugin | None) -> Namespace:
    """The namespace, which may not have its classes yet."""
    suffix = f"{_identifier(plugin.name)}_{plugin.digest[8:24]}" if plugin else "host"
    name = f"ironpickle_plugin_{suffix}"
    with _lock:
        namespace = sys.modules.get(name)
        if not isinstance(namespace, Namespace):
            namespace = Namespace(name)
            namespace.__plugin__ = plugin
            sys.modules[name] = namespace
        return namespace


def class_of(native: _native.Type) -> type:
    """The class that stands for a type in Python."""
    if native.origin == "python":
        return subclasses.by_name[native.name]
    if bound := _native.bound_class(native):
        return bound
    with _lock:
        return bound_bases.over_bound_base(_generated_class(_native.canonical(native)), class_of)


def _add_bound_class(cls: type) -> None:
    """Gives the types that derive from it, and that have classes already, their new ones."""
    copyreg.pickle(bound_bases.metaclass_over(cls, NativeMeta), _reduce_generated_class)
    with _lock:
        for native in list(_generated):
            if _native.plugin_of(native) and _native.nearest_bound_base(native) is cls:
                class_of(native)


def type_of(cls: type) -> _native.Type:
    """The reverse of `class_of`."""
    native = getattr(cls, "__native_type__", None)
    if not isinstance(cls, type) or not isinstance(native, _native.Type):
        raise TypeError(f"expected a native class, and got {cls!r}.")
    return (
        _native.subclass_type(subclasses.name_of(cls), native)
        if subclasses.is_subclass(cls)
        else native
    )


def adopt(cls: type) -> None:
    """Makes a class that is written by hand stand for its `__native_type__`."""
    native = vars(cls)["__native_type__"]
    cls.__native_virtuals__ = frozenset(_native.virtuals_of(native))  # type: ignore[attr-defined]
    _generated[native] = cls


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


def _attribute_name(namespace: Namespace, native: _native.Type) -> str:
    """The last part of the type's name, or the whole of it where another type has that part too."""
    if namespace.__plugin__ is None or "listed" not in _native.traits_of(native):
        kind = "closure" if native.name.startswith("closure ") else _last_part(native)
        return f"_{kind}_{hashlib.sha256(native.name.encode()).hexdigest()[:8]}"
    namesakes = [
        other
        for other in namespace.__plugin__.types
        if other != native
        and _last_part(other) == _last_part(native)
        and _claim_of(other) >= _claim_of(native)
    ]
    return _identifier(native.name) if namesakes else _last_part(native)


def _claim_of(native: _native.Type) -> tuple[bool, bool]:
    """To a short name. A declared type has the best, and then one that is in no other scope."""
    is_found = "found" in _native.traits_of(native)
    return not is_found, is_found and "::" not in native.name.partition("<")[0]


def is_found(value: object) -> bool:
    """Whether it is a class or a function of a cell that has no declaration for it."""
    cls = inspect.getattr_static(value, "_found_at", [value])[0]
    native = vars(cls).get("__native_type__") if isinstance(cls, type) else None
    return native is not None and "found" in _native.traits_of(native)


def classes_in(namespace: Namespace) -> dict[str, Any]:
    """With its functions."""
    return {name: value for name, value in vars(namespace).items() if not name.startswith("_")}


def _last_part(native: _native.Type) -> str:
    plain, bracket, arguments = native.name.partition("<")
    return _identifier(re.split(r"\.|::", plain)[-1] + bracket + arguments)


def _identifier(text: str) -> str:
    return re.sub(r"\W+", "_", text).rstrip("_")


def _generated_class(native: _native.Type) -> type:
    if native not in _generated:
        with _lock:
            if native not in _generated:
                _generate_with_bases(native)
                # A docstring names other classes, so it waits until none is half made.
                while _undocumented:
                    cls = _undocumented.pop()
                    cls.__doc__ = signatures.doc_of(cls)
    return _generated[native]


def _generate_with_bases(native: _native.Type) -> type:
    if native not in _generated:
        home = _home_of(_native.plugin_of(native))
        cls = _generate(native, home)
        vars(home)[cls.__name__] = cls
        _generated[native] = cls
    return _generated[native]


def _generate(native: _native.Type, home: Namespace) -> type:
    name = _attribute_name(home, native)
    traits = _native.traits_of(native)
    if "enum" in traits:
        return _generate_enum(native, name, home)

    fields, methods = _native.fields_of(native), _native.methods_of(native)
    virtuals = _native.virtuals_of(native)
    if "layer" in traits:
        methods.pop("forward", None)
    declared_backward = methods.pop("backward", None) if _native.has_backward(native) else None
    namespace: dict[str, Any] = {
        "__module__": home.__name__,
        "__slots__": (),
        "__native_type__": native,
        "__native_members__": frozenset([*fields, *methods]),
        "__native_virtuals__": frozenset(virtuals),
        **fields,
        **methods,
    }
    bases = [_generate_with_bases(base) for base in native.bases]
    if "layer" in traits:
        bases = bases or [_generated[_native.stored_type(None, "ironpickle.Layer")]]
        if _native.is_multi_layer(native):
            namespace["forward"] = _method(
                f"{name}.forward", _native.forward_many, "forward(*inputs, **keywords)"
            )
        elif "abstract" not in traits:
            namespace["forward"] = _method(f"{name}.forward", _native.forward, "forward(x)")
    if _native.has_backward(native):
        backward = functools.partial(gradients.native_backward, declared_backward)
        namespace["backward"] = _method(f"{name}.backward", backward, "backward(x, gradient)")
    if "closure" in traits:
        namespace["__call__"] = _method(
            f"{name}.__call__", _native.call_closure, "Calls the C++ code."
        )
    # C++ lets a class name a virtual base before a class that derives from it. Python does not.
    direct = [base for base in bases if not any(base in other.__mro__[1:] for other in bases)]
    cls = NativeMeta(name, tuple(direct) or (Object,), namespace)
    for key, method in methods.items():
        for attribute, value in {
            "__module__": home.__name__,
            "__name__": printable_lines(key),
            "__qualname__": printable_lines(f"{name}.{key}"),
            "__isabstractmethod__": virtuals.get(key, False),
            "__annotations__": {},
            "_found_at": (cls, key),
        }.items():
            setattr(method, attribute, value)
    # A C++ subclass implements a virtual without a Python method of its own.
    cls.__abstractmethods__ = frozenset(key for key, is_pure in virtuals.items() if is_pure)
    _undocumented.append(cls)
    return cls


def _generate_enum(native: _native.Type, name: str, home: Namespace) -> type:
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

    method.__qualname__ = qualname = printable_lines(qualname)
    method.__name__ = qualname.rpartition(".")[2]
    method.__doc__ = printable_lines(doc)
    return method


def _reduce_generated_class(cls: type) -> Any:
    """Picklers ask for a class that looks importable. A generated one takes its plugin along."""
    native = vars(cls).get("__native_type__")
    if native is None:
        return cls.__qualname__
    plugin = _native.plugin_of(native)
    bases = () if plugin else bound_bases.bases_of(native)
    return native_class, (plugin and namespace_of(plugin), native.name, *bases)


@stored_as("native_class")
def native_class(namespace: Namespace | None, name: str, *_bound_bases: type) -> type:
    return class_of(_native.stored_type(namespace.__plugin__ if namespace else None, name))


@stored_as("plugin")
def rebuild_plugin(
    name: str,
    digest: str,
    package: bytes,
    *_dependencies: object,
    prefer_local_plugins: bool = False,
) -> Namespace:
    """`package` is empty if the container has loaded it."""
    return namespace_of(_native.admit_plugin(name, digest, package, prefer_local_plugins))


copyreg.pickle(NativeMeta, _reduce_generated_class)
copyreg.pickle(NativeEnumMeta, _reduce_generated_class)
_native.upcalls.class_of, _native.upcalls.type_of = class_of, type_of
_native.upcalls.member_of, _native.upcalls.member_named = member_of, member_named
_native.upcalls.namespace_of = namespace_of
_native.upcalls.bound_class_added = _add_bound_class
