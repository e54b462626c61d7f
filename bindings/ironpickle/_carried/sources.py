"""A module or a package as the contents of its files. The receiver unpacks it, and imports it.

A receiver that has the same files uses its own. It must be sure that those are also what it has
imported, since a worker on the sender's machine sees each edit on disk, and still runs the old
code. So they count only if they are older than the process.
"""

import copy
import dataclasses
import functools
import hashlib
import importlib.util
import io
import os
import re
import sys
import tempfile
import types
import warnings
import zipfile
import zipimport
from collections.abc import Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from typing import ClassVar, Literal

from ironpickle import _native
from ironpickle._base.envelope import Call
from ironpickle._base.errors import CorruptError, LoadError
from ironpickle._base.rebuilders import Loading, make, rebuilder
from ironpickle._carried import finder
from ironpickle._carried.imports import File, Imports, Statement, in_file, is_within
from ironpickle._carried.stamps import Stamps

# A module that is no package has its text under this name.
ALONE = ""


@dataclasses.dataclass(eq=False)
class Source:
    kind: ClassVar[Literal["source"]] = "source"
    name: str
    # By their paths inside the package's folder.
    files: Mapping[str, bytes]
    # On the sender, the paths of the compiled modules in it, by their names.
    compiled: Mapping[str, str] = dataclasses.field(default_factory=dict)
    needs: Sequence[str] = ()
    has_arrived: bool = False
    _spec: ModuleSpec | None = None
    # Set while the receiver uses its own files.
    _own: Stamps | None = None
    _read: dict[str, File] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def digest(self) -> str:
        whole = hashlib.blake2b(digest_size=32)
        for name, contents in [(self.name, b""), *sorted(self.files.items())]:
            whole.update(os.fsencode(name) + b"\0" + len(contents).to_bytes(8, "little"))
            whole.update(contents)
        return f"blake2b:{whole.hexdigest()}"

    @property
    def size(self) -> int:
        return sum(map(len, self.files.values()))

    def calls(self) -> list[Call]:
        return [Call(make, "source", self.name, self.digest, self.files)]

    # What it imports.

    def learn_from(self, earlier: "Source") -> None:
        """So that an edit costs only the reading of the files that it has changed."""
        same = (path for path in earlier._read if self.files.get(path) == earlier.files[path])
        self._read = {path: earlier._read[path] for path in same}

    @functools.cached_property
    def imports(self) -> Imports:
        """Of all of its files, with every name in full."""
        each = [(path, self._imports_of(path).everywhere) for path in self._python_files()]
        statements = {one for path, its in each for one in self._in_full(its.statements, path)}
        texts = frozenset().union(*(its.texts for _, its in each))
        return Imports(tuple(sorted(statements)), texts, any(its.computes_names for _, its in each))

    @functools.cached_property
    def words(self) -> frozenset[str]:
        found = {
            word for path in self._python_files() for word in re.findall(rb"\w+", self.files[path])
        }
        return frozenset(map(bytes.decode, found))

    def certain_imports_of(self, module: str) -> list[Statement]:
        inside = module.removeprefix(self.name).replace(".", "/")
        for path in (f"{inside}/__init__.py"[1:], f"{inside}.py"[1:] if inside else ALONE):
            if path in self.files:
                return list(self._in_full(self._imports_of(path).certain, path))
        return []

    def _python_files(self) -> list[str]:
        return [path for path in self.files if path == ALONE or path.endswith(".py")]

    def _imports_of(self, path: str) -> File:
        if path not in self._read:
            self._read[path] = in_file(self.files[path])
        return self._read[path]

    def _in_full(self, statements: Sequence[Statement], path: str) -> Iterator[Statement]:
        folders = [self.name, *path.split("/")[:-1]]
        package = self.name.rpartition(".")[0] if path == ALONE else ".".join(folders)
        return (Statement(name, one.names) for one in statements if (name := one.target(package)))

    # On the receiver.

    def spec(self) -> ModuleSpec:
        if self._spec is None:
            self._spec = _unpack(self)
        return copy.copy(self._spec)

    def start_afresh(self) -> None:
        """Each import runs its files anyway."""

    def is_in_use(self) -> bool:
        running = finder.spec_of(sys.modules.get(self.name))
        if running is not None and running.origin != (self._spec and self._spec.origin):
            return False
        return self._own is None or self._own.are_the_same()


@rebuilder("source")
def _receive(name: str, digest: str, files: dict[str, bytes]) -> None:
    if (name, digest) in _arrived or finder.is_echo(name, digest):
        return
    source = Source(name, files, has_arrived=True)
    paths = [] if files.keys() == {ALONE} else files
    parts = [*name.split("."), *(part for path in paths for part in path.split("/"))]
    if any(part in ("", ".", "..") or "/" in part or "\0" in part for part in parts):
        raise CorruptError(f"the module {name!r} has a file outside its folder. Send it again.")
    if source.digest != digest:
        raise CorruptError(f"the module {name!r} does not match its digest. Send it again.")
    _arrived[name, digest] = source


