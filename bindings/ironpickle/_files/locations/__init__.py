"""Where an archive is written or read: at a local path, in a file object, or at an fsspec URL."""

import os
from collections.abc import Mapping
from typing import IO, Any, TypeAlias

from ironpickle._base.errors import Error
from ironpickle._files.locations import urls
from ironpickle._files.locations.file_objects import FileObject
from ironpickle._files.locations.location import Location, StrPath
from ironpickle._files.locations.paths import LocalPath

__all__ = ["LocalPath", "Location", "StorageOptions", "StrPath", "Target", "of"]

Target: TypeAlias = StrPath | IO[bytes]
StorageOptions: TypeAlias = Mapping[str, Any] | None


def of(target: Target, storage_options: StorageOptions, failure: type[Error]) -> Location:
    is_path = isinstance(target, str | os.PathLike)
    if is_path and urls.is_url(text := os.fspath(target)):  # type: ignore[arg-type]
        return urls.location_of(text, storage_options or {}, failure)
    if storage_options:
        raise ValueError(
            "storage_options are for a URL, such as 's3://bucket/key'. Leave them out."
        )
    return LocalPath(target) if is_path else FileObject(target)  # type: ignore[arg-type]
