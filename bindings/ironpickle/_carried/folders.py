"""Reads a module's files on the sender: its Python, its compiled modules, and its chosen data."""

import glob
import importlib.machinery
import os
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path

from ironpickle._base.errors import SaveError
from ironpickle._carried.sources import ALONE, Source
from ironpickle._carried.stamps import Stamps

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
            for file in _code_in(folder, stamps):
                inside = file.relative_to(folder)
                if file.suffix == ".py":
                    paths[str(inside)] = file
                elif last := _name_of_compiled(file):
                    compiled[".".join([spec.name, *inside.parts[:-1], last])] = str(file)
            paths |= {path: folder / path for path in matches_in(folder, data)}
    files = {path: _contents_of(paths[path], stamps, spec.name) for path in sorted(paths)}
    source = Source(spec.name, files, compiled)
    if earlier and (earlier.files, earlier.compiled) == (files, compiled):
        source = earlier
    elif earlier:
        source.learn_from(earlier)
    _read[spec.name] = where, stamps, source
    return source


def _code_in(top: Path, stamps: Stamps) -> Iterator[Path]:
    """The files that an import could reach. Every folder is stamped, as data may appear in it."""
    seen = set()
    stamps.add(top)
    for name, children, files in os.walk(top, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen or "pyvenv.cfg" in files or "conda-meta" in children:
            children.clear()
            continue
        seen.update([folder.resolve(), *folder.resolve().parents])
        children[:] = sorted(one for one in children if one[0] != "." and one != "__pycache__")
        for child in children:
            stamps.add(folder / child)
        if all(part.isidentifier() for part in folder.relative_to(top).parts):
            code = (folder / one for one in files if one[0] != "." and one.endswith((".py", ".so")))
            yield from filter(Path.is_file, code)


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
