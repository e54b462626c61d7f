"""`loads`. A container loads in this order:

1. Its requirements are compared with what this process has. Another Python compiles its sources.
2. The prelude imports the extension modules that declare the native graph's types.
3. C++ reads the tensors, loads the plugins, and builds the native graph.
4. The pickle runs. It gives the native objects their Python classes and attributes.
5. The native objects' after-load hooks run.
"""

import functools
import io
import pickle
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any

from ironpickle import _native
from ironpickle._base import envelope
from ironpickle._base.rebuilders import Loading
from ironpickle._base.stored_names import REBUILD, stored_as
from ironpickle._carried import finder
from ironpickle._definitions import other_pythons, source_table, updates
from ironpickle._messages import environment, late_keys, requirements, streams
from ironpickle._messages.installation import installation
from ironpickle._objects import classes

_NO_PRELUDE = pickle.dumps([], 4)


class _Binding:
    """Binds the stored names to one load. This costs less than `persistent_load` would."""

    load: Callable[[], Any]
    memo: Any
    loading: Loading
    native: _native.Load | None = None

    def find_class(self, module: str, name: str, /) -> Any:
        replacements = self.loading.replacements
        if replacements and (given := replacements.for_imported(module, name)):
            return given
        if module == REBUILD:
            if name in ("make", "finish"):
                return getattr(self.loading, name)
            if name == "attribute" and replacements:  # It finds what a carried module has.
                return lambda *where: replacements.for_carried(*where) or finder.find(*where)
            if name == "known":
                return self.loading.known.__getitem__
            if name in ("shell", "array") and self.native:
                return getattr(self.native, name)
            if name in ("load", "load_with"):
                function = load_call if name == "load" else load_with
                return functools.partial(function, outer=self.loading)
            if name == "plugin" and self.loading.prefer_local_plugins:
                return functools.partial(classes.rebuild_plugin, prefer_local_plugins=True)
        if finder.is_offered(module):
            return finder.find(module, name)
        try:
            return super().find_class(module, name)  # type: ignore[misc]
        except AttributeError as error:
            return other_pythons.find(module, name, error)

    def run(self, loading: Loading, needed: bytes) -> Any:
        self.loading = loading
        try:
            return self.load()
        except ModuleNotFoundError as error:
            raise environment.missing(error, needed) from error


class _InnerBinding(_Binding):
    def persistent_load(self, number: str, /) -> object:
        return self.loading.persistent[int(number)]


class _Unpickler(_Binding, pickle.Unpickler): ...


class _InnerUnpickler(_InnerBinding, pickle.Unpickler): ...


class _LateUnpickler(_InnerBinding, late_keys.Unpickler): ...


