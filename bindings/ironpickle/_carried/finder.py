"""Where modules come from: the offers that messages have made, or a new interpreter's search."""

import contextlib
import functools
import importlib
import importlib.util
import itertools
import multiprocessing
import os
import sys
import threading
import types
from collections.abc import Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from typing import Any, Protocol

from ironpickle._base import stock
from ironpickle._base.stored_names import stored_as
from ironpickle._carried import editable
from ironpickle._carried.imports import is_among, is_within, prefixes_of


class Offer(Protocol):
    name: str
    # The other modules that travel with it, since it imports them.
    needs: Sequence[str]

    @property
    def kind(self) -> str: ...
    def spec(self) -> ModuleSpec: ...
    def is_in_use(self) -> bool: ...
    def start_afresh(self) -> None: ...


class _Finder:
    """It stands first in `sys.meta_path`, from the first offer on."""

    def __init__(self) -> None:
        self.offers: dict[str, Offer] = {}
        # It counts the offers that have replaced imported modules, which have these names.
        self.withdrawals = 0
        self.replaced: set[str] = set()
        # In multiprocessing's child, the globals of `__main__` that still hold parts of those.
        self.outdated: list[tuple[dict[str, Any], str, tuple[str, str]]] = []
        self.lock = threading.RLock()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if offer := self.offers.get(name):
            return offer.spec()
        # `src.project` may come without `src`.
        inside = (one for one in list(self.offers.values()) if one.name.startswith(f"{name}."))
        if any(one.kind == "source" for one in inside) and locate(name) is None:
            return ModuleSpec(name, None, is_package=True)
        return None

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        """For `importlib.metadata`, which a package may ask for its own version."""
        wanted: str = getattr(context, "name", "")
        for offer in list(self.offers.values()) if wanted else ():
            yield from editable.described(getattr(offer, "versions", {}), wanted)


finder = _Finder()
os.register_at_fork(after_in_child=lambda: setattr(finder, "lock", threading.RLock()))


# By the name and digest of each module that was sent: the id of the process that did so.
_senders: dict[tuple[str, str], int] = {}


def note_sent(name: str, digest: str) -> None:
    """A pool's worker may read files that are newer than what it runs, so it does not count."""
    if name not in finder.offers and multiprocessing.parent_process() is None:
        _senders[name, digest] = os.getpid()


def is_echo(name: str, digest: str) -> bool:
    """Whether it is this process's own module, coming back. That may have been edited since."""
    return name not in finder.offers and _senders.get((name, digest)) == os.getpid()


def make_offer(offer: Offer, keeps_imported: bool) -> None:
    """Unless it `keeps_imported`, the modules that the process has under that name are replaced."""
    if finder not in sys.meta_path:
        sys.meta_path.insert(0, finder)
    finder.offers[offer.name] = offer
    is_outdated = any(is_among(need, finder.replaced) for need in offer.needs)
    if offer.name in sys.modules and (
        not keeps_imported or (is_outdated and offer.kind == "source")
    ):
        _withdraw(offer.name)
    for name in list(finder.offers):  # An earlier version may have had other modules in it.
        if name.startswith(f"{offer.name}.") and name not in offer.needs:
            del finder.offers[name]


def cancel_offer(name: str) -> None:
    """The next import takes the process's own module."""
    if name in sys.modules:
        _withdraw(name)
    for one in [one for one in finder.offers if is_within(one, name)]:
        del finder.offers[one]


def _withdraw(changed: str) -> None:
    """The next import runs it afresh, and also the carried modules that may hold parts of it."""
    stale = [changed]
    for one in stale:
        stale += [
            name
            for name, offer in finder.offers.items()
            if name not in stale and any(is_within(need, one) for need in offer.needs)
        ]

    def is_stale(name: object) -> bool:
        return is_among(str(name), stale)

    gone = {name: sys.modules.pop(name, None) for name in list(sys.modules) if is_stale(name)}
    for name, module in gone.items():
        parent, _, last = name.rpartition(".")
        own = getattr(sys.modules.get(parent), "__dict__", {})
        if last in own and own[last] is module:  # Or `from parent import last` would find it.
            del own[last]
    for name, offer in finder.offers.items():
        if name != changed and is_stale(name):
            offer.start_afresh()
    stock.forget_classes(lambda cls: any(is_stale(base.__module__) for base in cls.__mro__))
    finder.withdrawals += 1
    finder.replaced.update(stale)
    if multiprocessing.parent_process() is not None:
        _note_outdated(gone)


