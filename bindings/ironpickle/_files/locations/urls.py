"""An fsspec URL. It is read by ranges, and only a whole upload replaces the old object."""

import contextlib
import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from ironpickle import _native
from ironpickle._base.errors import Error, LoadError, SaveError
from ironpickle._base.mixed_errors import also
from ironpickle._base.progress import Report
from ironpickle._files.locations import file_objects
from ironpickle._files.locations.location import Location, Opened
from ironpickle._files.locations.paths import LocalPath

_START = re.compile(r"[A-Za-z][\w+.:-]*://")
# A user's name and password, or a query, which may hold a token.
_SECRET = re.compile(r"(?s)(?<=://)([^/:@]*:(?!:).*@|[^/]*@)|\?.*")
_REQUEST_SIZE = 64 << 20
# S3 takes 10,000 parts.
_MOST_PARTS = 9000


def is_url(text: object) -> bool:
    return isinstance(text, str) and _START.match(text) is not None


def location_of(url: str, options: Mapping[str, Any], failure: type[Error]) -> Location:
    location = _Url(url)
    remedy = (
        "A URL needs the package fsspec and that of its store, such as s3fs. Check those, its "
        "scheme and storage_options."
    )
    with location.failing_as(failure, "use the URL", remedy):
        import fsspec

        location.cache, location.path = fsspec.core.url_to_fs(url, **options)
    location.store = location.cache
    while hasattr(type(location.store), "pop_from_cache"):
        location.store = location.store.fs
    return LocalPath(location.path) if location.speaks("file") else location


class _Url(Location):
    # What the URL is read through, which is the store itself unless it begins like "simplecache::".
    cache: Any
    store: Any
    path: str

    def __init__(self, url: str) -> None:
        self.name = _SECRET.sub("", url)
        self.has_secrets = self.name != url

    def speaks(self, protocol: str) -> bool:
        known = type(self.store).protocol
        return protocol in ([known] if isinstance(known, str) else known)

    def identity(self) -> tuple[type, str]:
        return type(self.store), self.path

    def open(self, mmap: bool) -> Opened:
        self.refuse_mapping(mmap)

        def failing() -> AbstractContextManager[None]:
            remedy = (
                "Check the URL and storage_options. If it has been replaced, open it again. If its "
                "server has no ranges, put 'simplecache::' before it."
            )
            return self.failing_as(LoadError, "read", remedy)

        with contextlib.ExitStack() as stack:
            with failing():
                self.store.invalidate_cache(self.path)  # A listing may have another size for it.
                exact = {"cache_type": "none"} if self.cache is self.store else {}
                file = self.cache.open(self.path, "rb", **exact)
                stack.callback(file.close)
                size = file.seek(0, 2)
            read = file_objects.range_reader(file, 0, failing)
            archive = _native.Archive.of_ranges(self.name, size, _REQUEST_SIZE, read)
            return Opened(archive, stack.pop_all().close)

    def write(self, file: _native.SealedFile, options: _native.SaveOptions, report: Report) -> None:
        with self._failing_to_write():
            self.store.invalidate_cache(self.path)
            is_taken = not options.overwrite and self.store.exists(self.path)
        if is_taken:
            raise also(SaveError, FileExistsError)(
                f"{self.name!r} exists. Choose another name, or pass overwrite=True."
            )
        is_s3 = self.speaks("s3")
        with self._in_parts(file.size(), options.overwrite) if is_s3 else self._as_draft() as out:

            def append(data: bytes) -> None:
                with self._failing_to_write():
                    out.write(data)

            file.write_to_stream(append, options, report)
        if self.cache is not self.store:
            with self.failing_as(SaveError, "clear the cache of", "It is saved. Remove the cache."):
                self.cache.pop_from_cache(self.path)
                if copy := self.cache._check_file(self.path):  # simplecache keeps no list.
                    Path(copy).unlink()

    def _failing_to_write(self) -> AbstractContextManager[None]:
        remedy = "Any earlier object is whole. Check the URL and storage_options, and save again."
        return self.failing_as(SaveError, "write", remedy)

    @contextlib.contextmanager
    def _in_parts(self, size: int, overwrite: bool) -> Iterator[Any]:
        """S3 shows nothing of an upload until it is committed."""
        part_size = max(self.store.default_block_size, size // _MOST_PARTS)
        with self._failing_to_write():
            mode = "wb" if overwrite else "xb"
            out = self.store.open(self.path, mode, block_size=part_size, autocommit=False)
        with contextlib.suppress(ValueError):  # fsspec keeps it for a transaction of its own.
            self.store.transaction.files.remove(out)

        def discard() -> None:
            out.closed = True  # Or it would send the rest of its buffer.
            out.discard()

        with _undone_on_failure(discard):
            yield out
            with self._failing_to_write():
                out.close()
                out.commit()

    @contextlib.contextmanager
    def _as_draft(self) -> Iterator[Any]:
        """Another store may show a part of a file, so that gets its name by a move."""
        folder, slash, _ = self.path.rpartition("/")
        draft = f"{folder}{slash}.ironpickle-{secrets.token_hex(8)}.tmp"
        move = self._mover()
        with self._failing_to_write():
            if self.store.isdir(self.path):
                raise IsADirectoryError("it is a folder")
            with contextlib.suppress(OSError):  # A store may have no folders.
                self.store.makedirs(folder, exist_ok=True)
            out = self.store.open(draft, "wb")
        with _undone_on_failure(out.close, lambda: self.store.rm_file(draft)):
            yield out
            with self._failing_to_write():
                out.close()
                move(draft, self.path)

    def _mover(self) -> Callable[[str, str], object]:
        """fsspec's own move is a copy that takes names for patterns."""
        from fsspec import AbstractFileSystem

        def copy_and_remove(source: str, target: str) -> None:
            self.store.cp_file(source, target)
            self.store.rm_file(source)

        if type(self.store).mv is not AbstractFileSystem.mv:
            return self.store.mv  # type: ignore[no-any-return]
        if type(self.store).cp_file is AbstractFileSystem.cp_file:
            raise SaveError(
                f"cannot write {self.name!r}: its store cannot move a file, so a failure would "
                "lose the earlier one. Open it with fsspec.open, and pass that file object."
            )
        return copy_and_remove


@contextlib.contextmanager
def _undone_on_failure(*steps: Callable[[], object]) -> Iterator[None]:
    try:
        yield
    except BaseException:
        for step in steps:
            with contextlib.suppress(Exception):  # The first error is the one to report.
                step()
        raise
