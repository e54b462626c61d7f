"""Extension modules that travel by value: pybind11's, nanobind's, Cython's or any other."""

import dataclasses
import functools
import importlib
import importlib.machinery
import importlib.util
import sys
import types
from pathlib import Path
from typing import Any

import cloudpickle

from ironpickle import _native
from ironpickle._base.errors import IncompatibleError, SaveError
from ironpickle._base.stored_names import stored_as


@dataclasses.dataclass(frozen=True)
class Build:
    """A module's library and its private libraries, as one package."""

    digest: str
    contents: bytes


# A module is never unloaded, so what is known of its build stays true.
builds: dict[str, Build] = {}
by_value: set[str] = set()
_within: dict[str, list[str]] = {}


def register_pickle_by_value(module: types.ModuleType) -> None:
    """Makes a module travel with the objects that need it, to workers that lack it.

    For an extension module, `dumps` carries its library and its private libraries. For any other,
    this is cloudpickle's function; the imported extension modules inside a package travel too.
    """
    if not _is_extension(module):
        cloudpickle.register_pickle_by_value(module)
    inside = [
        name
        for name, other in list(sys.modules.items())
        if f"{name}.".startswith(f"{module.__name__}.")
        and _is_extension(other)
        and other.__name__ == name
    ]
    if _is_extension(module) and module.__name__ not in inside:
        raise ValueError(f"{module} is not in sys.modules. Import it by its name first.")
    for name in inside:
        _build_of(sys.modules[name])
    _within[module.__name__] = inside
    by_value.update(inside)


def unregister_pickle_by_value(module: types.ModuleType) -> None:
    """Undoes `register_pickle_by_value`."""
    if not _is_extension(module):
        cloudpickle.unregister_pickle_by_value(module)
    elif module.__name__ not in by_value:
        raise ValueError(f"{module} is not registered for pickle by value")
    by_value.difference_update(_within.pop(module.__name__, [module.__name__]))


def list_registry_pickle_by_value() -> set[str]:
    """The names of the modules that travel by value."""
    return {*cloudpickle.list_registry_pickle_by_value(), *by_value}


def owner_of(module: object) -> str | None:
    """The travelling extension that is this module, or that made it as a submodule."""
    while by_value and isinstance(module, str) and module:
        if module in by_value:
            return module
        module = module.rpartition(".")[0]
    return None


@stored_as("attribute")
def find(module: str, qualname: str = "") -> Any:
    """A module, or something in it, even if the package around the module is not here."""
    found = sys.modules.get(module) or importlib.import_module(module)
    return functools.reduce(getattr, qualname.split("."), found) if qualname else found


@stored_as("extension")
def receive(name: str, digest: str, contents: bytes) -> None:
    """Makes the module importable here, unless this process has that very build already."""
    module = sys.modules.get(name) or _import_installed(name, digest)
    if module is None:
        _import_carried(name, Build(digest, contents))
    elif not _is_extension(module) or _build_of(module).digest != digest:
        raise _other_build(name, digest, getattr(module, "__file__", None))


def _import_installed(name: str, digest: str) -> types.ModuleType | None:
    try:
        spec = importlib.util.find_spec(name)
    except ImportError:
        return None
    if spec is None or spec.origin is None:
        return None
    if (
        not isinstance(spec.loader, importlib.machinery.ExtensionFileLoader)
        or _native.pack_extension(spec.origin)[0] != digest
    ):
        raise _other_build(name, digest, spec.origin)
    return importlib.import_module(name)


def _import_carried(name: str, package: Build) -> None:
    path = str(_native.load_extension(name, package.digest, package.contents))
    loader = importlib.machinery.ExtensionFileLoader(name, path)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=path)
    spec.has_location = True
    try:
        # It has no file here, so it must travel on by value, and back.
        builds[name] = package
        by_value.add(name)
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
    except BaseException as error:  # After Ctrl-C too, the next load must start afresh.
        sys.modules.pop(name, None)
        by_value.discard(name)
        builds.pop(name, None)
        if not isinstance(error, ImportError):
            raise
        raise IncompatibleError(
            f"the module {name!r} arrived, and could not be imported: {error}. Use the sender's "
            "Python version, and install the modules that it imports."
        ) from error


def _other_build(name: str, digest: str, path: object) -> IncompatibleError:
    return IncompatibleError(
        f"the data carries the module {name!r} with digest {digest}, and this process has another "
        f"build under that name, from {path}. Python can hold only one: install the sender's "
        "build, or use a worker that has none."
    )


def _is_extension(module: object) -> bool:
    spec = vars(module).get("__spec__") if isinstance(module, types.ModuleType) else None
    return isinstance(getattr(spec, "loader", None), importlib.machinery.ExtensionFileLoader)


def _build_of(module: types.ModuleType) -> Build:
    if module.__name__ not in builds:
        path = Path(str(module.__file__)).resolve()
        if f" {path} (deleted)\n" in Path("/proc/self/maps").read_text(errors="surrogateescape"):
            raise SaveError(
                f"the file of {module.__name__!r} has been rebuilt or deleted since its import, "
                "so the running build cannot be read. Start Python again."
            )
        builds[module.__name__] = Build(*_native.pack_extension(path))
    return builds[module.__name__]
