"""`open` and `restore`."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self, TypeAlias

from numpy.typing import NDArray

from ironpickle import _adapters, _display, _native, _plain, _unpickler
from ironpickle._errors import Error, also
from ironpickle._saving import StrPath, require_path

Trust: TypeAlias = bool | str | Iterable[str] | None


class TensorInfo(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    size: int


class TypeInfo(NamedTuple):
    name: str
    python_class: str
    fields: dict[str, str]


class CodeInfo(NamedTuple):
    kind: str
    name: str
    digest: str
    size: int


class Tensors(Mapping[str, NDArray[Any]]):
    """A file's tensors by name. Each look-up reads and verifies one, into memory of its own."""

    def __init__(self, archive: "Archive") -> None:
        self._handle = archive._handle
        self._infos = {
            name: TensorInfo(dtype, shape, item * math.prod(shape))
            for name, dtype, item, shape in self._handle.file.tensors()
        }

    def info(self, name: str) -> TensorInfo:
        """Its dtype, its shape and its size in bytes. Nothing is read."""
        if name not in self._infos:
            raise also(Error, KeyError)(
                f"no tensor is named {name!r}. list(tensors) has the names."
            )
        return self._infos[name]

    def rows(self, name: str, start: int | None, stop: int | None) -> NDArray[Any]:
        """`tensors[name][start:stop]`, reading only the blocks that hold those rows."""
        shape = self.info(name).shape
        if not shape:
            raise IndexError(f"{name!r} is a scalar, and has no rows. Read tensors[name].")
        start, stop, _ = slice(start, stop).indices(shape[0])
        return self._handle.file.rows(_encoded(name), start, max(start, stop))

    def __getitem__(self, name: str) -> NDArray[Any]:
        self.info(name)
        return self._handle.file.tensor(_encoded(name))

    def __contains__(self, name: object) -> bool:
        return name in self._infos

    def __iter__(self) -> Iterator[str]:
        return iter(self._infos)

    def __len__(self) -> int:
        return len(self._infos)

    def __repr__(self) -> str:
        return _display.as_text(_display.tensor_tree("tensors", self._infos))


class _Handle:
    def __init__(self, path: StrPath) -> None:
        self.open_file: _native.Archive | None = _native.Archive(path)

    @property
    def file(self) -> _native.Archive:
        if self.open_file is None:
            raise also(Error, ValueError)("this archive is closed. Open the file again.")
        return self.open_file


class Archive:
    """An open file. Nothing in it runs until `load`, and what it returns outlives it."""

    __module__ = "ironpickle"

    def __init__(self, path: StrPath) -> None:
        require_path(path)
        self._path, self._handle = path, _Handle(path)
        self._tensors: Tensors | None = None

    @property
    def tensors(self) -> Tensors:
        if self._tensors is None:
            self._tensors = Tensors(self)
        return self._tensors

    @property
    def types(self) -> list[TypeInfo]:
        """The native types, with the fields that were stored."""
        return [TypeInfo(*one) for one in self._handle.file.types()]

    @property
    def code(self) -> list[CodeInfo]:
        """The plugins and the Python that a load would run."""
        return [CodeInfo(*one) for one in self._handle.file.code()]

    @property
    def signer(self) -> str | None:
        """The public key that has signed the file. `verify` checks the tensors against it too."""
        return self._handle.file.signer() or None

    def digest(self) -> str:
        """Identifies all the contents, for `trust`. It reads the whole file."""
        return self._handle.file.digest(None)

    def verify(self) -> None:
        """Raises CorruptError if a byte is damaged, or TrustError if the signature does not fit."""
        self._handle.file.verify(None)

    def load(
        self, *, trust: Trust = None, device: str | None = None, prefer_local_plugins: bool = False
    ) -> Any:
        """The value. `trust` is True, or the digests and public keys whose code may run.

        Without it no unpickler runs, and only plain data, tensors and local types load.
        """
        load = _native.Load.from_file(self._handle.file, _listed(trust), prefer_local_plugins)
        token = _adapters.choose_device(device)
        try:
            return finish_load(load, prefer_local_plugins)
        finally:
            _adapters.chosen_device.reset(token)

    def close(self) -> None:
        self._handle.open_file = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return _display.as_text(self._tree()) if self._handle.open_file else "<closed Archive>"

    def _repr_html_(self) -> str | None:
        return _display.as_html(self._tree()) if self._handle.open_file else None

    def _tree(self) -> _display.Tree:
        return _display.archive_tree(self, str(self._path), self._handle.file.size())


def open(path: StrPath) -> Archive:
    """Maps an archive, checks all but its tensors, and runs nothing."""
    return Archive(path)


def restore(
    path: StrPath,
    *,
    trust: Trust = None,
    device: str | None = None,
    prefer_local_plugins: bool = False,
) -> Any:
    """`open(path).load(...)`."""
    with Archive(path) as archive:
        return archive.load(trust=trust, device=device, prefer_local_plugins=prefer_local_plugins)


def finish_load(load: _native.Load, prefer_local_plugins: bool) -> Any:
    if load.has_pickle():
        return _unpickler.load_container(load, _unpickler.Options(prefer_local_plugins))
    return _plain.read(load)


def _listed(trust: Trust) -> list[str] | None:
    """None stands for everything."""
    if trust is True:
        return None
    if trust is None or trust is False:
        return []
    entries = list(trust) if isinstance(trust, Iterable) and not isinstance(trust, str) else [trust]
    if not all(isinstance(entry, str) for entry in entries):
        raise TypeError("trust is True, or a list of 'blake2b:…' digests and 'ed25519:…' keys.")
    return [entry.strip() for entry in entries]


def _encoded(name: str) -> bytes:
    return name.encode(errors="surrogateescape")
