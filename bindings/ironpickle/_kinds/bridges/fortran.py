"""f2py's routines, Fortran 90 modules and common blocks, which all have one class."""

from typing import Any

from ironpickle._kinds.bridges import exports
from ironpickle._reducing import steps
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step


def reduce(obj: Any, session: Session) -> Any:
    """SciPy notes a routine's data type on it when it is first asked for, as the receiver's may
    not have been. The attributes of a module are its variables, which stay with the process."""
    cls, own = type(obj), vars(obj)
    found = exports.in_compiled_module(obj, "a Fortran object", lambda one: type(one) is cls)
    notes = {name: own[name] for name in own if name[0] != "_"} if "__name__" in own else {}
    added = [Step(dict.setdefault, Step(vars, obj), *note) for note in notes.items()]
    return steps.followed_by(obj, found, added)
