"""The classes of C++ types that nobody has bound, and that derive from a bound one.

A binding accepts only instances of its own classes, which have pybind11's layout. A generated class
has ours, and no class can have both. So such a type gets a second class: a subclass of its nearest
bound base, with a copy of the generated class's members, which work with either layout.

The binding may be imported after the plugin. The new class then takes the old one's place in the
plugin's namespace.
"""

import sys
from collections.abc import Callable
from typing import Any

from ironpickle import _native
from ironpickle._objects import attributes, bound

_METACLASS = "_ironpickle_derived_type"
_OF_ONE_CLASS = {"__dict__", "__weakref__", "__slots__", "_abc_impl", "__abstractmethods__"}
_metaclasses: dict[type, type] = {}
_classes: dict[tuple[type, type], type] = {}


def metaclass_over(base: type, native_meta: type) -> type:
    """Joins a bound class's metaclass with that of generated classes. A receiver finds it in the
    binding's module."""
    if type(base) in _metaclasses:
        return _metaclasses[type(base)]

    def initialise(cls: type, /, *args: Any, **keywords: Any) -> None:
        super(metaclass, cls).__init__(*args, **keywords)
        if "__native_type__" not in vars(cls):
            _refuse_unseen_overrides(cls)

    namespace = {"__module__": type(base).__module__, "__init__": initialise}
    # Python lets pybind11's `__setattr__` run only if the first base leads to it, and ours must
    # come before that in the order of lookup.
    first = type("First", (type(base),), {})
    metaclass: Any = type(_METACLASS, (first, native_meta, type(base)), namespace)
    bound.namespace_around(base)[_METACLASS] = _metaclasses[type(base)] = metaclass
    return metaclass  # type: ignore[no-any-return]


def _refuse_unseen_overrides(cls: type) -> None:
    """The binding's trampoline derives from the bound class, so it cannot serve a derived one."""
    derived = next(one for one in cls.__mro__ if "__native_type__" in vars(one))
    for owner in cls.__mro__[: cls.__mro__.index(derived)]:
        for name in vars(owner).keys() - vars(derived).keys():
            if not name.startswith("_") and callable(getattr(derived, name, None)):
                raise TypeError(
                    f"{cls.__name__} cannot replace {derived.__name__}.{name}, because C++ would "
                    "go on using its own. Name it in IRONPICKLE_VIRTUALS."
                )


def over_bound_base(generated: type, class_of: Callable[[_native.Type], type]) -> type:
    """The generated class itself, if it has no bound base."""
    native = vars(generated)["__native_type__"]
    base = _native.nearest_bound_base(native)
    if base is None:
        return generated
    if (generated, base) not in _classes:
        parents = (one for one in map(class_of, native.bases) if issubclass(one, base))
        _classes[generated, base] = _derive(generated, next(parents, base), base)
    _classes[generated, base].__doc__ = generated.__doc__  # It may have been written since.
    return _classes[generated, base]


def _derive(generated: Any, parent: type, base: type) -> type:
    sources = [one for one in generated.__mro__ if "__native_type__" in vars(one)]
    namespace = {
        name: value
        for source in reversed(sources)
        for name, value in vars(source).items()
        if name not in _OF_ONE_CLASS
    }
    namespace |= {
        "__init__": initialise_instance,
        "__setattr__": attributes.set_attribute,
        "__native_members__": frozenset().union(
            *(vars(source).get("__native_members__", ()) for source in sources)
        ),
    }
    name = generated.__name__
    cls: Any = _metaclasses[type(base)](name, (parent,), namespace)
    cls.__abstractmethods__ = generated.__abstractmethods__
    for source in sources:
        source.register(cls)

    # The class that it replaces may have instances, so a pickler must still find it.
    home = vars(sys.modules[generated.__module__])
    replaced = home.get(name, generated)
    replaced.__qualname__ = f"_{name}_{len(_classes)}"
    home[replaced.__qualname__], home[name] = replaced, cls
    return cls  # type: ignore[no-any-return]


def initialise_instance(self: object, /, *args: Any, **keywords: Any) -> None:
    _native.initialise(self, args, keywords)


def bases_of(*natives: _native.Type) -> list[type]:
    """A receiver imports these bound classes before it makes the classes of those types."""
    return [base for base in dict.fromkeys(map(_native.nearest_bound_base, natives)) if base]
