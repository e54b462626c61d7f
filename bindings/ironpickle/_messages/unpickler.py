"""`loads`, and the steps of a container's load that need Python. `unpickling.hpp` has the order."""

import functools
import io
import pickle
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any

from ironpickle import _native
from ironpickle._base import envelope
from ironpickle._base.errors import LoadError
from ironpickle._base.rebuilders import Loading
from ironpickle._base.stored_names import REBUILD, public, stored_as
from ironpickle._carried import finder
from ironpickle._definitions import other_pythons, source_table, updates
from ironpickle._messages import environment, late_keys, streams
from ironpickle._messages.installation import installation
from ironpickle._objects import classes


class _Binding:
    """Binds the stored names to one load. This costs less than `persistent_load` would."""

    loading: Loading
    find_as_pickle_does: Callable[[str, str], Any]

    def find(self, module: str, name: str, /) -> Any:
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
            if name in ("load", "load_with"):
                function = load_call if name == "load" else load_with
                return functools.partial(function, outer=self.loading)
            if name == "plugin" and self.loading.prefer_local_plugins:
                return functools.partial(classes.rebuild_plugin, prefer_local_plugins=True)
        if finder.is_offered(module):
            return finder.find(module, name)
        try:
            return self.find_as_pickle_does(module, name)
        except AttributeError as error:
            return other_pythons.find(module, name, error)


class _InContainer(_Binding):
    """`_native.find_class` answers what it can, and asks `find` for the rest."""

    find_class: Any = _native.find_class
    reading: "_native._Reading"

    @functools.cached_property
    def loading(self) -> Loading:  # type: ignore[override]
        found: Loading = self.reading.loading()
        return found

    def persistent_load(self, number: str, /) -> object:
        return self.loading.persistent[int(number)]


class _BareUnpickler(_Binding, pickle.Unpickler):
    find_class = _Binding.find
    find_as_pickle_does = pickle.Unpickler.find_class


def _explain(error: BaseException, data: Any) -> None:
    """For a bare pickle. Raises a better error, if there is one."""
    if isinstance(error, ModuleNotFoundError):
        raise environment.missing(error, _native.verify_pickle(data)) from error
    envelope.refuse_other_kinds(data)
    envelope.refuse_damaged_start(data)


class _Steps:
    """What C++ calls during a load."""

    class Unpickler(_InContainer, pickle.Unpickler):
        find_as_pickle_does = pickle.Unpickler.find_class

    class LateUnpickler(_InContainer, late_keys.Unpickler):
        find_as_pickle_does = late_keys.Unpickler.find_class

    offers, outdated = finder.finder.offers, finder.finder.outdated
    require, renew_main, explain = environment.require, finder.renew_main, _explain

    @staticmethod
    def begin(given: Loading | None, sources: bytes, other_python: str) -> Loading:
        loading, table = given or Loading(), source_table.Table(sources)
        if other_python:
            table.compile(other_python)
        loading.sources = table
        return loading

    @staticmethod
    def settle(loading: Loading, unpickler: Any) -> None:
        updates.settle(loading.updates)
        loading.sources = None
        if isinstance(loading.persistent, list):  # For the pickler's later dumps: see `memo.py`.
            loading.persistent.append(unpickler.memo.copy())
            loading.persistent = ()  # Or a cycle would keep the value alive.

    @staticmethod
    def give_up(error: BaseException, loading: Loading | None, needed: bytes) -> None:
        if loading:
            updates.distrust(loading.updates)
        if isinstance(error, ModuleNotFoundError) and not isinstance(error, LoadError):
            raise environment.missing(error, needed) from error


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
    loading = None
    if outer or persistent != ():
        loading = Loading(outer.prefer_local_plugins, outer.device) if outer else Loading()
        loading.persistent = persistent
    native = _native.Load(container)
    return load_container(native, loading, buffers[:own_buffers], buffers[own_buffers:])


def load_container(
    native: _native.Load,
    loading: Loading | None,
    own_buffers: tuple[Any, ...] = (),
    storages: tuple[Any, ...] = (),
) -> Any:
    value = _native.unpickle(native, loading, own_buffers, storages, installation.zero_copy)
    if loading and loading.plugins is not None:
        loading.plugins.update(native.plugins())
    return value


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
            other_python, needed, sources, _ = _native.split_section(native.python_section())
            if other_python:
                source_table.Table(sources).compile(other_python)
            texts.append(needed)
    environment.require(b" ".join(sorted({word for text in texts for word in text.split()})))


def _unpickle(
    file: IO[bytes], needed: bytes, start: Any, loading: Loading, options: dict[str, Any]
) -> Any:
    if needed:
        environment.require(needed)
    try:
        unpickler = _BareUnpickler(file, **options)
        unpickler.loading = loading
        return unpickler.load()
    except Exception as error:
        envelope.refuse_damaged_start(start)
        _Steps.give_up(error, None, needed)
        raise


def loads(
    data: Any, prefer_local_plugins: bool, device: str | None, options: dict[str, Any]
) -> Any:
    """For the calls of the public `loads` that C++ does not answer by itself."""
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


@public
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


_native.upcalls.unpickling, _native.upcalls.loads = _Steps, loads
