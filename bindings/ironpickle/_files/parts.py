"""The code that a pickle holds, read from its opcodes.

A definition is made by one call and filled by another, and all that it takes along lies between. So
its size includes the data that it is the first to refer to, which shows if a function has captured
a large global. A definition inside it is listed apart, unless it is a method or an inner function.
"""

import dataclasses
import functools
import textwrap
from typing import IO, NamedTuple

from ironpickle._base.stored_names import REBUILD, public
from ironpickle._definitions import source_table
from ironpickle._definitions.source_table import Table
from ironpickle._files import opcodes
from ironpickle._files.opcodes import Call, Name

_STOCK = "cloudpickle.cloudpickle"
_MAKE, _FINISH = Name(REBUILD, "make"), Name(REBUILD, "finish")
_RECEIVE_EXTENSION = Name(REBUILD, "extension")
_FILL_FUNCTION, _MAKE_MODULE = Name(_STOCK, "_function_setstate"), Name(_STOCK, "dynamic_subimport")


@public
class PartInfo(NamedTuple):
    """Something that a message carries. Its size is in bytes."""

    kind: str
    name: str
    size: int
    digest: str = ""
    """Of a plugin, a source, an extension or a library."""
    source: str = ""
    """Of a class, a function or a compiled cell: the text that travels with it."""
    files: tuple[str, ...] = ()
    """Of a source that is a package: the paths inside it."""
    dtype: str = ""
    """Of a tensor."""
    shape: tuple[int, ...] = ()
    """Of a tensor."""
    needs: tuple[str, ...] = ()
    """Of a plugin: what each of its builds needs of a machine."""


@dataclasses.dataclass
class _Definition:
    kind: str
    module: str
    qualname: str
    # The call that makes it, where its bytes begin.
    blank: Call
    sources: list[str]
    size: int = 0

    def includes(self, inner: "_Definition") -> bool:
        if inner.blank is self.blank or self.kind == "module":
            return inner.blank is self.blank
        is_generated = inner.qualname.endswith("__") and not inner.sources
        is_member = inner.module == self.module and inner.qualname.startswith(f"{self.qualname}.")
        return inner.kind == "function" and (is_member or is_generated)


def parcels_in(prelude: IO[bytes]) -> list[PartInfo]:
    """The sources, extensions and libraries of `_carried/`. The pickle may be hostile."""
    found: dict[str, PartInfo] = {}
    for call in opcodes.calls_in(prelude):
        match call.args if call.function in (_MAKE, _RECEIVE_EXTENSION) else None:
            case ("source", str(name), str(digest), dict(files)) if digest not in found:
                size = sum(len(one) for one in files.values() if isinstance(one, bytes))
                paths = tuple(sorted(filter(None, files)))
                found[digest] = PartInfo("source", name, size, digest, files=paths)
            case ("library", str(name), str(digest), bytes(contents), _, *_):
                found.setdefault(digest, PartInfo("library", name, len(contents), digest))
            case ("extension", str(name), str(digest), _, *_) if digest in found:
                found[digest] = found[digest]._replace(kind="extension", name=name)
            case (str(name), str(digest), bytes(contents)) if call.function == _RECEIVE_EXTENSION:
                found[digest] = PartInfo("extension", name, len(contents), digest)
    return list(found.values())


def definitions_in(file: IO[bytes], table: Table = source_table.NONE) -> list[PartInfo]:
    """Of the file's next pickle, which may be hostile."""
    listed: dict[int, _Definition] = {}
    # Those that no other has enclosed yet, each with the bytes that it spans.
    outermost: list[tuple[_Definition, int]] = []
    for call in opcodes.calls_in(file):
        if (one := _completed_by(call, table)) is None:
            continue
        one.size = span = call.end - one.blank.start
        inside = []
        while outermost and outermost[-1][0].blank.start >= one.blank.start:
            inside.append(outermost.pop())
        for inner, inner_span in reversed(inside):
            one.size -= inner_span
            if one.includes(inner):
                del listed[id(inner)]
                one.size += inner.size
                one.sources += inner.sources if one.kind == "class" else []
        listed[id(one)] = one
        outermost.append((one, span))
    return [
        PartInfo(
            one.kind,
            f"{one.module}.{one.qualname}".rstrip("."),
            one.size,
            source="\n\n".join(dict.fromkeys(one.sources)),
        )
        for one in sorted(listed.values(), key=lambda one: one.blank.start)
    ]


def _completed_by(call: Call, table: Table) -> _Definition | None:
    match call.args:
        case (Call(args=("function", *_)) as blank, _) if call.function == _FINISH:
            return _completed_by(blank, table)
        case ("function", code, _, _, _, str(name), module) if call.function == _MAKE:
            module = module if isinstance(module, str) else "__main__"
            return _Definition("function", module, name, call, _sources_of(code, table))
        case (Call(args=(code, *_)) as blank, (*_, {"__qualname__": str(name)} as slots)) if (
            call.function == _FILL_FUNCTION  # Format 1
        ):
            module = slots.get("__module__")
            module = module if isinstance(module, str) else "__main__"
            return _Definition("function", module, name, blank, _sources_of(code, table))
        case (Call(args=("class" | "enum", _, _, _, _, namespace, *_)) as blank, _) if (
            call.function == _FINISH
        ):
            match namespace:
                case {"__module__": str(module), "__qualname__": str(name)}:
                    return _Definition("class", module, name, blank, [])
        case (str(module), _) if call.function == _MAKE_MODULE:
            return _Definition("module", module, "", call, [])
    return None


def _sources_of(code: object, table: Table) -> list[str]:
    match code:
        case Call(args=("code" | "bytecode" as name, _, str(text))) if code.function == _MAKE:
            text = text if name == "code" else table.text_of(text)
            return [_dedented(text)] if text else []
    return []


@functools.lru_cache(64)
def _dedented(text: str) -> str:
    """Many closures may have one text."""
    return textwrap.dedent(text).rstrip()
