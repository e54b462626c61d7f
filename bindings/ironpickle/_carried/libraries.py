"""A shared library that is no plugin, with its private libraries, as one parcel.

What it links is sorted as for a plugin (`plugins/packer.hpp`), with one more group. A library of an
installed distribution, such as libtorch, is *borrowed*: it stays behind, and the receiver imports
that package, or loads its own copy of that file, before it opens the parcel.
"""

import ctypes
import dataclasses
import importlib
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from ironpickle import _native
from ironpickle._base import adapters, origins
from ironpickle._base.envelope import Call
from ironpickle._base.errors import IncompatibleError, LoadError, SaveError
from ironpickle._base.rebuilders import make, rebuilder
from ironpickle._carried.stamps import Stamps

# conda and builds from source keep a framework's libraries outside its package.
_FRAMEWORKS = {
    "torch": re.compile(r"lib(torch|c10)(_\w+)?\.so"),
    "paddle": re.compile(r"lib(paddle|phi)(_\w+)?\.so"),
    "tensorflow": re.compile(r"libtensorflow_\w+\.so"),
}
# A GPU's driver and toolkit belong to the machine, though they lie outside the system's folders.
_OF_THE_GPU = re.compile(r"/usr/local/(cuda|nvidia)|/opt/rocm|.*/lib(cuda\.so|nvidia-)")


class Borrowed(NamedTuple):
    link: str
    # What to import for it, if anything.
    package: str
    # Its path inside site-packages, if it is there.
    place: str
    # The sender's version of the package, if that is a framework.
    version: str


@dataclasses.dataclass(eq=False)
class Library:
    kind: ClassVar[Literal["library"]] = "library"
    name: str
    digest: str
    contents: bytes
    borrowed: Sequence[Borrowed] = ()
    # What it registers with its framework as it is opened: see `operators.py`.
    operators: Sequence[str] = ()
    # Where it runs in this process, and whether that is from the bytes of a message.
    path: Path | None = None
    is_copy: bool = False

    @property
    def size(self) -> int:
        return len(self.contents)

    @property
    def framework(self) -> str | None:
        """The one whose operators it may define."""
        return next((one.package for one in self.borrowed if one.package in adapters.NAMES), None)

    @property
    def words(self) -> list[str]:
        """Those by which code reaches its operators."""
        return list(dict.fromkeys(one.partition("::")[0] for one in self.operators))

    def calls(self) -> list[Call]:
        details = [*map(tuple, self.borrowed)], [*self.operators]
        return [Call(make, "library", self.name, self.digest, self.contents, *details)]

    def borrow(self) -> None:
        for one in self.borrowed:
            _borrow(one, self.name)

    def open(self) -> Path:
        if self.path is None:
            self.borrow()
            self.path = self._running_twin() or self._open_copy()
            _running[os.fspath(self.path)] = self
        return self.path

    def has_defined_operators(self) -> bool:
        """Whether some library or other has registered one of them in this process."""
        return bool(self.operators) and any(map(self._adapter().is_defined, self.operators))

    def other_build(self) -> IncompatibleError:
        names = [one for one in self.operators if self._adapter().is_defined(one)]
        return IncompatibleError(
            f"the data carries {self.name!r}, which defines {', '.join(names[:5])}, and this "
            f"process has that from another build. {self.framework} can register an operator only "
            "once, so the two cannot live in one process. Use a new worker, or give the new "
            "build's operators other names."
        )

    def _adapter(self) -> Any:
        return adapters.load(str(self.framework)).operators

    def _running_twin(self) -> Path | None:
        """A worker on the sender's machine may have opened the very same file."""
        if not self.has_defined_operators():
            return None
        same = (one for one in linking(str(self.framework)) if one.name == self.name)
        if twin := next((one for one in same if digest_at(one) == self.digest), None):
            return twin
        raise self.other_build()

    def _open_copy(self) -> Path:
        path = _native.load_library(self.name, self.digest, self.contents)
        self.is_copy = True
        if self.operators:
            self._adapter().register(path)
        return path


# A library is never unloaded, so what is known of one that runs stays true.
_running: dict[str, Library] = {}
_idle: dict[Path, tuple[Stamps, Library]] = {}
by_digest: dict[str, Library] = {}


def at(path: str | Path) -> Library:
    """The parcel of a library that the process has opened by that path, or else of that file."""
    if known := _running.get(os.fspath(path)):
        return known
    file = _native.running_file(path)
    if file is None:
        stamps, library = _idle.get(Path(path), (None, None))
        if not (library and stamps and stamps.are_surely_the_same()):
            stamps = Stamps()
            _idle[Path(path)] = stamps, (library := _pack(Path(path).resolve(), stamps))
        return library
    library = _pack(file, Stamps())
    library = _running[os.fspath(path)] = by_digest.setdefault(library.digest, library)
    library.path = library.path or file
    return library


def digest_at(path: Path) -> str | None:
    """None if it cannot be read, as when it has been rebuilt since it was opened."""
    try:
        return _files_at(_native.running_file(path) or path.resolve(), Stamps())[0]
    except SaveError:
        return None


