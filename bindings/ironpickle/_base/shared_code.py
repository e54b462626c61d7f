"""Two loads of a function share its code object, which saves most of a small message's time.

A compiler that keeps its results with the code object must end that sharing.
"""

from collections.abc import Callable
from types import CodeType

from ironpickle import _native

_MOST_RECENT = 1024
_LARGEST_RECENT = 1 << 14

# A worker gets the same functions with task after task, and may free them in between. So the latest
# are kept for `unpickling.cpp`, each with the name that `linecache` has its text under, if any.
recent: dict[bytes, tuple[CodeType, str | None]] = {}
_copy: Callable[[CodeType], CodeType] | None = None


def keep(marshalled: bytes, code: CodeType, file: str | None) -> None:
    if len(marshalled) <= _LARGEST_RECENT:
        if len(recent) >= _MOST_RECENT:
            recent.clear()
        recent[marshalled] = code, file
    if _copy:
        recent.clear()


def for_one_load(code: CodeType) -> CodeType:
    return _copy(code) if _copy else code


def stop(copy: Callable[[CodeType], CodeType]) -> None:
    """From now on each load gets what this function makes of the shared code."""
    global _copy
    _copy = copy
    recent.clear()


_native.upcalls.recent_code = recent
