"""Objects whose `__dict__` is one and the same, as in accelerate's `GradientState`.

pickle would give each a dict of its own, and they would then drift apart. Here they go on sharing
one. It is not the receiver's own `_shared_state`, since a load changes no setting of the process.
"""

import copyreg
from typing import Any

from ironpickle._reducing.dispatch import Family, Reducer, finder
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step, followed_by


@finder(Family.SHARED_STATE)
def _find(obj: object) -> Reducer | None:
    """That attribute is the pattern's usual name."""
    cls = type(obj)
    has_state = any("_shared_state" in vars(base) for base in cls.__mro__)
    return _reduce if has_state and cls.__dictoffset__ else None


def _reduce(obj: object, session: Session) -> Any:
    reduced: Any = obj.__reduce_ex__(2)
    if reduced[0] is not vars(copyreg)["__newobj__"] or type(reduced[2]) is not dict:
        return NotImplemented
    blank = *reduced[:2], None, *reduced[3:]
    return followed_by(obj, blank, [Step(object.__setattr__, obj, "__dict__", vars(obj))])
