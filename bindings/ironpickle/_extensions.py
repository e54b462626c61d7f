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

from ironpickle import _native, _rebuild
from ironpickle._envelope import Call
from ironpickle._errors import IncompatibleError, SaveError


@dataclasses.dataclass(frozen=True)
class _Package:
    digest: str
    contents: bytes


# A module is never unloaded, so what is known of its build stays true.
_builds: dict[str, _Package] = {}
_by_value: set[str] = set()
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
    _by_value.update(inside)


def unregister_pickle_by_value(module: types.ModuleType) -> None:
    """Undoes `register_pickle_by_value`."""
    if not _is_extension(module):
        cloudpickle.unregister_pickle_by_value(module)
    elif module.__name__ not in _by_value:
        raise ValueError(f"{module} is not registered for pickle by value")
    _by_value.difference_update(_within.pop(module.__name__, [module.__name__]))


def list_registry_pickle_by_value() -> set[str]:
    """The names of the modules that travel by value."""
    return {*cloudpickle.list_registry_pickle_by_value(), *_by_value}


def owner_of(module: object) -> str | None:
    """The travelling extension that is this module, or that made it as a submodule."""
    while _by_value and isinstance(module, str) and module:
        if module in _by_value:
            return module
        module = module.rpartition(".")[0]
    return None


def find(module: str, qualname: str) -> Any:
    found = sys.modules.get(module) or importlib.import_module(module)
    return functools.reduce(getattr, qualname.split("."), found) if qualname else found


class Needs:
    """The travelling extensions that one dump refers to."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def is_empty(self) -> bool:
        return not self.names

    def reduce(self, obj: object) -> Any:
        """Refers by name to a travelling extension, or to its class or function. Otherwise None."""
        if not _by_value:
            return None
        if isinstance(obj, types.ModuleType):
            module, qualname = obj.__name__, ""
        elif callable(obj):
            module = getattr(obj, "__module__", "")
            # A pybind11 function's qualified name is that of a hidden record.
            qualname = getattr(
                obj,
                "__name__" if isinstance(obj, types.BuiltinFunctionType) else "__qualname__",
                "",
            )
        else:
            return None
        if not self._need(module):
            return None
        try:
            return (
                (_rebuild.attribute, (module, qualname)) if find(module, qualname) is obj else None
            )
        except (AttributeError, ImportError):
            return None

    def add_homes_of(self, bound_classes: list[type]) -> list[str]:
        """Returns their modules, whether those travel or not."""
        modules = list(dict.fromkeys(cls.__module__ for cls in bound_classes))
        for module in modules:
            self._need(module)
        return modules

    def prelude(self, bound_classes: list[type], sent: set[str] | None) -> list[Call]:
        """The calls that must come before the native graph loads. Those `sent` are there."""
        modules = self.add_homes_of(bound_classes)
        new = self.names - (sent or set())
        # In the order of their import here, since one may import another.
        names = [name for name in list(sys.modules) if name in new] if new else []
        carried = [
            Call(_rebuild.extension, name, _builds[name].digest, _builds[name].contents)
            for name in names
        ]
        return carried + [Call(_rebuild.attribute, module) for module in modules]

    def _need(self, module: object) -> bool:
        if owner := owner_of(module):
            self.names.add(owner)
        return owner is not None


def receive(name: str, digest: str, contents: bytes) -> None:
    """Makes the module importable here, unless this process has that very build already."""
    module = sys.modules.get(name) or _import_installed(name, digest)
    if module is None:
        _import_carried(name, _Package(digest, contents))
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


def _import_carried(name: str, package: _Package) -> None:
    path = str(_native.load_extension(name, package.digest, package.contents))
    loader = importlib.machinery.ExtensionFileLoader(name, path)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=path)
    spec.has_location = True
    try:
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
    except ImportError as error:
        sys.modules.pop(name, None)
        raise IncompatibleError(
            f"the module {name!r} arrived, and could not be imported: {error}. Use the sender's "
            "Python version, and install the modules that it imports."
        ) from error
    # It has no file here, so it must travel on by value, and back.
    _builds[name] = package
    _by_value.add(name)


def _other_build(name: str, digest: str, path: object) -> IncompatibleError:
    return IncompatibleError(
        f"the data carries the module {name!r} with digest {digest}, and this process has another "
        f"build under that name, from {path}. Python can hold only one: install the sender's "
        "build, or use a worker that has none."
    )


def _is_extension(module: object) -> bool:
    spec = vars(module).get("__spec__") if isinstance(module, types.ModuleType) else None
    return isinstance(getattr(spec, "loader", None), importlib.machinery.ExtensionFileLoader)


def _build_of(module: types.ModuleType) -> _Package:
    if module.__name__ not in _builds:
        path = Path(str(module.__file__)).resolve()
        if f" {path} (deleted)\n" in Path("/proc/self/maps").read_text(errors="surrogateescape"):
            raise SaveError(
                f"the file of {module.__name__!r} has been rebuilt or deleted since its import, "
                "so the running build cannot be read. Start Python again."
            )
        _builds[module.__name__] = _Package(*_native.pack_extension(path))
    return _builds[module.__name__]
