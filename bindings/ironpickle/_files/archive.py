"""`open` and `restore`."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self, TypeAlias

from ironpickle import _native
from ironpickle._base import display, secret_keys
from ironpickle._base.display import Tree, in_units
from ironpickle._base.errors import Error, LoadError, SchemaError
from ironpickle._base.lazy_numpy import Array
from ironpickle._base.mixed_errors import also
from ironpickle._base.progress import Progress, Report, reporting
from ironpickle._base.rebuilders import Loading
from ironpickle._base.replacements import Classes, Replacements
from ironpickle._base.stored_names import public
from ironpickle._files import background, locations, plain
from ironpickle._files.locations import Location, StorageOptions, Target
from ironpickle._messages import requirements, unpickler
from ironpickle._messages.requirements import Requirement

Trust: TypeAlias = bool | str | Iterable[str] | None


@public
class TensorInfo(NamedTuple):
    """A stored tensor's dtype, its shape and its size in bytes."""

    dtype: str
    shape: tuple[int, ...]
    size: int


@public
class TypeInfo(NamedTuple):
    """A C++ type that a file holds objects of.

    `python_class` is empty unless they belong to a Python subclass. `fields` has the type of each
    stored field, by its name.
    """

    name: str
    python_class: str
    fields: dict[str, str]


@public
class CodeInfo(NamedTuple):
    """A piece of code that loading a file would run. Its size is in bytes.

    `kind` is "plugin", or "python" for the pickle, or "source", "extension" or "library" for code
    inside that pickle. A plugin's `digest` is what `trust` takes.
    """

    kind: str
    name: str
    digest: str
    size: int


class Tensors(Mapping[str, Array]):
    """A file's tensors by name. Each look-up reads and verifies that one alone."""

    def __init__(self, archive: "Archive") -> None:
        self._handle = archive._handle
        self._infos = {
            name: TensorInfo(dtype, shape, item * math.prod(shape))
            for name, dtype, item, shape in self._handle.file.tensors()
        }

    def info(self, name: str) -> TensorInfo:
        """Its dtype, its shape and its size in bytes. Nothing is read."""
        if name not in self._infos:
            if secret_keys.holds_one(name):
                raise also(Error, KeyError)(f"the name is {secret_keys.ADVICE}")
            raise also(Error, KeyError)(
                f"no tensor is named {name!r}. list(tensors) has the names."
            )
        return self._infos[name]

    def rows(self, name: str, start: int | None, stop: int | None) -> Array:
        """`tensors[name][start:stop]`, reading only the blocks that hold those rows."""
        shape = self.info(name).shape
        if not shape:
            raise IndexError(f"{name!r} is a scalar, and has no rows. Read tensors[name].")
        start, stop, _ = slice(start, stop).indices(shape[0])
        return self._handle.file.rows(_encoded(name), start, max(start, stop))

    def __getitem__(self, name: str) -> Array:
        self.info(name)
        return self._handle.file.tensor(_encoded(name))

    def __contains__(self, name: object) -> bool:
        return name in self._infos

    def __iter__(self) -> Iterator[str]:
        return iter(self._infos)

    def __len__(self) -> int:
        return len(self._infos)

    def __repr__(self) -> str:
        return display.as_text(tensor_tree("tensors", self._infos))


class _Handle:
    def __init__(self, location: Location, mmap: bool) -> None:
        background.wait_for(location)
        opened = location.open(mmap)
        self.open_file: _native.Archive | None = opened.archive
        self._close = opened.close

    def close(self) -> None:
        if self.open_file is not None:
            self.open_file = None
            self._close()

    @property
    def file(self) -> _native.Archive:
        if self.open_file is None:
            raise also(Error, ValueError)("this archive is closed. Open the file again.")
        return self.open_file


