"""The libraries that ctypes and cffi have opened, and their functions, which go by name.

The manifest decides whether a library's file travels. What is added here is how it was opened. It
had RTLD_GLOBAL if the program finds its symbols, and RTLD_DEEPBIND if it prefers its own to the
program's. If it uses a symbol that none of its links has, the supplier must be opened first.
"""

import functools
import itertools
import operator
import os
import sys
from pathlib import Path
from typing import Any

from ironpickle import _native
from ironpickle._base import origins
from ironpickle._base.errors import IncompatibleError, LoadError, SaveError
from ironpickle._base.rebuilders import make, rebuilder
from ironpickle._carried.libraries import is_users_path
from ironpickle._kinds.bridges import exports, loader
from ironpickle._kinds.bridges.loader import Library
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step

# Other libraries may hide some of a global one's symbols, but hardly all of these.
_SYMBOLS_TRIED = 16
_LIBC = "libc.so.6"
_OF_THE_LINKER = "_init", "_fini", "_edata", "_end", "__bss_start"


class _Written:
    def __init__(self) -> None:
        self.steps: dict[Library, Step | None] = {}


def refer_to(library: Library | None, session: Session) -> Step | None:
    """What loads as the name of the library, which is then open. None stands for the program."""
    if library is None or not library.is_open():
        raise SaveError("cannot save a library: it has been closed. Open it again.")
    steps = session.kept(_Written).steps
    if library not in steps:
        steps[library] = None  # Two libraries may supply each other.
        try:
            steps[library] = None if library.is_interpreter() else _opening(library, session)
        except BaseException:
            del steps[library]
            raise
    return steps[library]


def _opening(library: Library, session: Session) -> Step:
    program = loader.program()
    own = (name for name in library.exported() if name not in _OF_THE_LINKER)
    tried = itertools.islice(own, _SYMBOLS_TRIED)
    witness = next((name for name in tried if program.find(name) == library.find(name) != 0), None)
    unlinked = [program.find(name) for name in library.imported() if not library.find(name)]
    contested = _contested(library, _native.library_loads())
    replaced = [program.find(name) for name, is_own in contested.items() if not is_own]
    suppliers = dict.fromkeys(filter(None, map(loader.library_at, unlinked + replaced)))
    first = tuple(filter(None, (refer_to(one, session) for one in suppliers)))
    name = session.manifest.library_at(_name_of(library))
    return Step(make, "dlopen", first, name, witness, 0 in unlinked, contested)


@functools.lru_cache(64)
def _contested(library: Library, loads: int) -> dict[str, bool]:
    """A process may replace a library's symbols for itself, as with a preloaded `malloc`."""
    found = library.contested().items()
    return {name: is_own for name, is_own in found if is_own or _is_the_users(name)}


def _name_of(library: Library) -> str:
    """Any system finds those that lie beside its C library, wherever that is."""
    path, libc = library.path(), loader.library_named(_LIBC)
    is_beside = libc and path.parent == libc.path().parent
    is_plain = is_beside and loader.library_named(path.name) == library
    return path.name if is_plain else library.name()


@rebuilder("dlopen")
def _open(
    suppliers: object, name: str, witness: str | None, is_lazy: bool, contested: dict[str, bool]
) -> str:
    """`witness` is a symbol of a library that is global."""
    program = loader.program()
    is_deep = any(is_own and program.find(symbol) for symbol, is_own in contested.items())
    mode = os.RTLD_GLOBAL * (witness is not None) | os.RTLD_DEEPBIND * is_deep
    try:
        library = loader.open_library(name, mode, is_lazy)
    except OSError as error:
        raise LoadError(
            f"the data needs the library {Path(name).name}, which cannot be opened here: "
            f"{error}. Install it, or what it needs, on this machine."
        ) from error
    here = library.contested() if is_deep else _contested(library, _native.library_loads())
    lost = {symbol for symbol, is_own in here.items() if not is_own}
    if witness and program.find(witness) != library.find(witness):
        lost.add(witness)
    for symbol in sorted(lost):
        if contested.get(symbol):
            raise IncompatibleError(
                f"the data has a library that uses its own {symbol}, as with RTLD_DEEPBIND, and "
                "here it would use this process's. Link it with -Bsymbolic, or rename that."
            )
        if symbol not in contested and _is_the_users(symbol):
            raise IncompatibleError(
                f"the data has a library that defines {symbol}, and this process would take that "
                "from another build, which is open with RTLD_GLOBAL. Use a new worker."
            )
    return name


def _is_the_users(symbol: str) -> bool:
    """Whether the program takes it from one of the user's own libraries."""
    library = loader.library_at(loader.program().find(symbol))
    return bool(library and not library.is_interpreter() and is_users_path(str(library.path())))


def symbol_at(
    address: int, session: Session, through: Library | None = None, name: object = None
) -> tuple[Step | None, str] | None:
    """The library and the name of the function there. The last two are what the caller knows."""
    holder = loader.library_at(address)
    if holder is None:
        return None
    if holder == loader.library_named("linux-vdso.so.1"):
        holder = loader.library_named(_LIBC) or holder  # It chose the kernel's function.
    if through is None or not through.is_open() or through.is_interpreter():
        through = holder
    if not isinstance(name, str) or through.find(name) != address:
        names = holder.functions_at(address)
        if not names:
            return None
        name = min(names, key=_rank)
        through = through if through.find(name) == address else holder
    return refer_to(through, session), name


def _rank(alias: str) -> tuple[Any, ...]:
    """On some CPUs memmove is the same function as memcpy, which cannot stand in for it."""
    return alias.startswith("_"), alias == "memcpy", len(alias), alias


@rebuilder("dlsym")
def address_of(library: str | None, name: str) -> int:
    opened = loader.program() if library is None else loader.library_named(library)
    if not (address := opened.find(name) if opened else 0):
        raise LoadError(
            f"the data needs the function {name}, which {library or 'this program'} lacks here. "
            "Install the version that the sender has."
        )
    return address


def after_its_package(opened: object, name: Step | None) -> object:
    """An installed package that has the library may set it up as it is imported."""
    home = exports.home_of(opened)
    if home is None or not origins.is_installed(home[0]) or origins.is_standard(home[0]):
        return name
    return Step(operator.getitem, (sys.modules[home[0]], name), 1)
