"""Compiled modules that travel: pybind11's, nanobind's, Cython's, f2py's or any other.

A module is *listed* if `sys.modules` has it. Those of `load_inline` are not, so no name leads to
them: the sender finds them among the collector's objects, and a pickle refers to them by digest.

A process can run several builds of a module that has only functions. One with classes is *sole*:
binding libraries keep a table of C++ types for the whole process, in which a second build would
get the first one's classes.
"""

import dataclasses
import gc
import sys
import types
from collections.abc import Iterator, Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from typing import Any, ClassVar, Literal

from ironpickle import _native
from ironpickle._base import origins
from ironpickle._base.envelope import Call
from ironpickle._base.errors import IncompatibleError
from ironpickle._base.rebuilders import make, rebuilder
from ironpickle._base.stored_names import stored_as
from ironpickle._carried import finder, libraries, python_abi
from ironpickle._carried.imports import is_within
from ironpickle._carried.libraries import Library


@dataclasses.dataclass(eq=False)
class Extension:
    kind: ClassVar[Literal["extension"]] = "extension"
    name: str
    library: Library
    # The Python that it was built for: see `python_abi.py`.
    python: str = ""
    is_sole: bool = True
    # The modules whose objects it holds.
    needs: Sequence[str] = ()
    module: types.ModuleType | None = None
    # A file of this process's own that has the same build.
    own_file: str | None = None

    @property
    def digest(self) -> str:
        return self.library.digest

    @property
    def size(self) -> int:
        return self.library.size

    @property
    def is_cythons(self) -> bool:
        return b"__pyx_" in self.library.contents

    def calls(self) -> list[Call]:
        details = self.python, self.is_sole, [*self.needs]
        return [*self.library.calls(), Call(make, "extension", self.name, self.digest, *details)]

    def spec(self) -> ModuleSpec:
        spec = ModuleSpec(self.name, _Loader(self), origin=self.own_file)
        spec.has_location = True
        return spec

    def is_in_use(self) -> bool:
        return sys.modules.get(self.name) in (None, self.module)

    def start_afresh(self) -> None:
        """A Cython module keeps what it has imported, and runs only once. So a new copy runs."""
        if self.module is not None and self.is_cythons:
            copy = _native.keep_in_memory(self.name, self.library.open().read_bytes())
            self.module, self.own_file = None, copy


# By name, and then by digest. A module is never unloaded, so what is known of it stays true.
_builds: dict[str, dict[str, Extension]] = {}
_by_module: dict[types.ModuleType, Extension] = {}


def is_compiled(module: object) -> bool:
    spec = finder.spec_of(module)
    return spec is not None and isinstance(spec.loader, ExtensionFileLoader)


def of_module(module: types.ModuleType) -> Extension:
    if known := _by_module.get(module):
        return known
    spec: Any = finder.spec_of(module)
    extension = of_file(spec.name, spec.origin)
    _adopt(extension, module)
    extension.is_sole, extension.needs = _is_sole(module), _homes_in(module, extension.is_cythons)
    return extension


def of_file(name: str, path: str) -> Extension:
    library = libraries.at(path)
    new = Extension(name, library, python_abi.of_file(path))
    return _builds.setdefault(name, {}).setdefault(library.digest, new)


def _adopt(extension: Extension, module: types.ModuleType) -> None:
    extension.module = extension.module or module
    _by_module[module] = extension


def _is_sole(module: types.ModuleType) -> bool:
    """A submodule counts too: pybind11 would add the second build's functions to the first's."""
    homes = [
        one.__module__ if isinstance(one, type) else one.__name__
        for one in vars(module).values()
        if isinstance(one, type | types.ModuleType)
    ]
    last = module.__name__.rpartition(".")[2]
    is_swigs = any(name.endswith("_swigregister") for name in vars(module))
    return is_swigs or any(is_within(str(home), module.__name__) or home == last for home in homes)


