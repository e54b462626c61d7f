"""Objects whose `__dict__` is one and the same, as in accelerate's `GradientState`.

pickle would give each a dict of its own, and they would then drift apart. Here they go on sharing
one. It is not the receiver's own `_shared_state`, since a load changes no setting of the process.
"""

from typing import Any

from ironpickle._reducing.dispatch import Family, Reducer, finder
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step, followed_by


@finder(Family.SHARED_STATE)
def _find(obj: object) -> Reducer | None:
    """That attribute is the pattern's usual name. A class may join it again by itself."""
    cls = type(obj)
    has_state = any("_shared_state" in vars(base) for base in cls.__mro__)
    if not (has_state and cls.__dictoffset__) or hasattr(cls, "__setstate__"):
        return None
    return _reduce if cls.__new__ is object.__new__ else None


def _reduce(obj: object, session: Session) -> Any:
    reduced: Any = obj.__reduce_ex__(2)
    if type(reduced[2]) is tuple:  # It has slots too.
        return NotImplemented
    return followed_by(obj, reduced[:2], [Step(object.__setattr__, obj, "__dict__", vars(obj))])
