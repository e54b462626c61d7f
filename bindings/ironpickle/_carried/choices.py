"""Which modules travel: those that the user has chosen, and those that no worker could import.

No worker could import a module if a new interpreter with this `sys.path` would not find it by its
name. A module that came in a message travels on, since this process may have no file of it.
"""

import functools
import os
import sys
import types
from collections.abc import Callable, Iterable
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, Self

import cloudpickle

from ironpickle._base import origins, stock, tasks, working_folder
from ironpickle._base.errors import SaveError
from ironpickle._base.stored_names import public
from ironpickle._carried import extensions, finder, folders
from ironpickle._carried.extensions import Extension
from ironpickle._carried.imports import is_among, is_within, prefixes_of
from ironpickle._carried.sources import Source
from ironpickle._carried.stamps import Stamps

Module = Source | Extension

_NEVER = frozenset({"", "__main__", "__mp_main__", "__worker__", "ironpickle"})


class Carried:
    """What `carry` returns. The modules travel until `remove()`, or until its `with` ends."""

    def __init__(self, names: frozenset[str] | None, data: tuple[str, ...] = ()) -> None:
        self._names, self._data = names, data

    def remove(self) -> None:
        """Undoes that call of `carry`."""
        global chosen
        chosen = tuple(one for one in chosen if one is not self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def __repr__(self) -> str:
        names = "the user's own modules" if self._names is None else ", ".join(sorted(self._names))
        return f"<ironpickle {'carries' if self in chosen else 'no longer carries'} {names}>"


chosen: tuple[Carried, ...] = ()
# Top-level packages that are installed, which nothing need be asked about.
_installed: set[str] = set(_NEVER)
# The user's modules that `carry` has found imported, and their files as they were then.
_seen: dict[str, tuple[ModuleSpec, Stamps]] = {}


@public
def carry(*modules: types.ModuleType | str, data: Iterable[str] = ()) -> Carried:
    """Makes these modules and packages travel with the messages that need them.

    With none given, all of your own do: those of neither the standard library nor an installed
    distribution. `data` has globs of other files inside the packages, such as `"**/*.json"`.
    """
    patterns = tuple(map(_as_pattern, [data] if isinstance(data, str | os.PathLike) else data))
    specs = list(map(_spec_to_carry, modules))
    places = [Path(one) for spec in specs for one in spec.submodule_search_locations or ()]
    for pattern in patterns if specs else ():
        if not any(any(folders.matches_in(place, [pattern])) for place in places):
            raise ValueError(
                f"no file in {', '.join(spec.name for spec in specs)} matches {pattern!r}. A "
                "pattern starts in a package's own folder, and '**/' reaches those inside it."
            )
    for name, module in list(sys.modules.items()):
        spec = finder.spec_of(module)
        is_new = _seen.get(name, [None])[0] is not spec
        if spec and spec.origin and is_new and origins.is_users_spec(spec):
            _seen[name] = spec, Stamps(Path(spec.origin))
    for spec in specs:  # A compiled module is read now, since its file may be rebuilt later.
        for module in _compiled_within(spec.name):
            extensions.of_module(module)
    return _choose(Carried(frozenset(spec.name for spec in specs) or None, patterns))


def was_edited(spec: ModuleSpec) -> bool:
    """Whether the file of an imported module is known to have changed since."""
    seen, stamps = _seen.get(spec.name, (None, Stamps()))
    return seen is spec and not stamps.are_the_same()


def _choose(choice: Carried) -> Carried:
    global chosen
    chosen = *chosen, choice
    _installed.intersection_update(_NEVER)
    return choice


def _as_pattern(given: Any) -> str:
    pattern: str = os.fspath(given)
    if not pattern or pattern.startswith("/") or ".." in Path(pattern).parts:
        raise ValueError(
            f"the pattern {pattern!r} is not inside a package. Write it from the package's own "
            "folder, as in 'data/*.json'."
        )
    return pattern


def _spec_to_carry(module: object) -> ModuleSpec:
    if not isinstance(module, types.ModuleType | str):
        raise TypeError(f"carry takes modules or their names, and got a {type(module).__name__}.")
    name = module if isinstance(module, str) else module.__name__
    spec = finder.spec_of(sys.modules.get(name)) or finder.locate(name)
    if name.partition(".")[0] in _NEVER or (spec and origins.is_standard_spec(spec)):
        raise ValueError(f"{name!r} needs no carrying. Pass the modules that a worker lacks.")
    if isinstance(module, types.ModuleType) and sys.modules.get(name) is not module:
        raise ValueError(f"{name!r} is not in sys.modules, so it travels already. Leave it out.")
    if spec is None:
        raise ValueError(f"no module is named {name!r}. Pass a name that `import` would take.")
    if not (isinstance(spec.loader, ExtensionFileLoader) or folders.has_files(spec)):
        raise ValueError(f"{name!r} has no source file. Pass it to register_pickle_by_value.")
    return spec


def _compiled_within(package: str) -> list[types.ModuleType]:
    return [
        module
        for name, module in list(sys.modules.items())
        if is_within(name, package) and extensions.is_compiled(module) and module.__name__ == name
    ]


# cloudpickle's functions, which take compiled modules too.

_registered: dict[str, Carried] = {}


@public
def register_pickle_by_value(module: types.ModuleType) -> None:
    """Makes a module travel with the objects that need it, to workers that lack it.

    For an extension module, this is `carry`. For any other, it is cloudpickle's function; the
    imported extension modules inside a package travel too.
    """
    if not extensions.is_compiled(module):
        cloudpickle.register_pickle_by_value(module)
    inside = _compiled_within(module.__name__)
    if extensions.is_compiled(module) and module not in inside:
        raise ValueError(f"{module} is not in sys.modules. Import it by its name first.")
    if earlier := _registered.pop(module.__name__, None):
        earlier.remove()
    if inside:
        _registered[module.__name__] = carry(*inside)


@public
def unregister_pickle_by_value(module: types.ModuleType) -> None:
    """Undoes `register_pickle_by_value`."""
    name = module.__name__
    if not extensions.is_compiled(module):
        cloudpickle.unregister_pickle_by_value(module)
    elif name not in _registered_names():
        raise ValueError(f"{module} is not registered for pickle by value")
    if earlier := _registered.pop(name, None):
        earlier.remove()
    for key, choice in list(_registered.items()):
        if choice._names and name in choice._names:  # It was registered with its package.
            choice.remove()
            _registered[key] = _choose(Carried(choice._names - {name}))


@public
def list_registry_pickle_by_value() -> set[str]:
    """The names of the modules that `register_pickle_by_value` has made travel."""
    return {*cloudpickle.list_registry_pickle_by_value(), *_registered_names()}


def _registered_names() -> set[str]:
    return {name for choice in _registered.values() for name in choice._names or ()}


def is_settled(name: str) -> bool:
    """Whether it is known at once that nothing travels for this name."""
    return name.partition(".")[0] in _installed and not finder.is_offered(name)


class Search:
    """It looks at each module's files once, so it serves one message."""

    def __init__(self) -> None:
        self._found: dict[str, Module | None] = {}

    def modules_for(self, name: str) -> list[Module]:
        """What must travel so that the receiver can import that name, the outermost first."""
        found: list[Module] = []
        for prefix in prefixes_of(name):
            if is_settled(name) or (found and isinstance(found[-1], Extension)):
                break
            if prefix not in self._found:
                self._found[prefix] = _module_at(prefix, found[-1] if found else None)
            found += filter(None, [self._found[prefix]])
        return found


def _module_at(name: str, around: Any) -> Module | None:
    offer: Any = finder.finder.offers.get(name)
    if offer is not None and offer.is_in_use():
        return offer  # type: ignore[no-any-return]
    if offer is not None and not tasks.is_worker():  # Its user has edited or replaced it.
        finder.finder.offers.pop(name, None)
    module = sys.modules.get(name)
    spec = finder.spec_of(module)
    if around is not None:
        if spec is not None:
            return _read(spec) if extensions.is_compiled(module) else None
        return (
            _if_readable(extensions.of_file, name, around.compiled[name])
            if name in around.compiled
            else None
        )

    if module is None and chosen:
        spec = finder.locate(name)
    if spec is None or spec.name != name:
        return None
    is_users = origins.is_users_spec(spec)
    choices = [one for one in chosen if (is_users if one._names is None else name in one._names)]
    if choices:
        return _read(spec, sorted({pattern for one in choices for pattern in one._data}))
    if is_users and module is not None and not _would_be_found(spec):
        is_copied = not (stock.goes_by_reference(module) or extensions.is_compiled(module))
        return None if is_copied or _was_overwritten(spec) else _if_readable(_read, spec)
    named = (other for one in chosen for other in one._names or ())
    if not is_users and spec.origin and not any(is_within(other, name) for other in named):
        _installed.add(name)
    return None


def _read(spec: ModuleSpec, data: Iterable[str] = ()) -> Module | None:
    if not isinstance(spec.loader, ExtensionFileLoader):
        return folders.read(spec, list(data)) if folders.has_files(spec) else None
    if spec.name in sys.modules:
        return extensions.of_module(sys.modules[spec.name])
    return extensions.of_file(spec.name, str(spec.origin))


def _if_readable(read: Callable[..., Module | None], *args: object) -> Module | None:
    """Otherwise it goes by its name, as with cloudpickle: a forked worker has it anyway."""
    try:
        return read(*args)
    except SaveError:
        return None


def _was_overwritten(spec: ModuleSpec) -> bool:
    """A generator may write each module to one file, which then has only the last one's text."""
    specs = (finder.spec_of(one) for one in reversed(list(sys.modules.values())))
    last = next((one for one in specs if one and one.origin == spec.origin), spec)
    return spec.origin is not None and last.name != spec.name


def _would_be_found(spec: ModuleSpec) -> bool:
    return _is_found(spec.name, spec.origin, tuple(sys.path), working_folder.current())


@functools.lru_cache(4096)
def _is_found(name: str, origin: str | None, *_: object) -> bool:
    """A relative entry of `sys.path` moves with a `chdir`, which is no request to send what was
    imported before it. So the folders in which the process may have started count too."""
    found = [finder.locate(name)]
    if "." not in name:
        notebooks = getattr(sys.modules["__main__"], "_dh", ())
        folders = [working_folder.FIRST, os.environ.get("PWD", ""), *map(str, notebooks)]
        relative = [one for one in sys.path if not str(one).startswith("/")]
        places = (str(Path(folder, one)) for folder in folders if folder for one in relative)
        found += [PathFinder.find_spec(name, [place]) for place in places]
    return _resolved(origin) in (_resolved(one.origin) for one in found if one)


def _resolved(origin: str | None) -> Path | None:
    return Path(origin).resolve() if origin else None


def is_chosen(name: str, must_be_imported: bool) -> bool:
    """For a name that code only mentions, which may be no module at all."""
    top = name.partition(".")[0]
    return finder.is_offered(name) or any(
        top in sys.modules or not must_be_imported
        if one._names is None
        else is_among(name, one._names)
        for one in chosen
    )


def all_chosen() -> list[str]:
    """For code that computes the name of what it imports."""
    names = {*finder.finder.offers}
    for one in chosen:
        names.update(one._names if one._names is not None else list(sys.modules))
    return sorted(names)