def _pack(file: Path, stamps: Stamps) -> Library:
    library = Library(file.name, *_files_at(file, stamps))
    if library.framework and library.framework in sys.modules:
        library.operators = library._adapter().defined_in(library.contents)
    return library


def _files_at(file: Path, stamps: Stamps) -> tuple[str, bytes, list[Borrowed]]:
    borrowed: list[Borrowed] = []
    home = origins.place_in_distribution(file)

    def stays(link: str, other: Path) -> bool:
        if found := _as_borrowed(link, other, home):
            borrowed.append(found)
        elif not _OF_THE_GPU.match(str(other)):
            _take(other, stamps)
            return False
        return True

    _take(file, stamps)
    try:
        return *_native.pack_library(file, stays), borrowed
    except LoadError as error:
        raise SaveError(f"cannot carry {file.name!r}: {error}") from error


def _take(file: Path, stamps: Stamps) -> None:
    if file.name.endswith(" (deleted)") and not _native.is_system_folder(file.parent):
        raise SaveError(
            f"cannot carry {file.name.removesuffix(' (deleted)')!r}: its file has been rebuilt or "
            "deleted since it was loaded, so the running build cannot be read. Start Python again."
        )
    stamps.add(file)


def _as_borrowed(link: str, file: Path, home: Path | None) -> Borrowed | None:
    """`home` is the place of the library that links it, if that is installed too."""
    place = origins.place_in_distribution(file)
    if framework := next((name for name, form in _FRAMEWORKS.items() if form.match(link)), None):
        return Borrowed(link, framework, str(place or ""), _version_of(framework))
    if place is None:
        return None
    folder = place.parts[0]
    if home is not None and (folder == home.parts[0] or folder.endswith(".libs")):
        return None
    package = folder.removesuffix(".libs")
    return Borrowed(link, package if package in sys.modules else "", str(place), "")


def _version_of(package: str) -> str:
    return ".".join(str(getattr(sys.modules.get(package), "__version__", "")).split(".")[:2])


def _borrow(one: Borrowed, user: str) -> None:
    if one.package:
        importlib.import_module(one.package)
    if one.version and one.version != (ours := _version_of(one.package)):
        raise IncompatibleError(
            f"{user!r} was built against {one.package} {one.version}, and this process has {ours}, "
            f"whose C++ interface differs. Install {one.package} {one.version} here, or build it "
            f"against {ours}."
        )
    if not _native.running_file(one.link) and (file := _find(one.place, "")):
        ctypes.CDLL(file)


@rebuilder("library")
def receive(
    name: str,
    digest: str,
    contents: bytes,
    borrowed: Sequence[Sequence[str]] = (),
    operators: Sequence[str] = (),
) -> Library:
    # A module is checked under its own name, in `extensions.py`.
    if digest not in by_digest and b"PyInit_" not in contents:
        _native.check_library(contents, f"the library {name!r}")
    library = Library(name, digest, contents, [Borrowed(*one) for one in borrowed], operators)
    return by_digest.setdefault(digest, library)


@rebuilder("library.open")
def _open(digest: str) -> str:
    return os.fspath(by_digest[digest].open())


@rebuilder("library.find")
def _find(place: str, name: str) -> str:
    """The receiver's own file at that place, or else the name, for the dynamic loader to find."""
    files = (Path(entry, place) for entry in sys.path) if place else ()
    return next((str(one.absolute()) for one in files if one.is_file()), name)


def refer_to(path: str) -> Library | Call:
    """For a library that was opened by that name or path: its parcel, if it is the user's own."""
    if is_users_path(path):
        return at(path)
    file = _native.running_file(path) or Path(path)
    place = origins.place_in_distribution(file)
    is_named_in_full = Path(path).is_absolute() and not _is_environments(file)
    return Call(make, "library.find", str(place or path * is_named_in_full), Path(path).name)


def is_users_path(path: str) -> bool:
    return path in _running or is_users(_native.running_file(path) or Path(path))


def is_users(file: Path) -> bool:
    return not (
        _native.is_system_folder(file.parent)
        or _is_environments(file)
        or _OF_THE_GPU.match(str(file))
        or origins.place_in_distribution(file)
        or any(form.match(file.name) for form in _FRAMEWORKS.values())
    )


def _is_environments(file: Path) -> bool:
    """As conda's libraries are."""
    return any(
        file.is_relative_to(Path(one, "lib").resolve()) for one in (sys.prefix, sys.base_prefix)
    )


def linking(framework: str) -> list[Path]:
    """The loaded libraries that may define its operators."""
    links = {"torch": {"libc10.so", "libtorch.so", "libtorch_cpu.so"}, "paddle": {"libpaddle.so"}}
    return _native.libraries_linking(links[framework])


def defining(symbol: str) -> list[str]:
    """The user's own loaded libraries that have it."""
    loaded = _native.libraries_linking({"libc.so.6"})
    paths = filter(is_users_path, (str(one) for one in loaded if one.name))
    return [one for one in paths if hasattr(ctypes.CDLL(one, os.RTLD_NOLOAD), symbol)]
