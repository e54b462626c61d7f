"""Changes a library's module as soon as it is imported, without importing it."""

import importlib
import importlib.abc
import importlib.machinery
import sys
import types
from collections.abc import Callable, Collection, Sequence
from typing import Any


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
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in self._names:
            return None
        others = [finder for finder in sys.meta_path if finder is not self]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _SourceLoader(spec.loader, self)
        elif spec is not None and isinstance(spec.loader, importlib.machinery.ExtensionFileLoader):
            spec.loader = _ExtensionLoader(spec.loader, self)
        return spec


class _Watching:
    def __init__(self, usual: Any, watcher: ImportWatcher) -> None:
        self.name, self.path = usual.name, usual.path
        self._usual, self._watcher = usual, watcher

    def exec_module(self, module: types.ModuleType) -> None:
        module.__loader__ = self._usual
        if module.__spec__ is not None:
            module.__spec__.loader = self._usual
        self._usual.exec_module(module)
        if self.name in self._watcher._names:
            self._watcher._action(module)


class _SourceLoader(_Watching, importlib.machinery.SourceFileLoader):  # type: ignore[misc]
    pass


class _ExtensionLoader(_Watching, importlib.machinery.ExtensionFileLoader):
    pass
