"""Lets a pickler's later dumps refer to the objects of its earlier ones, as pickle's do.

One unpickler reads all of those dumps, and has one memo for them. The objects of a bare pickle are
in that memo. Those of a container are in the memo of its inner unpickler. So such a message begins
by putting a list in the outer memo, at a position of its own. That list holds the message's
persistent objects, and the load adds the inner memo to its end.

A later message is always a container. It has a persistent id for each earlier object that it needs,
and its outer pickle fetches that object from one of those two places.
"""

import dataclasses
import io
import operator
import pickle
import types
from typing import Any

from ironpickle._base import stock
from ironpickle._base.envelope import Call
from ironpickle._reducing.session import Session


@dataclasses.dataclass(eq=False)
class Position:
    """Pickles as a fetch from the outer memo."""

    index: int


class Memo:
    def __init__(self) -> None:
        # By id: the list of its container if it had one, its index in that memo, and the object.
        self._written: dict[int, tuple[Position | None, int, object]] = {}
        # The last dump's list and memo. Reading a memo is slow, and most picklers dump only once.
        self._unread: tuple[Position | None, pickle.Pickler] | None = None
        self._stand_ins: dict[int, Any] | None = None
        # The positions that the dump under way uses, by index.
        self._used: dict[int, Position] = {}
        self._free = 0

    @classmethod
    def of(cls, host: Any) -> "Memo":
        """It is kept in the host's own memo, so that `clear_memo` drops it."""
        memo = (
            next((one for _, one in host.memo.copy().values() if type(one) is cls), None) or cls()
        )
        host.memo = {} if host.fast else {id(memo): (0, memo)}
        memo._read_last()
        return memo

    def _read_last(self) -> None:
        self._used.clear()
        if self._unread is None:
            return
        (home, holder), self._unread = self._unread, None
        entries = holder.memo.copy()
        self._free += len(entries) if home is None else 1
        self._written.update(
            (key, (home, *entry)) for key, entry in entries.items() if _has_identity(entry[1])
        )

    def is_primed(self) -> bool:
        """Also a pickler that has written nothing may have been given another's memo."""
        return bool(self._written)

    def begin_pass(self, session: Session) -> None:
        """Functions that share their globals here share them there, whichever dump has them."""
        if self._stand_ins is not None:
            session.begin()
            session.stand_ins = self._stand_ins

    def fetch(self, obj: object) -> object:
        """What the outer pickle holds for an object of an earlier dump. None for any other."""
        if (found := self._written.get(id(obj))) is None:
            return None
        home, index, _ = found
        if home is None:
            return self._position(index)
        inner_memo = Call(operator.getitem, self._position(home.index), -1)
        return Call(operator.getitem, inner_memo, index)

    def _position(self, index: int) -> Position:
        return self._used.setdefault(index, Position(index))

    def begin_container(
        self, outer: pickle.Pickler, persistent: list[object]
    ) -> tuple[bytes, Call]:
        """The opcodes that make the message's list, and the call that fills and returns it."""
        own = self._position(self._free)
        outer.memo = {id(one): (one.index, one) for one in self._used.values()}
        opcodes = pickle.MARK + pickle.LIST + pickle.PUT + b"%d\n" % own.index + pickle.POP
        return opcodes, Call(operator.iadd, own, persistent)

    def remember(self, session: Session, is_container: bool) -> None:
        holder = pickle.Pickler(io.BytesIO())  # The session would keep the message's bytes.
        holder.memo = session.memo
        self._unread = Position(self._free) if is_container else None, holder
        if session.begun:
            self._stand_ins = session.stand_ins


def _has_identity(obj: object) -> bool:
    """The rest is written again, so that a dump which shares nothing else can be loaded alone."""
    cls = type(obj)
    if issubclass(cls, type | types.FunctionType | types.ModuleType):
        return not stock.goes_by_reference(obj)
    return cls not in (str, bytes, types.BuiltinFunctionType)
