"""`compile_plugin`: from C++ source to a loaded plugin, through the cache."""

import contextlib
import dataclasses
import json
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ironpickle import _native
from ironpickle._base.display import printable_lines
from ironpickle._base.errors import Error, LoadError
from ironpickle._compiled import cache, crash_lines, messages, stored_source, tokens, toolchain
from ironpickle._compiled.building import (
    SOURCE_FILE,
    Builder,
    Descriptions,
    Outcome,
    literal_of,
    write_text,
)
from ironpickle._compiled.inputs import Stamps
from ironpickle._compiled.library import Library
from ironpickle._compiled.texts import Edit, Text, edited
from ironpickle._objects.classes import Namespace, load_plugin


class CompileError(Error):
    """The compiler or the linker has turned the source down."""


class Build(NamedTuple):
    namespace: Namespace
    # Its file.
    contents: bytes
    # Of the files that it has read, apart from the cache's, which may go at any time.
    stamps: Stamps
    # The symbols of the variables that no other plugin can share.
    private_variables: list[str]
    descriptions: Descriptions | None
    # Empty for a build from the cache.
    warnings: str = ""

    @property
    def digest(self) -> str:
        return self.namespace.digest.partition(":")[2]


class Linked(NamedTuple):
    """An earlier cell: its plugin, the user's text, and what the compiler is to read of that."""

    build: Build
    text: Text
    # Its `#line` directives call it SOURCE_FILE.
    header: str

    @property
    def file(self) -> str:
        return f"cell-{self.build.digest[:16]}"


@dataclasses.dataclass
class Request:
    text: Text
    name: str
    flags: list[str]
    share: list[str]
    # The rest is for a cell.
    edits: list[Edit] = dataclasses.field(default_factory=list)
    # What the compiler reads first. It includes the headers of `linked`.
    header: str = ""
    # The loader looks for a symbol in them in this order.
    linked: list[Linked] = dataclasses.field(default_factory=list)
    recipe: dict[str, Any] = dataclasses.field(default_factory=dict)
    # It gets the library as the linker has left it.
    on_linked: Callable[[Library], None] | None = None

    def texts(self) -> dict[str, Text]:
        return {SOURCE_FILE: self.text} | {f"{one.file}.cpp": one.text for one in self.linked}


def compile_plugin(
    source: str, *, name: str | None = None, flags: Iterable[str] = (), share: Iterable[str] = ()
) -> Namespace:
    """Compiles and loads C++ source, and returns a namespace of its classes and functions.

    They need no declarations. ironpickle's header is included, as `ip`. If the source has no
    `IRONPICKLE_PLUGIN`, the plugin takes `name`, or the name of its first type. `flags` go to the
    compiler, in the current folder. That is `$CXX`, or that of this Python's conda environment, or
    the system's. `share` is `load_plugin`'s. Raises Error with the compiler's messages.
    """
    if not isinstance(source, str) or re.fullmatch(r"[\w./~ -]+\.(cpp|cc|cxx)", source):
        raise TypeError(
            "compile_plugin takes source text, and not a file. Pass Path(file).read_text()."
        )
    if isinstance(flags, str):
        raise TypeError("flags is a list of arguments. Pass shlex.split(flags).")
    if isinstance(share, str):
        raise TypeError("share is a list of names. Put the name in a list.")
    source = re.sub(r"\r\n?", "\n", source.removeprefix("\N{BYTE ORDER MARK}"))
    name = own_name_in(source) or name or first_declared_in(source) or _first_class_in(source)
    text = Text(source, SOURCE_FILE, f"the plugin {name}")
    build = build_of(Request(text, name, list(map(os.fspath, flags)), list(share)))
    if build.warnings:
        warnings.warn(f"the C++ compiler said:\n{build.warnings}", stacklevel=2)
    return build.namespace


def own_name_in(source: str) -> str | None:
    """What stands in its IRONPICKLE_PLUGIN."""
    found = re.search(r"\bIRONPICKLE_PLUGIN\s*\(([^)]*)", tokens.code_of(source))
    return found and (source[found.start(1) : found.end(1)].strip().strip('"') or "plugin")


def first_declared_in(source: str) -> str | None:
    found = re.search(r"\bIRONPICKLE_(?:TYPE|FIELDS)\s*\(\s*([^\s,()]+)", tokens.code_of(source))
    return found and found[1]


def _first_class_in(source: str) -> str:
    found = re.search(r"\b(?:struct|class)\s+(\w+)\s*(?:final\s*)?[:{]", tokens.code_of(source))
    return found[1] if found else "plugin"


def build_of(request: Request) -> Build:
    """The linker drops unused code, which may call what nothing defines. Finding it keeps it."""
    try:
        return _build_of(request, finds=True)
    except LoadError as error:
        if "undefined symbol" not in str(error):
            raise
        build = _build_of(request, finds=False)
        loss = f"Only what is declared is offered, as the rest does not load: {error}"
        return build._replace(warnings=f"{build.warnings}\n{loss}".strip())


