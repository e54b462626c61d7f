"""The functions that turn what a pickle holds back into objects.

A reducer returns `made("lock")`, which pickles as the call `make("lock")`. On the receiver, `make`
calls the function that is marked `@rebuilder("lock")`. So that short name and the arguments are
file format, and the function itself is free to move.
"""

import functools
import importlib
import os
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from ironpickle import _native
from ironpickle._base import adapters, internals
from ironpickle._base.errors import CorruptError, IncompatibleError
from ironpickle._base.replacements import Replacements
from ironpickle._base.stored_names import stored_as

F = TypeVar("F", bound=Callable[..., Any])

by_name: dict[str, Callable[..., Any]] = {}
_take_loading: set[str] = set()
# Like an adapter's, these are imported when a pickle asks for one.
_HOMES = {"install": "install", "main": "inherited", "shared": "sharing", "task": "inherited"}


def rebuilder(name: str, takes_loading: bool = False) -> Callable[[F], F]:
    """With `takes_loading`, the function gets the `Loading` before its other arguments."""

    def add(function: F) -> F:
        by_name[name] = function
        if takes_loading:
            _take_loading.add(name)
        return function

    return add


def made(name: str, *args: Any) -> tuple[Any, Any]:
    """A reduction: the object is what that rebuilder returns for these arguments."""
    return make, (name, *args)


def then(reduced: tuple[Any, ...], name: str, *args: Any) -> tuple[Any, ...]:
    """Adds a rebuilder that gets the object and these arguments, which may refer back to it."""
    return *reduced[:2], (name, *args), None, None, finish


class Loading:
    """One load: what its caller asked for, and what it has changed.

    Our unpickler binds a pickle's `make` and `finish` to the methods here. Any other unpickler
    reaches the functions below, which use the defaults.
    """

    # What the outer pickle's persistent ids gave, and the definitions that a connection has.
    persistent: Sequence[object] = ()
    known: Mapping[int, object] = types.MappingProxyType({})
    # A `Decoder` collects here the digests of the plugins that the other end has.
    plugins: set[str] | None = None
    # The prelude sets it: see `_messages/late_keys.py`.
    has_late_keys = False
    # Whether the modules that the process has stay, in place of the versions that are carried.
    keeps_modules = False
    # The `Table` of `_definitions/source_table.py`, while a container loads.
    sources: Any = None
    # The classes that the caller gives in place of stored ones.
    replacements: Replacements | None = None

    def __init__(self, prefer_local_plugins: bool = False, device: str | None = None) -> None:
        self.prefer_local_plugins = prefer_local_plugins
        if device:
            self.device = device
        # Of `_definitions/updates.py`: the classes that this load has given new attributes.
        self.updates: dict[type, Any] = {}

    @functools.cached_property
    def device(self) -> str | None:
        """Where every framework's tensors must go. None leaves each on its own device."""
        return os.environ.get("IRONPICKLE_DEVICE") or None

    @functools.cached_property
    def device_copies(self) -> dict[object, Any]:
        """For the adapters: each storage that is on its device by now, so that views share it."""
        return {}

    def make(self, name: str, *args: Any) -> Any:
        function = by_name.get(name) or _imported(name)
        try:
            return function(self, *args) if name in _take_loading else function(*args)
        except internals.SYMPTOMS as error:
            if (framework := name.partition(".")[0]) in adapters.NAMES:
                internals.diagnose(error, framework)
            raise

    def finish(self, obj: object, state: tuple[Any, ...]) -> None:
        self.make(state[0], obj, *state[1:])


def _imported(name: str) -> Callable[..., Any]:
    if (family := name.partition(".")[0]) in adapters.NAMES:
        adapters.load(family)
    elif family in _HOMES:
        importlib.import_module(f"ironpickle._workers.{_HOMES[family]}")
    if name not in by_name:
        raise IncompatibleError(f"the data holds a {name!r}, which is new. Upgrade ironpickle.")
    return by_name[name]


@stored_as("make")
def make(name: str, *args: Any) -> Any:
    return Loading().make(name, *args)


@stored_as("finish")
def finish(obj: object, state: tuple[Any, ...]) -> None:
    Loading().finish(obj, state)


# These three look things up in a container's tables, so only its own unpickler can answer them.

_OUTSIDE_CONTAINER = "this pickle belongs inside an ironpickle container. Load the whole message."


@stored_as("shell")
def shell(number: int, cls: type) -> Any:
    """The object with that number in the native graph, as a `cls` that has no attributes yet."""
    raise CorruptError(_OUTSIDE_CONTAINER)


@stored_as("array")
def array(row: int, writeable: bool) -> Any:
    """That row of the tensor table."""
    raise CorruptError(_OUTSIDE_CONTAINER)


@stored_as("known")
def known(number: int) -> Any:
    """The class or the code object that an earlier message of the connection brought."""
    raise CorruptError(_OUTSIDE_CONTAINER)


@rebuilder("attributes")
def set_attributes(obj: object, state: Any) -> None:
    """What pickle does with the state of a class that has no `__setstate__`."""
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    if attributes:
        vars(obj).update(attributes)
    for name, value in (slots or {}).items():
        object.__setattr__(obj, name, value)


_native.upcalls.make, _native.upcalls.finish, _native.upcalls.array = make, finish, array
_native.upcalls.rebuilders = by_name
