"""The typed values of plain data: what a file may hold beside built-in types, and need no trust."""

import collections
import functools
import itertools
import types
from collections.abc import Callable
from typing import Any

import numpy

from ironpickle import _native
from ironpickle._base import adapters, distributions, rebuilders
from ironpickle._base.errors import CorruptError, IncompatibleError, LoadError
from ironpickle._base.mixed_errors import also
from ironpickle._base.rebuilders import Loading
from ironpickle._messages import environment
from ironpickle._messages.requirements import Requirement
from ironpickle._objects import reduction
from ironpickle._objects.attributes import restore_attributes
from ironpickle._reducing.session import Session, Weight

# For each class: its name in a file, what takes one apart, and what puts it together.
_TYPED: dict[type, tuple[str, Callable[[Any], tuple[Any, ...]], Callable[..., Any]]] = {
    tuple: ("tuple", lambda it: (list(it),), tuple),
    set: ("set", lambda it: (list(it),), set),
    frozenset: ("frozenset", lambda it: (list(it),), frozenset),
    bytearray: ("bytearray", lambda it: (bytes(it),), lambda data: bytearray(memoryview(data))),
    complex: ("complex", lambda it: ([it.real, it.imag],), lambda parts: complex(*parts)),
    int: ("integer", lambda it: (hex(it),), lambda digits: int(digits, 16)),
    collections.Counter: ("counter", lambda it: (dict(it),), collections.Counter),
    collections.OrderedDict: (
        "ordered_dict",
        lambda it: (dict(it.items()), vars(it)),
        lambda items, attributes: _with_attributes(collections.OrderedDict(items), attributes),
    ),
}
_SCALARS = {dtype.name: dtype for dtype in map(numpy.dtype, "?bBhHiIlLefdFD")}


def split(session: Session, obj: Any) -> tuple[Any, ...] | None:
    """A name and items, or None for an object that only a pickle can hold."""
    cls = type(obj)
    if cls in _TYPED:
        return _TYPED[cls][0], *_TYPED[cls][1](obj)
    if issubclass(cls, type | types.FunctionType):
        return None
    if issubclass(cls, numpy.generic):
        is_known = obj.dtype.name in _SCALARS and _SCALARS[obj.dtype.name].type is cls
        return ("numpy_scalar", obj.item(), obj.dtype.name, obj.tobytes()) if is_known else None
    if cls is _Bare:
        return obj.reference  # type: ignore[no-any-return]
    if _native.is_native(obj):
        return _split_native(session, obj)
    if cls not in (numpy.ndarray, numpy.memmap, Weight) and not adapters.reducer_for(cls):
        return None

    reduced = session.reduce(obj)
    if not isinstance(reduced, tuple) or any(part is not None for part in reduced[2:]):
        return None
    function, args = reduced[:2]
    if function is rebuilders.array:
        reference = "tensor", args[0]
        return reference if args[1] else ("read_only", _Bare(reference))
    return args if function is rebuilders.make and is_tensor(args[0]) else None


class _Bare:
    """A row or a number, as the first item of a typed value."""

    def __init__(self, reference: tuple[str, int]) -> None:
        self.reference = reference


def _split_native(session: Session, obj: Any) -> tuple[Any, ...] | None:
    """Objects of native classes are plain, and so are their attributes. Subclasses are code."""
    known = len(session.nodes)
    reduced = "__native_type__" in vars(type(obj)) and session.reduce(obj)
    if not isinstance(reduced, tuple) or reduced[0] is not rebuilders.shell:
        return None
    attributes = []
    for node in list(
        itertools.islice(reversed(session.nodes.values()), len(session.nodes) - known)
    ):
        if "__native_type__" not in vars(type(node.obj)):
            return None
        if any(state := reduction.python_half(node.obj)):
            attributes.append([_Bare(("object", node.number)), state[0]])
    reference = "object", session.nodes[id(obj)].number
    return ("attributes", _Bare(reference), attributes) if attributes else reference


def join(loading: Loading, name: str, *items: Any) -> Any:
    """The reverse of `split`. The items may be hostile."""
    if is_tensor(name):
        try:
            return loading.make(name, *items)
        except ModuleNotFoundError as error:
            missing: Any = also(LoadError, ModuleNotFoundError)(
                f"the file holds a {name}, and {error.name} is not installed. Install it, or read "
                "the values as arrays with open(path).tensors."
            )
            missing.name = error.name
            raise missing from error
    if name not in _JOINERS:
        raise IncompatibleError(f"the file holds a {name!r}, which is new. Upgrade ironpickle.")
    return _JOINERS[name](*items)


def require(needed: list[Requirement]) -> None:
    """The file is not trusted, so it may not choose what is looked for or what users install."""
    frameworks = []
    for one in needed:
        if known := adapters.DISTRIBUTIONS.get(one.module):
            is_known = not one.distribution or distributions.normalized(one.distribution) in known
            frameworks.append(one if is_known else one._replace(distribution=known[0]))
    environment.check(frameworks, "\nOr read the values as arrays, with open(path).tensors.")


def read(load: _native.Load, loading: Loading) -> Any:
    try:
        return load.value(functools.partial(join, loading))
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise CorruptError(
            f"the file's plain data is invalid: {error!r}. Get it again from where it was saved."
        ) from error
    finally:
        load.close()


def is_tensor(name: str) -> bool:
    return name.endswith(".tensor") and name.removesuffix(".tensor") in adapters.NAMES


def _with_attributes(obj: Any, attributes: dict[str, Any]) -> Any:
    vars(obj).update(attributes)
    return obj


def _read_only(array: Any) -> Any:
    numpy.ndarray.setflags(array, write=False)
    return array


def _join_native(root: object, attributes: list[Any]) -> object:
    for obj, state in attributes:
        restore_attributes(obj, state)
    return root


_JOINERS: dict[str, Callable[..., Any]] = {
    **{name: joiner for name, _, joiner in _TYPED.values()},
    "numpy_scalar": lambda _value, dtype, data: numpy.frombuffer(data, _SCALARS[dtype])[0],
    "read_only": _read_only,
    "attributes": _join_native,
}
