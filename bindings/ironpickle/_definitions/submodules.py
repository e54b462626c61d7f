"""The submodules that a function reaches through a package, which the receiver must import.

`import xml.dom` binds only `xml`, and a receiver that imports `xml` has no `xml.dom`. So each word
that the function knows is tried as the name of a submodule that the sender has imported.
"""

import contextlib
import importlib
import operator
import re
import sys
import types
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from ironpickle._base import versions
from ironpickle._base.envelope import Call
from ironpickle._base.rebuilders import make, rebuilder
from ironpickle._carried.imports import Imports, in_code
from ironpickle._definitions import lazy_imports
from ironpickle._definitions.bytecode import code_in, words_in

_DOTTED = re.compile(r"[\w.]{1,200}")
_CONSTANT_ARGUMENTS = re.compile(r"LOAD_CONST (LOAD_\w+ )?CALL")


class Mentions(NamedTuple):
    # The names of globals and attributes in the code, and the names in its texts.
    words: tuple[str, ...]
    # The last name in the first argument of each `getattr` whose second is not a constant.
    searched: frozenset[str]
    imports: Imports


def mentions_in(code: types.CodeType) -> Mentions:
    parts = [one for one in code_in(code) if "getattr" in one.co_names]
    searched = frozenset(name for part in parts for name in _searched_in(part))
    words = _words_of(words_in(code, with_locals=False))
    return Mentions(tuple(dict.fromkeys(words)), searched, in_code(code_in(code)))


def _searched_in(code: types.CodeType) -> Iterator[str]:
    steps = list(versions.instructions(code))
    for index, step in enumerate(steps):
        if step == ("LOAD_GLOBAL", "getattr") and index + 2 < len(steps):
            second = index + 2
            while steps[second].name == "LOAD_ATTR":
                second += 1
            rest = " ".join(one.name for one in steps[second : second + 3])
            if not _CONSTANT_ARGUMENTS.match(rest) and type(steps[second - 1].value) is str:
                yield steps[second - 1].value


def _words_of(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if type(value) is operator.attrgetter:
            yield from _words_of(value.__reduce__()[1])
        elif type(value) is str and _DOTTED.fullmatch(value):
            yield from value.split(".")


def needed_by(function: Any, read: dict[str, Any], mentions: Mentions) -> list[object]:
    """Values whose loading imports them. `read` has the function's globals."""
    code = function.__code__
    variables = read | _closure_of(function) if code.co_freevars else read
    held = variables
    if function.__defaults__ or function.__kwdefaults__:
        names, values = code.co_varnames[: code.co_argcount], function.__defaults__ or ()
        defaults = dict(zip(names[::-1], values[::-1], strict=False))
        held = defaults | (function.__kwdefaults__ or {}) | variables
    packages = []
    for name, one in held.items():
        if issubclass(type(one), types.ModuleType) and getattr(one, "__package__", None):
            packages.append((name, one))
    awaited = lazy_imports.submodules_in(variables, mentions.words)
    if not packages:
        return awaited
    # Those that its own code spells out must be there, as with cloudpickle.
    certain = _reached([one for one in packages if one[0] in variables], code.co_names, ())
    words = [*mentions.words, *_words_of(held.values())]
    likely = [one for one in _reached(packages, words, mentions.searched) if one not in certain]
    return [*awaited, *certain.values(), *([Call(make, "submodules", *likely)] if likely else [])]


def _closure_of(function: Any) -> dict[str, object]:
    values = {}
    for index, name in enumerate(function.__code__.co_freevars):
        try:
            values[name] = function.__closure__[index].cell_contents
        except ValueError:  # It is empty.
            continue
    return values


def _reached(
    packages: list[tuple[str, Any]], words: Collection[str], searched: Collection[str]
) -> dict[str, object]:
    found: dict[str, object] = {}
    pending = [(name, package.__name__) for name, package in packages]
    for known_as, parent in pending:
        for word in [*words, *_public_children(parent)] if known_as in searched else words:
            name = f"{parent}.{word}"
            if (module := sys.modules.get(name)) is not None and name not in found:
                found[name] = module
                pending.append((word, name))
    return found


def _public_children(parent: str) -> list[str]:
    prefix = f"{parent}."
    below = (name.removeprefix(prefix) for name in list(sys.modules) if name.startswith(prefix))
    return sorted(one for one in below if "." not in one and not one.startswith("_"))


@rebuilder("submodules")
def _import_submodules(*names: str) -> None:
    """The function may never use one, so it must load where that one cannot be imported."""
    for name in names:
        if name not in sys.modules:
            with contextlib.suppress(Exception):
                importlib.import_module(name)
