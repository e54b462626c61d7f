"""A set of addresses or offsets."""

import bisect


class Ranges:
    """Each range leaves out its end. Those that touch are joined."""

    def __init__(self) -> None:
        self._edges: list[int] = []  # Sorted starts and ends, in turn.

    def __bool__(self) -> bool:
        return bool(self._edges)

    def add(self, start: int, end: int) -> None:
        first, last = bisect.bisect_left(self._edges, start), bisect.bisect(self._edges, end)
        self._edges[first:last] = [start] * (first % 2 == 0) + [end] * (last % 2 == 0)

    def overlaps(self, start: int, end: int) -> bool:
        first = bisect.bisect(self._edges, start)
        return first % 2 == 1 or bisect.bisect_left(self._edges, end) != first

    def missing(self, start: int, end: int) -> list[tuple[int, int]]:
        """The parts of that range that are not in the set."""
        first, last = bisect.bisect(self._edges, start), bisect.bisect_left(self._edges, end)
        edges = [start] * (first % 2 == 0) + self._edges[first:last] + [end] * (last % 2 == 0)
        return list(zip(edges[::2], edges[1::2], strict=True))