_arrived: dict[tuple[str, str], Source] = {}


@rebuilder("source.offer", takes_loading=True)
def _offer(loading: Loading, name: str, digest: str, needs: Sequence[str]) -> None:
    """Makes it the module of that name."""
    with finder.finder.lock:
        earlier = finder.finder.offers.get(name)
        own = finder.spec_of(sys.modules.get(name)) if earlier is None else None
        if finder.is_echo(name, digest):
            return
        if loading.prefer_local_plugins and earlier is None and (own or finder.locate(name)):
            return
        source = _arrived[name, digest]
        source.needs = needs
        if earlier is source and source.is_in_use():
            return
        own = own or finder.locate(name)
        source._own = _stamps_of_same_files(source, own) if own else None
        source._spec = own if source._own else None
        is_running = earlier is None and source._own is not None and _is_running(source)
        finder.make_offer(source, keeps_imported=is_running)


def _stamps_of_same_files(source: Source, own: ModuleSpec) -> Stamps | None:
    stamps, folders = Stamps(), own.submodule_search_locations
    if (folders is None) != (ALONE in source.files):
        return None
    for path, contents in source.files.items():
        places = [Path(folder, path) for folder in folders or [str(own.origin)]]
        stamps.add(file := next(filter(Path.is_file, places), places[0]))
        try:
            if file.stat().st_size != len(contents) or file.read_bytes() != contents:
                return None
        except OSError:
            return None
    return stamps if stamps.are_older_than_this_process() else None


def _is_running(source: Source) -> bool:
    """A forked child has its parent's modules, which may be older than their files."""
    for name, module in list(sys.modules.items()):
        spec = finder.spec_of(module) if is_within(name, source.name) else None
        if spec is not None and type(spec.loader) is SourceFileLoader and spec.origin:
            try:
                with warnings.catch_warnings(action="ignore"):
                    code = spec.loader.source_to_code(Path(spec.origin).read_bytes(), spec.origin)
            except (OSError, SyntaxError):
                return False
            if not _functions_of(module, spec.origin) <= _code_in(code):
                return False
    return True


def _functions_of(module: types.ModuleType, file: str) -> set[types.CodeType]:
    values = list(vars(module).values())
    values += [one for cls in values if issubclass(type(cls), type) for one in vars(cls).values()]
    functions = (one for one in values if type(one) is types.FunctionType)
    return {one.__code__ for one in functions if one.__code__.co_filename == file}


def _code_in(code: types.CodeType) -> set[types.CodeType]:
    inner = (one for one in code.co_consts if type(one) is types.CodeType)
    return {code}.union(*map(_code_in, inner))


def _unpack(source: Source) -> ModuleSpec:
    last = source.name.rpartition(".")[2]
    if ALONE in source.files:
        files = {(main := f"{last}.py"): source.files[ALONE]}
    else:
        files = {(main := f"{last}/__init__.py"): b""}
        files |= {f"{last}/{path}": contents for path, contents in source.files.items()}
    if (cache := _native.cache_folder()) is None:
        return _in_memory(source.name, files)
    folder = cache / "sources" / source.digest[-40:]
    try:
        for path, contents in files.items():
            _store(folder / path, contents)
    except OSError:  # It is read-only, or full.
        return _in_memory(source.name, files)
    spec = importlib.util.spec_from_file_location(source.name, folder / main)
    assert spec is not None
    return spec


def _store(file: Path, contents: bytes) -> None:
    """Other processes may be storing or importing the same file."""
    if file.is_file() and file.read_bytes() == contents:
        return
    for folder in reversed(file.parents):
        if not folder.is_dir():
            folder.mkdir(0o700, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(prefix=".draft-", dir=file.parent)
    try:
        with os.fdopen(descriptor, "wb") as opened:
            opened.write(contents)
        Path(draft).replace(file)
    finally:
        Path(draft).unlink(missing_ok=True)


def _in_memory(name: str, files: dict[str, bytes]) -> ModuleSpec:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        # Python finds a folder that has no `__init__.py` only by an entry of its own.
        for folder in {str(parent) for path in files for parent in Path(path).parents[:-1]}:
            archive.mkdir(folder)
        for path, contents in files.items():
            archive.writestr(path, contents)
    spec = zipimport.zipimporter(_native.keep_in_memory(name, packed.getvalue())).find_spec(name)
    if spec is None:
        raise LoadError(
            f"cannot unpack {name!r} in memory. Set XDG_CACHE_HOME to a folder of yours."
        )
    return spec
