"""The user's own text, and the changes with which the compiler reads it."""

import dataclasses
import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ironpickle._compiled.stored_source import public_source

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "?": r"\?", "\n": r"\n", "\r": r"\r"})


@dataclasses.dataclass
class Text:
    source: str
    # Its name in the compiler's messages, such as "In[3]".
    label: str
    # Its name in the report of a crash, which travels: "the cell Grid".
    title: str

    @functools.cached_property
    def lines(self) -> list[str]:
        return self.source.split("\n")

    @functools.cached_property
    def public_lines(self) -> list[str]:
        return public_source(self.source).split("\n")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def literal_of(text: str | Path) -> str:
    """A string literal of those bytes. It has no numeric escape, which `#line` may not have."""
    return '"' + os.fsencode(text).decode(errors="surrogateescape").translate(_ESCAPES) + '"'


def inserted(source: str, offset: int, text: str) -> Edit:
    """What follows keeps its line and its column."""
    column = offset - source.rfind("\n", 0, offset) - 1
    line = source.count("\n", 0, offset) + 1
    return Edit(offset, offset, f"{text}\n#line {line}\n{' ' * column}")


def edited(source: str, edits: Iterable[Edit]) -> str:
    """An edit inside the range of another is left out."""
    pieces: list[str] = []
    copied = 0
    for start, end, text in sorted(
        edits, key=lambda one: (one.start, one.end > one.start, -one.end)
    ):
        if start >= copied:
            pieces += source[copied:start], text
            copied = end
    return "".join([*pieces, source[copied:]])


def offset_before(edits: Iterable[Edit], offset: int) -> int:
    """Where a place in the edited text was in the source."""
    for start, end, text in sorted(edits):
        if start < offset:
            offset -= len(text) - (end - start)
    return offset
