"""Plain data: what a file may hold, and need no trust. Beside built-in types, that is tensors,
native objects, and the typed values of `plain_types.py` and of the adapters."""

import contextlib
import functools
import itertools
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy

from ironpickle import _native
from ironpickle._base import adapters, distributions, rebuilders
from ironpickle._base.errors import CorruptError, IncompatibleError, LoadError
from ironpickle._base.mixed_errors import also
from ironpickle._base.progress import Report
from ironpickle._base.rebuilders import Loading
from ironpickle._files import plain_types
from ironpickle._kinds import registered
from ironpickle._messages import environment
from ironpickle._messages.requirements import Requirement
from ironpickle._objects import reduction
from ironpickle._objects.attributes import restore_attributes
from ironpickle._reducing.session import Session, Weight


def split(session: Session, obj: Any) -> tuple[Any, ...] | None:
    """A name and items, or None for an object that only a pickle can hold."""
    cls = type(obj)
    if (typed := plain_types.of(cls)) and not registered.has_users_reducer(cls):
        items = typed.split(obj)
        return None if items is None else (typed.name, *items)
    if issubclass(cls, type | types.FunctionType | numpy.generic):
        return None
    if cls is _Bare:
        return obj.reference  # type: ignore[no-any-return]
    if _native.is_native(obj):
        return _split_native(session, obj)
    may_be_tensor = cls in (numpy.ndarray, numpy.memmap, Weight) or adapters.reducer_for(cls)
    if may_be_tensor and (parts := _split_tensor(session, obj)):
        return parts
    if not registered.has_users_reducer(cls) and (parts := adapters.as_plain(obj)):
        session.manifest.add_import(parts[0].partition(".")[0])
        return parts
    return None


def _split_tensor(session: Session, obj: Any) -> tuple[Any, ...] | None:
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
    if is_frameworks(name):
        try:
            return loading.make(name, *items)
        except ModuleNotFoundError as error:
            missing: Any = also(LoadError, ModuleNotFoundError)(
                f"the file holds a {name}, and {error.name} is not installed. Install it, or read "
                "the values as arrays with open(path).tensors."
            )
            missing.name = error.name
            raise missing from error
    if (joiner := _JOINERS.get(name) or plain_types.JOINERS.get(name)) is None:
        raise IncompatibleError(f"the file holds a {name!r}, which is new. Upgrade ironpickle.")
    return joiner(*items)


def require(needed: list[Requirement]) -> None:
    """The file is not trusted, so it may not choose what is looked for or what users install."""
    frameworks = []
    for one in needed:
        if known := adapters.DISTRIBUTIONS.get(one.module):
            is_known = not one.distribution or distributions.normalized(one.distribution) in known
            frameworks.append(one if is_known else one._replace(distribution=known[0]))
    environment.check(frameworks, "\nOr read the values as arrays, with open(path).tensors.")


def read(load: _native.Load, loading: Loading) -> Any:
    with contextlib.closing(load), _as_corrupt():
        return load.value(functools.partial(join, loading))


def read_entry(
    entries: _native.PlainEntries,
    place: int,
    needed: list[Requirement],
    loading: Loading,
    report: Report,
) -> tuple[Any, ...]:
    """The frameworks are required only if the entry has something of theirs."""
    require_once = functools.cache(lambda: require(needed))

    def join_one(name: str, *items: Any) -> Any:
        if is_frameworks(name):
            require_once()
        return join(loading, name, *items)

    callers: list[Exception] = []

    def report_to_caller(share: float) -> None:
        try:
            report(share)
        except Exception as error:
            callers.append(error)
            raise

    with _as_corrupt(callers):
        return entries.read(place, join_one, report_to_caller)


@contextlib.contextmanager
def _as_corrupt(callers: Sequence[Exception] = ()) -> Iterator[None]:
    """Apart from the errors that the caller's own code has raised meanwhile."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        if error in callers:
            raise
        raise CorruptError(
            f"the file's plain data is invalid: {error!r}. Get it again from where it was saved."
        ) from error


def is_tensor(name: str) -> bool:
    return name.endswith(".tensor") and is_frameworks(name)


def is_frameworks(name: str) -> bool:
    framework, _, kind = name.partition(".")
    return framework in adapters.NAMES and kind in ("tensor", "value")


def _read_only(array: Any) -> Any:
    numpy.ndarray.setflags(array, write=False)
    return array


def _join_native(root: object, attributes: list[Any]) -> object:
    for obj, state in attributes:
        restore_attributes(obj, state)
    return root


_JOINERS: dict[str, Callable[..., Any]] = {
    "read_only": _read_only,
    "attributes": _join_native,
}
