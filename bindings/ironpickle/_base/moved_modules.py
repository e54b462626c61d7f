"""Data of format 1 may refer to a function or a class by the private module that defined it then,
such as `ironpickle._saving.save`. An import of such a name gives the module that has it now."""

import importlib
import sys
import types
from importlib.machinery import ModuleSpec

from ironpickle import _native

_HOMES = {
    "_archive": "_files.archive",
    "_attributes": "_objects.attributes",
    "_classes": "_objects.classes",
    "_compiler": "_compiled.compiler",
    "_connection": "_workers.connection",
    "_containers": "_objects.containers",
    "_dispatch": "_kinds.registered",
    "_extensions": "_carried.choices",
    "_install": "_workers.install",
    "_layer": "_objects.layer",
    "_magic": "_compiled.magic",
    "_namespaces": "_objects.classes",
    "_parameters": "_files.parameters",
    "_pickler": "_messages.pickler",
    "_reduction": "_objects.reduction",
    "_saving": "_files.saving",
    "_sharing": "_workers.sharing",
    "_unpickler": "_messages.unpickler",
}


class Finder:
    """It comes last in `sys.meta_path`, so only an import that would fail reaches it."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, stored = name.partition(".")
        is_moved = package == "ironpickle" and stored in _HOMES
        return ModuleSpec(name, self) if is_moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        _native.upcalls.import_rest()
        home = _HOMES[module.__name__.partition(".")[2]]
        sys.modules[module.__name__] = importlib.import_module(f"ironpickle.{home}")
