"""A model in several safetensors files, with a JSON index that says which holds each tensor."""

import json
from pathlib import Path, PurePath

from ironpickle import _native
from ironpickle._base.envelope import CONTAINER_MAGIC
from ironpickle._base.errors import CorruptError, LoadError
from ironpickle._base.progress import Report
from ironpickle._files import safetensors
from ironpickle._files.safetensors import Contents


def index_at(source: Path) -> Path | None:
    """The source itself, or the one in that folder. None if it is some other kind of file."""
    if source.is_dir():
        found = list(source.glob("*.safetensors.index.json"))
        if len(found) != 1:
            raise LoadError(
                f"the folder {str(source)!r} holds {len(found)} files named "
                "*.safetensors.index.json, and not one. Pass the file to convert."
            )
        return found[0]
    if source.suffix.lower() != ".json" or not source.is_file():
        return None
    return None if _start_of(source).startswith(CONTAINER_MAGIC) else source


class Shards:
    def __init__(self, index: Path) -> None:
        self._index = index
        self._places = {name: self._path(file) for name, file in self._weight_map().items()}
        self.files = sorted(set(self._places.values()))
        for file in self.files:
            if not file.is_file():
                raise LoadError(
                    f"the shard {str(file)!r} is missing. Put every shard beside the index."
                )
            if not safetensors.is_safetensors(file):
                what = _native.explain_foreign_file(
                    _start_of(file), "not a safetensors file. Get it again."
                )
                raise CorruptError(f"the shard {str(file)!r} is {what}")

    def read(self, report: Report) -> Contents:
        """The tensors of all the shards, and the metadata on which no two of them disagree."""
        tensors = {}
        values: dict[str, set[str]] = {}
        for number, file in enumerate(self.files):

            def report_shard(done: float, before: int = number) -> None:
                report((before + done) / len(self.files))

            shard = safetensors.read(file, report_shard)
            for name, tensor in shard.tensors.items():
                if self._places.get(name, file) != file:
                    continue
                if name in tensors:
                    raise self._damaged(f"two shards hold {name!r}, and it lists neither")
                tensors[name] = tensor
            for key, value in (shard.metadata or {}).items():
                values.setdefault(key, set()).add(value)
        for name, file in self._places.items():
            if name not in tensors:
                raise self._damaged(f"{name!r} is not in {file.name!r}, where it lists it")
        metadata = {key: min(all_) for key, all_ in values.items() if len(all_) == 1}
        return Contents(tensors, metadata or None)

    def _weight_map(self) -> dict[str, object]:
        try:
            index = json.loads(self._index.read_bytes())
        except (ValueError, RecursionError) as error:
            start = _start_of(self._index)
            what = f"not valid JSON: {error}. Get it again."
            what = what if b"{" in start else _native.explain_foreign_file(start, what)
            raise CorruptError(f"{str(self._index)!r} is {what}") from error
        weight_map = index.get("weight_map") if isinstance(index, dict) else None
        if not weight_map or not isinstance(weight_map, dict):
            raise CorruptError(
                f"{str(self._index)!r} has no weight_map that lists tensors, so it is not an "
                "index of shards. Pass model.safetensors.index.json."
            )
        return weight_map

    def _path(self, file: object) -> Path:
        """An index may come from anybody, so it must not bring in the user's other files."""
        if not isinstance(file, str) or file.startswith("/") or ".." in PurePath(file).parts:
            raise self._damaged(f"{file!r} is not the name of a file in its folder")
        return self._index.parent / file

    def _damaged(self, cause: str) -> CorruptError:
        return CorruptError(
            f"the index {str(self._index)!r} does not fit its shards: {cause}. Get them again, "
            "from one version of the model."
        )


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64)
