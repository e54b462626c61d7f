"""Cuts a function's own text out of its file, so that nothing beside it travels.

Every character that stays keeps its line and its column, which the bytecode refers to:

    retry = dict(when=lambda n: n < 3, token="abc")  # Ask Ann.
                      lambda n: n < 3

The file may have been edited since it ran. So the text is compiled again, and travels only if it
says nothing that the running code does not. Cutting a text that has arrived gives the same text,
so a function has one pickle on every hop.
"""

import __future__

import ast
import contextlib
import itertools
import linecache
import re
import tokenize
import types
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from ironpickle._definitions import redaction
from ironpickle._definitions.bytecode import Place, spans_in, words_in

# What a text that is not the function's may raise.
_UNREADABLE = SyntaxError, ValueError, RecursionError, tokenize.TokenError
_LAYOUT = {tokenize.COMMENT, tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER}
_BRACKETS = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_FILE = "<ironpickle source>"
_IGNORED = "ignore", None, Warning, re.compile(_FILE), 0


def of(code: types.CodeType) -> str:
    """From the code's first line on. It is empty unless the code is a function's."""
    lines = linecache.getlines(code.co_filename)
    if not 0 < code.co_firstlineno <= len(lines):
        return ""
    for text in _candidates(code, lines):
        with contextlib.suppress(*_UNREADABLE), _no_warnings():
            node = _parsed(text, code)
            if node is not None and _is_source_of(node, code):
                return redaction.redacted(text, node, code)
    return ""


def _candidates(code: types.CodeType, lines: Sequence[str]) -> Iterator[str]:
    if code.co_name != "<lambda>":
        with contextlib.suppress(*_UNREADABLE):
            yield _cut_def(_Reader(lines, code.co_firstlineno))
    elif spans := list(spans_in(code)):
        # Bytecode knows only where the body is. The keyword is nearly always the last before it.
        (line, column), end = min(spans)[0], max(end for _, end in spans)
        first = lines[code.co_firstlineno - 1].encode(errors="replace")
        keywords = list(re.finditer(rb"\blambda\b", first[:column] if line == 1 else first))
        for keyword in reversed(keywords):
            with contextlib.suppress(*_UNREADABLE):
                yield _cut_lambda(_Reader(lines, code.co_firstlineno, keyword.start()), end)


class _Reader:
    """Gives the tokens from one place on, and keeps their lines without the comments."""

    def __init__(self, lines: Sequence[str], line: int, column: int = 0) -> None:
        self._file, self.line, self.column = lines, line, column
        self.lines: list[str] = []

    def __iter__(self) -> Iterator[tokenize.TokenInfo]:
        for token in tokenize.generate_tokens(self._read_line):
            if token.type == tokenize.COMMENT:
                line, column = token.start
                kept = self.lines[line - 1][:column] + redaction.type_comment(token.string)
                self.lines[line - 1] = kept.rstrip() + "\n"
            elif token.type not in _LAYOUT:
                yield token

    def _read_line(self) -> str:
        index = self.line - 1 + len(self.lines)
        if index == len(self._file):
            return ""
        line = self._file[index].removesuffix("\n") + "\n"
        if not self.lines:
            line = " " * self.column + line.encode()[self.column :].decode()
        self.lines.append(line)
        # After a bracket, the lines of a lambda may be indented in any way.
        return f"({line[1:]}" if self.column and len(self.lines) == 1 else line


def _cut_def(reader: _Reader) -> str:
    """Up to the next statement that is indented no further than the `def`."""
    margin, last = None, 0
    starts_statement = True
    with contextlib.suppress(IndentationError):  # The reader has not seen the blocks around it.
        for token in reader:
            if starts_statement and margin is None and token.string != "@":
                margin = token.start[1]
                if token.string not in ("def", "async"):
                    break
            elif starts_statement and margin is not None and token.start[1] <= margin:
                break
            if starts_statement := token.type == tokenize.NEWLINE:
                last = token.start[0]
    return "".join(reader.lines[:last])


def _cut_lambda(reader: _Reader, end: Place) -> str:
    """Up to the end of the body, and of any parentheses around it."""
    depth = -1 if reader.column else 0  # The reader's own bracket does not count.
    for token in reader:
        depth += _BRACKETS.get(token.string, 0) if token.type == tokenize.OP else 0
        line, column = token.end
        last = reader.lines[line - 1][:column]
        if depth <= 0 and (line, len(last.encode())) >= end:
            text = "".join(reader.lines[: line - 1]) + last
            # These two would not be valid Python where the receiver shows them.
            is_loose = reader.column and (line > 1 or reader.line == 1)
            return f"({text[1:]})\n" if is_loose else f"{text}\n"
    return ""


def _parsed(text: str, code: types.CodeType) -> redaction.Function | None:
    """The text's first line is line 2 of the result."""
    node: ast.AST
    if code.co_name == "<lambda>":
        node = ast.parse(f"(\n{text})", _FILE, "eval").body
        return node if isinstance(node, ast.Lambda) else None
    tree = ast.parse(("if 1:\n" if text[:1].isspace() else "\n") + text, _FILE)
    for node in itertools.islice(ast.walk(tree), 4):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            return node if node.name == code.co_name else None
    return None


def _is_source_of(node: redaction.Function, code: types.CodeType) -> bool:
    """Not by equal bytecode, which depends on the file's imports and on tools that add to it."""
    known = set(words_in(code))
    # pytest replaces each `assert` by other code.
    twin = _compiled(node, code, optimize=1 if "@pytest_ar" in known else -1)
    # The qualified name of a nested class tells where it was compiled.
    words = {one for one in words_in(twin) if not (isinstance(one, str) and "<locals>" in one)}
    ends = {end for _, end in spans_in(twin)}
    return known.issuperset(words) and ends.issubset(end for _, end in spans_in(code))


def _compiled(node: redaction.Function, code: types.CodeType, optimize: int) -> types.CodeType:
    """Inside a function that has its free variables, and a class that mangles names as its own."""
    path = itertools.pairwise(code.co_qualname.split("."))
    owners = ["_", *(one for one, inner in path if one.isidentifier() and inner != "<locals>")]
    tree: Any = ast.parse(f"def _({', '.join(code.co_freevars)}):\n class {owners[-1]}: pass")
    statement = ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node
    tree.body[0].body[0].body = [statement]
    flags = code.co_flags & __future__.annotations.compiler_flag
    # A nested class has the number of its line among its constants.
    ast.increment_lineno(statement, code.co_firstlineno - 2)
    try:
        found: types.CodeType = compile(tree, _FILE, "exec", flags, True, optimize)
    finally:
        ast.increment_lineno(statement, 2 - code.co_firstlineno)
    scopes = [f"<generic parameters of {code.co_name}>"] if getattr(node, "type_params", ()) else []
    for name in ("_", owners[-1], *scopes, code.co_name):
        *_, found = (one for one in found.co_consts if getattr(one, "co_name", None) == name)
    return found


@contextlib.contextmanager
def _no_warnings() -> Iterator[None]:
    """The user has seen them already. `catch_warnings` would disturb other threads."""
    filters: Any = warnings.filters
    filters.insert(0, _IGNORED)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            filters.remove(_IGNORED)
