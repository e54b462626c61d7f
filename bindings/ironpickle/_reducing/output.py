"""The buffer that a pass writes its pickle to."""

import io
from typing import Any, cast

from ironpickle import _native

_LARGE = 1 << 20


class Output(list[Any]):
    """Pieces, each a `bytes` or a `BytesIO`. A large `bytes` in the value cannot change, so it is
    kept as it is, and copied only to its final place. So is the first, which is often the only one.
    """

    __slots__ = ()
    write = _native.keep_first

    def write_more(self, data: Any) -> None:
        if type(data) is bytes and len(data) >= _LARGE:
            self.append(data)
            return
        if not self or type(self[-1]) is bytes:
            start = self.pop() if self and len(self[-1]) < _LARGE else b""
            self.append(io.BytesIO())
            self[-1].write(start)
        self[-1].write(data)

    def prepend(self, start: bytes) -> None:
        if type(first := self[0]) is not bytes:
            _insert(start, first)
        elif len(first) < _LARGE:
            self[0] = start + first
        else:
            self.insert(0, start)

    def is_large(self) -> bool:
        return sum(map(len, self.parts())) >= _LARGE

    def parts(self) -> list[bytes]:
        return [one if type(one) is bytes else one.getvalue() for one in self]

    def getvalue(self) -> bytes:
        return b"".join(self.parts())

    def checked_parts(self) -> list[bytes]:
        """The parts of a bare message: the pickle, after a line with its checksum."""
        first, *rest = self.parts()
        line = _native.checksum_line(first, *rest)
        return [line + first, *rest] if len(first) < _LARGE else [line, first, *rest]

    def take_checked(self) -> bytes:
        """The same, joined. A lone `BytesIO` makes room for the line, and is not copied."""
        if len(self) > 1:
            return b"".join(self.checked_parts())
        if type(only := self.pop()) is bytes:
            return _native.checksum_line(only) + only
        _insert(_native.checksum_line(only.getvalue()), only)
        return cast(bytes, only.getvalue())


def _insert(start: bytes, buffer: io.BytesIO) -> None:
    size = buffer.write(start)
    with buffer.getbuffer() as view:
        view[size:] = view[:-size]
        view[:size] = start
