"""Tells the code in C++ source from its comments and literals, as the compiler's lexer does."""

import re

_SPLICE = r"\\[ \t\r]*\n"
TOKEN = re.compile(
    rf"""
      (?P<comment> [ \t]*+ (?: //(?:{_SPLICE}|[^\n])* | /\*.*?\*/ ) )
    | (?P<directive> \#[ \t]*(?P<command>\w*)
        (?: (?<=include)[ \t]*(?P<header><[^>\n]*>) )? )
    | (?P<literal>
          (?:u8|[uUL])?R"(?P<fence>[^\s()\\]{{0,16}})\(.*?\)(?P=fence)"
        | "(?:{_SPLICE}|\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])+' )
    | (?P<number> \.?\d(?:[eEpP][+-]|'\w|[\w.])* )
    | (?P<word> [^\W\d]\w* )
    | (?P<splice> {_SPLICE} )
    | (?P<newline> \n )
    """,
    re.VERBOSE | re.DOTALL,
)


def blank(text: str) -> str:
    """Spaces in its place, so that all else keeps its line and its offset."""
    return re.sub(r"[^\n]", " ", text)


def code_of(source: str) -> str:
    """With spaces for comments, and underscores in literals. Offsets stay as they were."""

    def emptied(token: re.Match[str]) -> str:
        if token["literal"]:
            return token[0][-1] + "_" * (len(token[0]) - 2) + token[0][-1]
        return " " * len(token[0]) if token["comment"] else token[0]

    return TOKEN.sub(emptied, source)


def words_in(source: str) -> set[str]:
    return {token[0] for token in TOKEN.finditer(source) if token["word"]}
