"""Blanks the parts of a function's text that are in neither its bytecode nor its values.

    @tracked(key="abc")                     @tracked(_)
    def step(x, rate=0.1, user=ask("a")):   def step(x, rate=0.1, user=_       ):

`torch.jit.script` and TensorFlow take a function's defaults from the function, and pass over its
decorators. Paddle's translator runs both again from the text, where it knows only the built-ins,
`np` and `paddle`. So what it can run there stays. Nothing is called `_` there, so the rest is a
NameError and never a wrong value.
"""

import ast
import re
import types
from collections.abc import Iterator
from typing import TypeAlias

from ironpickle._definitions.bytecode import code_in

Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
# A node, and what is written at the start and at the end of its place.
_Blank: TypeAlias = tuple[ast.expr | ast.stmt, str, str]

_NUMERIC = {"complex", "int", "np", "paddle", "range", "slice", "tuple"}
_COMPOUND = ast.Tuple, ast.List, ast.Set, ast.Dict, ast.UnaryOp, ast.BinOp


def type_comment(comment: str) -> str:
    """The part that TorchScript reads as an annotation, if there is one."""
    found = re.search(r"#\s*type:[^#]*", comment)
    return found[0] if found else ""


def redacted(text: str, node: Function, code: types.CodeType) -> str:
    """The text's first line is line 2 for the node."""
    lines = [b"", b"", *text.encode().split(b"\n")]
    for part, head, tail in [*_defaults(node), *_decorators(node), *_remarks(node, code)]:
        first, last, end = part.lineno, part.end_lineno or 0, part.end_col_offset or 0
        before, after = lines[first][: part.col_offset] + head.encode(), lines[last][end:]
        if first != last:
            lines[first:last] = [before] + [b""] * (last - first - 1)
            before = b""
        line = before.ljust(end - len(tail)) + tail.encode() + after
        lines[last] = line if after else line.rstrip()
    return b"\n".join(lines[2:]).decode()


def _defaults(node: Function) -> Iterator[_Blank]:
    for default in _defaults_of(node):
        if not _tells_only_its_value(default):
            yield default, "_", ""


def _defaults_of(node: Function) -> list[ast.expr]:
    return [*node.args.defaults, *filter(None, node.args.kw_defaults)]


def _tells_only_its_value(node: ast.expr) -> bool:
    match node:
        case ast.Constant() | ast.Call(ast.Name("float"), [ast.Constant()], []):
            return True
        case ast.Lambda():  # It travels with its own text.
            return not _defaults_of(node)
        case ast.Call() if _dotted(node.func).partition(".")[0] in _NUMERIC:
            constants = (one.value for one in ast.walk(node) if isinstance(one, ast.Constant))
            if any(isinstance(one, str | bytes) for one in constants):
                return False
        case _ if not isinstance(node, _COMPOUND):
            return bool(_dotted(node))
    parts = (
        one.value if isinstance(one, ast.keyword) else one for one in ast.iter_child_nodes(node)
    )
    return all(_tells_only_its_value(one) for one in parts if isinstance(one, ast.expr))


def _decorators(node: Function) -> Iterator[_Blank]:
    if isinstance(node, ast.Lambda):
        return
    for decorator in node.decorator_list:
        if isinstance(decorator, ast.Call) and (name := _dotted(decorator.func)):
            if (decorator.args or decorator.keywords) and not _is_run_again(name, node):
                yield decorator, f"{name}(_)", ""
        elif not _dotted(decorator):
            yield decorator, "_", ""


def _is_run_again(decorator: str, node: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """Paddle's own, or one that the body has brought along for Paddle with `_ = decorator`."""
    package = decorator.partition(".")[0]
    for statement in node.body:
        match statement:
            case ast.Assign([ast.Name("_")], value) if _dotted(value) in (decorator, package):
                return True
    return package == "paddle" and not decorator.endswith(".to_static")


def _remarks(node: Function, code: types.CodeType) -> Iterator[_Blank]:
    """A string that stands alone and is no docstring is a comment too."""
    # From Python 3.13 on, the compiler takes a docstring's indentation away.
    texts = (one for part in code_in(code) for one in part.co_consts if isinstance(one, str))
    constants = {tuple(one.split()) for one in texts}
    for statement in _statements_in(node):
        match statement:
            case ast.Expr(ast.Constant(str(text))) if (
                len(text) > 1 and tuple(text.split()) not in constants
            ):
                yield statement, '(""', ")"


def _statements_in(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements_in(child)


def _dotted(node: ast.expr) -> str:
    """Such as "torch.jit.export". It is empty for any other expression."""
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
