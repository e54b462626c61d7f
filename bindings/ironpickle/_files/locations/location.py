"""What each kind of location does, and how another library's errors become ours."""

import abc
import contextlib
import os
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple, Self, TypeAlias

from ironpickle import _native
from ironpickle._base.errors import Error
from ironpickle._base.mixed_errors import also
from ironpickle._base.progress import Report

StrPath: TypeAlias = str | os.PathLike[str]


class Opened(NamedTuple):
    archive: _native.Archive
    close: Callable[[], object] = lambda: None


class Location(abc.ABC):
    # For errors and labels. It holds no password.
    name: str

    @abc.abstractmethod
    def identity(self) -> Hashable:
        """Equal for two locations of one file."""

    @abc.abstractmethod
    def write(self, file: _native.SealedFile, options: _native.SaveOptions, report: Report) -> None:
        """Raises SaveError."""

    @abc.abstractmethod
    def open(self, mmap: bool) -> Opened:
        """Raises LoadError."""

    def pinned(self) -> Self:
        """The same file, whatever the process's current folder is later."""
        return self

    def label(self, action: str) -> str:
        return f"{action} {self.name.rpartition('/')[2]}"

    def without_secrets(self, text: str) -> str:
        return text

    def refuse_mapping(self, mmap: bool) -> None:
        if mmap:
            raise ValueError(f"mmap needs a local path, and {self.name!r} is none. Leave it out.")

    @contextlib.contextmanager
    def failing_as(self, kind: type[Error], action: str, remedy: str) -> Iterator[None]:
        """The error is also an OSError, of the built-in kind that it was, if it was one."""
        try:
            yield
        except (Error, MemoryError):
            raise
        except Exception as error:
            bases = [one for one in type(error).__mro__ if one.__module__ == "builtins"]
            builtin = next((one for one in bases if issubclass(one, OSError)), OSError)
            cause = self.without_secrets(f"{type(error).__name__}: {error}".rstrip(". :"))
            ours = also(kind, builtin)(f"cannot {action} {self.name!r}: {cause}. {remedy}")
            ours.errno = getattr(error, "errno", None)  # type: ignore[attr-defined]
            raise ours from (None if self.has_secrets() else error)

    def has_secrets(self) -> bool:
        """Whether another library's errors about it may show a password."""
        return False
