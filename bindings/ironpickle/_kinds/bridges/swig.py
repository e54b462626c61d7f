"""SWIG's objects. A proxy keeps its C++ object in the attribute `this`; with -builtin it is one.

A class has pickle support only if its interface file adds some. A `__setstate__` there usually
calls `self.__init__`, which in a subclass is another constructor, with other parameters.
"""

import contextlib
import ctypes
import re
from typing import Any

from ironpickle import _native
from ironpickle._base.errors import LoadError, SaveError
from ironpickle._base.mixed_errors import also
from ironpickle._base.rebuilders import finish, rebuilder
from ironpickle._kinds import subclasses
from ironpickle._kinds.bridges import exports, memory, wrapped
from ironpickle._reducing import steps
from ironpickle._reducing.dispatch import PICKLING, pickles_itself
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step


def refuse_pointer(pointer: Any, session: Session) -> Any:
    """It is the `this` of a class with no pickle support, or a pointer that has no class."""
    found = re.search(r"of type '(.*?)'", repr(pointer))
    kind = found[1] if found else "void *"
    raise also(SaveError, TypeError)(
        f"cannot save SWIG's raw pointer at value: it is the address of a C++ object ({kind}). Say "
        "how to build the class that holds it, with ironpickle.register(TheClass, lambda obj: "
        "(TheClass, (its, constructor, arguments)))."
    )


def reduce_variables(variables: Any, session: Session) -> Any:
    return exports.in_compiled_module(variables, "SWIG's table of global variables")


def reduce_instance(obj: Any, session: Session) -> Any:
    cls = type(obj)
    base = wrapped.base_of(cls)
    if base is None:
        return NotImplemented
    has_reduction = pickles_itself(cls, object, PICKLING[:2])
    if _native.is_compiled(base) and not has_reduction and not hasattr(cls, "__setstate__"):
        raise wrapped.lacks_state(cls, base)
    if (
        not wrapped.is_users_subclass(cls, base)
        or pickles_itself(cls, base, (*PICKLING[:2], "__setstate__"))
        or not (has_reduction or hasattr(base, "__setstate__"))
    ):
        return NotImplemented
    reduced = obj.__reduce_ex__(max(session.destination.protocol, 2))
    if not isinstance(reduced, tuple):
        return reduced
    wrapped.require_whole(cls, reduced)
    make, args, state, items, pairs, setter = steps.padded(reduced)
    left: set[str] = set()
    code = getattr(getattr(base, "__setstate__", None), "__code__", None)
    if state is not None and setter is None and code and "__init__" in code.co_names:
        left = subclasses.left_to_constructor(obj, base, reduced, session)
        reduced = make, args, ("swig.state", base, state, bool(left)), items, pairs, finish
    reduced = subclasses.extend(obj, base, reduced, session, left=left)
    checks = [Step(finish, obj, ("swig.director", base))] if _is_director(obj, base) else []
    return steps.followed_by(obj, reduced, checks)


@rebuilder("swig.state")
def _set_state(obj: Any, base: Any, state: object, needs_own: bool) -> None:
    """The subclass's constructor runs, as under pickle, only if it gets no arguments to mistake
    for its own, or if it makes an attribute that could not travel."""

    def construct(*args: Any, **keywords: Any) -> None:
        is_own = needs_own or (not args and not keywords and subclasses.accepts(own, ()))
        (own if is_own else base.__init__)(obj, *args, **keywords)

    own = type(obj).__init__
    vars(obj)["__init__"] = construct
    try:
        base.__setstate__(obj, state)
    finally:
        vars(obj).pop("__init__", None)


def _is_director(obj: Any, base: type) -> bool:
    """Whether its C++ object calls Python's overrides, as the name in its `type_info` shows."""
    with contextlib.suppress(AttributeError, TypeError):
        if "__disown__" in vars(base) and (address := int(obj.this)):
            info = memory.word_at(memory.word_at(address) - memory.WORD)
            name = memory.word_at(info + memory.WORD) if info else 0
            return bool(name) and b"SwigDirector_" in ctypes.string_at(name)
    return False


@rebuilder("swig.director")
def _require_director(obj: Any, base: type) -> None:
    if not _is_director(obj, base):
        native = wrapped.name_of(base)
        raise LoadError(
            f"the pickle support of {native} makes an object that would not call the overrides of "
            f"{type(obj).__name__}. Give the sender a reducer that calls its constructor, with "
            f"ironpickle.register({native}, lambda obj: ({native}, (its, constructor, arguments)))."
        )
