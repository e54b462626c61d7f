"""Stops a secret key that was pasted in place of an argument, before anything can repeat it.

Further in, it could become a file's name, or be shown by an error of Python's or pybind11's.
"""

import functools
import os
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from ironpickle import _native
from ironpickle._base.errors import Error

P = ParamSpec("P")
R = TypeVar("R")

ADVICE = (
    "a secret key, which is not shown. To sign, pass the path of its file. To trust it, pass the "
    "public key, 'ed25519:…', that keygen printed."
)
# These are the user's data, which may well hold a key.
_DATA = {"self", "obj", "model"}


def holds_one(value: object) -> bool:
    if isinstance(value, list | tuple | set | frozenset | dict):
        return any(map(_is_one, value))
    return _is_one(value)


def _is_one(value: object) -> bool:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str):
        value = value.encode(errors="ignore")
    return isinstance(value, bytes) and _native.holds_secret_key(value)


def refused(kind: type[Error]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Decorates a public function that takes paths, names or keys."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        positional = function.__code__.co_varnames[: function.__code__.co_argcount]

        @functools.wraps(function)
        def checked(*args: P.args, **keywords: P.kwargs) -> R:
            for name, value in (*zip(positional, args, strict=False), *keywords.items()):
                if name not in _DATA and holds_one(value):
                    raise kind(f"{name} was given {ADVICE}")
            return function(*args, **keywords)

        return checked

    return decorate
