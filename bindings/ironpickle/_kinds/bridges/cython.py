"""Cython's functions. Its classes pickle themselves, and `subclasses.py` serves a subclass."""

import operator
import sys
from typing import Any

from ironpickle._base.errors import SaveError
from ironpickle._carried import references
from ironpickle._reducing import steps
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step


def reduce_function(function: Any, session: Session) -> Any:
    if reduced := references.by_name(function, session.manifest):
        return reduced
    if "<locals>" in function.__qualname__:
        raise SaveError(
            f"cannot save the compiled closure {function.__qualname__!r} at value: Cython does not "
            "export its variables. Send a Python function that makes it on the receiver."
        )
    return NotImplemented


def reduce_fused(function: Any, session: Session) -> Any:
    """It binds itself as a method, and its versions for each type have no names in the module."""
    path, is_version, _ = function.__qualname__.partition("[")
    bound = getattr(function, "__self__", None)
    if "<locals>" in path or not (is_version or bound is not None):
        return reduce_function(function, session)
    found = operator.attrgetter(path)(sys.modules.get(function.__module__))
    if is_version:
        versions = found.__signatures__.items()
        key = next(key for key, one in versions if one.__qualname__ == function.__qualname__)
        found = Step(operator.getitem, Step(getattr, found, "__signatures__"), key)
    return (found if bound is None else steps.method(found, "__get__", bound)).__reduction__
