"""Reductions that go on after the object is made, with nothing but the standard library.

A reduction has room for one state. To do more, its state here is a tuple of steps, each of which
pickles as a call. The unpickler makes those calls in order as it builds the tuple, and the state
setter then does nothing. The object is in the memo by that time, so a step may refer to it:

    followed_by(obj, (make, args), [method(obj, "open"), *assign(obj, {"size": 2}, {})])
"""

import operator
import types
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from ironpickle._reducing.dispatch import reducer

# Values, by the descriptor that holds each: a slot, or a member of a compiled class.
Fields = dict[Any, Any]


class Step:
    """Loads as the result of a call. It may be the function or an argument of another step."""

    # A refusal's path leaves out slots with such names.
    __slots__ = ("__reduction__",)

    def __init__(self, function: Any, *args: Any) -> None:
        self.__reduction__ = function, args

    def __call__(self) -> NoReturn:
        raise TypeError("a step is callable only so that pickle takes it for a function.")


reducer(Step)(lambda step, session: step.__reduction__)


def method(obj: object, name: str, *args: Any) -> Step:
    return Step(Step(getattr, obj, name), *args)


def assign(obj: object, attributes: Mapping[str, Any], fields: Fields) -> list[Any]:
    """Steps that go around any `__setattr__` or property of the object's class."""
    if not attributes and not fields:
        return []
    own = Step(object.__getattribute__, obj, "__dict__")
    updates = [Step(dict.update, own, attributes)] if attributes else []
    updates += [method(field, "__set__", obj, value) for field, value in fields.items()]
    # The values come first, where the search for a path finds them as parts of the object.
    return [attributes, *fields.values(), *updates]


def restore(obj: object, state: Any, setter: Any = None) -> list[Any]:
    """Steps that do what the unpickler does with a reduction's state."""
    if state is None:
        return []
    if setter is not None:
        return [state, Step(setter, obj, state)]
    if hasattr(type(obj), "__setstate__"):
        return [state, method(obj, "__setstate__", state)]
    return assign_state(obj, state)


def assign_state(obj: object, state: Any) -> list[Any]:
    """For a state in the default form: attributes, or a pair of those and the slots."""
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    named = [Step(setattr, obj, name, value) for name, value in (slots or {}).items()]
    return assign(obj, attributes or {}, {}) + ([slots, *named] if named else [])


def followed_by(obj: object, reduced: tuple[Any, ...], steps: list[Any]) -> tuple[Any, ...]:
    """The steps run after the reduction's own state is set."""
    if not steps:
        return reduced
    make, args, state, items, pairs, setter = padded(reduced)
    return make, args, (*restore(obj, state, setter), *steps), items, pairs, operator.is_


def padded(reduced: tuple[Any, ...]) -> tuple[Any, ...]:
    return (*reduced, None, None, None, None)[:6]


def slots_of(obj: object, classes: Iterable[type]) -> Fields:
    """The slots that these classes declare, and that the object has filled."""
    fields = {}
    for cls in classes:
        for slot in vars(cls).values() if "__slots__" in vars(cls) else ():
            if type(slot) is types.MemberDescriptorType:
                try:
                    fields[slot] = slot.__get__(obj)
                except AttributeError:
                    continue
    return fields
