"""What only an annotation, a bound or an alias names. It must not fail a dump.

Nearly all of it can be saved, so the first pass takes it all. Only after a failure is each part
tried alone. A library's class or module is guarded, as the receiver may not have that library.
Anything else keeps its identity in the message, and so cannot be loaded apart from it.
"""

import itertools
import types
import typing
from collections.abc import Callable
from typing import Any

from ironpickle._base import origins, stock
from ironpickle._kinds import trials
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step

_CONSTANTS = type(None), bool, int, float, str, bytes, types.EllipsisType


def may_go(value: object, session: Session) -> bool:
    if session.lessons.doubts_optional_parts or isinstance(session, trials.Trial):
        return trials.can_save(value, session)
    session.lessons.has_optional_parts = True
    return True


def table(
    named: dict[Any, Any], session: Session, spare_for: Callable[[Any], object] | None = None
) -> Any:
    """What to write so that a dict arrives. An entry that cannot is missing, or has its spare."""
    kept = {stock.copied(name): one for name, one in named.items() if may_go(one, session)}
    if not any(map(_needs_import, kept.values())):
        return kept
    entries: list[object] = []
    for name, one in kept.items():
        spare = [(name, spare_for(name))] if spare_for else []
        pairs = [(name, one)]
        # A chain of its own: it may be written while an earlier guard waits for its class.
        is_guarded = _needs_import(one)
        entries.append(
            trials.guarded(pairs, spare, session, trials.Chain()) if is_guarded else pairs
        )
    return Step(dict, Step(itertools.chain, *entries))


def _needs_import(value: object) -> bool:
    """Whether it is made of types alone, which may be pickled apart, and one is not standard."""
    parts, found = [value], False
    for part in parts:
        if issubclass(type(part), type | types.ModuleType):
            home = part.__module__ if isinstance(part, type) else getattr(part, "__name__", None)
            found |= not origins.is_standard(home) and stock.goes_by_reference(part)
        elif type(part) in (list, tuple):
            parts += typing.cast("list[object]", part)
        elif (origin := typing.get_origin(part)) is not None:
            parts += [origin, *typing.get_args(part)]
        elif type(part) not in _CONSTANTS and type(part).__module__ != "typing":
            return False
        if len(parts) > 1000:  # A list may hold itself.
            return False
    return found
