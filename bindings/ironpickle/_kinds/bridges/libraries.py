"""The libraries that ctypes and cffi have opened, and their functions, which go by name.

The manifest decides whether a library's file travels. What is added here is how it was opened. It
had RTLD_GLOBAL if the program finds its symbols. And if it uses a symbol that none of its links
has, the library that supplies it must be opened first.
"""

import itertools
import operator
import os
import sys
from pathlib import Path
from typing import Any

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
    suppliers = dict.fromkeys(filter(None, map(loader.library_at, unlinked)))
    first = tuple(filter(None, (refer_to(one, session) for one in suppliers)))
    name = session.manifest.library_at(_name_of(library))
    return Step(make, "dlopen", first, name, witness, 0 in unlinked)


def _name_of(library: Library) -> str:
    """Any system finds those that lie beside its C library, wherever that is."""
    path, libc = library.path(), loader.library_named(_LIBC)
    is_beside = libc and path.parent == libc.path().parent
    return path.name if is_beside and loader.library_named(path.name) == library else str(path)


@rebuilder("dlopen")
def _open(suppliers: object, name: str, witness: str | None, is_lazy: bool) -> str:
    """`witness` is a symbol of a library that is global."""
    try:
        library = loader.open_library(name, witness is not None, is_lazy)
    except OSError as error:
        raise LoadError(
            f"the data needs the library {Path(name).name}, which cannot be opened here: "
            f"{error}. Install it, or what it needs, on this machine."
        ) from error
    found = loader.library_at(loader.program().find(witness)) if witness else None
    if found and found != library and all(map(_is_users, (found, library))):
        raise IncompatibleError(
            f"the data has a library that is open with RTLD_GLOBAL, and this process has another "
            f"build of it, whose {witness} would be used in place of the new one's. Use a new "
            "worker, or open the library without RTLD_GLOBAL."
        )
    return name


def _is_users(library: Library) -> bool:
    return not library.is_interpreter() and is_users_path(os.fspath(library.path()))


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
