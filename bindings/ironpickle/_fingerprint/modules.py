"""Whose a module is, which decides how its functions and classes count.

Those of a *library*, the standard one or an installed distribution, count by their names and its
version. All others are the user's own, and are looked into, since a name says nothing of an edit.
"""

import importlib
import importlib.util
import sys
import types
from importlib.machinery import ModuleSpec

from ironpickle._base import distributions, origins
from ironpickle._base.errors import SaveError
from ironpickle._carried import choices, finder
from ironpickle._carried.imports import prefixes_of
from ironpickle._carried.sources import Source
from ironpickle._carried.unpacking import ALONE
from ironpickle._fingerprint import releases
from ironpickle._fingerprint.outline import Outline, value

MAIN = "__main__", "__mp_main__"


class Modules:
    """What one pass has found out."""

    def __init__(self) -> None:
        self._libraries: dict[str, Outline | None] = {}
        self._data: dict[str, object] = {}
        self._search = choices.Search()
        self.has_imported = False

    def library_of(self, name: object) -> Outline | None:
        """The name and version of the library that has this module, which need not be imported."""
        if type(name) is not str:
            return None
        if name not in self._libraries:
            found = _library_of(name)
            carried = [one.digest for one in self._carried_with(name)] if found else ()
            self._libraries[name] = value(b"library", *found, *carried) if found else None
        return self._libraries[name]

    def data_of(self, name: object) -> object:
        """The files that `carry` has been told belong to the user's package."""
        if type(name) is not str:
            return ()
        if name not in self._data:
            sources = [one for one in self._carried_with(name) if isinstance(one, Source)]
            files = sorted(file for one in sources for file in one.files.items())
            self._data[name] = tuple(
                file for file in files if file[0] != ALONE and not file[0].endswith((".py", ".pyi"))
            )
        return self._data[name]

    def _carried_with(self, name: str) -> list[choices.Module]:
        return self._search.modules_for(name) if choices.is_chosen(name, False) else []

    def imported(self, name: str) -> types.ModuleType | None:
        """One of the user's, or None if there is none. Its file may differ from what runs, so only
        the module itself will do, and it is imported if it must be."""
        if name not in sys.modules:
            try:
                importlib.import_module(name)
            except ModuleNotFoundError as error:
                if error.name not in prefixes_of(name):
                    raise _cannot_import(name, error) from error
                return None
            except (Exception, SystemExit) as error:
                raise _cannot_import(name, error) from error
            self.has_imported = True
        return sys.modules.get(name)


def _cannot_import(name: str, error: BaseException) -> SaveError:
    return SaveError(
        f"cannot fingerprint a function: it imports your module {name!r}, and that fails with "
        f"{type(error).__name__}: {error}. Mend the module, or pass in what the function needs."
    )


def _library_of(name: str) -> tuple[object, ...] | None:
    package = name.partition(".")[0]
    spec = None if package in MAIN else _spec_of(package)
    if spec is None:
        return None
    if origins.is_standard_spec(spec):
        return "python", *sys.version_info[:2]
    if origins.is_users_spec(spec) and package != "ironpickle":
        return None
    for one in (name, package):
        if (provided := distributions.provider_of(one)) and (owner := provided[1]):
            return releases.of(owner)
    return (package,) if package == "ironpickle" else None


def _spec_of(package: str) -> ModuleSpec | None:
    if package in sys.modules:
        return finder.spec_of(sys.modules[package])
    try:
        return importlib.util.find_spec(package)
    except Exception:  # Any finder may be on the path.
        return None