def _note_outdated(modules: dict[str, Any]) -> None:
    """The globals of `__main__` that are one of the modules, or a definition of one."""
    places = {id(module): (name, "") for name, module in modules.items() if module}
    for name, module in modules.items():
        for key, one in getattr(module, "__dict__", {}).items():
            if callable(one) and getattr(one, "__module__", None) == name:
                places[id(one)] = name, key
    # In a spawned child, the script's functions have other globals than its module has.
    values = list((main := vars(sys.modules["__main__"])).values())
    values += [one for cls in values if issubclass(type(cls), type) for one in vars(cls).values()]
    scopes = [one.__globals__ for one in values if type(one) is types.FunctionType]
    for scope in [main, *[one for one in scopes if one.get("__name__") == "__mp_main__"][:1]]:
        held = [(key, places[id(one)]) for key, one in scope.items() if id(one) in places]
        finder.outdated += [(scope, key, place) for key, place in held]


def renew_main() -> None:
    """A pool's worker runs its own functions of `__main__`, and the edit must reach those too."""
    while finder.outdated:
        scope, key, place = finder.outdated.pop()
        with contextlib.suppress(AttributeError, ImportError):  # The edit has removed it.
            scope[key] = find(*place)


def is_offered(name: str) -> bool:
    return bool(finder.offers) and is_among(name, finder.offers)


@stored_as("attribute")
def find(module: str, qualname: str = "") -> Any:
    """A module, or something in it, even if the package around an offered module is not here."""
    for name in prefixes_of(module)[1:] if module not in sys.modules else ():
        if name in finder.offers and name not in sys.modules and not _imports_parent_of(name):
            with finder.lock:
                if name not in sys.modules:
                    run(finder.offers[name].spec(), is_listed=True)
    found = importlib.import_module(module)
    return functools.reduce(getattr, qualname.split("."), found) if qualname else found


def _imports_parent_of(name: str) -> bool:
    parent = name.rpartition(".")[0]
    try:
        return hasattr(importlib.import_module(parent), "__path__")
    except ModuleNotFoundError as error:
        if error.name not in prefixes_of(parent):
            raise
        return False


def run(spec: ModuleSpec, is_listed: bool) -> types.ModuleType:
    """Imports it without looking for a package around it."""
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    if is_listed:
        sys.modules[spec.name] = module
    try:
        spec.loader.exec_module(module)
    except BaseException:  # After Ctrl-C too, the next load must start afresh.
        if sys.modules.get(spec.name) is module:
            del sys.modules[spec.name]
        raise
    return module


def spec_of(module: object) -> ModuleSpec | None:
    """It asks nothing of the module, which may be lazy, or may be any object at all."""
    if not issubclass(type(module), types.ModuleType):
        return None
    spec = object.__getattribute__(module, "__dict__").get("__spec__")
    return spec if isinstance(spec, ModuleSpec) else None


def locate(name: str) -> ModuleSpec | None:
    """What a new interpreter with this `sys.path` would find. Nothing is imported."""
    parent, folders = name.rpartition(".")[0], None
    if parent:
        around = spec_of(sys.modules.get(parent))
        if around is not None:
            folders = vars(sys.modules[parent]).get("__path__")
        elif around := locate(parent):
            folders = around.submodule_search_locations
        if folders is None:
            return None
    for one in _finders_from_the_start():
        with contextlib.suppress(Exception):  # A finder may need the parent to be imported.
            if spec := one.find_spec(name, folders):
                return spec  # type: ignore[no-any-return]
    return None


def _finders_from_the_start() -> Iterable[Any]:
    """Such as an editable install's, and not pyximport's."""
    early = _modules_from_the_start()
    others = (one for one in sys.meta_path if one is not finder)
    return [one for one in others if getattr(one, "__module__", None) in early]


@functools.cache
def _modules_from_the_start() -> frozenset[str]:
    """Python moves a module to the end of `sys.modules` once it has run, and `site` runs last."""
    names = list(sys.modules) if not sys.flags.no_site else []
    early = itertools.takewhile(lambda name: name != "site", names)
    return frozenset(["_frozen_importlib", "_frozen_importlib_external", *early])
