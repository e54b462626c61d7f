"""Builds a source together with the descriptions of what was found in it.

Source that compiles by itself must still do so. But a description can fail where the source does
not: it uses each method of a template, say, and one of them may not suit the arguments. So the
pieces that the compiler's errors name are left out, and the build is tried again.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from ironpickle._compiled import inputs
from ironpickle._compiled.building import Builder, Descriptions, Outcome
from ironpickle._compiled.found import descriptions, text
from ironpickle._compiled.found.descriptions import Piece
from ironpickle._compiled.found.outline import outline_of
from ironpickle._compiled.found.parts import Class, Outline

_FILE = "ironpickle-found"
_MENTION = re.compile(rf"{_FILE}:(\d+)|FoundCall<(\d+)")
_ERROR = re.compile(r"^\S.*?: (?:fatal )?error: (.*)", re.MULTILINE)
# g++ says how it came to an error before it, in lines such as these. Other notes come after it.
_LEAD_IN = re.compile(r"^(?:In file included from |\S.*?: (?:In |At |  ))")
_QUIET = """
#pragma GCC diagnostic push
#ifdef __clang__
#pragma clang diagnostic ignored "-Weverything"
#else
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#pragma GCC diagnostic ignored "-Woverloaded-virtual"
#pragma GCC diagnostic ignored "-Wreorder"
#pragma GCC diagnostic ignored "-Wshadow"
#endif
"""
_MOST_BUILDS = 6


@dataclass(eq=False)
class _Unit:
    """The description of one class, enum or function."""

    name: str
    at_end: list[Piece]
    cls: Class | None = None
    inside: list[Piece] = field(default_factory=list)
    # Then the last piece registers it, and the others describe it.
    is_enum: bool = False


def build_with_found(builder: Builder, source: str) -> Outcome:
    plain = text.without_annotations(source)
    expanded = builder.preprocess(text.marked(source))
    described = _Described(plain, outline_of(text.Expanded(expanded)))
    users_errors = ""
    for _ in range(_MOST_BUILDS):
        if not described.units:
            break
        outcome = builder.build(described.text())
        if outcome.succeeded:
            return described.with_losses(outcome._replace(descriptions=described.added))
        reports = _reports_in(outcome.messages)
        users_errors = "\n".join(one for one in reports if not _MENTION.search(one))
        if users_errors:
            break
        described.leave_out(reports)

    outcome = builder.build(plain)
    if outcome.succeeded:
        described.give_up(users_errors)
        return described.with_losses(outcome)
    # With no descriptions, code that saves one of these types has more errors than its own.
    return outcome._replace(messages=users_errors or outcome.messages)


def _reports_in(messages: str) -> list[str]:
    """Each error with its context and its notes. The linker's messages are all one."""
    reports, has_error = [""], False
    for line in messages.splitlines(keepends=True):
        is_error = bool(_ERROR.match(line))
        if has_error and (is_error or _LEAD_IN.match(line)):
            # A second error in one instantiation has no context of its own.
            if (
                not is_error
                or not _MENTION.search(reports[-1])
                or "required from" not in reports[-1]
            ):
                reports.append("")
            has_error = False
        reports[-1] += line
        has_error |= is_error
    return [one.rstrip() for one in reports if _ERROR.search(one)] or [messages or "no message"]


