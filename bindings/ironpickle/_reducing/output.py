"""The buffer that a pass writes its pickle to."""

import io

from ironpickle import _native


class Output(io.BytesIO):
    """A large `bytes` in the value cannot change, so it is copied only to its final place."""

    write = _native.write_or_keep
    write_copy = io.BytesIO.write
    _earlier: list[bytes] | None = None

    def keep(self, large: bytes) -> int:
        self._earlier = self._earlier or []
        self._earlier += [io.BytesIO.getvalue(self), large]
        self.seek(0)
        self.truncate()
        return len(large)

    def is_large(self) -> bool:
        return bool(self._earlier) or self.tell() >= 1 << 20

    def parts(self) -> list[bytes]:
        return [*(self._earlier or ()), io.BytesIO.getvalue(self)]

    def getvalue(self) -> bytes:
        return b"".join(self.parts()) if self._earlier else io.BytesIO.getvalue(self)

    def clear(self) -> None:
        self._earlier = None
        self.seek(0)
        self.truncate()
