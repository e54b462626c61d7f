"""Makes one build of a request in a scratch folder: compiles it, links it and finishes it."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from ironpickle import _native
from ironpickle._base.display import printable_lines
from ironpickle._compiled import (
    cache,
    crash_lines,
    instruction_sets,
    messages,
    stored_source,
    tokens,
    toolchain,
)
from ironpickle._compiled.building import SOURCE_FILE, Builder, Outcome, write_text
from ironpickle._compiled.inputs import Stamps
from ironpickle._compiled.library import Library
from ironpickle._compiled.requests import CompileError, Request, Variant
from ironpickle._compiled.texts import edited, literal_of


class Made(NamedTuple):
    file: Path
    # None if an input has changed meanwhile.
    stamps: Stamps | None
    # Its private variables, and its descriptions.
    notes: Any
    warnings: str = ""


def own_name_in(source: str) -> str | None:
    """What stands in its IRONPICKLE_PLUGIN."""
    found = re.search(r"\bIRONPICKLE_PLUGIN\s*\(([^)]*)", tokens.code_of(source))
    return found and (source[found.start(1) : found.end(1)].strip().strip('"') or "plugin")


class Maker:
    def __init__(
        self, request: Request, variant: Variant, scratch: Path, kept: Path, *, finds: bool
    ) -> None:
        """Without `finds`, only what is declared is offered."""
        self._request, self._variant, self._finds = request, variant, finds
        self._flags = [*request.flags, *variant]
        self._source = edited(request.text.source, request.edits)
        if not own_name_in(request.text.source):
            self._source += _manifest(request.name)
        self._builder = self._builder_in(scratch, kept)

    def key(self) -> str:
        request = self._request
        read = [request.header, *(one.header for one in request.linked), json.dumps(request.recipe)]
        plan = self._builder.plan
        key = cache.key_of(plan, self._source, str(Path.cwd()), *read, *request.share)
        return key if self._finds else f"{key}-declared"

    def make(self) -> Made:
        outcome = self._compile()
        said = messages.shortened(outcome.messages, self._request.texts())
        if not outcome.succeeded:
            is_old = "-std=c++2a" in outcome.messages
            remedy = f"\nIt is too old. {toolchain.GET_A_COMPILER}" if is_old else ""
            raise CompileError(f"the C++ source did not compile:\n{said}{remedy}")
        notes = [self._finish(outcome.stamps or {}), outcome.descriptions]
        said = "\n".join([said, *outcome.losses]).strip()
        return Made(self._builder.built, outcome.stamps, notes, printable_lines(said))

    def put_linked(self, folder: Path) -> bool:
        """A plugin finds the cells that it links beside itself. Returns whether it has any."""
        for one in self._request.linked:
            file, files = folder / f"{one.file}.so", one.build.files
            contents = files.get(self._variant, files[()])
            if not file.exists() or file.read_bytes() != contents:
                _native.publish(file, contents)
        return bool(self._request.linked)

    def _builder_in(self, scratch: Path, kept: Path) -> Builder:
        request = self._request
        # The symbols are needed until the library is finished, which strips it.
        flags = [flag for flag in self._flags if flag not in ("-s", "-Wl,-s", "-Wl,--strip-all")]
        for one in request.linked:
            shown = scratch / f"{one.file}.cpp"
            write_text(shown, one.text.source)
            own_name = f'(?m)^(#line \\d+) "{SOURCE_FILE}"$'
            header = re.sub(own_name, r"\1 " + literal_of(shown).replace("\\", r"\\"), one.header)
            write_text(shown.with_suffix(".hpp"), header)
        if request.linked:
            self.put_linked(scratch)
            links = (f"-l:{one.file}.so" for one in request.linked)
            around = "-Wl,-rpath,$ORIGIN,--push-state,--no-as-needed", "-Wl,--pop-state"
            flags = [f"-L{scratch}", around[0], *links, around[1], *flags]
        return Builder(request.text.source, flags, scratch, kept, request.header)

    def _compile(self) -> Outcome:
        """The one place where source is given to the compiler."""
        # The parser takes long to import, and most workers never need it.
        from ironpickle._compiled.found.source import build_with_found
        from ironpickle._compiled.found.text import without_annotations

        builder, texts = self._builder, (one.source for one in self._request.texts().values())
        source = self._source + instruction_sets.last_note(builder, self._source, texts)
        if self._finds:
            return build_with_found(builder, source)
        return builder.build(without_annotations(source))

    def _finish(self, read: Stamps) -> list[str]:
        """Strips the library, and adds its source and its lines. Returns its private variables."""
        request, builder = self._request, self._builder
        library = Library(builder.built.read_bytes())
        if request.on_linked:
            request.on_linked(library)
        recipe = {"name": request.name, "share": request.share, **request.recipe}
        recipe |= {} if self._finds else {"found": False}
        sections = stored_source.sections_of(request.text.source, self._flags, read, recipe)
        if table := crash_lines.table_of(builder.built, request.texts(), builder.compiler):
            sections[crash_lines.SECTION] = table
        builder.built.write_bytes(library.stripped(sections))
        return sorted(library.private_variables)


def _manifest(name: str) -> str:
    if "\0" in name:
        raise ValueError(f"{name!r} cannot name a plugin. Leave out the null character.")
    # The semicolon ends a last class that lacks its own. The error would otherwise be about this.
    return f"\n\n;IRONPICKLE_PLUGIN({literal_of(name)});\n"
