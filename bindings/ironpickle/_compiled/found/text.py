"""The source as the parser should see it, and the way back to the source as it was written.

A macro can hide a member, and `#if` can remove one, so we parse the preprocessor's output. But the
user's own text is what gets compiled, for the sake of its error messages. To relate the two, each
brace, and each word that may begin a class, is followed by its offset before preprocessing:
`struct@0@ A {@9@ int x; }@18@;`.
"""

import re
from dataclasses import dataclass

_COMMENT = r"//(?:\\\r?\n|[^\n])*|/\*.*?\*/"
# A number is here since it can hold an apostrophe.
_LITERAL = (
    r'\b(?:u8|[uUL])?R"(?P<end>[^ ()\\\s]*)\(.*?\)(?P=end)"'
    r"""|"(?:\\.|[^"\\\n])*"|\b(?:u8|[uUL])'(?:\\.|[^'\\\n])*'|\b\d[\w.']*|'(?:\\.|[^'\\\n])*'"""
)
_TRANSIENT = r"\[\[\s*=\s*(?:::\s*)?(?:ip|ironpickle)\s*::\s*transient\s*\]\]"
_DIRECTIVE = r'^[ \t]*#(?:/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\\\r?\n|[^\n])*'


def _tokens(**kinds: str) -> re.Pattern[str]:
    """Finds these outside comments and literals. A match's `lastgroup` is its kind."""
    wanted = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items())
    return re.compile(f"{_COMMENT}|{_LITERAL}|{wanted}", re.DOTALL | re.MULTILINE)


_TO_MARK = _tokens(directive=_DIRECTIVE, landmark=r"[{}]|\b(?:typedef|struct|class)\b")
_ANNOTATIONS = _tokens(transient=_TRANSIENT)
_MARKS = _tokens(directive=r"^#[^\n]*", mark=r"@\d+@", newline=r"\n")
_DISTRACTIONS = re.compile(
    rf"{_LITERAL}|(?P<attribute>\[\[(?!ironpickle_transient).*?\]\]"
    r"|\b(?:alignas|__attribute__)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))",
    re.DOTALL,
)
_LINE_MARKER = re.compile(r'# (\d+) ("(?:\\.|[^"\\])*")( [12])?')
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


@dataclass(frozen=True)
class Place:
    """Where a brace or a word stands in the source. `file` is a string literal, as `#line` takes it."""

    offset: int
    line: int
    file: str


def _with_annotations_as(source: str, text: str | None) -> str:
    """With None, each character of one becomes a space."""

    def replace(match: re.Match[str]) -> str:
        return (text or re.sub(r"\S", " ", match[0])) if match["transient"] else match[0]

    return _ANNOTATIONS.sub(replace, source)


def without_annotations(source: str) -> str:
    """Only C++26 can compile `[[=ip::transient]]`."""
    return _with_annotations_as(source, None)


def marked(source: str) -> str:
    """What to give the preprocessor. It has the same lines."""
    text = _TO_MARK.sub(
        lambda one: f"{one[0]}@{one.start()}@" if one["landmark"] else one[0], source
    )
    return f"{_START}\n#line 1\n{_with_annotations_as(text, TRANSIENT)}\n\n{_END}\n"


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
        file = '""'
        while found := _MARKS.search(output, start):
            piece = output[start : found.start() if found.lastgroup == "directive" else found.end()]
            start = found.end()
            if found.lastgroup == "mark":
                piece = piece.removesuffix(found[0])
                open_braces += piece.endswith("{") - piece.endswith("}")
                self.places[size + len(piece) - 1] = Place(int(found[0][1:-1]), line, file)
            elif found.lastgroup == "directive" and (marker := _LINE_MARKER.match(found[0])):
                line, file = int(marker[1]) - 1, marker[2]
                if marker[3] == " 1" and open_braces == 0:
                    start = _end_of_header(output, start)
            line += piece.count("\n")
            size += len(piece)
            pieces.append(piece)
        return "".join(pieces)

    def _without_bodies(self) -> str:
        """The parser does not know all of C++, so it is spared attributes, literals, values in
        braces and the bodies of functions. Everything else keeps its position."""
        plain = _DISTRACTIONS.sub(_simplified, self.text)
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
        return _BIT_FIELD_VALUE.sub(lambda one: one[1].ljust(len(one[0])), "".join(text))

    def between(self, start: int, end: int) -> str:
        """As text for one line of C++."""
        text = self.text[start:end].replace(TRANSIENT, "")
        line = re.sub(rb"\s*\n\s*", b" ", text.encode("latin-1")).strip()
        # The preprocessor of g++ has escaped the letters of names that are not ASCII.
        return _ESCAPE.sub(lambda one: chr(int(one[1], 16)), line.decode(errors="surrogateescape"))


def _simplified(found: re.Match[str]) -> str:
    if found["attribute"]:
        return " " * len(found[0])
    return '"' + " " * (len(found[0]) - 2) + '"' if found[0].endswith(('"', "'")) else found[0]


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
