"""Names and trees of them, shown as text or as HTML. They may come from a hostile file."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

DEEPEST = 24


class Tree(NamedTuple):
    label: str
    children: Sequence["Tree"] = ()
    # Lines that go under the label as they are, such as a function's source.
    text: str = ""


def printable(text: str) -> str:
    """Control characters, and those that reorder text, are shown as escapes."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def printable_lines(text: str) -> str:
    """The same for a message, whose line ends and tabs are its layout."""
    return "".join(one if one in "\n\t" else printable(one) for one in text)


def as_text(tree: Tree) -> str:
    return "\n".join(_lines(tree, "", ""))


def _lines(tree: Tree, first: str, rest: str) -> Iterator[str]:
    yield first + printable(tree.label)
    for line in _text_of(tree):
        yield f"{rest}{'│' if tree.children else ' '}   {line}".rstrip()
    for child in tree.children:
        is_last = child is tree.children[-1]
        yield from _lines(
            child, rest + ("└─ " if is_last else "├─ "), rest + ("   " if is_last else "│  ")
        )


def _text_of(tree: Tree) -> list[str]:
    return [*map(printable, tree.text.expandtabs().split("\n"))] if tree.text else []


def as_html(tree: Tree, depth: int = 0) -> str:
    import html  # Its tables take long to load, and every process imports this file.

    label = f"<code>{html.escape(printable(tree.label))}</code>"
    if not (tree.children or tree.text):
        return f"<div>{label}</div>"
    text = html.escape("\n".join(_text_of(tree)))
    inside = f"<pre>{text}</pre>" if text else ""
    inside += "".join(as_html(child, depth + 1) for child in tree.children)
    return (
        f"<details{' open' * (depth < 2)}><summary>{label}</summary>"
        f'<div style="margin-left: 1.5em">{inside}</div></details>'
    )


def in_units(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"
