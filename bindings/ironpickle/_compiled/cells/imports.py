"""The `#include` lines and using-directives of earlier cells, for a cell that lacks one."""

import contextlib
import re
from pathlib import Path

from ironpickle._compiled import tokens
from ironpickle._compiled.cells.definitions import Cell

_UNKNOWN_NAME = re.compile(
    r"error: .*(not (been )?declared|not name a|not a member of|not a template|incomplete type"
    r"|undeclared|no (member|template|type) named|unknown type|undefined template).*"
)


def imports_of(cell: Cell) -> list[str]:
    """Without those that name something of a cell."""
    namespaces = {part for one in cell.declarations for part in one.namespace}
    namespaces |= {part for name in cell.uses for part in name.split("::")}
    return [
        cell.source[one.start : one.end].strip()
        for one in cell.declarations
        if one.is_import
        and not cell.links[one]
        and not any(mention[0][0] in namespaces for mention in one.mentions)
    ]


def that_may_help(cell: Cell, errors: str, known: list[str]) -> list[str]:
    """The user's own header may hold a whole model, so it comes only for a name that it has."""
    unknown = "".join(error[0] for error in _UNKNOWN_NAME.finditer(errors))
    if not unknown:
        return []
    missing = set(re.findall(r"(\w+)(?:<[^\u2019']*)?[\u2019']", unknown)) - {"std"}
    had = {*imports_of(cell), *(it for one in cell.needs() for it in imports_of(one) + one.imports)}
    return [
        line
        for line in known
        if line not in had and (not (words := words_in_headers(line)) or words & missing)
    ]


def words_in_headers(source: str) -> set[str]:
    """In the user's own, which the source includes by their paths."""
    words = set()
    for path in re.findall(r'#\s*include\s*"([^"\n]+)"', source):
        with contextlib.suppress(OSError):
            words |= tokens.words_in(Path(path).read_text(errors="replace"))
    return words
