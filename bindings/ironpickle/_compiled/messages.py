"""Shortens what the compiler says to the first errors, each at the user's own line.

An error deep in a template comes with the chain of instantiations that led there, before it from
g++ and after it from clang++. Only the link of that chain that is in the user's code is kept.
The compiler has read the source with lines of ours in it, so excerpts come from the user's text.
"""

import dataclasses
import itertools
import re

from ironpickle._compiled.texts import Text

# The name under which the compiler reads the descriptions of what was found in a source.
GENERATED_FILE = "ironpickle-found"
_UNDESCRIBED = "ironpickle cannot save this type"
_MOST_ERRORS, _MOST_NOTES, _LONGEST, _MOST_LINES = 3, 3, 400, 15
_PLACED = re.compile(
    r"(?P<file>[^\s:][^:]*):(?P<line>\d+):(?:\d+:)? "
    r"(?P<text>(?P<kind>(?:fatal )?error|warning|note): .*|  \S.*)"
)
_HEADING = re.compile(
    r"[^\s:][^:]*: (?P<text>(In|At) .*)|In file included from .*| +(inlined )?from .*"
)
_GUTTER = re.compile(r"^ *(\d+|\+\+\+)? \|[ +]?")
_LIBRARY = re.compile(r"^/.*?/include/(c\+\+/[^/]*/)?|^/usr/")
_INSTANCE = re.compile(r"required from|requested here")
_REQUEST = re.compile(rf"{_INSTANCE.pattern}|in expansion of macro|in .constexpr. expansion")


@dataclasses.dataclass
class Remark:
    file: str
    line: int
    kind: str
    text: str
    excerpt: list[str] = dataclasses.field(default_factory=list, compare=False)

    @property
    def is_users(self) -> bool:
        return not _LIBRARY.match(self.file) and not self.file.startswith(("<", GENERATED_FILE))


@dataclasses.dataclass
class Problem:
    main: Remark
    # g++'s "In instantiation of ...".
    heading: str
    others: list[Remark]

    @property
    def is_in_generated_code(self) -> bool:
        steps = (one for one in self.others if one.kind == "step" or _REQUEST.search(one.text))
        return any(one.file == GENERATED_FILE for one in (self.main, *steps))


def errors_in(messages: str) -> list[Problem]:
    return [one for one in _problems_in(messages) if one.main.kind != "warning"]


def shortened(messages: str, files: dict[str, Text]) -> str:
    """`files` has the user's text, by the name under which the compiler has read it."""
    problems = _problems_in(messages)
    errors = errors_in(messages)
    # After an error in a class, there are more in its description.
    errors[1:] = [one for one in errors[1:] if not one.is_in_generated_code]
    if errors and errors[0].main.is_users:  # The class then lacks that description, too.
        errors[1:] = [one for one in errors[1:] if _UNDESCRIBED not in one.main.text]
    is_linkers = re.search(r"\bld(\.\w+)?: |linker command", messages)
    if not errors and (is_linkers or not problems):
        lines = [_short(line) for line in messages.splitlines()]
        return "\n".join(lines if len(lines) <= _MOST_LINES else ["...", *lines[-_MOST_LINES:]])
    # A second error at one line, or one that leads to no line of the user's, follows from another.
    distinct: dict[object, Problem] = {}
    for problem in errors or problems:
        cause = _cause_of(problem)
        is_assertion = re.search("static.assert", problem.main.text)
        if cause.is_users or is_assertion or not distinct:
            distinct.setdefault(
                (cause.file, cause.line, is_assertion and problem.main.text), problem
            )
    shown = list(distinct.values())[:_MOST_ERRORS]
    lines = [line for problem in shown for line in _lines_of(problem, files)]
    if more := len(distinct) - len(shown):
        lines.append(f"and {more} more")
    return "\n".join(lines)


