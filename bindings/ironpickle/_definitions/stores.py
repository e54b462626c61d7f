"""Reads, from the source of a class's hook, where it stores its keywords.

Each place is a `Store`, whose parts are patterns. A pattern is the shape of an expression, with a
`Keyword` wherever one is passed on as it is, and None for all else:

    def __init_subclass__(cls, name=None, limit=1):
        MODELS[name or cls.__name__] = cls, limit

    Store("MODELS", (Keyword("name"),), {0: CLASS, 1: Keyword("limit")})
"""

import ast
import functools
import inspect
import textwrap
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from ironpickle._definitions.hooks import Hooks

# Patterns for the class, for its name, and for the place of an item in a list or a set.
CLASS, NAME, ITEM = "class", "name", "item"
_ADDERS = "add", "append", "insert"
_MOST_CALLS = 3

Functions = tuple[types.FunctionType, ...]


class Keyword(NamedTuple):
    name: str
    # Whether the expression is one of the keyword's items, as in `for one in names`.
    is_item: bool = False


class Store(NamedTuple):
    # The last name that leads to a table. None stands for the class's own attributes.
    table: str | None
    keys: tuple[Any, ...]
    value: Any


class Reading:
    """`switches` has the value that each flag needs for the hook to get to its stores, and the
    tables that those are in. With None, the flag guards all that follows it."""

    def __init__(self, own: Functions, helpers: tuple[tuple[str, types.FunctionType], ...]) -> None:
        self.stores: list[Store] = []
        self.switches: dict[str, tuple[bool, set[str | None] | None]] = {}
        self.defaults: dict[str, object] = {}
        self.has_keywords = False
        self._helpers = dict(helpers)
        for hook in own:
            if (tree := _tree_of(hook.__code__)) is None:
                continue
            positional = [one.arg for one in (*tree.args.posonlyargs, *tree.args.args)]
            from_python = 1 if hook.__code__.co_name == "__init_subclass__" else 4
            names = positional[from_python:] + [one.arg for one in tree.args.kwonlyargs]
            known: dict[str, Any] = dict.fromkeys(positional[:1], CLASS)
            known |= {name: Keyword(name) for name in names}
            if tree.args.kwarg:
                known[tree.args.kwarg.arg] = Keyword("")
            self.defaults |= zip(positional[::-1], (hook.__defaults__ or ())[::-1], strict=False)
            self.defaults |= hook.__kwdefaults__ or {}
            self.has_keywords |= bool(names)
            self._read(tree, known, _MOST_CALLS)

    def _read(self, tree: ast.AST, known: dict[str, Any], calls: int) -> None:
        pattern = functools.partial(self._pattern, known)
        for node in _in_order(tree):
            match node:
                case ast.Assign(targets=targets, value=value):
                    for target in targets:
                        self._assign(known, target, pattern(value))
                case ast.AnnAssign(target=target, value=ast.expr() as value):
                    self._assign(known, target, pattern(value))
                case ast.For(target=ast.Name(id=name), iter=items):
                    if type(keyword := pattern(items)) is Keyword:
                        known[name] = keyword._replace(is_item=True)
                case ast.If(test=test, body=[first, *_] as body):
                    flag = test.operand if isinstance(test, ast.UnaryOp) else test
                    if type(keyword := pattern(flag)) is Keyword:
                        leaves = isinstance(first, ast.Return)
                        tables = None if leaves else self._tables_in(body, known, calls)
                        self.switches[keyword.name] = (flag is test) != leaves, tables
                case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                    self._call(known, node, name, calls)

    def _tables_in(
        self, body: list[ast.stmt], known: dict[str, Any], calls: int
    ) -> set[str | None]:
        outer, self.stores = self.stores, []
        self._read(ast.Module(body, []), known.copy(), calls)
        inner, self.stores = self.stores, outer
        return {store.table for store in inner}

    def _call(self, known: dict[str, Any], call: ast.Call, name: str, calls: int) -> None:
        given = [self._pattern(known, one) for one in call.args]
        if isinstance(call.func, ast.Attribute) and given:
            if name in _ADDERS:
                self._store(known, call.func.value, (ITEM,), given[-1])
            elif name == "setdefault" and len(given) == 2:
                self._store(known, call.func.value, given[:1], given[1])
        helper = self._helpers.get(name) if calls and not name.endswith("__") else None
        if helper and (tree := _tree_of(helper.__code__)):
            names = [one.arg for one in (*tree.args.posonlyargs, *tree.args.args)]
            is_method = isinstance(call.func, ast.Attribute) and names[:1] in (["self"], ["cls"])
            passed = dict(zip(names[is_method:], given, strict=False))
            passed |= {one.arg: self._pattern(known, one.value) for one in call.keywords if one.arg}
            if any(passed.values()):
                self._read(tree, passed, calls - 1)

    def _assign(self, known: dict[str, Any], target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(id=name):
                known[name] = value or known.get(name)
            case ast.Attribute(value=owner, attr=name) if self._pattern(known, owner) is CLASS:
                self.stores.append(Store(None, (name,), value))
            case ast.Subscript():
                self._store(known, target, (), value)

    def _store(self, known: dict[str, Any], place: ast.expr, keys: Any, value: Any) -> None:
        match place:
            case ast.Name(id=name) | ast.Attribute(attr=name):
                self.stores.append(Store(name, tuple(keys), value))
            case (
                ast.Subscript(value=table, slice=key)
                | ast.Call(func=ast.Attribute(value=table, attr="setdefault"), args=[key, *_])
            ):
                self._store(known, table, (self._pattern(known, key), *keys), value)

    def _pattern(self, known: dict[str, Any], node: ast.expr) -> Any:
        pattern = functools.partial(self._pattern, known)
        match node:
            case ast.Name(id=name):
                return known.get(name)
            case ast.Attribute(value=owner, attr="__name__") if pattern(owner) is CLASS:
                return NAME
            case ast.BoolOp(values=[first, *_]):
                return pattern(first)
            case ast.IfExp(body=body, orelse=other):
                return pattern(other) if type(pattern(other)) is Keyword else pattern(body)
            case (
                ast.Subscript(value=rest, slice=ast.Constant(value=str() as name))
                | ast.Call(
                    func=ast.Attribute(value=rest), args=[ast.Constant(value=str() as name), *_]
                )
            ) if pattern(rest) == Keyword(""):
                self.has_keywords = True
                return Keyword(name)
            case ast.Call(func=ast.Attribute(attr="__new__")):
                return CLASS
            case ast.Call(func=ast.Attribute(value=text, attr="lower" | "upper"), args=[]):
                return pattern(text) if type(pattern(text)) is Keyword else None
            case ast.Call(args=parts, keywords=named):
                fields: dict[Any, Any] = dict(enumerate(map(pattern, parts)))
                return fields | {one.arg: pattern(one.value) for one in named}
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                return dict(enumerate(map(pattern, parts)))
            case ast.Dict(keys=keys, values=parts):
                names = [it.value if isinstance(it, ast.Constant) else None for it in keys]
                return dict(zip(names, map(pattern, parts), strict=True))
        return None


def reading_of(hooks: Hooks) -> Reading:
    return _readings(tuple(hooks.own), tuple(hooks.helpers.items()))


_readings = functools.lru_cache(64)(Reading)


def _in_order(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in ast.iter_child_nodes(node):
        yield from _in_order(child)


@functools.lru_cache(256)
def _tree_of(code: types.CodeType) -> ast.FunctionDef | None:
    try:
        [tree] = ast.parse(textwrap.dedent(inspect.getsource(code))).body
    except Exception:  # It has no source, or its file has been edited.
        return None
    return tree if isinstance(tree, ast.FunctionDef) and tree.name == code.co_name else None
