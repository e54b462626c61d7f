"""Makes `register_pickle_by_value` in another project's copy of cloudpickle count for us."""

import contextlib
import types

from ironpickle._base import stock


class _Mirror(set[str]):
    """Stands in for a copy's registry. It lends its names to ours, and knows which those are."""

    def __init__(self, names: set[str]) -> None:
        self._lent: set[str] = set()
        for name in names:
            self.add(name)

    def add(self, name: str) -> None:
        super().add(name)
        if name not in stock.by_value_modules:
            self._lent.add(name)
            stock.by_value_modules.add(name)

    def remove(self, name: str) -> None:
        super().remove(name)
        if name in self._lent:
            self._lent.remove(name)
            stock.by_value_modules.discard(name)

    def hand_over_to(self, own: set[str]) -> None:
        stock.by_value_modules.difference_update(self._lent)
        own.clear()
        own.update(self)


def share(undo: contextlib.ExitStack, copy: types.ModuleType) -> None:
    own = vars(copy).get(stock.BY_VALUE_MODULES)
    if own is not None and own is not stock.by_value_modules:
        vars(copy)[stock.BY_VALUE_MODULES] = mirror = _Mirror(own)
        undo.callback(setattr, copy, stock.BY_VALUE_MODULES, own)
        undo.callback(mirror.hand_over_to, own)
