"""The option `classes`: the caller's classes, in place of those that a file holds or names."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from ironpickle._base.errors import SchemaError

Classes: TypeAlias = type | Iterable[type] | Mapping[str, type]

_MOST_NAMES = 20


class Replacements:
    def __init__(self, classes: Classes) -> None:
        """A stored name is "Net", or with its module "models.Net"."""
        listed = [classes] if isinstance(classes, type) else classes
        named = listed.items() if isinstance(listed, Mapping) else [(None, it) for it in listed]
        self._by_name: dict[str, type] = {}
        for name, cls in named:
            if not isinstance(cls, type) or not isinstance(name, str | None):
                raise TypeError(
                    "classes is a list of classes, or a dict from stored names to them."
                )
            if self._by_name.setdefault(name or cls.__qualname__, cls) is not cls:
                raise ValueError(
                    f"two classes are named {cls.__qualname__!r}. Pass a dict, with each stored "
                    "name after its module's."
                )
        self._classes = list(self._by_name.values())
        # For each name that has been used, the module of the class that it was used for.
        self._homes: dict[str, str] = {}
        self._passed_over: dict[str, None] = {}

    def has(self, cls: type) -> bool:
        return any(cls is one for one in self._classes)

    def for_carried(self, module: str, qualname: str) -> type | None:
        """For a class whose definition is in the file."""
        if cls := self._take(f"{module}.{qualname}", module) or self._take(qualname, module):
            return cls
        owner, _, name = qualname.rpartition(".")
        outer = self._by_name.get(f"{module}.{owner}") or self._by_name.get(owner)
        if outer and isinstance(inner := getattr(outer, name, None), type):
            self._classes.append(inner)
            return inner
        self._passed_over[f"{module}.{qualname}"] = None
        return None

    def for_imported(self, module: str, qualname: str) -> type | None:
        """A bare name will not do here: the caller's `Linear` is not meant for torch's."""
        is_same = getattr(self._by_name.get(qualname), "__module__", None) == module
        return self._take(qualname if is_same else f"{module}.{qualname}", module)

    def require_used(self) -> None:
        """Otherwise the objects would have the old class, and the caller would not know."""
        if unused := [name for name in self._by_name if name not in self._homes]:
            held = ", ".join(list(self._passed_over)[:_MOST_NAMES])
            raise SchemaError(
                f"the file has no class named {unused[0]!r}. Give the name that it has there, as "
                f"in classes={{'module.Name': cls}}." + (f" It holds: {held}" if held else "")
            )

    def _take(self, name: str, module: str) -> type | None:
        if name not in self._by_name:
            return None
        if (home := self._homes.setdefault(name, module)) != module:
            raise SchemaError(
                f"the file has a class {name!r} in both {home!r} and {module!r}. Choose one, as in "
                f"classes={{{f'{home}.{name}'!r}: cls}}."
            )
        return self._by_name[name]
