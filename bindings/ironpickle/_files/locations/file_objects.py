"""A binary file object. An archive begins at its position, and other data may follow it."""

import contextlib
import errno
import io
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import IO, Any

from ironpickle import _native
from ironpickle._base.envelope import CONTAINER_MAGIC
from ironpickle._base.errors import CorruptError, LoadError, SaveError
from ironpickle._base.progress import Report
from ironpickle._files.locations.location import Location, Opened

_HEADER_SIZE, _TOTAL_SIZE = 32, slice(24, 32)
# A larger buffer would be new memory for each read.
_REQUEST_SIZE = 4 << 20


class FileObject(Location):
    def __init__(self, file: IO[bytes]) -> None:
        if isinstance(file, io.TextIOBase):
            raise TypeError(
                "an archive is bytes, and this file is open for text. Use 'rb' or 'wb'."
            )
        if not (hasattr(file, "read") or hasattr(file, "write")):
            remedy = "Wrap it in io.BytesIO." if isinstance(file, bytes | memoryview) else ""
            raise TypeError(
                "expected a path, a URL or a binary file object, and got a "
                f"{type(file).__name__}. {remedy}".rstrip()
            )
        name = getattr(file, "name", None)
        self._file, self.name = file, name if isinstance(name, str) else type(file).__name__

    def identity(self) -> int:
        return id(self._file)

    def write(self, file: _native.SealedFile, options: _native.SaveOptions, report: Report) -> None:
        def failing() -> AbstractContextManager[None]:
            remedy = (
                "It may hold part of an archive. Save again, to a file that is open for writing."
            )
            return self.failing_as(SaveError, "write", remedy)

        def append(data: bytes) -> None:
            with failing():
                _write_all(self._file, data)

        file.write_to_stream(append, options, report)
        with failing():
            getattr(self._file, "flush", int)()

    def open(self, mmap: bool) -> Opened:
        self.refuse_mapping(mmap)
        file = self._file
        with self._failing():
            if not _can_seek(file):
                file = _next_archive_in(file)
            start = file.tell()
            stated = _stated_size(_read(file, _HEADER_SIZE))
            file.seek(0, io.SEEK_END)
            available = file.tell() - start
        if start and not available:
            raise CorruptError(f"{self.name!r} is at its end. Call seek(0) on it first.")
        size = min(stated or available, available)

        def move_past() -> None:
            with contextlib.suppress(OSError, ValueError):  # Its owner may have closed it.
                file.seek(start + size)

        read = range_reader(file, start, self._failing)
        return Opened(_native.Archive.of_ranges(self.name, size, _REQUEST_SIZE, read), move_past)

    def _failing(self) -> AbstractContextManager[None]:
        remedy = "Pass a file that is open for reading, and keep it open while the archive is."
        return self.failing_as(LoadError, "read", remedy)


def range_reader(
    file: IO[bytes], start: int, failing: Callable[[], AbstractContextManager[None]]
) -> Callable[[int, int], bytes]:
    """For `Archive.of_ranges`. Threads may share it."""
    lock = threading.Lock()

    def read(offset: int, size: int) -> bytes:
        with lock, failing():
            file.seek(start + offset)
            return _read(file, size)

    return read


def _can_seek(file: Any) -> bool:
    """A gzip file always says yes, and a member of a streamed tar file cannot say."""
    try:
        inner = getattr(file, "fileobj", None)
        return bool(file.seekable()) and (inner is None or _can_seek(inner))
    except AttributeError:
        return hasattr(file, "seek") and not hasattr(file, "seekable")


def _stated_size(header: bytes) -> int:
    """Zero if it is no header of ours. The library then says what the file is."""
    is_ours = len(header) == _HEADER_SIZE and header.startswith(CONTAINER_MAGIC)
    return max(int.from_bytes(header[_TOTAL_SIZE], "little"), _HEADER_SIZE) if is_ours else 0


def _next_archive_in(stream: IO[bytes]) -> IO[bytes]:
    """A copy. It grows with what arrives, since a damaged header may state any size."""
    copy = io.BytesIO()
    copy.write(header := _read(stream, _HEADER_SIZE))
    size = _stated_size(header)
    while part := _read(stream, min(size - copy.tell(), _REQUEST_SIZE)):
        copy.write(part)
    copy.seek(0)
    return copy


def _read(file: IO[bytes], size: int) -> bytes:
    """Fewer bytes only at the end of the file."""
    parts: list[Any] = []
    while size > 0 and (part := file.read(size)) != b"":
        if part is None:
            raise _would_block()
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def _write_all(file: IO[bytes], data: bytes) -> None:
    """A raw file may take only a part. Any other that gives no count has taken all."""
    while data:
        count: object = file.write(data)
        if count == 0 or (count is None and isinstance(file, io.RawIOBase)):
            raise _would_block()
        data = data[count:] if type(count) is int else b""


def _would_block() -> OSError:
    return BlockingIOError(errno.EAGAIN, "it is not ready, and does not wait")
