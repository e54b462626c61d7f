"""Compiles a plugin that has arrived, for a machine on which the sender's build cannot run.

`plugins/builds.hpp` asks for that, once the package has been found trusted and whole. The result is
kept under the plugin's digest and what this machine has, so a later process needs no compiler.

A cell is compiled with the text of the cells that it links, and with the descriptions that were
found in those. Only compiling them gives the descriptions, so they are compiled first, even if the
sender's builds of them are the ones that will run.
"""

import contextlib
import fcntl
import json
import os
import re
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ironpickle import _native
from ironpickle._base.display import printable_lines
from ironpickle._base.errors import Error
from ironpickle._compiled import cache, instruction_sets, stored_source
from ironpickle._compiled.building import Descriptions
from ironpickle._compiled.making import Maker
from ironpickle._compiled.requests import Build, CompileError, Request, file_of_cell
from ironpickle._compiled.texts import Text

if TYPE_CHECKING:
    from ironpickle._compiled.cells.definitions import Cell

_NO_HEADER = re.compile(r"error: (?:([^\s:']+): No such file|'([^']+)' file not found)")
_NO_LIBRARY = re.compile(r"(?:cannot find|unable to find library) ([^\s:]+)")
_OR_A_BUILD = "Or let the sender add a build for this machine, with builds or --build."


class _Plugin:
    def __init__(
        self, digest: str, source: bytes, recipe: bytes, architecture: str, sets: Sequence[str]
    ) -> None:
        self.digest, self.architecture, self.sets = digest, architecture, sets
        self.source = instruction_sets.without_pragmas(source.decode(errors="surrogateescape"))
        try:
            self.recipe: dict[str, Any] = json.loads(recipe)
        except ValueError:
            raise Error("the recipe beside its source is missing or damaged.") from None

    def place_in(self, kept: Path) -> Path:
        runtimes = map(_native.running_file, ("libc.so.6", "libstdc++.so.6"))
        sizes = [f"{one.name} {one.stat().st_size}" for one in runtimes if one and one.exists()]
        architecture, sets = _native.this_cpu()
        return kept / f"rebuilt-{cache.key_of([], self.digest, architecture, *sets, *sizes)}.so"


def compile_again(blueprints: list[Any], libraries: Mapping[bytes, memoryview]) -> bytes | str:
    """The library of the last plugin, or why there is none."""
    try:
        *linked, wanted = (_Plugin(*one) for one in blueprints)
        with cache.folder() as kept:
            if found := _stored(wanted.place_in(kept)):
                return found[0]
            with tempfile.TemporaryDirectory() as folder:
                rebuild = _Rebuild(kept, Path(folder), libraries)
                for one in linked:
                    if one.digest in wanted.recipe.get("cell", {}).get("links", ()):
                        rebuild.library_of(one)
                return rebuild.library_of(wanted)
    except (Error, OSError) as error:
        return printable_lines(f"{_explained(error)}\n{_OR_A_BUILD}")


def _explained(error: Exception) -> str:
    said = str(error)
    if isinstance(error, CompileError) and (header := _NO_HEADER.search(said)):
        return (
            f"it needs the file {header[1] or header[2]!r}, which does not travel. Install it, "
            "put it in the current folder, or for a header add its folder to CPATH."
        )
    if isinstance(error, CompileError) and (library := _NO_LIBRARY.search(said)):
        return (
            f"it links {library[1]!r}, which this machine lacks. Install its development "
            "package, or add its folder to LIBRARY_PATH and LD_LIBRARY_PATH."
        )
    return said


def _stored(place: Path) -> tuple[bytes, Any] | None:
    """With its notes."""
    with contextlib.suppress(OSError):
        if record := cache.record_of(place):
            return place.read_bytes(), record.notes
    return None


