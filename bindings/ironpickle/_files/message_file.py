"""Explains a file that holds a message from `dumps`, and runs none of it."""

import io
import re
import tempfile
from pathlib import Path
from typing import Any

from ironpickle import _native
from ironpickle._base import envelope
from ironpickle._base.errors import CorruptError, LoadError
from ironpickle._base.stored_names import REBUILD
from ironpickle._definitions.source_table import Table
from ironpickle._files import explanation, opcodes, parts
from ironpickle._files.archive import Archive
from ironpickle._files.explanation import Explanation
from ironpickle._files.opcodes import Call, Name
from ironpickle._files.parts import PartInfo
from ironpickle._messages import requirements

# A checksum's line; or our import, after the protocol, a frame's header or a pickler's own memo.
_START = re.compile(rb"(\x80.)?V\\u0023 |[\x80c(].{0,24}ironpickle\._rebuild.{1,3}load", re.DOTALL)
_HEAD_SIZE = slice(16, 24)


def holds_message(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _START.match(file.read(64)) is not None


def explain(path: Path) -> Explanation:
    """Of the file's first message."""
    data = path.read_bytes()
    text = _native.verify_pickle(data)
    is_bare = data.startswith(b"V") or data.startswith(b"V", 2)
    if is_bare:
        stream = io.BytesIO(data)
        carries = parts.definitions_in(stream)
        return explanation.explanation_of(stream.tell(), carries, requirements.parse(text))
    container, size = _container_in(data)
    load = _native.Load(container)
    _, text, sources, start = _native.split_section(memory := load.python_section())
    section, needed, table = io.BytesIO(memory[start:]), requirements.parse(text), Table(sources)
    carries = [*parts.parcels_in(section), *parts.definitions_in(section, table)]
    return explanation.explanation_of(size, carries + _native_parts_of(container), needed)


def _container_in(data: bytes) -> tuple[memoryview, int]:
    """With the size of its message."""
    if (container := envelope.container_in(data)) is not None:
        return container, len(container) + envelope.OVERHEAD
    stream = io.BytesIO(data)
    loads = {Name(REBUILD, "load"): 0, Name(REBUILD, "load_with"): 1}
    for call in [*opcodes.calls_in(stream)][-1:]:
        if type(call.function) is Name and call.function in loads and type(call.args) is tuple:
            match call.args[loads[call.function] :]:
                case (_, _, _, *_):
                    raise LoadError(
                        "the message's tensors were sent beside it, as buffers. Write it without "
                        "buffer_callback, or call explain on the value."
                    )
                case (stored, *_) if found := _bytes_of(stored):
                    return memoryview(found), stream.tell()
    raise CorruptError("the file is a pickle, and not one message of ironpickle's.")


def _bytes_of(stored: Any) -> bytes:
    """Before protocol 3, bytes are a text that a call encodes."""
    match stored:
        case Call(args=(str(text), "latin1")):
            return text.encode("latin1", "replace")
    return stored if isinstance(stored, bytes) else b""


def _native_parts_of(container: memoryview) -> list[PartInfo]:
    """A container is an archive too. Only its head is read, so the rest may be a hole."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(container[: int.from_bytes(container[_HEAD_SIZE], "little")])
        file.truncate(len(container))
        with Archive(file.name) as opened:
            plugins = [one for one in opened.code if one.kind == "plugin"]
            infos = {name: opened.tensors.info(name) for name in opened.tensors}
    return [
        *(PartInfo(one.kind, one.name, one.size, one.digest) for one in plugins),
        *(
            PartInfo("tensor", name, info.size, dtype=info.dtype, shape=info.shape)
            for name, info in infos.items()
        ),
    ]
