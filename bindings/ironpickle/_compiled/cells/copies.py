"""Binds a cell's copies of earlier variables to the originals, or refuses. See `variables.py`."""

import re
from collections.abc import Iterable, Iterator

from ironpickle._base.errors import Error
from ironpickle._compiled import tokens
from ironpickle._compiled.cells import imports
from ironpickle._compiled.cells.definitions import Cell
from ironpickle._compiled.library import Library

# In a mangled name: a literal, a substitution or a discriminator, or else the length of a name.
_MANGLED = re.compile(rb"L[a-z]n?\d+E|[ST]\d+_|[CD]\d|_\d|A\d+_|(B?)(\d+)")


def bind(new: Cell, library: Library) -> None:
    earlier = new.needs()
    replaced = [name for name in new.defined if any(name in cell.defined for cell in earlier)]
    theirs = {symbol for cell in earlier for symbol in _shared_by(cell)}
    library.undefine({one for one in theirs if not _is_of(one, replaced) and not _is_for(one, new)})

    # Whether an instance of a template is a second copy depends on who else has made it.
    own = [*new.defined, *_templates_in(earlier)]
    words = {cell: tokens.words_in(cell.source) for cell in earlier}
    every_word = set().union(*words.values())
    for symbol in sorted(library.private_variables):
        if not _is_users(symbol) or _is_of(symbol, own):
            continue
        names = _names_in(symbol)
        telling = {*names[:2], names[-1]}
        for cell in earlier:
            # A header's `static` is one for each file that includes it, in any C++ program.
            is_shared = symbol in cell.build.private_variables and not symbol.startswith("_ZL")
            if ({names[0], names[-1]} <= words[cell] and telling <= every_word) or (
                is_shared and telling <= words[cell] | imports.words_in_headers(cell.source)
            ):
                raise Error(
                    f"cannot use {cell.label} here: this cell would get a second copy of its "
                    f"variable {names[-1]}. A cell shares a variable that it defines itself, and "
                    "not in a macro, a lambda or an unnamed namespace. In a header, put "
                    "IRONPICKLE_API inline before the variable, or the function that holds it."
                )


def require_single(new: Cell, others: Iterable[Cell]) -> None:
    """Two cells may each be the first to use an instance of an earlier cell's template."""
    earlier = new.needs()
    definitions = [name for cell in earlier for name in cell.defined]
    made = {
        symbol
        for symbol in _variables_of(new)
        if _is_users(symbol)
        and _is_of(symbol, definitions)
        and not (_is_of(symbol, new.defined) or _is_for(symbol, new))
    }
    for other in [*earlier, *others] if made else []:
        if {other, *other.needs()} & {*earlier} and (twice := made & _variables_of(other)):
            names = _names_in(min(twice))
            raise Error(
                f"cannot use {names[0]} here: this cell would get a second copy of its static "
                f"{names[-1]}, which {other.label} has made for the same arguments. Define "
                f"{names[0]} and those arguments in one cell, and use that instance there once."
            )


def _is_users(symbol: str) -> bool:
    """Neither a guard, nor a variable of ours."""
    names = _names_in(symbol)
    is_ours = any("ronpickle" in name for name in (*names[:2], *names[-1:]))
    return bool(names) and not is_ours and not symbol.startswith("_ZG")


def _templates_in(cells: list[Cell]) -> Iterator[str]:
    for one in (declaration for cell in cells for declaration in cell.declarations):
        yield from one.names if one.node and one.node.type == "template_declaration" else ()


def _variables_of(cell: Cell) -> set[str]:
    return {*_shared_by(cell), *cell.build.private_variables}


def _shared_by(cell: Cell) -> set[str]:
    return Library(cell.build.files[()]).shared_variables


def _is_of(symbol: str, definitions: Iterable[str]) -> bool:
    """Whether the variable is one of those, or is inside one."""
    return f"{'::'.join(_names_in(symbol))}::".startswith(tuple(f"{it}::" for it in definitions))


def _is_for(symbol: str, cell: Cell) -> bool:
    """Whether it is in an instance of a template for one of the cell's types."""
    path = "::".join(_names_in(symbol))
    return any(f"::{name}::" in path for name in cell.types())


def _names_in(symbol: str) -> list[str]:
    """Of `_ZN3geo5Point5countE`: geo, Point and count."""
    if not symbol.startswith("_Z"):
        return [symbol]
    names, place, mangled = [], 2, symbol.encode()
    while found := _MANGLED.search(mangled, place):
        place = found.end() + int(found[2] or 0)
        name = mangled[found.end() : place].decode(errors="replace")
        names += [name] if name and not found[1] and name != "_GLOBAL__N_1" else []
    return names
