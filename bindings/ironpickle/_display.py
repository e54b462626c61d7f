"""Archives and layers as trees, in text and in HTML. Their names may be hostile."""

import dataclasses
import html
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ironpickle._archive import Archive, TensorInfo

_DEEPEST = 24
_MOST_LAYERS = 2000


@dataclasses.dataclass
class Tree:
    label: str
    children: list["Tree"] = dataclasses.field(default_factory=list)


def printable(text: str) -> str:
    """Control characters, and those that reorder text, are shown as escapes."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def as_text(tree: Tree) -> str:
    return "\n".join(_lines(tree, "", ""))


def _lines(tree: Tree, first: str, rest: str) -> Iterator[str]:
    yield first + printable(tree.label)
    for child in tree.children:
        is_last = child is tree.children[-1]
        yield from _lines(
            child, rest + ("└─ " if is_last else "├─ "), rest + ("   " if is_last else "│  ")
        )


def as_html(tree: Tree, depth: int = 0) -> str:
    label = f"<code>{html.escape(printable(tree.label))}</code>"
    if not tree.children:
        return f"<div>{label}</div>"
    inside = "".join(as_html(child, depth + 1) for child in tree.children)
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


def archive_tree(archive: "Archive", name: str, size: int) -> Tree:
    tensors = archive.tensors
    code = [
        Tree(f"{one.kind} {one.name}  {in_units(one.size)}  {one.digest}".rstrip())
        for one in archive.code
    ]
    types = [
        Tree(
            f"{one.python_class}({one.name})" if one.python_class else one.name,
            [Tree(f"{field}: {kind}") for field, kind in one.fields.items()],
        )
        for one in archive.types
    ]
    parts = [
        Tree(f"signed by {archive.signer}" if archive.signer else "not signed"),
        Tree("code" if code else "no code", code),
        *([Tree("types", types)] if types else []),
        tensor_tree(f"tensors ({len(tensors)})", {name: tensors.info(name) for name in tensors}),
    ]
    return Tree(f"{name}  {in_units(size)}", parts)


def tensor_tree(label: str, infos: Mapping[str, "TensorInfo"], depth: int = 0) -> Tree:
    groups: dict[str, dict[str, TensorInfo]] = {}
    for name, info in infos.items():
        first = name.partition(".")[0] if depth < _DEEPEST else name
        groups.setdefault(first, {})[name[len(first) :]] = info
    children = []
    for first, group in groups.items():
        if len(group) == 1 or "" in group:
            children += [
                Tree(f"{first}{rest}  {info.dtype}{list(info.shape)}  {in_units(info.size)}")
                for rest, info in group.items()
            ]
        else:
            inner = {rest[1:]: info for rest, info in group.items()}
            children.append(tensor_tree(first, inner, depth + 1))
    return Tree(f"{label}  {in_units(sum(info.size for info in infos.values()))}", children)


def layer_tree(
    layer: Any, label: str = "", shown: dict[int, object] | None = None, depth: int = 0
) -> Tree:
    shown = {} if shown is None else shown
    label += type(layer).__name__
    if id(layer) in shown:
        return Tree(f"{label} (as above)")
    if depth == _DEEPEST or len(shown) > _MOST_LAYERS:
        return Tree(f"{label} …")
    shown[id(layer)] = layer
    children = layer.named_children()
    inner = tuple(f"{name}." for name, _ in children)
    own = [
        Tree(f"{name}  {array.dtype}{list(array.shape)}")
        for name, array in layer.named_parameters()
        if not name.startswith(inner)
    ]
    return Tree(
        label, own + [layer_tree(one, f"{name}: ", shown, depth + 1) for name, one in children]
    )
