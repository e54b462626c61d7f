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
    # If so, another library's words about it are left out of errors, as they may show the password.
    has_secrets = False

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
            cause = _real_cause(error)
            bases = [one for one in type(cause).__mro__ if one.__module__ == "builtins"]
            builtin = next((one for one in bases if issubclass(one, OSError)), OSError)
            words = f"{type(cause).__name__}: {'' if self.has_secrets else cause}".rstrip(". :")
            ours = also(kind, builtin)(f"cannot {action} {self.name!r}: {words}. {remedy}")
            ours.errno = getattr(cause, "errno", None)  # type: ignore[attr-defined]
            raise ours from (None if self.has_secrets else error)


def _real_cause(error: Exception) -> BaseException:
    """fsspec takes any failure of HTTP for a missing file, so a run would begin from nothing."""
    cause = error.__cause__
    if not isinstance(error, FileNotFoundError) or cause is None:
        return error
    is_another = getattr(cause, "status", 404) != 404 or isinstance(cause, OSError)
    return cause if is_another else error
