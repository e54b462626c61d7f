"""CPython's own pickle tests pass with us wherever they pass with cloudpickle."""

import functools
import json
import sys
from pathlib import Path

import pytest
from processes import output_of

# These assert which opcodes or frames a pickle has, and not what it loads as.
EXCUSED = {
    "test_clear_pickler_memo": (
        "It wants the bytes of a first dump again. An Unpickler that has read the first would "
        "misread those, so a later dump is a container."
    ),
    "test_framed_write_sizes_with_delayed_writer": "It counts the calls of `write` for each frame.",
    "test_optional_frames": "It edits a pickle, which its checksum then refuses.",
} | dict.fromkeys(
    [
        "test_float_format",
        "test_framing_large_objects",
        "test_framing_many_objects",
        "test_int_pickling_efficiency",
        "test_pickle_to_2x",
    ],
    "It leaves no room for the line with the checksum, before the pickle.",
)


@functools.cache
def outcomes(library):
    return json.loads(
        output_of([sys.executable, Path(__file__).parent / "cpython_suite.py", library])
    )


@pytest.mark.parametrize("library", ["ironpickle", "installed"])
def test_what_passes_with_cloudpickle_passes_with_us(library):
    theirs, ours = outcomes("cloudpickle"), outcomes(library)
    assert sum(not failures for failures in theirs.values()) > 250
    faults = [
        f"{part}\n{text}"
        for test, failures in theirs.items()
        if test.partition(".")[2] not in EXCUSED
        for part, text in ours[test].items()
        if part not in failures
    ]
    assert not faults, "\n".join(faults)
