"""Compiles a function's text alone, to the code that it had in its file.

A function's code depends on little that is outside its text: on which of its variables belong to
the functions around it, on the name of its class, and on the compiler's options. That is its
`Context`, and a small wrapper gives it back:

    def _(rate):                    # It has the free variables.
        class ________Model:        # Private names are mangled as in `Model`.
            def step(self): ...     # With no decorators, defaults or annotations.

Those three are computed outside the function, and travel as values. A sender compiles the text in
this way too. If that gives the very code that runs, the text is *proved*, and another version of
Python may compile it in place of the bytecode.
"""

import __future__

import ast
import contextlib
import inspect
import itertools
import re
import types
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ironpickle._base import versions
from ironpickle._definitions import marshalling
from ironpickle._definitions.bytecode import code_in
from ironpickle._definitions.redaction import Function

# What a text that is not the function's may raise.
UNCOMPILABLE = SyntaxError, ValueError, RecursionError, MemoryError
_FILE = "<ironpickle source>"
_IGNORED = "ignore", None, Warning, re.compile(_FILE), 0
_FUTURE = __future__.annotations.compiler_flag
# `types.coroutine` sets this one on finished code.
_AWAITABLE = inspect.CO_ITERABLE_COROUTINE
# These only tell where the function stood.
_PLACE = inspect.CO_NESTED | getattr(inspect, "CO_METHOD", 0)
# The function's name in the wrapper. Its own would hide the global that a recursive call reads.
_NAME = "<function>"


class Context(NamedTuple):
    qualname: str
    line: int = 1
    free: Sequence[str] = ()
    flags: int = 0
    optimize: int = 0


def context_of(code: types.CodeType, optimize: int = 0) -> Context:
    flags = code.co_flags & (_FUTURE | _AWAITABLE)
    return Context(code.co_qualname, code.co_firstlineno, code.co_freevars, flags, optimize)


def parsed(text: str) -> Function:
    """The text's first line is line 2 of the result."""
    is_lambda = re.match(r"[\s(]*lambda\b", text)
    opening = "(" if is_lambda else "if 1:" if text[:1].isspace() else ""
    whole = f"{opening}\n{text}{')' if is_lambda else ''}"
    with _no_warnings():  # Under -OO, `ast.parse` of Python 3.14 would drop the docstrings.
        tree: Any = compile(whole, _FILE, "exec", ast.PyCF_ONLY_AST, True, 0)
    match tree.body[:1]:
        case [ast.Expr(node)] | [ast.If(_, [node, *_])] | [node] if isinstance(node, Function):
            return node
    raise SyntaxError("the text is no function")


def compiled(
    text: str, context: Context, file: str = _FILE, like: types.CodeType | None = None
) -> types.CodeType:
    """With `like`, it calls the functions of imported modules in the way that this code does."""
    node = parsed(text)
    name = getattr(node, "name", "<lambda>")
    imports = _imports_in(node, like) if like else set()
    statement = ast.increment_lineno(_stripped(node), context.line - 2)
    code = _in_wrapper(statement, context, imports)
    if set(context.free) - set(code.co_freevars) and not isinstance(node, ast.Lambda):
        # Whether a variable is free if only a local's annotation names it depends on the version.
        claim = ast.copy_location(ast.Nonlocal([*context.free]), node)
        node.body.insert(ast.get_docstring(node, False) is not None, claim)
        code = _in_wrapper(statement, context, imports)
    if code.co_freevars != tuple(context.free):
        raise SyntaxError("its closure has other variables")
    moved = _moved(code, code.co_qualname, context.qualname, file)
    return moved.replace(co_name=name, co_flags=code.co_flags | context.flags & _AWAITABLE)


def proof_of(text: str, code: types.CodeType) -> Context | None:
    """The context in which the text gives that code, if there is one."""
    with contextlib.suppress(*UNCOMPILABLE):
        wanted = _without_places(code)
        for optimize in range(3):  # The code may be older than this process.
            context = context_of(code, optimize)
            if _without_places(compiled(text, context, like=code)) == wanted:
                return context
    return None


def _without_places(code: types.CodeType) -> bytes:
    top = code.replace(co_flags=code.co_flags & ~_PLACE)
    return marshalling.dumps(top, co_filename="", co_firstlineno=1, co_linetable=b"")


def _imports_in(node: Function, code: types.CodeType) -> set[str]:
    """The compiler takes `x.f()` for the call of a method, unless the file imports `x`.

    It also has a short cut for `super().f`, unless the file's top level has that name.
    """
    above = code.co_firstlineno - 2
    ends = {end for part in code_in(code) for end in versions.ends_of_method_loads(part)}
    owners: dict[bool, set[str]] = {False: set(), True: set()}
    for call in ast.walk(node):
        match call:
            case ast.Call(ast.Attribute(ast.Name(owner)) as method):
                end = (method.end_lineno or 0) + above, method.end_col_offset
                owners[end in ends].add(owner)
    if not any(map(versions.takes_short_cut_to_super, code_in(code))):
        owners[False].add("super")
    return owners[False] - owners[True]


def _stripped(node: Function) -> ast.stmt:
    given = node.args
    given.defaults, given.kw_defaults = [], [None] * len(given.kwonlyargs)
    if isinstance(node, ast.Lambda):
        return ast.copy_location(ast.Expr(node), node)
    for one in *given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg:
        if one:
            one.annotation = None
    # The code's first line is that of the first decorator.
    first = node.decorator_list[:1]
    node.decorator_list = [ast.copy_location(ast.Name(_NAME, ast.Load()), one) for one in first]
    vars(node).update(name=_NAME, returns=None, type_params=[])
    return node


def _in_wrapper(statement: ast.stmt, context: Context, imports: set[str]) -> types.CodeType:
    path = itertools.pairwise(context.qualname.split("."))
    owners = [one for one, inner in path if one.isidentifier() and inner != "<locals>"]
    lines = [f"import {one}" for one in imports] + [f"def _({', '.join(context.free)}):"]
    # Mangling ignores a class's leading underscores. They keep it from hiding the real one.
    lines += [f" class ________{one}:" for one in owners[-1:]]
    tree = ast.parse("\n".join([*lines, "  pass"]))
    block: Any = tree.body[-1]
    (block.body[0] if owners else block).body = [statement]
    with _no_warnings():
        module = compile(tree, _FILE, "exec", context.flags & _FUTURE, True, context.optimize)
    return next(one for one in code_in(module) if one.co_name in (_NAME, "<lambda>"))


def _moved(code: types.CodeType, old: str, new: str, file: str) -> types.CodeType:
    """Out of the wrapper. The body of a class has its qualified name as a constant too."""
    qualname = code.co_qualname
    if qualname.startswith(old):
        qualname = new + qualname.removeprefix(old)

    def moved(one: object) -> object:
        if type(one) is types.CodeType:
            return _moved(one, old, new, file)
        return qualname if type(one) is str and one == code.co_qualname else one

    constants = tuple(map(moved, code.co_consts))
    return code.replace(co_qualname=qualname, co_filename=file, co_consts=constants)


@contextlib.contextmanager
def _no_warnings() -> Iterator[None]:
    """The user has seen them already. `catch_warnings` would disturb other threads."""
    filters: Any = warnings.filters
    filters.insert(0, _IGNORED)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            filters.remove(_IGNORED)
