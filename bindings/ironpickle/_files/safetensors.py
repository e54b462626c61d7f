"""Converts between archives and safetensors files.

The safetensors library checks each file that is read. The values are moved here: its NumPy side
cannot read the kinds of float8, and it writes only to a path of its own, which is neither synced
nor streamed. A file is the size of a JSON header in 8 bytes, that header, and the tensors in a row.
"""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import numpy
import safetensors
from numpy.typing import NDArray

from ironpickle import _native
from ironpickle._base.errors import CorruptError, LoadError, SaveError, SchemaError
from ironpickle._base.progress import Report
from ironpickle._files import saving
from ironpickle._files.archive import Archive, TensorInfo

# In the order in which the library writes tensors: the widest first, which keeps them all aligned.
_DTYPES = {
    "U64": "uint64",
    "I64": "int64",
    "F64": "float64",
    "C64": "complex64",
    "F32": "float32",
    "U32": "uint32",
    "I32": "int32",
    "BF16": "bfloat16",
    "F16": "float16",
    "U16": "uint16",
    "I16": "int16",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "I8": "int8",
    "U8": "uint8",
    "BOOL": "bool",
}
_CODES = {name: code for code, name in _DTYPES.items()}
_LARGEST_HEADER = 100_000_000
_NOTE = "safetensors"


class Contents(NamedTuple):
    tensors: dict[str, NDArray[Any]]
    metadata: dict[str, str] | None


def is_safetensors(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


def read(source: Path, report: Report) -> Contents:
    with source.open("rb") as file:
        layouts, metadata = _checked_header(source)
        if not os.path.samestat(os.fstat(file.fileno()), source.stat()):
            raise LoadError(f"{str(source)!r} was replaced while it was read. Convert it again.")
        file.seek(8 + int.from_bytes(file.read(8), "little"))
        tensors = {}
        for done, (name, (dtype, shape)) in enumerate(layouts.items()):
            report(done / len(layouts))
            try:
                tensors[name] = array = numpy.empty(shape, getattr(ml_dtypes, dtype, dtype))
            except ValueError as error:
                raise _unreadable(source, name, f"NumPy cannot hold its shape ({error})") from error
            if file.readinto(_bytes_of(array)) != array.nbytes:
                raise CorruptError(
                    f"{str(source)!r} was cut short while it was read. Get it again."
                )
    return Contents(tensors, metadata)


def _checked_header(source: Path) -> tuple[dict[str, tuple[str, list[int]]], Any]:
    """Each tensor's dtype and shape, in the order of their bytes, and the metadata."""
    try:
        with safetensors.safe_open(source, "numpy") as file:
            slices = {name: file.get_slice(name) for name in file.offset_keys()}
            stored = {name: (one.get_dtype(), one.get_shape()) for name, one in slices.items()}
            metadata = file.metadata()
    except safetensors.SafetensorError as error:
        if "unknown variant" in str(error):
            raise SchemaError(
                f"{str(source)!r} has a dtype that is not known here: {error}. Cast it to one of "
                "those with the library that wrote it."
            ) from error
        raise CorruptError(
            f"safetensors cannot read {str(source)!r}: {error}. Get it again."
        ) from error
    for name, (code, _) in stored.items():
        if code not in _DTYPES:
            raise _unreadable(source, name, f"an archive has no dtype for {code}")
        if not name:
            raise _unreadable(source, name, "a tensor in an archive needs a name")
    return {name: (_DTYPES[code], shape) for name, (code, shape) in stored.items()}, metadata


def _unreadable(source: Path, name: str, cause: str) -> SchemaError:
    return SchemaError(
        f"cannot convert the tensor {name!r} of {str(source)!r}: {cause}. Change it, or leave it "
        "out, with the library that wrote the file."
    )


def to_archive(contents: Contents, target: Path, overwrite: bool, report: Report) -> None:
    notes = [(_NOTE, json.dumps(contents.metadata))]
    options = _native.SaveOptions(None, overwrite)
    saving.sealed(contents.tensors, options, notes).write_to_path(target, options, report)


def from_archive(archive: Archive, target: Path, overwrite: bool, report: Report) -> None:
    """Only the tensors go, one at a time, and tied ones become separate."""
    infos = {name: _writable(name, archive.tensors.info(name)) for name in archive.tensors}
    if not infos:
        raise SaveError("this archive has no tensors, and safetensors holds nothing else.")
    ranks = {dtype: rank for rank, dtype in enumerate(_CODES)}
    names = sorted(infos, key=lambda name: (ranks[infos[name].dtype], name))
    header = _header({name: infos[name] for name in names}, _metadata_of(archive))

    def parts() -> Iterator[bytes | memoryview]:
        yield len(header).to_bytes(8, "little") + header
        for done, name in enumerate(names):
            report(done / len(names))
            yield _bytes_of(numpy.asarray(archive.tensors[name], order="C"))

    _native.publish_parts(target, parts(), overwrite)


def _writable(name: str, info: TensorInfo) -> TensorInfo:
    if info.dtype not in _CODES:
        cause = f"it has no dtype for {info.dtype}"
    elif name == "__metadata__":
        cause = "it keeps that name for itself"
    elif name.encode(errors="replace").decode() != name:
        cause = "its names are UTF-8"
    else:
        return info
    raise SaveError(
        f"safetensors cannot hold the tensor {name!r}: {cause}. Save those that you want in a "
        "dict, and convert that."
    )


def _metadata_of(archive: Archive) -> dict[str, str] | None:
    for note in archive._handle.file.notes(_NOTE):
        try:
            metadata = json.loads(note)
            for key, value in (metadata or {}).items():
                (key + value).encode()
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise CorruptError(
                "the archive's safetensors metadata is damaged. Get the file again."
            ) from error
        return None if metadata is None else dict(metadata or {})
    return None


def _header(infos: Mapping[str, TensorInfo], metadata: dict[str, str] | None) -> bytes:
    entries: dict[str, object] = {} if metadata is None else {"__metadata__": metadata}
    end = 0
    for name, info in infos.items():
        start, end = end, end + info.size
        entries[name] = {
            "dtype": _CODES[info.dtype],
            "shape": info.shape,
            "data_offsets": [start, end],
        }
    text = json.dumps(entries, ensure_ascii=False, separators=(",", ":")).encode()
    if len(text) > _LARGEST_HEADER:
        raise SaveError(
            "the names of these tensors take over 100 MB, which safetensors does not read. "
            "Save fewer in each file."
        )
    return text + b" " * (-len(text) % 8)


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(numpy.uint8).data
