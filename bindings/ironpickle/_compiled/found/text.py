"""The source as the parser should see it, and the way back to the source as it was written.

A macro can hide a member, and `#if` can remove one, so we parse the preprocessor's output. But the
user's own text is what gets compiled, for the sake of its error messages. To relate the two, each
brace, and each word that may begin a class, is followed by its offset before preprocessing:
`struct@0@ A {@9@ int x; }@18@;`.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass

from ironpickle._compiled.texts import Edit, edited
from ironpickle._compiled.tokens import TOKEN, blank, code_of

_ANNOTATION = re.compile(r"\[\[\s*=\s*(?:::\s*)?(?:ip|ironpickle)\s*::\s*transient\s*\]\]")
_TO_MARK = re.compile(
    r"^[ \t]*#(?:\\[ \t\r]*\n|[^\n])*|([{}]|\b(?:typedef|struct|class)\b)",
    re.MULTILINE,
)
_TOKEN_OR_MARK = re.compile(
    rf"(?P<mark>@\d+@) | (?P<line>(?<=\n)\#[^\n]*) | {TOKEN.pattern}", TOKEN.flags
)
_ATTRIBUTE = re.compile(
    r"\[\[(?!ironpickle_transient).*?\]\]"
    r"|\b(?:alignas|__attribute__)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)",
    re.DOTALL,
)
_LINE_MARKER = re.compile(r'# (\d+) "((?:\\.|[^"\\])*)"( [12])?')
_ESCAPE = re.compile(r"(?<!\\)\\U(00(?:0[0-9a-f]|10)[0-9a-f]{4})")
_START, _END = "@start@", "@end@"
TRANSIENT = "[[ironpickle_transient]]"

# What comes before the body of a class, an enum or a namespace. A few functions match too.
_BEFORE_SCOPE = re.compile(
    r'\bextern\s*"[^"]*"\s*$|\b(?:struct|class|union|enum|namespace)\b'
    r"(?:::|[^():=<])*(?:<.*>[\w\s:]*)?(?::.*)?$",
    re.DOTALL,
)
# The parser does not know that a bit-field can have an initializer.
_BIT_FIELD_VALUE = re.compile(r"((?<!:):\s*\w+\s*(?==)|:\s*\d+\s*)(?:=[^;,]*|\{ *\})")
# It takes `Widget::~Widget() = default;` for an assignment.
_DEFAULTED = re.compile(r"(::\s*~?\s*\w+\s*\([^;{}()]*\)[\w\s]*)=\s*default\s*;")


@dataclass(frozen=True)
class Place:
    """Of a brace or a word, in the source."""

    offset: int
    line: int
    file: str


def _replaced(
    source: str, pattern: re.Pattern[str], new: Callable[[re.Match[str]], str | None]
) -> str:
    """Replaces what matches outside comments and literals, unless `new` gives None for it."""
    found = ((one, new(one)) for one in pattern.finditer(code_of(source)))
    return edited(source, [Edit(*one.span(), text) for one, text in found if text])


def without_annotations(source: str) -> str:
    """Only C++26 can compile `[[=ip::transient]]`."""
    return _replaced(source, _ANNOTATION, lambda one: blank(one[0]))


def marked(source: str) -> str:
    """What to give the preprocessor. It has the same lines."""
    text = _replaced(source, _TO_MARK, lambda one: one[1] and f"{one[1]}@{one.start()}@")
    text = _replaced(text, _ANNOTATION, lambda one: TRANSIENT + "\n" * one[0].count("\n"))
    return f"{_START}\n#line 1\n{text}\n\n{_END}\n"


class Expanded:
    """The preprocessor's output, without the headers that it read at global scope.

    `text` has one byte for each character, which is what a parser's positions count.
    """

    def __init__(self, output: bytes) -> None:
        # Each is under the position of its last character.
        self.places: dict[int, Place] = {}
        own = output.partition(_START.encode())[2].rpartition(_END.encode())[0]
        self.text = self._read(own.decode("latin-1"))
        self.closers: dict[int, int] = {}
        self.emptied: set[int] = set()
        self.outline = self._without_bodies().encode("latin-1")

    def _read(self, output: str) -> str:
        pieces: list[str] = []
        size = start = line = open_braces = 0
        file = ""
        while found := _TOKEN_OR_MARK.search(output, start):
            piece = output[start : found.start() if found.lastgroup == "line" else found.end()]
            start = found.end()
            if found.lastgroup == "mark":
                piece = piece.removesuffix(found[0])
                open_braces += piece.endswith("{") - piece.endswith("}")
                self.places[size + len(piece) - 1] = Place(int(found[0][1:-1]), line, file)
            elif found.lastgroup == "line" and (marker := _LINE_MARKER.match(found[0])):
                line, file = int(marker[1]) - 1, _unescaped(marker[2])
                if marker[3] == " 1" and open_braces == 0:
                    start = _end_of_header(output, start)
            line += piece.count("\n")
            size += len(piece)
            pieces.append(piece)
        return "".join(pieces)

    def _without_bodies(self) -> str:
        """The parser does not know all of C++, so it is spared attributes, literals, values in
        braces and the bodies of functions. Everything else keeps its position."""
        plain = _ATTRIBUTE.sub(lambda one: blank(one[0]), code_of(self.text))
        text = list(plain)
        opened: list[tuple[int, bool]] = []
        start = 0
        for found in re.finditer("[{};]", plain):
            if found[0] == "{":
                in_scope = not opened or opened[-1][1]
                before = plain[start : found.start()]
                opened.append((found.start(), in_scope and bool(_BEFORE_SCOPE.search(before))))
            elif found[0] == "}" and opened:
                first, is_scope = opened.pop()
                self.closers[first] = found.start()
                if not is_scope and (not opened or opened[-1][1]):
                    self.emptied.add(first)
                    is_value = plain[max(first - 80, 0) : first].rstrip().endswith("=")
                    inside = " " * (found.start() - first - 1)
                    text[first : found.end()] = f"0{inside} " if is_value else f"{{{inside}}}"
            start = found.end()
        plain = _DEFAULTED.sub(lambda one: f"{one[1]}{{}}".ljust(len(one[0])), "".join(text))
        return _BIT_FIELD_VALUE.sub(lambda one: one[1].ljust(len(one[0])), plain)

    def between(self, start: int, end: int) -> str:
        """As text for one line of C++."""
        text = self.text[start:end].replace(TRANSIENT, "")
        line = re.sub(rb"\s*\n\s*", b" ", text.encode("latin-1")).strip()
        # The preprocessor of g++ has escaped the letters of names that are not ASCII.
        return _ESCAPE.sub(lambda one: chr(int(one[1], 16)), line.decode(errors="surrogateescape"))


def _unescaped(name: str) -> str:
    """In a file's name, clang++ writes the bytes beyond ASCII in octal, and g++ as they are."""
    return os.fsdecode(name.encode("latin-1").decode("unicode_escape").encode("latin-1"))


def _end_of_header(output: str, start: int) -> int:
    """The position of the line marker that leaves it."""
    depth = 1
    for marker in re.compile(r'^# \d+ "(?:\\.|[^"\\])*" ([12])', re.MULTILINE).finditer(
        output, start
    ):
        depth += 1 if marker[1] == "1" else -1
        if depth == 0:
            return marker.start()
    return len(output)