def _homes_in(module: types.ModuleType, is_cythons: bool) -> list[str]:
    homes = {
        one.__name__ if isinstance(one, types.ModuleType) else getattr(one, "__module__", None)
        for name, one in vars(module).items()
        if not name.startswith("__") and (callable(one) or isinstance(one, types.ModuleType))
    }
    # A constant does not know where it is from. Another module has it under the same name.
    constants = {
        name: one
        for name, one in vars(module).items()
        if name[0] != "_" and not (callable(one) or isinstance(one, types.ModuleType))
    }
    for name, other in list(sys.modules.items()) if constants and is_cythons else ():
        if (spec := finder.spec_of(other)) and origins.is_users_spec(spec):
            theirs = vars(other)
            if any(theirs.get(k, theirs) is one for k, one in constants.items()):
                homes.add(name)
    listed = (one for one in homes if one != "__main__" and finder.spec_of(sys.modules.get(one)))  # type: ignore[arg-type]
    return sorted(str(one) for one in listed if not is_within(str(one), module.__name__))


# Modules that `sys.modules` lacks.

_unlisted: list[types.ModuleType] = []
_loads_when_searched = 0


def loaded_modules() -> Iterator[types.ModuleType]:
    """Every compiled module, the listed ones first. The search for the others takes a while."""
    yield from filter(is_compiled, list(sys.modules.values()))
    yield from _unlisted_modules()


def modules_named(name: str) -> Iterator[types.ModuleType]:
    """The unlisted compiled modules whose functions and classes have this `__module__`."""
    if name in _aliases:
        yield _aliases[name]
    known = [one.module for one in _builds.get(name, {}).values() if one.module]
    yield from (one for one in known if one is not sys.modules.get(name))
    yield from (one for one in _unlisted_modules() if one.__name__ == name and one not in known)


def _unlisted_modules() -> list[types.ModuleType]:
    global _unlisted, _loads_when_searched
    if _loads_when_searched != (loads := _native.library_loads()):
        modules = (one for one in gc.get_objects() if type(one) is types.ModuleType)
        _unlisted, _loads_when_searched = list(filter(is_compiled, modules)), loads
    return [one for one in _unlisted if sys.modules.get(one.__name__) is not one]


# The receiver.

_aliases: dict[str, types.ModuleType] = {}


class _Loader(ExtensionFileLoader):
    def __init__(self, extension: Extension) -> None:
        super().__init__(extension.name, extension.own_file or "")
        self._extension = extension

    def create_module(self, spec: ModuleSpec) -> types.ModuleType:
        extension = self._extension
        if extension.module is not None:
            spec.origin = extension.module.__file__
            return extension.module
        # pybind11 remembers a module by its name, and would give the earlier build again.
        is_taken = b"pybind11" in extension.library.contents and any(_running_builds(extension))
        alias = f"build_{extension.digest[-12:]}.{self.name}" if is_taken else self.name
        spec.origin = self.path = extension.own_file or str(extension.library.open())
        self._spec = ModuleSpec(alias, self, origin=self.path) if is_taken else spec
        try:
            return super().create_module(self._spec)
        except (ImportError, SystemError) as error:  # Such as for a slot of a later Python's.
            raise self._failure(error) from error

    def exec_module(self, module: types.ModuleType) -> None:
        if self._extension.module is not None:
            return _list_submodules_of(module)
        spec, module.__spec__ = module.__spec__, self._spec
        try:
            super().exec_module(module)
        except ImportError as error:
            raise self._failure(error) from error
        module.__spec__, module.__name__ = spec, self.name
        if self._spec.name != self.name:
            _aliases[self._spec.name] = module
        return _adopt(self._extension, module)

    def _failure(self, error: Exception) -> Exception:
        if isinstance(error, ModuleNotFoundError):
            return error
        if "already registered" in str(error):
            return IncompatibleError(
                f"the module {self.name!r} has a class that another build has registered here "
                f"({error}), so the two cannot live in one process. Use a new worker."
            )
        return IncompatibleError(
            f"the module {self.name!r} arrived, and could not be imported: {error}. Use the "
            "sender's Python version, and install the modules that it imports."
        )