@public
class Archive:
    """An open file, from `open`. Nothing in it runs until `load`. It is a context manager."""

    @secret_keys.refused(LoadError)
    def __init__(
        self, path: Target, *, mmap: bool = False, storage_options: StorageOptions = None
    ) -> None:
        self._location = locations.of(path, storage_options, LoadError)
        self._handle = _Handle(self._location, mmap)
        self._tensors: Tensors | None = None

    @property
    def tensors(self) -> Tensors:
        """A mapping of the tensors by name, each of which is read when it is looked up."""
        if self._tensors is None:
            self._tensors = Tensors(self)
        return self._tensors

    @property
    def types(self) -> list[TypeInfo]:
        """The native types, with the fields that were stored."""
        return [TypeInfo(*one) for one in self._handle.file.types()]

    @property
    def code(self) -> list[CodeInfo]:
        """What a load would run: plugins, and a pickle with the modules and libraries in it."""
        return [CodeInfo(*one) for one in self._handle.file.code()]

    @property
    def requires(self) -> dict[str, str]:
        """The writer's version of each distribution that a load must import."""
        return requirements.versions_in(self._needed())

    @property
    def signer(self) -> str | None:
        """The public key that has signed the file. `verify` checks the tensors against it too."""
        return self._handle.file.signer() or None

    def digest(self, *, progress: Progress = None) -> str:
        """Identifies all the contents, for `trust`. It reads the whole file."""
        with reporting(progress, self._location.label("hashing")) as report:
            return self._handle.file.digest(report)

    def verify(self, *, progress: Progress = None) -> None:
        """Raises CorruptError if a byte is damaged, or TrustError if the signature does not fit."""
        with reporting(progress, self._location.label("verifying")) as report:
            self._handle.file.verify(report)

    @secret_keys.refused(LoadError)
    def load(
        self,
        key: str | None = None,
        *,
        trust: Trust = None,
        device: str | None = None,
        prefer_local_plugins: bool = False,
        classes: Classes = (),
        progress: Progress = None,
    ) -> Any:
        """The value, or with `key` that entry of a dict. Of plain data, only that entry is read.

        `trust` is True, or the digests and public keys whose code may run. Without it no unpickler
        runs, and only plain data, tensors and local types load. If it has a public key, the file
        loads only if a listed key has signed it, or its own digest is listed.

        `classes` take the place of the stored ones of the same names, and get their objects' state.
        A dict gives the stored name of each.
        """
        if key is not None and not isinstance(key, str):
            raise TypeError(f"key is a str, and not a {type(key).__name__}. Index the whole value.")
        loading, listed = Loading(prefer_local_plugins, device), _listed(trust)
        replacements = loading.replacements = Replacements(classes) if classes else None
        with reporting(progress, self._location.label("loading")) as report:
            found = () if key is None else self._read_entry(key, listed, loading, report)
            value = found[0] if found else self._read_whole(listed, loading, report)
        if replacements:
            replacements.require_used()
        return value if key is None or found else _entry_of(value, key)

    def _read_whole(self, trust: list[bytes] | None, loading: Loading, report: Report) -> Any:
        file = self._handle.file
        load = _native.Load.from_file(file, trust, loading.prefer_local_plugins, report)
        if not load.has_pickle():
            plain.require(self._needed())
        try:
            return finish_load(load, loading)
        except (AttributeError, TypeError) as error:
            if not loading.replacements:
                raise
            raise SchemaError(
                f"cannot load the file onto those classes: {error}. If one of them keeps its state "
                "in another way than the stored class did, give it a __setstate__."
            ) from error

    def _read_entry(
        self, key: str, trust: list[bytes] | None, loading: Loading, report: Report
    ) -> tuple[Any, ...]:
        """Empty if only a load of the whole value can give it."""
        entries = _native.PlainEntries.of(self._handle.file, trust or [])
        if entries is None:
            return ()
        place = _entry_of(entries.places(), key)
        return plain.read_entry(entries, place, self._needed(), loading, report)

    def close(self) -> None:
        """Closes the file. Values and tensors that were read stay valid."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return display.as_text(self._tree()) if self._handle.open_file else "<closed Archive>"

    def _repr_html_(self) -> str | None:
        return display.as_html(self._tree()) if self._handle.open_file else None

    def _needed(self) -> list[Requirement]:
        return requirements.parse(" ".join(self._handle.file.notes("requires")))

    def _tree(self) -> Tree:
        return _archive_tree(self, self._location.name, self._handle.file.size())


@public
def open(path: Target, *, mmap: bool = False, storage_options: StorageOptions = None) -> Archive:
    """Reads and checks all of an archive but its tensors, and runs nothing.

    It takes a path, an fsspec URL or a binary file object. Tensors are copied as they are asked
    for. With `mmap` they are mapped from a local file, which must then not change.
    """
    return Archive(path, mmap=mmap, storage_options=storage_options)


@public
def restore(
    path: Target,
    key: str | None = None,
    *,
    trust: Trust = None,
    device: str | None = None,
    prefer_local_plugins: bool = False,
    classes: Classes = (),
    mmap: bool = False,
    storage_options: StorageOptions = None,
    progress: Progress = None,
) -> Any:
    """Loads the value in a file: `open` and then `Archive.load`, with the options of both."""
    with Archive(path, mmap=mmap, storage_options=storage_options) as archive:
        return archive.load(
            key,
            trust=trust,
            device=device,
            prefer_local_plugins=prefer_local_plugins,
            classes=classes,
            progress=progress,
        )


def _entry_of(value: Any, key: str) -> Any:
    if not isinstance(value, Mapping):
        raise SchemaError(f"the file holds a {type(value).__name__}, and no dict. Leave out key.")
    if key not in value:
        keys = ", ".join(repr(one)[:80] for one in itertools.islice(value, 20))
        raise also(SchemaError, KeyError)(f"the file's dict has no key {key!r}. It has: {keys}")
    return value[key]


def finish_load(load: _native.Load, loading: Loading) -> Any:
    if load.has_pickle():
        return unpickler.load_container(load, loading)
    return plain.read(load, loading)


def _listed(trust: Trust) -> list[bytes] | None:
    """None stands for everything."""
    if trust is True:
        return None
    if trust is None or trust is False:
        return []
    entries = list(trust) if isinstance(trust, Iterable) and not isinstance(trust, str) else [trust]
    if not all(isinstance(entry, str) for entry in entries):
        raise TypeError("trust is True, or a list of 'blake2b:…' digests and 'ed25519:…' keys.")
    return [entry.encode(errors="ignore") for entry in entries]


def _encoded(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _archive_tree(archive: Archive, name: str, size: int) -> Tree:
    tensors = archive.tensors
    code = [
        Tree(f"{one.kind} {one.name}  {in_units(one.size)}  {one.digest}".rstrip())
        for one in archive.code
    ]
    types = [
        Tree(
            f"{one.python_class}({one.name})" if one.python_class else one.name,
            [Tree(f"{field}: {kind}") for field, kind in one.fields.items()],
        )
        for one in archive.types
    ]
    parts = [
        Tree(f"signed by {archive.signer}" if archive.signer else "not signed"),
        Tree("code" if code else "no code", code),
        *([versions_tree("requires", requires)] if (requires := archive.requires) else []),
        *([Tree("types", types)] if types else []),
        tensor_tree(f"tensors ({len(tensors)})", {name: tensors.info(name) for name in tensors}),
    ]
    return Tree(f"{name}  {in_units(size)}", parts)


def versions_tree(label: str, versions: Mapping[str, str]) -> Tree:
    return Tree(label, [Tree(f"{name} {version}".rstrip()) for name, version in versions.items()])


def tensor_tree(label: str, infos: Mapping[str, TensorInfo], depth: int = 0) -> Tree:
    groups: dict[str, dict[str, TensorInfo]] = {}
    for name, info in infos.items():
        first = name.partition(".")[0] if depth < display.DEEPEST else name
        groups.setdefault(first, {})[name[len(first) :]] = info
    children = []
    for first, group in groups.items():
        if len(group) == 1 or "" in group:
            children += [
                Tree(f"{first}{rest}  {info.dtype}{list(info.shape)}  {in_units(info.size)}")
                for rest, info in group.items()
            ]
        else:
            inner = {rest[1:]: info for rest, info in group.items()}
            children.append(tensor_tree(first, inner, depth + 1))
    return Tree(f"{label}  {in_units(sum(info.size for info in infos.values()))}", children)
