"""`dumps`: cloudpickle writes the Python objects, and one native graph holds all the others."""

import io
import pickle
import types
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import cloudpickle
import numpy

from ironpickle import _envelope, _extensions, _native, _rebuild, _reduction
from ironpickle._envelope import Call
from ironpickle._errors import SaveError
from ironpickle._namespaces import Namespace

BufferCallback = Callable[[pickle.PickleBuffer], Any]


# Below more levels than this, objects are pickled from the leaves up, which needs no recursion.
_MOST_LEVELS = 50


class _Node(NamedTuple):
    obj: object
    number: int
    children: list[object]
    levels: int


class _InnerPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes the pickle that goes inside a container, with numbers for what the container holds."""

    def __init__(
        self, file: IO[bytes], protocol: int, buffer_callback: BufferCallback | None
    ) -> None:
        super().__init__(file, protocol, buffer_callback)
        self.native = _native.Dump()
        self.extensions = _extensions.Needs()
        self.has_bytecode = False
        # By id: each Python object that the graph holds, its number, and those directly under it.
        self._nodes: dict[int, _Node] = {}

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
        # An array beside a model must stay trainable, even if its buffer arrives read-only.
        index = self.native.add_array(array, array.flags.writeable and bool(self._nodes))
        if index is None:
            return NotImplemented
        # Before protocol 5 every array loads writable, but there a broadcast one is a full copy.
        writeable = array.flags.writeable or (self.proto < 5 and all(array.strides))
        return _rebuild.array, (index, writeable)

    def _reduce_native(self, obj: object) -> Any:
        """As for any Python object: it exists, then its children load, and then its state is set.

        If its class refers to it, the pickler asks twice and may use either answer.
        """
        if id(obj) not in self._nodes:
            if _reduction.has_own_reducer(type(obj)) or type(obj) in self.dispatch_table:
                return NotImplemented
            self._add_to_graph(obj)
        node = self._nodes[id(obj)]
        state = node.children, *_reduction.python_half(obj)
        return _rebuild.shell, (node.number, type(obj)), state, None, None, _rebuild.attach

    def _add_to_graph(self, root: object) -> None:
        _reduction.require_native(root)
        root_number, found = self.native.add_object(root)
        inside = [(number, obj) for number, obj in found if obj is not root]
        # Objects are numbered as they begin and listed as they end, which gives their nesting.
        ended: list[_Node] = []
        for number, obj in [*inside, (root_number, root)]:
            if _reduction.has_own_reducer(type(obj)):
                raise SaveError(
                    f"cannot save a {type(obj).__name__} that a C++ field holds, because it has a "
                    "__reduce__ of its own. Use __getstate__ and __setstate__ instead."
                )
            below = []
            while ended and ended[-1].number > number:
                below.append(ended.pop())
            levels = 1 + max((child.levels for child in below), default=0)
            children = [child.obj for child in reversed(below)]
            if obj is root and levels > _MOST_LEVELS:
                children = [descendant for _, descendant in inside]
            ended.append(_Node(obj, number, children, levels))
            self._nodes[id(obj)] = ended[-1]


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
