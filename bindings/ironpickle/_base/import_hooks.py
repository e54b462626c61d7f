"""Changes a library's module as soon as it is imported, without importing it."""

import importlib
import importlib.abc
import importlib.machinery
import sys
import types
from collections.abc import Callable, Collection, Sequence


class ImportWatcher(importlib.abc.MetaPathFinder):
    """Calls `action` for each of these modules: now if it is imported, or else once it is."""

    def __init__(self, names: Collection[str], action: Callable[[types.ModuleType], None]) -> None:
        self._names, self._action = names, action
        for name in names:
            if sys.modules.get(name) is not None:
                action(importlib.import_module(name))  # Waits, if another thread is importing it.
        sys.meta_path.insert(0, self)

    def stop(self) -> None:
        self._names = ()
        sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in self._names:
            return None
        others = [finder for finder in sys.meta_path if finder is not self]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self)
        return spec


class _Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, watcher: ImportWatcher) -> None:
        super().__init__(name, path)
        self._watcher = watcher

    def exec_module(self, module: types.ModuleType) -> None:
        super().exec_module(module)
        if self.name in self._watcher._names:
            self._watcher._action(module)
