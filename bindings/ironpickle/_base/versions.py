"""What differs between the versions of Python that this package runs on.

Where a Python lacks a type, its name here is an empty tuple, which `isinstance` and `reducer` take.
"""

import builtins
import dataclasses
import dis
import functools
import gc
import importlib
import linecache
import queue
import re
import sys
import threading
import types
import typing
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ironpickle._base.errors import IncompatibleError


def _types(module: object, name: str) -> tuple[Any, ...]:
    return (getattr(module, name),) if hasattr(module, name) else ()


HAS_LAZY_ANNOTATIONS = HAS_CONSTANT_SLICES = TUPLES_KEEP_HASHES = sys.version_info >= (3, 14)
annotationlib: Any = importlib.import_module("annotationlib") if HAS_LAZY_ANNOTATIONS else None
# Those of `annotationlib.Format`.
VALUE, FORWARDREF, STRING = 1, 3, 4

TYPE_ALIAS = _types(typing, "TypeAliasType")  # 3.12
FORWARD_REFERENCE = _types(annotationlib, "ForwardRef")  # 3.14
EARLY_FORWARD_REFERENCE = () if HAS_LAZY_ANNOTATIONS else (typing.ForwardRef,)
LAZY_IMPORT = _types(types, "LazyImportType")  # 3.15
SENTINEL = _types(builtins, "sentinel")  # 3.15

# For names that the standard library has in other versions only, what does their work in this one.
EQUIVALENTS: dict[tuple[str, str], object] = {
    ("_thread", "lock"): threading.Lock,  # 3.13
    ("dataclasses", "_replace"): dataclasses.replace,  # 3.13
    ("enum", "_dataclass_repr"): repr,  # 3.12
    ("functools", "UnionType"): types.UnionType,  # 3.14
    ("re", "PatternError"): re.error,  # 3.13
}


def too_old(thing: str) -> IncompatibleError:
    ours = ".".join(map(str, sys.version_info[:2]))
    return IncompatibleError(
        f"the data holds {thing}, which Python {ours} cannot make. Load it with the version of "
        "Python that saved it."
    )


def require(version: tuple[int, int], thing: str) -> None:
    if sys.version_info < version:
        raise too_old(thing)


# Bytecode.


class Instruction(NamedTuple):
    name: str
    value: Any


_FORMER_NAMES = {
    "LOAD_COMMON_CONSTANT": "LOAD_CONST",
    "LOAD_FAST_BORROW": "LOAD_FAST",
    "LOAD_FAST_CHECK": "LOAD_FAST",
    "LOAD_METHOD": "LOAD_ATTR",
    "LOAD_SMALL_INT": "LOAD_CONST",
    "LOAD_SUPER_ATTR": "LOAD_ATTR",
}
_PAIRS = {
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": ("LOAD_FAST", "LOAD_FAST"),
    "LOAD_FAST_LOAD_FAST": ("LOAD_FAST", "LOAD_FAST"),
    "STORE_FAST_LOAD_FAST": ("STORE_FAST", "LOAD_FAST"),
    "STORE_FAST_STORE_FAST": ("STORE_FAST", "STORE_FAST"),
}
_SMALL, _COMMON = map(dis.opmap.get, ("LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT"))
_METHOD_BIT = int(sys.version_info >= (3, 12))
_METHOD_LOAD = dis.opmap["LOAD_ATTR" if _METHOD_BIT else "LOAD_METHOD"]
_COMMON_CONSTANTS = getattr(dis, "_common_constants", ())


def instructions(code: types.CodeType) -> Iterator[Instruction]:
    """With one name for each job, whichever variant this Python has, and none that does two."""
    for step in dis.get_instructions(code):
        if step.opname in _PAIRS:
            yield from map(Instruction, _PAIRS[step.opname], step.argval)
        elif step.opname not in ("EXTENDED_ARG", "PRECALL"):
            value = _COMMON_CONSTANTS[step.arg or 0] if step.opcode == _COMMON else step.argval
            yield Instruction(_FORMER_NAMES.get(step.opname, step.opname), value)


def constants_of(code: types.CodeType) -> tuple[object, ...]:
    """From 3.14 on, small numbers and a few others are in the instructions themselves."""
    if _SMALL is None:
        return code.co_consts
    steps = zip(code.co_code[::2], code.co_code[1::2], strict=True)
    inline = (step for step in steps if step[0] in (_SMALL, _COMMON))
    return *code.co_consts, *(n if kind == _SMALL else _COMMON_CONSTANTS[n] for kind, n in inline)


