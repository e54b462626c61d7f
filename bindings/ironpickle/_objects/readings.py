"""Copies of container fields that are not made until they are needed.

Reading a container field gives a copy, which keeps its value when the field changes. But in
`table.rows.append(row)` nobody looks at that copy, and making it would take time in proportion to
the length. So a read gives a `Reading`, which stands for the field as it is now. It is finished,
that is, the copy is made, when somebody wants the whole of it, or if it is still alive when the
field is about to change: before an assignment, an edit, or any call into C++.
"""

import weakref
from typing import Any

from ironpickle import _native

_unread: dict[tuple[int, _native.ContainerField], "weakref.ref[Reading]"] = {}


class Reading:
    """All reads of a field between two changes share one."""

    __slots__ = ("__weakref__", "field", "owner", "result")

    def __init__(self, owner: object, field: _native.ContainerField) -> None:
        self.owner, self.field = owner, field
        self.result: Any = None

    def finish(self) -> None:
        """An error is kept for whoever wants the copy, as it concerns nobody else."""
        if self.result is not None:
            return
        try:
            result = self.field.read(self.owner).copy()
        except Exception as error:
            result = error.with_traceback(None)
        if self.result is None:  # Another thread may have been faster, and changed the field since.
            self.result = result
            _unread.pop((id(self.owner), self.field), None)

    def value(self) -> Any:
        self.finish()
        if isinstance(self.result, Exception):
            raise self.result
        return self.result


def reading_of(owner: object, field: _native.ContainerField) -> Reading:
    key, table = (id(owner), field), _unread

    def forget(dead: "weakref.ref[Reading]") -> None:
        if table.get(key) is dead:
            table.pop(key, None)

    new = Reading(owner, field)
    while (found := table.setdefault(key, mine := weakref.ref(new, forget))) is not mine:
        shared = found()
        if shared is not None and shared.result is None:
            return shared
        forget(found)
    return new


def _finish_reads(owner: object = None, field: _native.ContainerField | None = None) -> None:
    """Those of one field, or else all."""
    references = list(_unread.values()) if field is None else [_unread.get((id(owner), field))]
    for reference in references:
        if reference is not None and (reading := reference()) is not None:
            reading.finish()


_native.upcalls.unread, _native.upcalls.finish_reads = _unread, _finish_reads
