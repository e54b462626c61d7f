"""Whether the receiver will have an object anyway, such as the target of a weak reference.

Whether it is in the message is known only at the end of a pass. So the first pass says no, and
another follows if that was wrong.
"""

import enum
import logging
import types
from typing import Any

from ironpickle._base import stock
from ironpickle._reducing import owned
from ironpickle._reducing.session import Session


class _Targets:
    """Those that one pass has asked about, by id."""

    def __init__(self) -> None:
        self.alive: set[int] = set()
        self.dead: dict[int, object] = {}
        # The dead ones for which a module's own will do.
        self.may_borrow: set[int] = set()
        # The dead ones that a proxy stands for.
        self.proxied: set[int] = set()

    def has_learnt(self, session: Session) -> bool:
        if not self.dead:
            return False
        lessons, written = session.lessons, session.memo.copy()
        found = {key for key, one in self.dead.items() if id(_keeper_of(one)) in written}
        unasked = self.may_borrow - found - lessons.targets.keys()
        for key, home in owned.homes_of(unasked).items() if unasked else ():
            lessons.borrowed[key] = self.dead[key], home, {}
            found.add(key)
        # What an earlier pass found, and this one has not met, was made by a reducer.
        lessons.has_fresh_targets = not lessons.alive <= self.alive
        lessons.targets |= self.dead
        lessons.alive |= found
        if found or not self.proxied or lessons.proxied is not None:
            return bool(found)
        lessons.proxied = self.proxied
        return True


def _keeper_of(target: object) -> object:
    """An enum's members come with their class."""
    return type(target) if issubclass(type(target), enum.Enum) else target


def travels(session: Session, target: object) -> bool:
    """Whether something else in the value holds it."""
    lessons, targets, key = session.lessons, session.review(_Targets), id(target)
    if key in lessons.alive or (lessons.has_fresh_targets and key not in lessons.targets):
        targets.alive.add(key)
        return True
    targets.dead[key] = target
    return False


def is_alive(session: Session, target: Any) -> bool:
    """Whether it travels, or an imported module has it. None stands for a dead one."""
    if target is None:
        return False
    keeper = _keeper_of(target)
    if issubclass(type(keeper), type | types.FunctionType | types.ModuleType):
        return stock.goes_by_reference(keeper) or travels(session, target)
    if issubclass(type(target), logging.Logger) and owned.is_named_logger(target):
        return True
    if travels(session, target):
        return True
    if type(target).__module__ != "__main__":  # The search takes milliseconds.
        session.review(_Targets).may_borrow.add(id(target))
    return False


def replaces_its_proxy(session: Session, target: object) -> bool:
    """Pickle takes a proxy for its target. We do too if nothing else brings that, and it can go."""
    if id(target) in (session.lessons.proxied or ()):
        return True
    if target is not None and not is_alive(session, target):
        session.review(_Targets).proxied.add(id(target))
    return False
