"""Converts between archives and safetensors files, through the safetensors library."""

import json
import mmap
import tempfile
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy
import safetensors
import safetensors.numpy

from ironpickle import _native
from ironpickle._base.errors import CorruptError, SaveError, SchemaError
from ironpickle._base.mixed_errors import also
from ironpickle._files import saving
from ironpickle._files.archive import Archive
from ironpickle._files.saving import Report

# Its NumPy interface cannot read these by itself.
_FLOAT8 = {"F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2", "F8_E8M0": "float8_e8m0fnu"}
_NOTE = "safetensors"


def is_safetensors(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


def from_safetensors(source: Path, target: Path, overwrite: bool, report: Report) -> None:
    try:
        with safetensors.safe_open(source, "numpy") as file:
            notes = [(_NOTE, json.dumps(file.metadata()))]
            names = file.offset_keys()
            dtypes = {name: file.get_slice(name).get_dtype() for name in names}
            raw = (
                dict(safetensors.deserialize(source.read_bytes()))
                if _FLOAT8.keys() & set(dtypes.values())
                else {}
            )
            tensors = {}
            for done, name in enumerate(names):
                report(done / len(names) / 2)
                tensors[name] = (
                    _float8(raw[name]) if dtypes[name] in _FLOAT8 else file.get_tensor(name)
                )
    except safetensors.SafetensorError as error:
        raise CorruptError(
            f"safetensors cannot read {str(source)!r}: {error}. Get it again."
        ) from error
    except (AttributeError, TypeError) as error:
        raise SchemaError(f"{str(source)!r} has a dtype that ironpickle lacks: {error}.") from error
    options = _native.SaveOptions(None, overwrite)
    saving.save_with(tensors, target, options, notes, lambda done: report((1 + done) / 2))


def _float8(stored: dict[str, Any]) -> Any:
    dtype = getattr(ml_dtypes, _FLOAT8[stored["dtype"]])
    return numpy.frombuffer(stored["data"], dtype).reshape(stored["shape"])


def to_safetensors(source: Path, target: Path, overwrite: bool, report: Report) -> None:
    """Only the tensors go, and tied ones become separate."""
    if target.exists() and not overwrite:
        raise also(SaveError, FileExistsError)(f"{str(target)!r} exists. Pass --overwrite.")
    with Archive(source) as archive:
        if not archive.tensors or "__metadata__" in archive.tensors:
            raise SaveError(
                "safetensors needs some tensors, and none named __metadata__. "
                "Save those that you want in a dict."
            )
        tensors = {}
        for done, name in enumerate(archive.tensors):
            report(done / len(archive.tensors))
            tensors[name] = numpy.asarray(archive.tensors[name], order="C")
        notes = archive._handle.file.notes(_NOTE)

    # The library can only write to a path of its own, so its file is a draft, which is then copied.
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".ironpickle-") as folder:
        draft = Path(folder, "draft")
        try:
            safetensors.numpy.save_file(tensors, draft, json.loads(notes[0]) if notes else None)
        except (safetensors.SafetensorError, TypeError, ValueError) as error:
            raise SaveError(f"safetensors cannot write {str(target)!r}: {error}.") from error
        with draft.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as contents:
            _native.publish(target, contents, overwrite)
