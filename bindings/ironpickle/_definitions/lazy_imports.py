"""Python 3.15's `lazy import`. One that has not happened yet stays lazy, so that neither end needs
a module that the code never uses."""

import contextlib
import sys
import types
from collections.abc import Iterable
from typing import Any

from ironpickle._base import stock, versions
from ironpickle._base.envelope import Call
from ironpickle._base.rebuilders import made, make, rebuilder
from ironpickle._carried.imports import Imports, Statement
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session


def is_pending(obj: object) -> bool:
    return type(obj) in versions.LAZY_IMPORT


def read(scope: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Those of the globals that exist."""
    found = {name: scope[name] for name in names if name in scope}
    return {name: _settled(one) for name, one in found.items()} if versions.LAZY_IMPORT else found


def _settled(obj: Any) -> Any:
    """What it stands for, if that module is here already. The module may have to go by value."""
    if is_pending(obj):
        module = versions.target_of(obj)[0]
        if module in sys.modules or module.partition(".")[0] in stock.by_value_modules:
            with contextlib.suppress(Exception):
                return obj.resolve()
    return obj


@reducer(*versions.LAZY_IMPORT)
def _reduce_import(lazy: object, session: Session) -> Any:
    module, attribute = versions.target_of(lazy)
    session.manifest.add_code(Imports((Statement(module, (attribute,)),)), None, ())
    return made("lazy_import", stock.copied(module), stock.copied(attribute))


@rebuilder("lazy_import")
def _rebuild_import(module: str, attribute: str) -> Any:
    versions.require((3, 15), f"a lazy import of {module}")
    statements = {"": f"import {module}", ".": f"import {module} as _"}
    scope: dict[str, Any] = {}
    exec("lazy " + statements.get(attribute, f"from {module} import {attribute} as _"), scope)
    return _settled(scope["_" if attribute else module.partition(".")[0]])


def submodules_in(variables: dict[str, Any], words: tuple[str, ...]) -> list[object]:
    """`lazy import xml.dom` binds only `xml`. These declare again the ones that the words reach."""
    if not versions.LAZY_IMPORT:
        return []
    declared = vars(sys)["lazy_modules"]
    found: dict[str, None] = {}
    for one in variables.values():
        if is_pending(one):
            module, attribute = versions.target_of(one)
            parts = {"": module.split(".")[:1], ".": [module]}.get(attribute, [module, attribute])
            parents = [".".join(parts)]
        else:
            parents = [one.__name__] if type(one) is types.ModuleType else []
        for parent in parents:
            own = getattr(sys.modules.get(parent), "__dict__", {})
            for word in words:
                name = f"{parent}.{word}"
                is_awaited = name in declared and word not in own
                if is_awaited or name in sys.modules:
                    parents.append(name)
                    if is_awaited or is_pending(one):
                        found[name] = None
    return [Call(make, "lazy_import", name, "") for name in found]