def _problems_in(messages: str) -> list[Problem]:
    problems: list[Problem] = []
    heading, chain, last = "", [], None
    for line in messages.splitlines():
        if not _GUTTER.match(line) and (placed := _PLACED.fullmatch(line)):
            kind = placed["kind"] or "step"
            last = Remark(placed["file"], int(placed["line"]), kind, placed["text"].strip())
            if kind == "step":
                chain.append(last)
            elif kind != "note":
                # g++ gives the chain once, for all the errors in one instance.
                is_later = last.is_users and problems and chain[:1] == problems[-1].others[:1]
                chain = [] if is_later else chain
                problems.append(Problem(last, heading, list(chain)))
            elif problems:
                problems[-1].others.append(last)
        elif not _GUTTER.match(line) and (found := _HEADING.fullmatch(line)):
            if found["text"]:
                heading, chain = found["text"], []
            last = None
        elif last:
            last.excerpt.append(line)
    return problems


def _cause_of(problem: Problem) -> Remark:
    """The place in the user's code that is nearest to it, if there is one."""
    steps = (one for one in problem.others if one.kind == "step" or _REQUEST.search(one.text))
    candidates = [problem.main, *steps, *problem.others]
    return next((one for one in candidates if one.is_users), problem.main)


def _lines_of(problem: Problem, files: dict[str, Text]) -> list[str]:
    main, cause = problem.main, _cause_of(problem)
    lines = _shown(dataclasses.replace(cause, text=main.text), files)
    if cause is not main:
        lines.append(f"  The compiler met it in {_LIBRARY.sub('', main.file)}:{main.line}.")
        # Our assertions leave it to the template's arguments to name the field or the type.
        for text in [problem.heading, *(one.text for one in problem.others[:1])]:
            if "/ironpickle/" in main.file and (
                found := re.search("instantiation of .*[\u2019']", text)
            ):
                lines.append(f"  In the {_short(found[0])}")
    elif steps := [one for one in problem.others if one.is_users and _INSTANCE.search(one.text)]:
        # The error is in the user's own template. This is the use that does not suit it.
        lines += _shown(dataclasses.replace(steps[-1], text="note: required from here"), files)
    # g++ follows each candidate with the reason why it does not fit, which it places at the call.
    is_after_users = False
    notes = []
    for note in problem.others:
        if note.kind != "note" or _REQUEST.search(note.text) or note.text.endswith("failed:"):
            continue
        if (note.file, note.line) != (cause.file, cause.line) or "candidate" in note.text:
            is_after_users = note.is_users
            notes += [_shown(note, files)] if note.is_users else []
        elif is_after_users or note is problem.others[0]:
            notes.append([f"  {_short(note.text)}"])
    return [*lines, *(line for note in notes[:_MOST_NOTES] for line in note)]


def _shown(remark: Remark, files: dict[str, Text]) -> list[str]:
    read, marks = _excerpt_of(remark)
    label = _LIBRARY.sub("", remark.file)
    if file := files.get(remark.file):
        if remark.line > len(file.lines):
            return [f"{file.label}: {_short(remark.text)}"]
        label, read = file.label, file.lines[remark.line - 1].expandtabs().rstrip()
    column = f"{marks.index('^') + 1}:" if "^" in marks else ""
    lines = [f"{label}:{remark.line}:{column} {_short(remark.text)}"]
    if read:
        lines.append(f"{remark.line:5} | {_short(read)}")
    return [*lines, f"      | {marks[:_LONGEST]}"] if marks else lines


def _excerpt_of(remark: Remark) -> tuple[str, str]:
    """The line that the compiler has shown, and the marks under it."""
    lines = [_GUTTER.sub("", line) for line in remark.excerpt]
    for line, marks in itertools.pairwise(lines):
        if re.fullmatch(r"[ ~]*\^[ ~^]*", marks):
            return line, marks.rstrip()
    return "", ""


def _short(text: str) -> str:
    text = text.replace("std::__cxx11::basic_string<char>", "std::string")
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
