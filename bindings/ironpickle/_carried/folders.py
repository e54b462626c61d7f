"""Reads a module's files on the sender: its Python, its compiled modules, and its chosen data."""

import glob
import importlib.machinery
import os
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path

from ironpickle._base.errors import SaveError
from ironpickle._carried import editable
from ironpickle._carried.sources import Source
from ironpickle._carried.stamps import Stamps
from ironpickle._carried.unpacking import ALONE

# By the module's name: what was last read of it, and from where.
_read: dict[str, tuple[object, Stamps, Source]] = {}


def has_files(spec: ModuleSpec) -> bool:
    if spec.origin is None:
        return any(Path(one).is_dir() for one in spec.submodule_search_locations or ())
    return spec.origin.endswith(".py") and Path(spec.origin).is_file()


def read(spec: ModuleSpec, data: Sequence[str]) -> Source:
    """As the files are now. The same object for as long as they have the same contents."""
    folders = spec.submodule_search_locations
    where = spec.origin, folders and tuple(folders), tuple(data)
    place, stamps, earlier = _read.get(spec.name, (None, Stamps(), None))
    if earlier and place == where and stamps.are_surely_the_same():
        return earlier
    stamps = Stamps()
    paths, compiled = {ALONE: Path(str(spec.origin))}, {}
    if folders is not None:
        paths = {}
        for folder in map(Path, reversed(list(folders))):
            for file in _code_in(folder, stamps, bool(data), {folder.resolve()}):
                inside = file.relative_to(folder)
                if file.suffix == ".py":
                    paths[str(inside)] = file
                elif last := _name_of_compiled(file):
                    compiled[".".join([spec.name, *inside.parts[:-1], last])] = str(file)
            paths |= {path: folder / path for path in matches_in(folder, data)}
    files = {path: _contents_of(paths[path], stamps, spec.name) for path in sorted(paths)}
    source = Source(spec.name, files, compiled)
    if any(b"metadata" in text for path, text in files.items() if path.endswith(".py") or not path):
        source.versions = editable.versions_for(spec.name, next(iter(paths.values())))
    if earlier and (earlier.files, earlier.compiled) == (files, compiled):
        source = earlier
    elif earlier:
        source.learn_from(earlier)
    _read[spec.name] = where, stamps, source
    return source


def _code_in(
    folder: Path, stamps: Stamps, has_data: bool, above: set[Path], is_reached: bool = True
) -> Iterator[Path]:
    """The files that an import could reach. Any other folder matters only if data may appear in it.

    `above` has the targets of the links that have led here, which must not be entered again.
    """
    stamps.add(folder)
    try:
        entries = {one.name: one for one in os.scandir(folder) if one.name[0] != "."}
    except OSError:
        return
    if "pyvenv.cfg" in entries or "conda-meta" in entries:
        return
    for name, entry in entries.items():
        if name.endswith((".py", ".so")) and is_reached and entry.is_file():
            yield folder / name
        elif entry.is_dir() and name != "__pycache__" and (has_data or name.isidentifier()):
            target = {(folder / name).resolve()} if entry.is_symlink() else set()
            inside = [*above, folder.resolve()] if target else []
            if not any(one.is_relative_to(it) for one in inside for it in target):
                reached = is_reached and name.isidentifier()
                yield from _code_in(folder / name, stamps, has_data, above | target, reached)


def _name_of_compiled(file: Path) -> str | None:
    """None for a plain library, or a module for another Python."""
    name, dot, ending = file.name.partition(".")
    if dot + ending not in importlib.machinery.EXTENSION_SUFFIXES or not name.isidentifier():
        return None
    return name if ending != "so" or f"PyInit_{name}".encode() in file.read_bytes() else None


def matches_in(folder: Path, patterns: Sequence[str]) -> Iterator[str]:
    """As in a shell, `*` passes over hidden names. A folder stands for the files in it."""
    for pattern in patterns:
        for form in (pattern, f"{pattern.rstrip('/')}/**"):
            for match in map(Path, glob.iglob(form, root_dir=folder, recursive=True)):  # noqa: PTH207
                if "__pycache__" not in match.parts and (folder / match).is_file():
                    yield str(match)
            if glob.escape(pattern) != pattern:
                break


def _contents_of(file: Path, stamps: Stamps, module: str) -> bytes:
    stamps.add(file)
    try:
        return file.read_bytes()
    except OSError as error:
        raise SaveError(
            f"cannot carry the module {module!r}: {file} cannot be read ({error.strerror}). Make "
            "it readable, or move it out of the package."
        ) from error
