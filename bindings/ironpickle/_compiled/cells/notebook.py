"""Compiles a cell with what it needs of the earlier ones.

The parser can only guess what a cell needs: a name may come from a header, and nothing names the
`#include` that it relies on. So where the compiler's errors suggest it, the cell is tried again
with the earlier cells' imports, or alone. A cell that needs nothing is compiled once.
"""

import collections
import contextlib
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ironpickle import _native
from ironpickle._base.errors import Error
from ironpickle._compiled import compiler, inputs, making
from ironpickle._compiled.cells import compiling, copies, definitions, imports, options
from ironpickle._compiled.cells.definitions import Cell, Definition
from ironpickle._compiled.requests import CompileError, Variant

_DEFINED_TWICE = re.compile(r"redefinition|redeclar|conflict|ambiguous|multiple definition")


class _Options(NamedTuple):
    """As the cell's first line has them."""

    flags: list[str]
    share: list[str]
    variants: Sequence[Variant]


class Notebook:
    def __init__(self) -> None:
        # The cell that has each name now.
        self.current: dict[str, Cell] = {}
        # For each #include line or using-directive: the latest cell that has it.
        self._imports: dict[str, Cell] = {}
        self._by_digest: dict[str, Cell] = {}
        self._turns = itertools.count()

    def cells(self) -> list[Cell]:
        """Those that still have a name, oldest first."""
        return sorted(set(self.current.values()), key=lambda cell: cell.turn)

    def has_compiled(self, plugin: _native.Plugin) -> bool:
        return any(cell.plugin == plugin for cell in self._by_digest.values())

    def behind_in(self, cell: Cell) -> dict[str, set[Definition]]:
        """Its names that were compiled with definitions which have been replaced since."""
        behind = {}
        for name in cell.defined:
            reached = definitions.reached_from([(cell, name)]) if self.current[name] is cell else []
            if replaced := {one for one in reached if self.current[one[1]] not in (one[0], cell)}:
                behind[name] = replaced
        return behind

    def run(
        self,
        source: str,
        label: str,
        flags: list[str],
        share: list[str],
        variants: Sequence[Variant] = (),
    ) -> Cell:
        """Raises Error, and then all is as it was."""
        cell, given = Cell(source, label, self.current), _Options(flags, share, variants)
        try:
            cell = self._alone(cell, given) or self._compile_somehow(cell, given)
        except Error as error:
            may_be_own = not isinstance(error, CompileError) or _DEFINED_TWICE.search(str(error))
            has_other_names = flags or re.search(r"\b(include|using)\b", source)
            if not (cell.uses and may_be_own and has_other_names):
                raise
            cell = Cell(source, label, {})
            try:
                self._compile(cell, given)
            except Error:
                raise error from None
        copies.require_single(
            cell, (it for it in self.cells() if not it.defined.keys() & cell.defined)
        )
        # Later cells refer to the first one that gave this build.
        latest, cell = cell, self._by_digest.setdefault(cell.build.digest, cell)
        cell.build = cell.build._replace(stamps=latest.build.stamps, warnings=latest.build.warnings)
        cell.turn, cell.label, cell.flags = next(self._turns), label, latest.flags
        self.current |= dict.fromkeys(cell.defined, cell)
        self._imports |= dict.fromkeys(imports.imports_of(cell), cell)
        return cell

    def _alone(self, cell: Cell, given: _Options) -> Cell | None:
        """A cell with declarations takes no function of another's if it compiles without.

        Its `exp` is then the library's, whatever helpers the other cells have.
        """
        uses_only_functions = all(one.overloads(name) for name, one in cell.uses.items())
        if cell.uses and uses_only_functions and compiler.first_declared_in(cell.source):
            with contextlib.suppress(Error):
                self._compile(alone := Cell(cell.source, cell.label, {}), given)
                return alone
        return None

    def _compile_somehow(self, cell: Cell, given: _Options) -> Cell:
        try:
            self._compile(cell, given)
        except CompileError as error:
            current = self.cells()
            known = [line for line, it in self._imports.items() if it in current or not it.defined]
            if not (lines := imports.that_may_help(cell, str(error), known)):
                raise
            more = options.for_imports(self._imports[line] for line in lines)
            try:
                self._compile(cell, given._replace(flags=[*given.flags, *more]), lines)
            except CompileError as second:
                raise second if "\ncell:" in str(second)[:50] else error from None
        return cell

    def _compile(self, cell: Cell, given: _Options, lines: Iterable[str] = ()) -> None:
        flags, share, variants = given
        excerpts = definitions.excerpts_for(cell)
        earlier = [one.cell for one in excerpts]
        for one in earlier:
            _require_same_inputs(one)
        cell.imports, cell.flags = list(lines), options.inherited(flags, earlier)
        cell.share = list(dict.fromkeys([*(name for one in earlier for name in one.share), *share]))
        # Sorted, so that an earlier cell's builds come in the order that it has them in.
        cell.variants = sorted({*variants, *(it for one in earlier for it in one.variants)})
        options.require_same_cpus(cell, earlier)
        cell.edits = compiling.edits_for(cell)
        cell.build = compiling.compile_cell(cell, self._name_for(cell), excerpts, compiler.build_of)
        _require_same_builds(cell, earlier)

    def _name_for(self, cell: Cell) -> str:
        """That of the cell which it is an edit of, by the types or functions that they share."""
        if own := making.own_name_in(cell.source):
            return own
        taken = {one.name for one in cell.needs()}
        shared = collections.Counter(
            earlier.name
            for name in cell.types() or cell.defined
            if (earlier := self.current.get(name)) and bool(earlier.types()) == bool(cell.types())
        )
        first = compiler.first_declared_in(cell.source) or [*cell.types(), *cell.defined, "cell"][0]
        numbered = (f"{first}_{number}" for number in itertools.count(2))
        choices = itertools.chain((name for name, _ in shared.most_common()), [first], numbered)
        return next(name for name in choices if name not in taken)


def _require_same_inputs(cell: Cell) -> None:
    """Its text would mean something else now, and the two plugins would not agree."""
    for path, stamp in inputs.stamps_of(cell.build.stamps).items():
        if stamp != cell.build.stamps[path]:
            raise Error(
                f"cannot use {cell.label} here: {path} has changed since it was compiled. "
                "Run that cell again."
            )


def _require_same_builds(cell: Cell, earlier: list[Cell]) -> None:
    for one in earlier:
        if one.plugin not in cell.plugin.dependencies:
            raise Error(
                f"cannot use {one.label} here: its libraries would be loaded a second time. "
                "Give both cells the same --share options, and run that one again."
            )