def _build_of(request: Request, *, finds: bool) -> Build:
    source = edited(request.text.source, request.edits)
    if not own_name_in(request.text.source):
        source += _manifest(request.name)
    with cache.folder() as kept, tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        builder = _builder_for(request, scratch, kept)
        read = [request.header, *(one.header for one in request.linked), json.dumps(request.recipe)]
        key = cache.key_of(builder.plan, source, str(Path.cwd()), *read, *request.share)
        library = kept / f"compiled-{key}{'' if finds else '-declared'}.so"
        if record := cache.record_of(library):
            with contextlib.suppress(OSError):
                _put_linked(request, kept)
                return _load(request, library, record, kept)

        outcome = _build(builder, source, finds)
        said = messages.shortened(outcome.messages, request.texts())
        if not outcome.succeeded:
            is_old = "-std=c++2a" in outcome.messages
            remedy = f"\nIt is too old. {toolchain.GET_A_COMPILER}" if is_old else ""
            raise CompileError(f"the C++ source did not compile:\n{said}{remedy}")
        notes = [_finish(request, builder), outcome.descriptions]
        record, place = cache.Record(outcome.stamps or {}, notes), builder.built
        if outcome.stamps is not None:
            with contextlib.suppress(OSError):  # The cache may be full, or being deleted.
                cache.store(builder.built, library, *record)
                # Its run path will name its folder, so that had better be one that lasts.
                place = library if request.linked and _put_linked(request, kept) else place
        said = "\n".join([said, *outcome.losses]).strip()
        return _load(request, place, record, kept)._replace(warnings=printable_lines(said))


def _build(builder: Builder, source: str, finds: bool) -> Outcome:
    """The one place where source is given to the compiler."""
    # The parser takes long to import, and a worker never needs it.
    from ironpickle._compiled.found.source import build_with_found
    from ironpickle._compiled.found.text import without_annotations

    return (
        build_with_found(builder, source) if finds else builder.build(without_annotations(source))
    )


def _manifest(name: str) -> str:
    if "\0" in name:
        raise ValueError(f"{name!r} cannot name a plugin. Leave out the null character.")
    # The semicolon ends a last class that lacks its own. The error would otherwise be about this.
    return f"\n\n;IRONPICKLE_PLUGIN({literal_of(name)});\n"


def _builder_for(request: Request, scratch: Path, kept: Path) -> Builder:
    # The symbols are needed until the library is finished, which strips it.
    flags = [flag for flag in request.flags if flag not in ("-s", "-Wl,-s", "-Wl,--strip-all")]
    for one in request.linked:
        shown = scratch / f"{one.file}.cpp"
        write_text(shown, one.text.source)
        own_name = f'(?m)^(#line \\d+) "{SOURCE_FILE}"$'
        header = re.sub(own_name, r"\1 " + literal_of(shown).replace("\\", r"\\"), one.header)
        write_text(shown.with_suffix(".hpp"), header)
    if request.linked:
        _put_linked(request, scratch)
        links = (f"-l:{one.file}.so" for one in request.linked)
        around = "-Wl,-rpath,$ORIGIN,--push-state,--no-as-needed", "-Wl,--pop-state"
        flags = [f"-L{scratch}", around[0], *links, around[1], *flags]
    return Builder(request.text.source, flags, scratch, kept, request.header)


def _put_linked(request: Request, folder: Path) -> Path:
    """A plugin finds the cells that it links beside itself."""
    for one in request.linked:
        file = folder / f"{one.file}.so"
        if not file.exists() or file.read_bytes() != one.build.contents:
            _native.publish(file, one.build.contents)
    return folder


def _finish(request: Request, builder: Builder) -> list[str]:
    """Strips the library, and adds its source and its lines. Returns its private variables."""
    library = Library(builder.built.read_bytes())
    if request.on_linked:
        request.on_linked(library)
    flags = list(stored_source.public_flags(request.flags))
    recipe = {"name": request.name, "flags": flags, "share": request.share, **request.recipe}
    sections = stored_source.sections_of(request.text.source, recipe)
    if table := crash_lines.table_of(builder.built, request.texts(), builder.compiler):
        sections[crash_lines.SECTION] = table
    builder.built.write_bytes(library.stripped(sections))
    return sorted(library.private_variables)


def _load(request: Request, library: Path, record: cache.Record, kept: Path) -> Build:
    contents = library.read_bytes()
    _native.watch_for_crashes()  # The initialisers of its globals are about to run.
    namespace, (private, added) = load_plugin(library, share=request.share), record.notes
    read: Stamps = {
        path: it for path, it in record.stamps.items() if it and not path.startswith(str(kept))
    }
    return Build(namespace, contents, read, private, added and Descriptions(*added))
