"""`loads`: tensors and code first, then the native graph, the pickle and the after-load hooks."""

import functools
import io
import pickle
import types
from collections.abc import Iterable, Sequence
from typing import IO, Any, NamedTuple

from ironpickle import _adapters, _cloudpickle, _envelope, _extensions, _native, _rebuild
from ironpickle._errors import LoadError, also
from ironpickle._kinds import updates

settings = types.SimpleNamespace(zero_copy=False)


class Options(NamedTuple):
    prefer_local_plugins: bool = False
    device: str | None = None
    # What the outer pickle's persistent ids gave, and the definitions of a connection.
    persistent: Sequence[object] = ()
    known: Sequence[object] = ()
    # Gets the changes to classes.
    journal: list[updates.Update] | None = None


class _Unpickler(pickle.Unpickler):
    """Binds the names of `_rebuild` to one load. This costs less than `persistent_load` would."""

    options = Options()
    native: _native.Load | None = None

    def find_class(self, module: str, name: str, /) -> Any:
        if module == _rebuild.__name__:
            if name == "known":
                return self.options.known.__getitem__
            if name == "shell" and self.native:
                return self.native.shell
            if name == "array" and self.native:
                return self.native.array
            if name in ("load", "load_with", "plugin") and self.options.prefer_local_plugins:
                return functools.partial(getattr(_rebuild, name), prefer_local_plugins=True)
        if module == "cloudpickle.cloudpickle" and name in _cloudpickle.STORED_NAMES:
            return _cloudpickle.STORED_NAMES[name]
        if _extensions.owner_of(module):
            return _extensions.find(module, name)
        return super().find_class(module, name)

    def run(self) -> Any:
        token = _adapters.choose_device(self.options.device)
        try:
            return self.load()
        except ModuleNotFoundError as error:
            raise _missing_module(error) from error
        finally:
            _adapters.chosen_device.reset(token)


class _InnerUnpickler(_Unpickler):
    def persistent_load(self, number: str, /) -> object:
        return self.options.persistent[int(number)]


def _missing_module(error: ModuleNotFoundError) -> Exception:
    if isinstance(error, LoadError):
        return error
    missing: Any = also(LoadError, ModuleNotFoundError)(
        f"the data needs the module {error.name!r}, which this process cannot import. Install it "
        f"here, or call ironpickle.register_pickle_by_value({error.name}) before saving."
    )
    missing.name = error.name
    return missing  # type: ignore[no-any-return]


def load_container(
    native: _native.Load,
    options: Options,
    own_buffers: Iterable[Any] = (),
    storages: Iterable[Any] = (),
) -> Any:
    journal = [] if options.journal is None else options.journal
    token = updates.journal.set(journal)
    try:
        section = io.BytesIO(native.python_section())
        _envelope.check_version_stamp(section.read(2))
        _Unpickler(section).run()  # The prelude imports the modules that declare the graph's types.
        native.load_native(tuple(storages), options.prefer_local_plugins, settings.zero_copy)
        unpickler = _InnerUnpickler(section, buffers=own_buffers)
        unpickler.native, unpickler.options = native, options
        result = unpickler.run()
        native.finish()
        return result
    except BaseException:
        updates.distrust(journal)
        raise
    finally:
        updates.journal.reset(token)
        native.close()


def load_message(data: Any, options: Options, **pickle_options: Any) -> Any:
    if (container := _envelope.container_in(data)) is not None:
        return load_container(_native.Load(container), options)
    unpickler = _Unpickler(io.BytesIO(data), **pickle_options)
    unpickler.options = options
    return unpickler.run()


def _loads(
    data: Any, /, *, prefer_local_plugins: bool = False, device: str | None = None, **options: Any
) -> Any:
    """Like `pickle.loads`, with the same options, and with one copy fewer. It runs carried code.

    With `prefer_local_plugins`, objects load into the build of their plugin that `load_plugin`
    last loaded, if there is one, and the carried build does not run. `device`, such as "cpu", takes
    every framework's tensors there.
    """
    if prefer_local_plugins or device is not None or _envelope.container_in(data) is not None:
        return load_message(data, Options(prefer_local_plugins, device), **options)
    try:
        return pickle.loads(data, **options)
    except Exception as error:
        _explain(error, data)
        raise


def _explain(error: BaseException, data: Any) -> None:
    """Raises a better error, if there is one."""
    if isinstance(error, ModuleNotFoundError):
        raise _missing_module(error) from error
    _envelope.refuse_other_kinds(data)


loads = _native.fast_loads(_loads, _explain, _envelope.CALL)


def load(
    file: IO[bytes],
    *,
    prefer_local_plugins: bool = False,
    device: str | None = None,
    **options: Any,
) -> Any:
    """Like `pickle.load`, with the same options, and with those of `loads`."""
    if hasattr(file, "peek"):
        _envelope.refuse_other_kinds(file.peek(4))
    unpickler = _Unpickler(file, **options)
    unpickler.options = Options(prefer_local_plugins, device)
    return unpickler.run()
