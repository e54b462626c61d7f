"""A local path. The library does all of the work."""

import contextlib
import os
from typing import Self

from ironpickle import _native
from ironpickle._base.errors import LoadError
from ironpickle._base.progress import Report
from ironpickle._files.locations.location import Location, Opened, StrPath


class LocalPath(Location):
    def __init__(self, path: StrPath) -> None:
        self.path, self.name = path, os.fsdecode(path)

    def identity(self) -> str:
        return os.path.realpath(self.pinned().path)

    def pinned(self) -> Self:
        with contextlib.suppress(LoadError):  # Its use fails with the same words.
            return type(self)(_native.user_path(self.path).absolute())
        return self

    def write(self, file: _native.SealedFile, options: _native.SaveOptions, report: Report) -> None:
        file.write_to_path(self.path, options, report)

    def open(self, mmap: bool) -> Opened:
        return Opened(_native.Archive(self.path, mmap))