def ends_of_method_loads(code: types.CodeType) -> Iterator[tuple[int | None, int | None]]:
    """The line and the column at which `x.f` ends, for each `x.f()` that is called as a method."""
    steps = zip(code.co_code[::2], code.co_code[1::2], code.co_positions(), strict=False)
    for kind, argument, (_, line, _, column) in steps:
        if kind == _METHOD_LOAD and argument & _METHOD_BIT == _METHOD_BIT:
            yield line, column


def takes_short_cut_to_super(code: types.CodeType) -> bool:
    return dis.opmap.get("LOAD_SUPER_ATTR", -1) in {*code.co_code[::2]}


def typed_lines_of(code: types.CodeType) -> list[str]:
    """From 3.13 on, Python keeps what was typed at its prompt, or given with `-c`."""
    lines: list[str] = getattr(linecache, "_getlines_from_code", lambda code: [])(code)
    return lines


def is_evaluator(code: types.CodeType) -> bool:
    """Whether the compiler made it, to compute annotations, a bound or an alias, in 3.14 or later.

    It starts by refusing the formats that it lacks. Source code would load that error by its name.
    """
    return (
        code.co_posonlyargcount == 1
        and code.co_varnames[0] in ("format", ".format")
        and any(one is NotImplementedError for one in constants_of(code))
    )


# The syntax of type parameters and aliases.


@functools.cache
def _intrinsic(name: str, count: int) -> Callable[..., Any]:
    """One of the interpreter's own functions, which only an instruction can call.

    So this takes a function with one operator, and puts that instruction in the operator's place.
    """
    code = (lambda a: ~a).__code__ if count == 1 else (lambda a, b: a is b).__code__
    [at] = (one.offset for one in dis.Bytecode(code) if one.opname in ("UNARY_INVERT", "IS_OP"))
    number = getattr(dis, f"_intrinsic_{count}_descs").index(f"INTRINSIC_{name}")
    call = bytes([dis.opmap[f"CALL_INTRINSIC_{count}"], number])
    patched = code.replace(co_code=code.co_code[:at] + call + code.co_code[at + 2 :])
    return types.FunctionType(patched, {})


def new_type_parameter(kind: type, name: str, evaluators: dict[str, Any]) -> Any:
    """As `def f[T: bound = default]` makes it. The constructors take values, and not functions."""
    if limits := [part for part in ("bound", "constraints") if part in evaluators]:
        parameter = _intrinsic(f"TYPEVAR_WITH_{limits[0].upper()}", 2)(name, evaluators[limits[0]])
    else:
        parameter = _intrinsic(kind.__name__.upper(), 1)(name)
    if "default" in evaluators:
        _intrinsic("SET_TYPEPARAM_DEFAULT", 2)(parameter, evaluators["default"])
    return parameter


def new_alias(name: str, parameters: tuple[Any, ...], evaluator: types.FunctionType) -> Any:
    """As the `type` statement makes it. It has the function's module and qualified name."""
    return _intrinsic("TYPEALIAS", 1)((name, parameters or None, evaluator))


def evaluator_of(owner: object, part: str) -> Any:
    """The function that computes a parameter's or an alias's part. Before 3.14 only the collector
    sees it, and the answer is right only for a part that has not been computed."""
    if HAS_LAZY_ANNOTATIONS:
        return getattr(owner, f"evaluate_{part}", None)
    found = [one for one in gc.get_referents(owner) if type(one) is types.FunctionType]
    return found[-1 if part == "default" else 0] if found else None


def evaluate(evaluator: Any, format: int) -> Any:
    if HAS_LAZY_ANNOTATIONS:
        return annotationlib.call_evaluate_function(evaluator, annotationlib.Format(format))
    return evaluator() if type(evaluator) is types.FunctionType else evaluator(format)


def annotated_names(cls: type) -> list[str]:
    """Those that the class itself annotates. One may name something that is not defined yet."""
    if HAS_LAZY_ANNOTATIONS:
        return list(annotationlib.get_annotations(cls, format=annotationlib.Format(FORWARDREF)))
    return list(vars(cls).get("__annotations__", ()))


# What only the collector can see.


def items_in(items: queue.SimpleQueue[Any]) -> list[object]:
    held: list[Any] = [one for one in gc.get_referents(items) if one is not queue.SimpleQueue]
    if sys.version_info < (3, 13):
        return list(held[0][len(held[0]) - items.qsize() :])
    return held


def target_of(lazy: object) -> tuple[str, str]:
    """A lazy import's module. With it, `from`'s name, "." for an `import as`, or else nothing."""
    attribute = ""
    while True:
        first, *rest = (one for one in gc.get_referents(lazy) if type(one) in _IMPORT_PARTS)
        if type(first) is str:
            return first, attribute if rest else "." * bool(attribute)
        lazy, attribute = first, rest[0]


_IMPORT_PARTS = str, tuple, *LAZY_IMPORT