class _View(io.RawIOBase):
    """`BytesIO` would copy the memory first."""

    def __init__(self, memory: memoryview) -> None:
        self._rest = memory

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any, /) -> int:
        count = min(len(target), len(self._rest))
        target[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


def _reader_of(memory: memoryview) -> IO[bytes]:
    return io.BytesIO(memory) if len(memory) < 1 << 20 else io.BufferedReader(_View(memory))


@stored_as("load")
def load_call(*message: Any, outer: Loading | None = None) -> Any:
    """The one call in a pickle from `dumps`. Inside another load, it keeps that one's options."""
    return load_with((), *message, outer=outer)


@stored_as("load_with")
def load_with(
    persistent: Sequence[object],
    container: bytes,
    own_buffers: int = 0,
    *buffers: Any,
    outer: Loading | None = None,
) -> Any:
    """The same, with what the persistent ids gave. The first buffers are the inner pickle's own."""
    loading = Loading(outer.prefer_local_plugins, outer.device) if outer else Loading()
    loading.persistent = persistent
    native = _native.Load(container)
    return load_container(native, loading, buffers[:own_buffers], buffers[own_buffers:])


def load_container(
    native: _native.Load,
    loading: Loading,
    own_buffers: Iterable[Any] = (),
    storages: Iterable[Any] = (),
) -> Any:
    outer_table = None
    try:
        needed, table, pickles = parts_of(memory := native.python_section())
        if sender := envelope.other_python_of(memory):
            table.compile(sender)
        if needed:
            environment.require(needed)
        outer_table, section = source_table.current.set(table), _reader_of(pickles)
        # The prelude. In a worker it may also call `install`.
        if section.read(len(_NO_PRELUDE)) != _NO_PRELUDE:
            section = _reader_of(pickles)
            _Unpickler(section).run(loading, needed)
        finder.renew_main()
        if loading.plugins is not None:
            loading.plugins.update(native.plugins())
        native.load_native(tuple(storages), loading.prefer_local_plugins, installation.zero_copy)
        kind = _LateUnpickler if loading.has_late_keys else _InnerUnpickler
        unpickler = kind(section, buffers=own_buffers)
        unpickler.native = native
        result = unpickler.run(loading, needed)
        updates.settle(loading.updates)
        if isinstance(loading.persistent, list):  # For the pickler's later dumps: see `memo.py`.
            loading.persistent.append(unpickler.memo.copy())
            loading.persistent = ()  # Or a cycle would keep the value alive.
        native.finish()
        return result
    except BaseException:
        updates.distrust(loading.updates)
        raise
    finally:
        if outer_table:
            source_table.current.reset(outer_table)
        native.close()


def parts_of(section: memoryview) -> tuple[bytes, source_table.Table, memoryview]:
    """Of a container's Python section: the requirements, the table of sources, and the pickles."""
    needed = requirements.text_in(section, 2)
    start = 2 + (len(needed) + requirements.LINE_OVERHEAD if needed else 0)
    return needed, *source_table.split(section[start:])


def load_message(data: Any, loading: Loading, **options: Any) -> Any:
    if (container := envelope.container_in(data)) is not None:
        return load_container(_native.Load(container), loading)
    return _unpickle(io.BytesIO(data), _native.verify_pickle(data), data, loading, options)


def require_for_all(messages: Iterable[Any]) -> None:
    """For messages that load as one: what any of them lacks is named before the first runs."""
    texts = []
    for data in messages:
        if (container := envelope.container_in(data)) is None:
            texts.append(_native.verify_pickle(data))
        else:
            native = _native.Load(container)
            needed, table, _ = parts_of(memory := native.python_section())
            if sender := envelope.other_python_of(memory):
                table.compile(sender)
            texts.append(needed)
    environment.require(b" ".join(sorted({word for text in texts for word in text.split()})))


def _unpickle(
    file: IO[bytes], needed: bytes, start: Any, loading: Loading, options: dict[str, Any]
) -> Any:
    if needed:
        environment.require(needed)
    try:
        return _Unpickler(file, **options).run(loading, needed)
    except Exception:
        envelope.refuse_damaged_start(start)
        raise


def _loads(
    data: Any, /, *, prefer_local_plugins: bool = False, device: str | None = None, **options: Any
) -> Any:
    """Like `pickle.loads`, with the same options, and with one copy fewer. It runs carried code.

    With `prefer_local_plugins`, objects load into the build of their plugin that `load_plugin`
    last loaded, if there is one, and the carried build does not run. `device`, such as "cpu", takes
    every framework's tensors there.
    """
    if (container := envelope.container_in(data)) is not None:
        return load_container(_native.Load(container), Loading(prefer_local_plugins, device))
    if prefer_local_plugins or device is not None:
        return load_message(data, Loading(prefer_local_plugins, device), **options)
    if needed := _native.verify_pickle(data):
        environment.require(needed)
    try:
        return pickle.loads(data, **options)
    except Exception as error:
        _explain(error, data)
        raise


def _explain(error: BaseException, data: Any) -> None:
    """Raises a better error, if there is one."""
    if isinstance(error, ModuleNotFoundError):
        raise environment.missing(error, _native.verify_pickle(data)) from error
    envelope.refuse_other_kinds(data)
    envelope.refuse_damaged_start(data)


# It gives a bare pickle straight to `pickle.loads`, with no Python frame, and the rest to `_loads`.
loads = _native.fast_loads(_loads, environment.require, _explain, envelope.CALL)


def load(
    file: IO[bytes],
    *,
    prefer_local_plugins: bool = False,
    device: str | None = None,
    **options: Any,
) -> Any:
    """Like `pickle.load`, with the same options, and with those of `loads`."""
    start = file.peek(4) if hasattr(file, "peek") else b""
    envelope.refuse_other_kinds(start)
    loading = Loading(prefer_local_plugins, device)
    return _unpickle(*streams.next_pickle(file), start, loading, options)
