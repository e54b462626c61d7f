"""Prints the body of docs/api-python.md: each public name's signature and docstring, as MyST.

griffe reads the package without importing it, so nothing need be compiled. It also follows the
imports under `TYPE_CHECKING`, which Sphinx's own static readers do not.
"""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import griffe

ROOT = Path(__file__).resolve().parents[1]
# Public, and left out of `__all__` so that `import *` hides no built-in.
UNLISTED = ["open", "reload"]
# Public functions return instances of these, though the package does not export the classes.
RETURNED = [
    "_carried.choices.Carried",
    "_objects.layer.HookHandle",
    "_objects.classes.Namespace",
    "_files.archive.Tensors",
    "_native.Type",
]


def text_of(annotation: str | griffe.Expr | None, package: griffe.Module) -> str:
    """The package's type aliases are private, so each is replaced by what it stands for."""
    if not isinstance(annotation, griffe.Expr):
        return annotation or ""
    text = ""
    for part in annotation.iterate(flat=True):
        word = str(part)
        if isinstance(part, griffe.ExprName) and part.canonical_path.startswith("ironpickle."):
            # A module may also pass on another package's name, which griffe has not read.
            with contextlib.suppress(griffe.AliasResolutionError):
                named = resolved(package[part.canonical_path.removeprefix("ironpickle.")])
                if isinstance(named, griffe.Attribute) and "TypeVar" not in str(named.value):
                    word = text_of(named.value, package)
        text += word
    return re.sub(r"\b_native\.", "", text)


def resolved(member: griffe.Object | griffe.Alias) -> griffe.Object:
    return member.final_target if isinstance(member, griffe.Alias) else member


def signature_of(function: griffe.Function) -> str:
    kinds = griffe.ParameterKind
    stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}
    words: list[str] = []
    before = None
    for one in function.parameters:
        if one.name == "self":
            continue
        if before == kinds.positional_only != one.kind:
            words.append("/")
        if one.kind == kinds.keyword_only and before not in {one.kind, kinds.var_positional}:
            words.append("*")
        star = stars.get(one.kind, "") if one.kind else ""
        default = f" = {one.default}" if one.default and not star else ""
        words.append(f"{star}{one.name}: {text_of(one.annotation, function.package)}{default}")
        before = one.kind
    if before == kinds.positional_only:
        words.append("/")
    result = "" if function.name == "__init__" else text_of(function.returns, function.package)
    return f"({', '.join(words)})" + (f" -> {result}" if result else "")


def members_of(cls: griffe.Class) -> dict[str, griffe.Object]:
    every = {**cls.inherited_members, **cls.members}
    return {name: resolved(one) for name, one in every.items() if not one.is_imported}


def entry(name: str, item: griffe.Object) -> str:
    """One directive, with those of a class's members inside it."""
    in_class = isinstance(item.parent, griffe.Class)
    options, body = "", [item.docstring.value] if item.docstring else []
    if isinstance(item, griffe.Function):
        kind, name = "method" if in_class else "function", name + signature_of(item)
    elif isinstance(item, griffe.Class):
        kind, members = "exception" if is_exception(item.name) else "class", members_of(item)
        constructor = members.get("__init__")
        if kind == "exception":
            body.insert(0, f"Bases: {', '.join(f'`{base}`' for base in item.bases)}")
        elif isinstance(constructor, griffe.Function) and is_made_by_users(item):
            name += signature_of(constructor)
        body += [entry(key, one) for key, one in members.items() if is_public(key)]
    else:
        assert isinstance(item, griffe.Attribute)
        kind = "attribute" if in_class else "data"
        if item.annotation:
            options = f":type: {text_of(item.annotation, item.package)}\n"
        elif not in_class:
            options = f":value: {item.value}\n"
    fence = "```" if in_class else "````"
    return f"{fence}{{py:{kind}}} {name}\n{options}\n" + "\n\n".join([*body, fence])


def is_public(name: str) -> bool:
    return not name.startswith("_") or name == "__call__"


def is_exception(name: str) -> bool:
    return name.endswith(("Error", "Warning"))


def is_made_by_users(cls: griffe.Class) -> bool:
    return cls.name in {"Decoder", "Encoder", "Pickler", "Reference"}


def definition_of(name: str, package: griffe.Module) -> griffe.Object:
    """`loads` is a native wrapper around `_loads`, which has its signature and docstring."""
    item = resolved(package[name])
    if isinstance(item, griffe.Attribute) and f"_{name}" in item.module.members:
        return resolved(item.module[f"_{name}"])
    return item


def section_of(item: griffe.Object) -> str:
    if isinstance(item, griffe.Class):
        return "Exceptions and warnings" if is_exception(item.name) else "Classes"
    return "Functions" if isinstance(item, griffe.Function) else "Constants and aliases"


def page() -> Iterator[str]:
    package = griffe.load("ironpickle", search_paths=[ROOT / "bindings"], allow_inspection=False)
    assert isinstance(package, griffe.Module)
    names = sorted([*map(str, package.exports or []), *UNLISTED])
    public = {name: definition_of(name, package) for name in names}
    yield "```{py:module} ironpickle\n```"
    for title in "Functions", "Classes", "Exceptions and warnings", "Constants and aliases":
        yield f"## {title}"
        yield from (entry(name, one) for name, one in public.items() if section_of(one) == title)
    yield "## Returned objects\n\nThese classes have no public name to import."
    yield "```{py:currentmodule} None\n```"
    yield from (entry(package[path].name, package[path]) for path in RETURNED)


if __name__ == "__main__":
    print(*page(), sep="\n\n")
