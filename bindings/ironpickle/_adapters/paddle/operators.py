"""Custom operators. `_carried/operators.py` describes these functions."""

import re
from collections.abc import Sequence
from pathlib import Path

import paddle
from paddle.base import core, framework

from ironpickle._base.errors import LoadError
from ironpickle._carried.libraries import Library


def defined_in(contents: bytes) -> list[str]:
    """A library has each operator's name as a text, and as a symbol unless it is stripped."""
    names = set(re.findall(rb"__op_meta_info_(\w+?)__\b", contents))
    known = framework.OpProtoHolder.instance().op_proto_map
    texts = names or contents.split(b"\0")
    return sorted(filter(is_defined, {one.decode("latin-1") for one in texts} & known.keys()))


def is_defined(name: str) -> bool:
    try:
        core.eager._get_custom_operator_inplace_map(name)
    except (RuntimeError, ValueError):
        return False
    return True


def register(path: Path) -> None:
    paddle.utils.cpp_extension.load_op_meta_info_and_register_op(str(path))


def expect(word: str, libraries: Sequence[Library]) -> None:
    for library in libraries:
        if library.path is None and not library.has_defined_operators():
            library.open()


def additions_to(word: str) -> list[object]:
    """Python can add nothing: the gradient is in the library."""
    return []


def used_in(program: bytes) -> set[str]:
    """Paddle's format gives each dialect a number, and that of custom operators is 3."""
    return {one.decode() for one in re.findall(rb'"#":"3\.(\w+)"', program)}


def require(names: set[str]) -> None:
    """Paddle crashes on a program whose operator it does not know."""
    if missing := sorted(one for one in names if not is_defined(one)):
        raise LoadError(
            f"the program needs the custom operator {missing[0]}, which this process lacks. Import "
            "the package that defines it before loading."
        )
