"""Finds out whether a file's next pickle has a checksum, and reads no further than that pickle."""

import functools
import io
import pickle
from typing import IO, Any, cast

from ironpickle import _native


class _Resumed:
    """A file, after the bytes that were read from it too early."""

    def __init__(self, start: bytes, file: IO[bytes]) -> None:
        self._start, self._file = start, file
        if hasattr(file, "peek"):
            self.peek = lambda size: self._start or file.peek(size)
        if hasattr(file, "readinto"):
            self.readinto = self._readinto

    def _take(self, size: int) -> bytes:
        taken, self._start = self._start[:size], self._start[size:]
        return taken

    def read(self, size: int) -> bytes:
        if not self._start:
            return self._file.read(size)
        taken = self._take(size)
        return taken if len(taken) == size else taken + self._file.read(size - len(taken))

    def readline(self) -> bytes:
        taken = self._take(self._start.find(b"\n") + 1 or len(self._start))
        return taken if taken.endswith(b"\n") else taken + self._file.readline()

    def _readinto(self, target: memoryview) -> int:
        count = len(taken := self._take(len(target)))
        target[:count] = taken
        return count + int(cast(Any, self._file).readinto(target[count:]))


def _read_all(file: IO[bytes], size: int) -> bytes:
    """An unbuffered file may give only part of a large read."""
    pieces = []
    while size and (piece := file.read(size)):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def next_pickle(file: IO[bytes]) -> tuple[IO[bytes], bytes]:
    """A file to give to an unpickler, and the text of a bare message's requirements.

    Raises CorruptError if the pickle fails its checksum.
    """
    start = file.read(1)
    if start == pickle.PROTO:
        start += _read_all(file, 2)
    if start[-1:] == pickle.UNICODE:
        start += file.readline()
        start += file.read(1)
        if (whole := _native.read_verified(start, functools.partial(_read_all, file))) is not None:
            return io.BufferedReader(cast(Any, io.BytesIO(whole))), _native.requirements_of(whole)
    return cast(IO[bytes], _Resumed(start, file)), b""
