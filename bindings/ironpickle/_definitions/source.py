"""Cuts a function's own text out of its file, so that nothing beside it travels.

Every character that stays keeps its line and its column, which the bytecode refers to:

    retry = dict(when=lambda n: n < 3, token="abc")  # Ask Ann.
                      lambda n: n < 3

The file may have been edited since it ran. So the text is compiled again, and travels only if it
says nothing that the running code does not. Cutting a text that has arrived gives the same text,
so a function has one pickle on every hop.
"""

import contextlib
import linecache
import re
import sys
import tokenize
import types
from collections.abc import Iterator, Sequence

from ironpickle._base import versions
from ironpickle._base.notebooks import running_shell
from ironpickle._definitions import compiling, redaction
from ironpickle._definitions.bytecode import Place, spans_in, words_in
from ironpickle._definitions.compiling import Context

_UNREADABLE = *compiling.UNCOMPILABLE, tokenize.TokenError
_LAYOUT = {tokenize.COMMENT, tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER}
_BRACKETS = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)

_TIMED = re.compile(r"%%time\b.*\n((?s:.*))|%time +(.*)")


def of(code: types.CodeType) -> tuple[str, Context | None]:
    """Its text from its first line on, and the context if that is proved.

    The text is empty unless the code is a function's.
    """
    unproved = ""
    for text in (text for lines in _files_of(code) for text in _candidates(code, lines)):
        with contextlib.suppress(*_UNREADABLE):
            if _is_source_of(text, code):
                text = redaction.redacted(text, compiling.parsed(text), code)
                if context := compiling.proof_of(text, code):
                    return text, context
                unproved = unproved or text
    return unproved, None


def _files_of(code: types.CodeType) -> Iterator[Sequence[str]]:
    """The lines that it may have been compiled from."""
    name = code.co_filename
    yield linecache.getlines(name)
    yield versions.typed_lines_of(code)
    if frozen := re.fullmatch(r"<frozen (.+)>", name):
        yield linecache.getlines(getattr(sys.modules.get(frozen[1]), "__file__", None) or "")
    elif name == "<string>" and code.co_names == ("_tuple_new",):  # A named tuple's `__new__`.
        fields = ", ".join(code.co_varnames[1:]) + "," * (code.co_argcount == 2)
        yield [f"lambda _cls, {fields}: _tuple_new(_cls, ({fields}))"]
    elif name == "<string>" and sys.argv[:1] == ["-c"]:
        yield from (one.split("\n") for one in sys.orig_argv[-len(sys.argv) :][:1])
    elif name.startswith("<timed "):
        yield from _timed_cells()


def _timed_cells() -> Iterator[Sequence[str]]:
    """Only IPython's history has what `%time` and `%%time` have compiled."""
    shell = running_shell()
    for cell in reversed(shell.history_manager.input_hist_raw) if shell else ():
        for body, line in _TIMED.findall(cell):
            yield shell.input_transformer_manager.transform_cell(body or line).split("\n")


def _candidates(code: types.CodeType, lines: Sequence[str]) -> Iterator[str]:
    if not 0 < code.co_firstlineno <= len(lines):
        return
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


def _is_source_of(text: str, code: types.CodeType) -> bool:
    """Whether it may be shown. A tool may have added to the code, so this is less than a proof."""
    known = set(words_in(code))
    # pytest replaces each `assert` by other code.
    optimize = 1 if "@pytest_ar" in known else sys.flags.optimize
    twin = compiling.compiled(text, compiling.context_of(code, optimize))
    ends = {end for _, end in spans_in(twin)}
    is_within = known.issuperset(words_in(twin)) and ends.issubset(end for _, end in spans_in(code))
    return is_within and twin.co_name == code.co_name
