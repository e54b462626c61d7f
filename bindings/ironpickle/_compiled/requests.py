"""What the compiler is asked to build, and what comes of it."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from ironpickle._base.errors import Error
from ironpickle._compiled.building import SOURCE_FILE, Descriptions
from ironpickle._compiled.inputs import Stamps
from ironpickle._compiled.library import Library
from ironpickle._compiled.texts import Edit, Text
from ironpickle._objects.classes import Namespace

# What one of a plugin's builds adds to the flags. The first adds nothing.
Variant: TypeAlias = tuple[str, ...]


class CompileError(Error):
    """The compiler or the linker has turned the source down."""


class Build(NamedTuple):
    name: str
    # The plugin's, as "blake2b:...".
    digest: str
    files: Mapping[Variant, bytes]
    # Of the files that it has read, apart from the cache's, which may go at any time.
    stamps: Stamps
    # The symbols of the variables that no other plugin can share.
    private_variables: list[str]
    descriptions: Descriptions | None
    # None on a receiver, which compiles before it loads anything.
    namespace: Namespace | None = None
    # Empty for a build from the cache.
    warnings: str = ""


def file_of_cell(digest: str) -> str:
    """The name by which later cells include and link it, with no suffix."""
    return f"cell-{digest.partition(':')[2][:16]}"


class Linked(NamedTuple):
    """An earlier cell: its plugin, the user's text, and what the compiler is to read of that."""

    build: Build
    text: Text
    # Its `#line` directives call it SOURCE_FILE.
    header: str

    @property
    def file(self) -> str:
        return file_of_cell(self.build.digest)


@dataclasses.dataclass
class Request:
    text: Text
    name: str
    flags: list[str]
    share: list[str]
    # The builds after the first.
    variants: list[Variant] = dataclasses.field(default_factory=list)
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
