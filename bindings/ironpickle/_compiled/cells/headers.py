"""Writes the earlier cells as the headers that a later one is compiled with.

Such a header has the cell's text as it was compiled, with the descriptions of its types. Its own
plugin has registered those, so the later one registers only the types that it uses.
"""

import re
from collections.abc import Iterator

from ironpickle._compiled.building import SOURCE_FILE
from ironpickle._compiled.cells.definitions import Cell, Excerpt
from ironpickle._compiled.found.text import without_annotations
from ironpickle._compiled.requests import Linked
from ironpickle._compiled.texts import Edit, Text, edited, offset_before
from ironpickle._compiled.tokens import TOKEN

_BEFORE = r"""
IRONPICKLE_DETAIL_FIND;
#undef IRONPICKLE_DETAIL_FIND
#define IRONPICKLE_DETAIL_FIND static_assert(true)
#pragma push_macro("IRONPICKLE_DETAIL_ITEMS")
#undef IRONPICKLE_DETAIL_ITEMS
#define IRONPICKLE_DETAIL_ITEMS(Type, ...) \
  template <class IronpickleSelf = Type> static constexpr auto items() { \
    static_cast<void>(&::ironpickle::detail::Registration<IronpickleSelf>::done); \
    return ::ironpickle::detail::Registration<IronpickleSelf>::list(__VA_ARGS__); \
  } static_assert(true)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wunused-variable"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif
"""
_AFTER = """
#pragma GCC diagnostic pop
#pragma pop_macro("IRONPICKLE_DETAIL_ITEMS")
"""


def header_for(cell: Cell, linked: list[Linked]) -> str:
    includes = "".join(f'#include "{one.file}.hpp"\n' for one in linked)
    return "".join(f"{line}\n" for line in cell.imports) + (
        includes and _BEFORE + includes + _AFTER
    )


def linked_for(excerpt: Excerpt) -> Linked:
    cell = excerpt.cell
    edits = [*cell.edits, *excerpt.edits, *_descriptions_in(excerpt)]
    text = edited(without_annotations(cell.source), edits)
    after = cell.build.descriptions.after if cell.build.descriptions else []
    enums = (description for name, description in after if name not in excerpt.left_out)
    header = "\n".join([*cell.imports, f'#line 1 "{SOURCE_FILE}"', text, "", *enums, ""])
    return Linked(cell.build, Text(cell.source, cell.label, f"the cell {cell.name}"), header)


def _descriptions_in(excerpt: Excerpt) -> Iterator[Edit]:
    def renamed(token: re.Match[str]) -> str:
        is_member = token.string.endswith(("ip_self.", "IronpickleSelf::"), 0, token.start())
        return token[0] if is_member else excerpt.renamed.get(token[0], token[0])

    cell = excerpt.cell
    for offset, text in cell.build.descriptions.inside if cell.build.descriptions else []:
        # It names its own lines, which are not the new cell's, and then returns to the source's.
        text = text.replace('"ironpickle-found"', '"ironpickle-earlier"')
        text = re.sub(r'(?m)^(#line \d+) ".*/.*"$', rf'\1 "{SOURCE_FILE}"', text)
        place = offset_before(cell.edits, offset)
        yield Edit(place, place, TOKEN.sub(renamed, text) if excerpt.renamed else text)
