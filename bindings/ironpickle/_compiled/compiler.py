"""`compile_plugin`: from C++ source to a loaded plugin, through the cache."""

import contextlib
import os
import re
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

from ironpickle._base.display import printable_lines
from ironpickle._base.errors import Error
from ironpickle._compiled import cache, toolchain
from ironpickle._compiled.building import Builder, Outcome
from ironpickle._objects.classes import Namespace, load_plugin

# With clang, and from g++ 14 on, each step to an error through our headers comes with an excerpt.
_OWN_EXCERPTS = re.compile(r"(/include/ironpickle/\S+:\d+: (?:  |note:).*\n)(?: +\d* \|.*\n)+")


def compile_plugin(
    source: str, *, name: str | None = None, flags: Iterable[str] = (), share: Iterable[str] = ()
) -> Namespace:
    """Compiles and loads C++ source, and returns a namespace of its classes.

    ironpickle's header is included, as `ip`. If the source has no `IRONPICKLE_PLUGIN`, the plugin
    takes `name`, or the name of its first type. `flags` go to the compiler, in the current
    folder. That is `$CXX`, or that of this Python's conda environment, or the system's. `share`
    is `load_plugin`'s. Raises Error with the compiler's messages.
    """
    if not isinstance(source, str) or re.fullmatch(r"[\w./~ -]+\.(cpp|cc|cxx)", source):
        raise TypeError(
            "compile_plugin takes source text, and not a file. Pass Path(file).read_text()."
        )
    if isinstance(flags, str):
        raise TypeError("flags is a list of arguments. Pass shlex.split(flags).")
    source = _with_manifest(source, name)

    with cache.folder() as kept, tempfile.TemporaryDirectory() as scratch:
        builder = Builder(list(map(os.fspath, flags)), Path(scratch), kept)
        library = kept / f"compiled-{cache.key_of(builder.plan, source, str(Path.cwd()))}.so"
        if cache.recorded_inputs(library) is not None:
            return load_plugin(library, share=share)

        outcome = _build(builder, source)
        messages = _OWN_EXCERPTS.sub(r"\1", outcome.messages)
        if not outcome.succeeded:
            is_old = "-std=c++2a" in messages
            remedy = f"\nIt is too old. {toolchain.GET_A_COMPILER}" if is_old else ""
            raise Error(f"the C++ source did not compile:\n{messages}{remedy}")
        if messages:
            warnings.warn(f"the C++ compiler said:\n{printable_lines(messages)}", stacklevel=2)
        if outcome.stamps is not None:
            with contextlib.suppress(OSError):  # The cache may be full, or being deleted.
                cache.store(builder.built, library, outcome.stamps)
        return load_plugin(builder.built, share=share)


def _build(builder: Builder, source: str) -> Outcome:
    """The one place where source is given to the compiler."""
    # The parser takes long to import, and a worker never needs it.
    from ironpickle._compiled.found.source import build_with_found

    return build_with_found(builder, source.removeprefix("\N{BYTE ORDER MARK}"))


def _with_manifest(source: str, name: str | None) -> str:
    code = re.sub(
        r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/',
        lambda match: match[1] or " ",
        source,
        flags=re.DOTALL,
    )
    if re.search(r"\bIRONPICKLE_PLUGIN\s*\(", code):
        return source
    first_type = re.search(r"\bIRONPICKLE_(?:TYPE|FIELDS)\s*\(\s*([^\s,()]+)", code)
    name = name or (first_type[1] if first_type else "plugin")
    if "\0" in name:
        raise ValueError(f"{name!r} cannot name a plugin. Leave out the null character.")
    literal = "".join(f"\\{byte:03o}" for byte in name.encode())
    return f'{source}\n\nIRONPICKLE_PLUGIN("{literal}");\n'
