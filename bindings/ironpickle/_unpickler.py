"""`loads`: tensors and code first, then the native graph, the pickle and the after-load hooks."""

import functools
import io
import pickle
from collections.abc import Iterable
from typing import IO, Any

from ironpickle import _envelope, _extensions, _native, _rebuild


class _Unpickler(pickle.Unpickler):
    """Binds the names of `_rebuild` to one load. This costs less than `persistent_load` would."""

    prefer_local_plugins = False
    native: _native.Load | None = None

    def find_class(self, module: str, name: str, /) -> Any:
        if module == _rebuild.__name__:
            if name == "shell" and self.native:
                return self.native.shell
            if name == "array" and self.native:
                return functools.partial(_array, self.native)
            if name in ("load", "plugin") and self.prefer_local_plugins:
                return functools.partial(getattr(_rebuild, name), prefer_local_plugins=True)
        if _extensions.owner_of(module):
            return _extensions.find(module, name)
        return super().find_class(module, name)


def _array(native: _native.Load, index: int, writeable: bool) -> Any:
    array = native.array(index)
    if not writeable:
        array.setflags(write=False)
    return array


def load_container(
    container: Any,
    own_buffers: Iterable[Any],
    storages: tuple[Any, ...],
    prefer_local_plugins: bool,
) -> Any:
    native = _native.Load(container)
    try:
        section = io.BytesIO(native.verify())
        _envelope.check_version_stamp(section.read(2))
        pickle.load(section)  # The prelude imports the modules that declare the graph's types.
        native.load_native(storages, prefer_local_plugins)
        unpickler = _Unpickler(section, buffers=own_buffers)
        unpickler.native = native
        unpickler.prefer_local_plugins = prefer_local_plugins
        result = unpickler.load()
        native.finish()
        return result
    finally:
        native.close()


def loads(data: Any, /, *, prefer_local_plugins: bool = False, **options: Any) -> Any:
    """Like `pickle.loads`, with the same options, and with one copy fewer. It runs carried code.

    With `prefer_local_plugins`, objects load into the build of their plugin that `load_plugin`
    last loaded, if there is one, and the carried build does not run.
    """
    if (container := _envelope.container_in(data)) is not None:
        return load_container(container, (), (), prefer_local_plugins)
    if prefer_local_plugins:
        return load(io.BytesIO(data), prefer_local_plugins=True, **options)
    return pickle.loads(data, **options)


def load(file: IO[bytes], *, prefer_local_plugins: bool = False, **options: Any) -> Any:
    """Like `pickle.load`, with the same options, and with those of `loads`."""
    unpickler = _Unpickler(file, **options)
    unpickler.prefer_local_plugins = prefer_local_plugins
    return unpickler.load()
