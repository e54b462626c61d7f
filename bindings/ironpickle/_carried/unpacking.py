"""Puts a carried module's files where Python can import them: in the cache, or else in memory."""

import contextlib
import hashlib
import importlib.util
import io
import os
import tempfile
import zipfile
import zipimport
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from pathlib import Path

from ironpickle import _native
from ironpickle._base.errors import LoadError

# A module that is no package has its text under this name.
ALONE = ""


def unpack(name: str, digest: str, given: Mapping[str, bytes]) -> ModuleSpec:
    last = name.rpartition(".")[2]
    if ALONE in given:
        files = {(main := f"{last}.py"): given[ALONE]}
    else:
        files = {(main := f"{last}/__init__.py"): b""}
        files |= {f"{last}/{path}": contents for path, contents in given.items()}
    if (cache := _native.cache_folder()) is None:
        return _in_memory(name, files)
    folder = cache / "sources" / digest[-40:]
    try:
        for path, contents in files.items():
            if is_library(path):
                # The dynamic loader knows a file by its inode. So it loads a library only once,
                # however many versions of the package have it.
                original = folder.parent / hashlib.blake2b(contents, digest_size=20).hexdigest()
                _store(original, contents)
                _link(original, folder / path)
            _store(folder / path, contents)
    except OSError:  # It is read-only, or full.
        return _in_memory(name, files)
    spec = importlib.util.spec_from_file_location(name, folder / main)
    assert spec is not None
    return spec


def is_library(path: str) -> bool:
    return ".so" in Path(path).suffixes


def _link(original: Path, file: Path) -> None:
    _make_folder_of(file)
    with contextlib.suppress(OSError):  # It is there already, or the file system has no links.
        file.hardlink_to(original)


def _make_folder_of(file: Path) -> None:
    for folder in reversed(file.parents):
        if not folder.is_dir():
            folder.mkdir(0o700, exist_ok=True)


def _store(file: Path, contents: bytes) -> None:
    """Other processes may be storing or importing the same file."""
    if file.is_file() and file.read_bytes() == contents:
        return
    _make_folder_of(file)
    descriptor, draft = tempfile.mkstemp(prefix=".draft-", dir=file.parent)
    try:
        with os.fdopen(descriptor, "wb") as opened:
            opened.write(contents)
        Path(draft).replace(file)
    finally:
        Path(draft).unlink(missing_ok=True)


def _in_memory(name: str, files: dict[str, bytes]) -> ModuleSpec:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        # Python finds a folder that has no `__init__.py` only by an entry of its own.
        for folder in {str(parent) for path in files for parent in Path(path).parents[:-1]}:
            archive.mkdir(folder)
        for path, contents in files.items():
            archive.writestr(path, contents)
    spec = zipimport.zipimporter(_native.keep_in_memory(name, packed.getvalue())).find_spec(name)
    if spec is None:
        raise LoadError(
            f"cannot unpack {name!r} in memory. Set XDG_CACHE_HOME to a folder of yours."
        )
    return spec
