"""Keeps a build for as long as its inputs stay the same. `inputs.py` says what those are."""

import contextlib
import hashlib
import json
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ironpickle import _native
from ironpickle._compiled import inputs
from ironpickle._compiled.inputs import Stamps


class Record(NamedTuple):
    stamps: Stamps
    # What the caller has stored with the build, as JSON gives it back.
    notes: Any


@contextlib.contextmanager
def folder() -> Iterator[Path]:
    if found := _native.cache_folder():
        yield found
    else:
        with tempfile.TemporaryDirectory() as temporary:
            yield Path(temporary)


def key_of(plan: list[str], *more: str) -> str:
    parts = [plan, inputs.stamps_of(inputs.programs_in(plan)), *more]
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=20).hexdigest()


def store(built: Path, place: Path, stamps: Stamps, notes: Any = None) -> None:
    _native.publish(place, built.read_bytes())
    record = [_start_of(built), inputs.stamps_of([str(place)]), stamps, notes]
    _native.publish(place.with_suffix(".json"), json.dumps(record).encode())


def record_of(place: Path) -> Record | None:
    """None unless the build and all its inputs are as they were."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        start, own, stamps, notes = json.loads(place.with_suffix(".json").read_bytes())
        if start == _start_of(place) and own | stamps == inputs.stamps_of([str(place), *stamps]):
            return Record(stamps, notes)
    return None


def _start_of(build: Path) -> int:
    """It has the build id, which tells ours from one that another process has stored meanwhile."""
    with build.open("rb") as file:
        return zlib.crc32(file.read(1 << 16))