def _list_submodules_of(module: types.ModuleType) -> None:
    """Its first run has put them in `sys.modules`, and they were withdrawn with its package."""
    for one in vars(module).values():
        if type(one) is types.ModuleType and one.__name__.startswith(f"{module.__name__}."):
            sys.modules[one.__name__] = one
            _list_submodules_of(one)


def _running_builds(extension: Extension) -> list[types.ModuleType]:
    """The modules of its name, but for one that an interrupted load of this parcel has left."""
    listed, library = sys.modules.get(extension.name), extension.library
    modules = [*filter(is_compiled, [listed]), *modules_named(extension.name)]
    copy = str(library.path) if library.is_copy else None
    return [one for one in modules if one and one.__file__ != copy]


@rebuilder("extension")
def _receive(name: str, digest: str, python: str, is_sole: bool, needs: Sequence[str]) -> Extension:
    new = Extension(name, libraries.by_digest[digest], python, is_sole, needs)
    if digest not in _builds.get(name, ()):
        python_abi.require(name, python, new.library.contents)
        # A package may have a module for each CPU, and choose. So those are checked as they load.
        if "." not in name:
            _native.check_library(new.library.contents, f"the module {name!r}")
    with finder.finder.lock:
        known = _builds.get(name, {}).get(digest)
        if known is None or not (known.module or known.own_file):
            _compare_with_own(known or new)
        return _builds.setdefault(name, {}).setdefault(digest, new)


def _compare_with_own(extension: Extension) -> None:
    """Takes this process's own module or file, if that is the same build."""
    name, others = extension.name, []
    for module in _running_builds(extension):
        if module not in _by_module and _is_at(extension, str(module.__file__)):
            return _adopt(extension, module)
        others.append((module.__file__, _is_sole(module)))
    # A carried package hides the process's own, with all that is in it.
    if not finder.is_offered(name.rpartition(".")[0]) and (own := finder.locate(name)):
        if isinstance(own.loader, ExtensionFileLoader) and _is_at(extension, str(own.origin)):
            extension.own_file = own.origin
        elif own.origin is not None:
            others.append((own.origin, extension.is_sole))
    for path, is_sole in others:
        if is_sole:
            raise IncompatibleError(
                f"the data carries the module {name!r} with digest {extension.digest}, and this "
                f"process has another build under that name, from {path}. It has classes, so the "
                "two cannot live in one process: install the sender's build, or use a worker that "
                "has none."
            )
    return None


def _is_at(extension: Extension, path: str) -> bool:
    """Format 1 borrowed nothing, so the same files may have had another digest there."""
    return libraries.digest_at(Path(path)) == extension.digest or (
        not extension.library.borrowed
        and Path(path).exists()
        and _native.running_file(path) in (None, Path(path).resolve())
        and _native.pack_library(Path(path).resolve(), None)[0] == extension.digest
    )


@rebuilder("extension.offer")
def _offer(name: str, digest: str) -> None:
    """Makes it the module of that name."""
    extension = _builds[name][digest]
    with finder.finder.lock:
        if finder.finder.offers.get(name) is not extension and not finder.is_echo(name, digest):
            finder.make_offer(extension, sys.modules.get(name) is extension.module)


@rebuilder("extension.module")
def _module_of(name: str, digest: str) -> types.ModuleType:
    """For one that is not listed."""
    extension = _builds[name][digest]
    with finder.finder.lock:
        return extension.module or finder.run(extension.spec(), is_listed=False)


@stored_as("extension")
def receive(name: str, digest: str, contents: bytes) -> None:
    """Format 1 has this one call for a module."""
    libraries.receive(name, digest, contents)
    _receive(name, digest, "", True, ())
    _offer(name, digest)
    finder.find(name)
