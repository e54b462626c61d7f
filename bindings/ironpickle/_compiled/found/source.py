"""Builds a source together with the descriptions of what was found in it.

Source that compiles by itself must still do so. But a description can fail where the source does
not: it uses each method of a template, say, and one of them may not suit the arguments. So the
pieces that the compiler's errors name are left out, and the build is tried again.
"""

import re
from pathlib import Path

from ironpickle._compiled import inputs
from ironpickle._compiled.building import Builder, Descriptions, Outcome
from ironpickle._compiled.found import text
from ironpickle._compiled.found.blanks import DESTRUCTOR_GUARD, guards_destructor
from ironpickle._compiled.found.descriptions import Description, descriptions_of
from ironpickle._compiled.found.outline import outline_of
from ironpickle._compiled.found.parts import Outline
from ironpickle._compiled.found.pieces import Piece
from ironpickle._compiled.messages import GENERATED_FILE, Problem, errors_in
from ironpickle._compiled.texts import Edit, edited, literal_of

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


def build_with_found(builder: Builder, source: str) -> Outcome:
    plain = text.without_annotations(source)
    expanded = builder.preprocess(text.marked(source))
    described = _Described(plain, outline_of(text.Expanded(expanded)))
    failure = None
    for _ in range(_MOST_BUILDS):
        if not described.descriptions:
            break
        outcome = builder.build(described.text())
        if outcome.succeeded:
            return described.with_losses(outcome._replace(descriptions=described.added))
        errors = errors_in(outcome.messages)
        if not (errors and errors[0].is_in_generated_code):
            failure = outcome
            break
        described.leave_out(errors)

    outcome = builder.build(plain)
    if not outcome.succeeded:
        return _clearer(failure, outcome) if failure else outcome
    described.give_up(failure.messages if failure else "")
    return described.with_losses(outcome)


def _clearer(described: Outcome, plain: Outcome) -> Outcome:
    """With no descriptions, code that saves one of these types has more errors than its own. With
    them, a missing `;` leads to an error in our text, which the source does not have.
    """
    real = [one.main for one in errors_in(plain.messages)]
    first = next((one.main for one in errors_in(described.messages)), None)
    is_false = first is not None and first.is_users and first not in real
    return plain if is_false and real and real[0].is_users else described


class _Described:
    def __init__(self, source: str, outline: Outline) -> None:
        self.source = source
        self.descriptions = list(descriptions_of(outline))
        self.losses = [f"{one} needs a declaration: it was not parsed" for one in outline.unparsed]
        # Of the last text: the description and the piece on each line, and what it has gained.
        self.lines: list[tuple[Description, Piece]] = []
        self.added = Descriptions([], [])

    def text(self) -> str:
        self.lines = []
        edits = [edit for whole in self.descriptions for edit in self._edits_for(whole)]
        source = edited(self.source, [Edit(offset, offset, new) for offset, new in edits])
        enums = [(whole.name, whole.at_end[:-1]) for whole in self.descriptions if whole.is_enum]
        after = [(name, "\n".join(one.text for one in lines)) for name, lines in enums]
        self.added = Descriptions(edits, after)
        ends = (self._block(whole, whole.at_end) for whole in self.descriptions)
        return "".join(["IRONPICKLE_DETAIL_FIND;\n#line 1\n", source, "\n", *ends])

    def _edits_for(self, whole: Description) -> list[tuple[int, str]]:
        if not (cls := whole.cls):
            return []
        end = cls.closing
        column = end.offset - self.source.rfind("\n", 0, end.offset) - 1
        back = f"#line {end.line} {literal_of(end.file)}\n{' ' * column}"
        edits = [(end.offset, self._block(whole, whole.inside) + back)]
        if cls.destructor_body and guards_destructor(cls):
            edits.append((cls.destructor_body.offset + 1, DESTRUCTOR_GUARD))
        if cls.in_extern_c:
            edits.append((cls.in_extern_c.offset, 'extern "C++" '))
        if cls.is_unnamed:
            edits.append((cls.opening.offset, f" {cls.name} "))
        return edits

    def _block(self, whole: Description, pieces: list[Piece]) -> str:
        start = f'{_QUIET}#line {len(self.lines) + 1} "{GENERATED_FILE}"\n'
        self.lines += [(whole, piece) for piece in pieces]
        return start + "".join(f"{one.text}\n" for one in pieces) + "#pragma GCC diagnostic pop\n"

    def _named_by(self, error: Problem) -> list[tuple[Description, Piece]]:
        remarks = [error.main, *error.others]
        calls = re.findall(
            r"FoundCall<(\d+)", " ".join([error.heading, *(one.text for one in remarks)])
        )
        numbers = [*map(int, calls), *(one.line for one in remarks if one.file == GENERATED_FILE)]
        return [self.lines[one - 1] for one in numbers if 0 < one <= len(self.lines)]

    def leave_out(self, errors: list[Problem]) -> None:
        """Gives up the least that may cure each error: a piece, a class's calls, or all of it."""
        pieces: list[tuple[Piece, str]] = []
        wholes: dict[Description, str] = {}
        for error in errors:
            named = self._named_by(error)
            if optional := [piece for _, piece in named if piece.otherwise is not None]:
                pieces.append((optional[0], error.main.text))
            elif named:
                wholes.setdefault(named[0][0], error.main.text)
        # The other errors may only follow from these.
        for whole, cause in {} if pieces else wholes.items():
            if calls := [one for one in whole.inside if one.is_call]:
                pieces += [(one, cause) for one in calls]
            else:
                self.descriptions.remove(whole)
                self.losses.append(f"{whole.name} needs a declaration: {cause}")
        for piece, cause in pieces:
            if piece.otherwise is not None:
                self.losses += [f"{piece.loss}: {cause}"] if piece.loss else []
                piece.text, piece.otherwise, piece.is_call = piece.otherwise, None, False

    def give_up(self, messages: str) -> None:
        if names := ", ".join(whole.name for whole in self.descriptions):
            cause = next((one.main.text for one in errors_in(messages)), messages)
            self.losses = [f"Each of these needs a declaration: {names}. {cause}"]

    def with_losses(self, outcome: Outcome) -> Outcome:
        """A build also depends on the code that found its types."""
        finder = inputs.stamps_of(map(str, Path(__file__).parent.glob("*.py")))
        return outcome._replace(
            losses=tuple(one[:400] for one in dict.fromkeys(self.losses)),
            stamps=outcome.stamps and outcome.stamps | finder,
        )
