"""Which modules a piece of code may import. It is read, and not run."""

import ast
import dis
import importlib.util
import re
import types
import warnings
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from ironpickle._base import versions

_DOTTED = re.compile(r"[^\W\d]\w{0,99}(\.\w{1,100}){0,20}")
# With these, code can import a module whose name it computes.
_IMPORTERS = frozenset({"__import__", "exec", "import_module", "resolve_name"})
_IMPORT_NAME = dis.opmap["IMPORT_NAME"]


class Statement(NamedTuple):
    """`from ..module import names` has the module "..module"."""

    module: str
    names: tuple[str, ...] = ()

    def target(self, package: str | None) -> str | None:
        try:
            return importlib.util.resolve_name(self.module, package)
        except ImportError:
            return None


class Imports(NamedTuple):
    statements: tuple[Statement, ...] = ()
    # Texts that have the form of a module's name.
    texts: frozenset[str] = frozenset()
    computes_names: bool = False

    def names_from(self, package: object) -> Iterator[str]:
        """For code in that package. What `from module import name` takes may be a module too."""
        for one in self.statements:
            if target := one.target(package if type(package) is str else None):
                yield target
                yield from (f"{target}.{name}" for name in one.names if name != "*")


def in_code(parts: Iterable[types.CodeType]) -> Imports:
    statements, texts, computes_names = [], set[str](), False
    for part in parts:
        texts.update(_names_among(part.co_consts))
        computes_names |= not _IMPORTERS.isdisjoint(part.co_names)
        steps = list(versions.instructions(part)) if _IMPORT_NAME in part.co_code[::2] else []
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.name == "IMPORT_NAME":
                statements.append(Statement("." * level.value + step.value, names.value or ()))
    return Imports(tuple(statements), frozenset(texts), computes_names)


class File(NamedTuple):
    everywhere: Imports = Imports()
    # Those that run whenever the file does: they are in no function, `if` or `try`.
    certain: tuple[Statement, ...] = ()


def in_file(text: bytes) -> File:
    """A file that Python cannot parse imports nothing. It fails only whoever imports it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return File()
    nodes = list(ast.walk(tree))
    texts = _names_among(one.value for one in nodes if type(one) is ast.Constant)
    words = (getattr(one, "id", None) or getattr(one, "attr", None) for one in nodes)
    everywhere = Imports(_statements(nodes), frozenset(texts), not _IMPORTERS.isdisjoint(words))
    return File(everywhere, _statements(one for one in tree.body if not getattr(one, "is_lazy", 0)))


def _statements(nodes: Iterable[ast.AST]) -> tuple[Statement, ...]:
    found = []
    for node in nodes:
        if type(node) is ast.Import:
            found += [Statement(one.name) for one in node.names]
        elif type(node) is ast.ImportFrom:
            names = tuple(one.name for one in node.names)
            found.append(Statement("." * node.level + (node.module or ""), names))
    return tuple(found)


def _names_among(constants: Iterable[object]) -> Iterator[str]:
    for one in constants:
        if type(one) is tuple:
            yield from _names_among(one)
        elif type(one) is str and _DOTTED.fullmatch(name := one.partition(":")[0]):
            yield name


def prefixes_of(name: str) -> list[str]:
    """ "a.b" gives "a" and "a.b", which is the order in which Python imports them."""
    parts = name.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def is_within(name: str, package: str) -> bool:
    return name == package or name.startswith(f"{package}.")


def is_among(name: str, packages: Container[str]) -> bool:
    """Whether it is within any of them."""
    return any(one in packages for one in prefixes_of(name))