@contextlib.contextmanager
def _alone_at(place: Path) -> Iterator[None]:
    """A machine's workers get a message together. One compiles, and the others wait for it."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # Each then compiles for itself.
            file = stack.enter_context(place.with_suffix(".lock").open("ab"))
            fcntl.flock(file, fcntl.LOCK_EX)
            stack.callback(fcntl.flock, file, fcntl.LOCK_UN)  # A forked child has the file too.
        yield


class _Rebuild:
    def __init__(self, kept: Path, folder: Path, libraries: Mapping[bytes, memoryview]) -> None:
        self._kept, self._folder = kept, folder
        self._cells: dict[str, Cell] = {}
        for link, contents in libraries.items():
            name = os.fsdecode(link).rpartition("/")[2]
            # `-lfoo` looks for libfoo.so, and the library may have arrived as libfoo.so.1.
            for alias in {name, re.sub(r"\.so\..*", ".so", name)} - {"", ".", ".."}:
                (folder / alias).write_bytes(contents)

    def library_of(self, plugin: _Plugin) -> bytes:
        cell = self._cell_of(plugin) if "cell" in plugin.recipe else None
        with _alone_at(place := plugin.place_in(self._kept)):
            contents, notes = _stored(place) or self._compile(plugin, cell, place)
        if cell:
            private, added, has_edits = notes
            cell.edits = cell.edits if has_edits else []
            running = self._folder / f"{file_of_cell(plugin.digest)}.so"
            linked = running.read_bytes() if running.exists() else contents
            name, descriptions = plugin.recipe["name"], added and Descriptions(*added)
            cell.build = Build(name, plugin.digest, {(): linked}, {}, private, descriptions)
            self._cells[plugin.digest] = cell
        return contents

    def _cell_of(self, plugin: _Plugin) -> "Cell":
        # The parser takes long to import, and most workers never need it.
        from ironpickle._compiled.cells import compiling
        from ironpickle._compiled.cells.definitions import Cell

        recipe, details = plugin.recipe, plugin.recipe["cell"]
        for turn, digest in enumerate(reversed(details["links"])):
            self._cells[digest].turn = turn
        current = {name: self._cells[digest] for name, digest in details["uses"].items()}
        cell = Cell(plugin.source, f"the cell {recipe['name']}", current)
        cell.imports, cell.flags, cell.share = details["imports"], recipe["flags"], recipe["share"]
        cell.variants, cell.edits = [], compiling.edits_for(cell)
        return cell

    def _compile(self, plugin: _Plugin, cell: "Cell | None", place: Path) -> tuple[bytes, Any]:
        name, flags = plugin.recipe["name"], self._flags_for(plugin)

        def make(request: Request) -> tuple[bytes, Any]:
            request.flags, finds = flags, plugin.recipe.get("found", True)
            with tempfile.TemporaryDirectory() as scratch:
                made = Maker(request, (), Path(scratch), self._kept, finds=finds).make()
                stored_source.require_same_headers(plugin.source, plugin.recipe, made.stamps)
                contents, notes = made.file.read_bytes(), [*made.notes, bool(request.edits)]
                if lack := _native.unmet_needs(contents, "the new build"):
                    raise Error(f"{lack}. Set CXX to a compiler that suits this process.")
                with contextlib.suppress(OSError):  # The cache may be full, or being deleted.
                    cache.store(made.file, place, {}, notes)
                return contents, notes

        if cell is None:
            text = Text(plugin.source, "source.cpp", f"the plugin {name}")
            return make(Request(text, name, flags, plugin.recipe["share"]))
        from ironpickle._compiled.cells import compiling, definitions

        return compiling.compile_cell(cell, name, definitions.excerpts_for(cell), make)

    def _flags_for(self, plugin: _Plugin) -> list[str]:
        if macros := plugin.recipe.get("shortened"):
            raise Error(
                f"its flag -D{macros[0]} held one of the sender's paths, which has not travelled. "
                "Write that text in the source."
            )
        given = plugin.recipe["flags"]
        flags = instruction_sets.flags_for_this_cpu(given, plugin.architecture, plugin.sets)
        carried = {one.name for one in self._folder.iterdir()}
        python = [f"-I{sysconfig.get_path('include')}"] if "Python.h" in plugin.source else []
        named = (f"-l:{flag}" if flag in carried else flag for flag in flags)
        return [f"-L{self._folder}", *python, *named]