class _Described:
    def __init__(self, source: str, outline: Outline) -> None:
        self.source = source
        self.units = _units_of(outline)
        self.losses = [
            f"{name} needs a declaration: it was not parsed" for name in outline.unparsed
        ]
        # The unit and the piece on each line of the last text.
        self.lines: list[tuple[_Unit, Piece]] = []

    def text(self) -> str:
        self.lines = []
        edits: list[tuple[int, str]] = []
        for unit in self.units:
            if cls := unit.cls:
                back = f"#line {cls.closing.line} {cls.closing.file}\n"
                column = cls.closing.offset - self.source.rfind("\n", 0, cls.closing.offset) - 1
                edits.append(
                    (cls.closing.offset, self.block(unit, unit.inside) + back + " " * column)
                )
                if cls.in_extern_c:
                    edits.append((cls.in_extern_c.offset, 'extern "C++" '))
                if cls.is_unnamed:
                    edits.append((cls.opening.offset, f" {cls.name} "))
        pieces, start = ["IRONPICKLE_DETAIL_FIND;\n#line 1\n"], 0
        for offset, inserted in sorted(edits):
            pieces += self.source[start:offset], inserted
            start = offset
        ends = (self.block(unit, unit.at_end) for unit in self.units)
        enums = [(unit.name, unit.at_end[:-1]) for unit in self.units if unit.is_enum]
        after = [(name, "\n".join(one.text for one in lines)) for name, lines in enums]
        self.added = Descriptions(edits, after)
        return "".join([*pieces, self.source[start:], "\n", *ends])

    def block(self, unit: _Unit, pieces: list[Piece]) -> str:
        start = f'{_QUIET}#line {len(self.lines) + 1} "{_FILE}"\n'
        self.lines += [(unit, piece) for piece in pieces]
        return start + "".join(f"{one.text}\n" for one in pieces) + "#pragma GCC diagnostic pop\n"

    def leave_out(self, reports: list[str]) -> None:
        """Gives up the least that may cure each error: a piece, a unit's calls, or a unit."""
        pieces: list[tuple[Piece, str]] = []
        units: dict[_Unit, str] = {}
        for report in reports:
            numbers = [int(line or call) for line, call in _MENTION.findall(report)]
            named = [self.lines[one - 1] for one in numbers if 0 < one <= len(self.lines)]
            if optional := [piece for _, piece in named if piece.otherwise is not None]:
                pieces.append((optional[0], _cause_in(report)))
            elif named:
                units[named[0][0]] = _cause_in(report)
        # The other errors may only follow from these.
        for unit, cause in {} if pieces else units.items():
            if calls := [one for one in unit.inside if one.is_call]:
                pieces += [(one, cause) for one in calls]
            else:
                self.units.remove(unit)
                self.losses.append(f"{unit.name} needs a declaration: {cause}")
        for piece, cause in pieces:
            if piece.otherwise is not None:
                self.losses += [f"{piece.loss}: {cause}"] if piece.loss else []
                piece.text, piece.otherwise, piece.is_call = piece.otherwise, None, False

    def give_up(self, errors: str) -> None:
        if self.units:
            names = ", ".join(unit.name for unit in self.units)
            self.losses = [f"each of these needs a declaration: {names}. {_cause_in(errors)}"]

    def with_losses(self, outcome: Outcome) -> Outcome:
        """A build also depends on the code that found its types."""
        finder = inputs.stamps_of(map(str, Path(__file__).parent.glob("*.py")))
        return outcome._replace(
            messages="\n".join([outcome.messages, *dict.fromkeys(self.losses)]).strip(),
            stamps=outcome.stamps and outcome.stamps | finder,
        )


def _cause_in(report: str) -> str:
    error = _ERROR.search(report)
    return (error[1] if error else report)[:200]


def _units_of(outline: Outline) -> list[_Unit]:
    units = [
        _Unit(
            one.scope.qualified(one.name),
            [
                *descriptions.describe_enum(one),
                descriptions.registration(f"::{one.scope.qualified(one.name)}"),
            ],
            is_enum=True,
        )
        for one in outline.enums
    ]
    for cls in outline.classes:
        # An instance of a template is registered when it is used.
        kinds = [
            *(f"::{cls.qualified}::{one.name}" for one in cls.enums),
            f"{cls.key} ::{cls.qualified}",
        ]
        at_end = [] if cls.is_template else list(map(descriptions.registration, kinds))
        units.append(
            _Unit(cls.qualified, at_end, cls, descriptions.describe_class(cls, outline.classes))
        )
    for scope, name in outline.aliases:
        units.append(_Unit(scope.qualified(name), descriptions.describe_alias(scope, name)))
    for number, (scope, kind) in enumerate(outline.instances):
        units.append(_Unit(kind, descriptions.describe_instance(scope, kind, number)))
    for (scope, name), overloads in outline.functions.items():
        units.append(
            _Unit(scope.qualified(name), descriptions.describe_function(scope, name, overloads))
        )
    return [unit for unit in units if unit.inside or unit.at_end]
