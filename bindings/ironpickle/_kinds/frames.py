"""The frames and series of pandas, which are independent even where they share their columns.

`arrays.py` separates arrays that only share memory. But two frames may hold the very same array,
which a pickler writes once. A shallow copy of a frame's block manager has new views of its arrays.
"""

import sys
from typing import Any

from ironpickle._reducing.dispatch import Family, Reducer, finder
from ironpickle._reducing.session import Session


@finder(Family.FRAMES)
def _find_reducer(obj: object) -> Reducer | None:
    return _reduce_manager if type(obj).__module__ == "pandas.core.internals.managers" else None


def _reduce_manager(manager: Any, session: Session) -> Any:
    copy, pandas = manager.copy(deep=False), sys.modules["pandas"]
    # In pandas 2 it has the same arrays. Without copy-on-write, those frames do share their values.
    if pandas.__version__.startswith("2.") and pandas.options.mode.copy_on_write is True:
        for block in copy.blocks:
            block.values = block.values[:]
    return copy.__reduce_ex__(session.destination.protocol)
