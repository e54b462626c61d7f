"""`dumps`: cloudpickle writes the Python objects, and one native graph holds all the others."""

import io
import pickle
import types
from collections.abc import Callable
from typing import IO, Any

import cloudpickle
import numpy

from ironpickle import _envelope, _extensions, _native, _rebuild, _reduction
from ironpickle._envelope import Call
from ironpickle._errors import SaveError
from ironpickle._namespaces import Namespace

BufferCallback = Callable[[pickle.PickleBuffer], Any]


class _InnerPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes the pickle that goes inside a container, with numbers for what the container holds."""

    def __init__(
        self, file: IO[bytes], protocol: int, buffer_callback: BufferCallback | None
    ) -> None:
        super().__init__(file, protocol, buffer_callback)
        self.native = _native.Dump()
        self.extensions = _extensions.Needs()
        self.has_bytecode = False
        # The Python halves whose states are already on their way, with their objects' numbers.
        self._announced: dict[int, tuple[int, object]] = {}

    def reducer_override(self, obj: Any) -> Any:
        cls = type(obj)
        if cls is numpy.ndarray:
            return self._reduce_array(obj)
        if _native.is_native(obj):
            return self._reduce_native(obj)
        if cls is Namespace:
            plugin = obj.__plugin__
            self.native.add_plugin(plugin)
            return _rebuild.plugin, (plugin.name, plugin.digest, b"")
        if cls is types.CodeType:
            self.has_bytecode = True
        return self.extensions.reduce(obj) or super().reducer_override(obj)

    def _reduce_array(self, array: Any) -> Any:
        index = self.native.add_array(array)
        if index is None:
            return NotImplemented
        return _rebuild.array, (index, array.flags.writeable or self.proto < 5)

    def _reduce_native(self, obj: object) -> Any:
        if id(obj) in self._announced:
            return _rebuild.shell, (self._announced[id(obj)][0], type(obj))
        if _reduction.has_own_reducer(type(obj)) or type(obj) in self.dispatch_table:
            return NotImplemented
        _reduction.require_native(obj)
        number, found = self.native.add_object(obj)
        if not found:
            return _rebuild.shell, (number, type(obj))

        halves = [half for _, half in found]
        self._announced.update({id(half): (its_number, half) for its_number, half in found})
        # Every half exists before any gets its state, and a class's own __setstate__ runs last,
        # children first, so that it can call the layers that it holds.
        in_order = sorted(halves, key=_has_own_setstate)
        states = [Call(_rebuild.set_state, half, _state_of(half)) for half in in_order]
        return _rebuild.shell, (number, type(obj)), (halves, states), None, None, _rebuild.discard


def _has_own_setstate(half: Any) -> bool:
    return type(half).__setstate__ is not _reduction.restore_attributes


def _state_of(half: object) -> object:
    if _reduction.has_own_reducer(type(half)):
        raise SaveError(
            f"cannot save a {type(half).__name__} that a C++ field holds, because it has a "
            "__reduce__ of its own. Use __getstate__ and __setstate__ instead."
        )
    return half.__getstate__()


def dumps(
    obj: object, protocol: int | None = None, buffer_callback: BufferCallback | None = None
) -> bytes:
    """Like `cloudpickle.dumps`, and native objects travel too, with their plugins.

    The result is an ordinary pickle, so loading it runs code. With `buffer_callback`, tensors are
    given to it as buffers that alias their memory.
    """
    protocol = pickle.HIGHEST_PROTOCOL if protocol is None or protocol < 0 else protocol
    file = io.BytesIO()
    own_buffers: list[pickle.PickleBuffer] = []
    pickler = _InnerPickler(file, protocol, None if buffer_callback is None else own_buffers.append)
    pickler.dump(obj)

    prelude = pickler.extensions.prelude(pickler.native.bound_classes())
    if pickler.native.is_empty() and not (pickler.has_bytecode or prelude or own_buffers):
        return file.getvalue()

    section = [
        _envelope.version_stamp(pickler.has_bytecode),
        pickle.dumps(prelude, 4),
        file.getvalue(),
    ]
    if buffer_callback is None and protocol >= 4:
        return pickler.native.finish(
            b"".join(section), False, _envelope.prefix(protocol), _envelope.SUFFIX
        )[0]
    container, storages = pickler.native.finish(
        b"".join(section), buffer_callback is not None, b"", b""
    )
    call = Call(
        _rebuild.load,
        container,
        len(own_buffers),
        *own_buffers,
        *map(pickle.PickleBuffer, storages),
    )
    return pickle.dumps(call, protocol, buffer_callback=buffer_callback)


def dump(
    obj: object,
    file: IO[bytes],
    protocol: int | None = None,
    buffer_callback: BufferCallback | None = None,
) -> None:
    """Writes `dumps(obj)` to a binary file. If that fails, nothing is written."""
    data = memoryview(dumps(obj, protocol, buffer_callback))
    # An unbuffered file may take only part of a large write.
    while (written := file.write(data)) is not None and written < len(data):
        data = data[written:]
