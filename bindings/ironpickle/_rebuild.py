"""Every name that our pickles call. These names and their arguments are file format."""

import functools
import importlib
from typing import Any

from ironpickle import _native
from ironpickle._errors import CorruptError, IncompatibleError

_CLASSES = {"NativeMeta": "_classes", "HookHandle": "_layer"}
_OUTSIDE_CONTAINER = "this pickle belongs inside an ironpickle container. Load the whole message."


def __getattr__(name: str) -> Any:
    if name not in _CLASSES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"ironpickle.{_CLASSES[name]}"), name)


def load(*message: Any, prefer_local_plugins: bool = False) -> Any:
    """The one call in a pickle from `dumps`."""
    return load_with((), *message, prefer_local_plugins=prefer_local_plugins)


def load_with(
    persistent: Any,
    container: bytes,
    own_buffers: int = 0,
    *buffers: Any,
    prefer_local_plugins: bool = False,
) -> Any:
    """The same, with what the persistent ids gave. The first buffers are the inner pickle's own."""
    from ironpickle._unpickler import Options, load_container

    options = Options(prefer_local_plugins, persistent=persistent)
    return load_container(
        _native.Load(container), options, buffers[:own_buffers], buffers[own_buffers:]
    )


# The kinds of object in `_kinds` and `_adapters`, by the names of their rebuilders.


def make(name: str, *args: Any) -> Any:
    return _rebuilder(name)(*args)


def finish(obj: object, state: tuple[Any, ...]) -> None:
    _rebuilder(state[0])(obj, *state[1:])


@functools.cache
def _rebuilder(name: str) -> Any:
    from ironpickle import _adapters, _kinds

    if (framework := name.partition(".")[0]) in _adapters.NAMES:
        _adapters.load(framework)
    if name not in _kinds.rebuilders:
        raise IncompatibleError(f"the data holds a {name!r}, which is new. Upgrade ironpickle.")
    return _kinds.rebuilders[name]


# Code.


def plugin(
    name: str,
    digest: str,
    package: bytes,
    *_dependencies: object,
    prefer_local_plugins: bool = False,
) -> Any:
    """`package` is empty if the container has loaded it."""
    from ironpickle._namespaces import namespace_of

    return namespace_of(_native.admit_plugin(name, digest, package, prefer_local_plugins))


def native_class(namespace: Any, name: str) -> type:
    from ironpickle._classes import class_of

    return class_of(_native.stored_type(namespace and namespace.__plugin__, name))


def extension(name: str, digest: str, package: bytes) -> None:
    from ironpickle._extensions import receive

    receive(name, digest, package)


def attribute(module: str, qualname: str = "") -> Any:
    """A module, or something in it, even if the package around the module is not here."""
    from ironpickle._extensions import find

    return find(module, qualname)


# Objects, inside a container. Its unpickler binds the first three to its tables.


def shell(number: int, cls: type) -> Any:
    raise CorruptError(_OUTSIDE_CONTAINER)


def array(index: int, writeable: bool) -> Any:
    raise CorruptError(_OUTSIDE_CONTAINER)


def known(number: int) -> Any:
    raise CorruptError(_OUTSIDE_CONTAINER)


def attach(obj: object, state: tuple[object, ...]) -> None:
    """`state` has the objects that had to load first, and then the Python half if there is one."""
    if len(state) == 2:
        _set_python_half(obj, state[1])


# Objects, under any other pickler.


def allocate(cls: type) -> Any:
    return _native.allocate(cls)


def construct(cls: type, node: object) -> Any:
    return _native.construct_node(cls, node)


def fill(obj: object, state: Any) -> None:
    """`state` has the native fields, and then the Python half if there is one."""
    if not isinstance(state, tuple) or len(state) not in (1, 2):
        raise CorruptError("this is not the state of a native object.")
    if state[0] is not None:
        _native.fill_node(obj, state[0])
    if len(state) == 2:
        _set_python_half(obj, state[1])


def storage(buffer: Any) -> Any:
    return _native.import_storage(buffer)


def _set_python_half(obj: Any, state: object) -> None:
    if not _native.owns_native(obj):
        raise CorruptError(f"the state of a native object was given to a {type(obj).__name__}.")
    _native.keep_python_half(obj)
    if state is not None:
        obj.__setstate__(state)
