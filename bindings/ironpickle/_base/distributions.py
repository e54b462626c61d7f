"""Finds the installed distribution that provides a module, and imports nothing to do so.

`importlib.metadata` answers that only for all modules at once, which takes a large part of a second
and is too much for a worker that lives for one task. But a distribution's metadata lies beside its
packages. So only that folder is searched, the likeliest names first, for the one that lists the
module's file. A checkout or an editable install is listed by none, and is the user's own.
"""

import functools
import importlib.machinery
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ironpickle._base import origins

_HEADER = re.compile(r"^(Name|Version):[ \t]*(\S+)", re.MULTILINE)


class Distribution(NamedTuple):
    name: str
    version: str
    metadata: Path

    def has_copy_of(self, package: str) -> bool:
        """Whether one lies somewhere inside it. Its import may put that on the path."""
        files = _files_in(self.metadata)
        return f"/{package}/__init__.py," in files or f"/{package}.py," in files


def provider_of(module: str) -> tuple[str, Distribution | None] | None:
    """The outermost package around the module that has the same provider, and that provider.

    For `google.protobuf.message` this is `google.protobuf`, since `google` is only a namespace. It
    is None for a module that is the standard library's, or that no file stands for.
    """
    if module.partition(".")[0] in sys.stdlib_module_names or origins.is_standard(module):
        return None
    package, found = "", None
    for name, file in _levels_of(module):
        if (place := _place_of(name, file)) is None:
            if not package and origins.is_installed(name):
                return None  # A library has given one of its modules another name.
        elif found is None or not _may_list(found.metadata, place[1]):
            owner = _owner_of(name, *place, _age_of(place[0]))
            package, found = (name, owner) if owner else (package, found)
        package = package or name
    return (package, found) if package else None


def normalized(name: str) -> str:
    """The form in which two spellings of a distribution's name are equal."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _levels_of(module: str) -> Iterator[tuple[str, Path]]:
    """The packages around it and the module itself, as far as they can be found and have files."""
    name = ""
    folders: list[str] = []
    for part in module.split("."):
        name = f"{name}.{part}" if name else part
        spec = getattr(sys.modules.get(name), "__dict__", {}).get("__spec__")
        try:
            if spec is None and name == part:
                spec = importlib.util.find_spec(name)
            elif spec is None:  # By its whole name, its package would have to be imported.
                spec = importlib.machinery.PathFinder.find_spec(part, folders)
            if spec is None:
                return
            folders = list(spec.submodule_search_locations or ())
        except Exception:  # Any finder may be on the path.
            return
        if spec.has_location and spec.origin:
            yield name, Path(spec.origin).absolute()


def _place_of(module: str, file: Path) -> tuple[Path, str] | None:
    """The folder on the path, and the file's name from there, if that is what the module's says."""
    names, stem = module.split("."), file.name.partition(".")[0]
    names += ["__init__"] * (stem == "__init__")
    if [*file.parts[-len(names) : -1], stem] != names:
        return None
    return file.parents[len(names) - 1], "/".join(file.parts[-len(names) :])


def _age_of(folder: Path) -> int:
    """An install changes it, and so outdates what is cached."""
    try:
        return folder.stat().st_mtime_ns
    except OSError:
        return 0


@functools.lru_cache(1024)
def _owner_of(module: str, folder: Path, file: str, age: int) -> Distribution | None:
    top, last = module.partition(".")[0], normalized(module.rpartition(".")[2]).strip("-")
    listed = _metadata_in(folder, age)
    for name, entry in sorted(listed, key=lambda one: _distance(last, one[0])):
        metadata = folder / entry
        tops = _text_of(metadata / "top_level.txt").split()
        if tops and top not in tops and last not in name:
            continue
        if files := _files_in(metadata):
            is_owner = f"\n{file}," in files
        else:  # Debian removes the list of files.
            is_owner = name == normalized(module) or (
                top in tops and (top == module or last in name)
            )
        if is_owner and (found := _described_by(metadata)):
            return found
    return None


def _distance(package: str, name: str) -> int:
    """A package is mostly called by its distribution's name, or by a short form like `sklearn`."""
    letters = iter(name)
    return 0 if name == package else 1 if all(one in letters for one in package) else 2


@functools.lru_cache(64)
def _metadata_in(folder: Path, age: int) -> list[tuple[str, str]]:
    """Normalized names and entries. Outside site-packages, a build has left an `.egg-info`."""
    kinds = (".dist-info", ".egg-info") if folder.name in origins.SITE_FOLDERS else ".dist-info"
    try:
        entries = sorted(one for one in os.listdir(folder) if one.endswith(kinds))  # noqa: PTH208
    except OSError:
        return []
    return [(normalized(re.split(r"-\d|\.\w+-info$", one)[0]), one) for one in entries]


def _may_list(metadata: Path, file: str) -> bool:
    files = _files_in(metadata)
    return not files or f"\n{file}," in files


@functools.lru_cache(4)
def _files_in(metadata: Path) -> str:
    """A line for each installed file, which begins with its name and a comma. Empty if unknown."""
    record = _text_of(metadata / "RECORD")
    return record and "\n" + record


def _described_by(metadata: Path) -> Distribution | None:
    text = _text_of(metadata / "METADATA") or _text_of(metadata / "PKG-INFO") or _text_of(metadata)
    headers = dict(_HEADER.findall(text.partition("\n\n")[0])[::-1])
    name = headers.get("Name")
    return Distribution(name, headers.get("Version", ""), metadata) if name else None


def _text_of(path: Path) -> str:
    try:
        return path.read_bytes().decode(errors="surrogateescape")
    except OSError:
        return ""
