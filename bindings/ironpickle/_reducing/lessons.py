"""What a pass has learnt too late for itself, and the next pass over the same value must know."""

import dataclasses
from typing import Any

from ironpickle import _native
from ironpickle._base.ranges import Ranges
from ironpickle._reducing.owned import Home


@dataclasses.dataclass
class Lessons:
    """Each table is by id, and keeps its objects alive."""

    # Of reducers that must be called only once: the object, the reducer and its result.
    results: dict[int, tuple[object, Any, Any]] = dataclasses.field(default_factory=dict)
    # Objects that go as the receiver's own, with the arguments of `owned.refer_to`.
    borrowed: dict[int, tuple[object, Home, dict[str, object]]] = dataclasses.field(
        default_factory=dict
    )
    # Of `targets.py`: all that were met, and those known to be alive there.
    targets: dict[int, object] = dataclasses.field(default_factory=dict)
    alive: set[int] = dataclasses.field(default_factory=set)
    # The targets that go in place of their proxies. None until a pass has found all the others.
    proxied: set[int] | None = None
    # Whether reducers make new targets in each pass, so that no id is ever known.
    has_fresh_targets: bool = False
    # Of `_definitions/optional.py`: whether a pass has taken any, and whether it then failed.
    has_optional_parts: bool = False
    doubts_optional_parts: bool = False
    # What such a part holds, and the rest of the message too.
    needed_anyway: dict[int, object] = dataclasses.field(default_factory=dict)
    # The last native graph that was wrong about its weak pointers or its parts of objects.
    graph: _native.Dump | None = None
    # Of `_kinds/bridges/memory.py`: the memory that the value owns. None until it is needed.
    owners: Any = None
    # Of `_base/internals.py`: the adapters that have failed, and why.
    unknown_frameworks: dict[str, str] = dataclasses.field(default_factory=dict)
    # Memory that changed after a reducer had handed it over.
    scratch: Ranges = dataclasses.field(default_factory=Ranges)
