"""Runs the compiler, in a scratch folder, and learns what it has read."""

import contextlib
import functools
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from ironpickle import _native
from ironpickle._base.errors import Error
from ironpickle._compiled import cache, inputs, toolchain
from ironpickle._compiled.inputs import Stamps
from ironpickle._compiled.texts import literal_of

SOURCE_FILE = "source.cpp"
_PRELUDE_FILE, _EARLIER_FILE = "ironpickle-prelude.hpp", "ironpickle-earlier.hpp"
_PRELUDE = """\
#include <ironpickle/ironpickle.hpp>
#include <ironpickle/found/cell.hpp>
namespace ip = ironpickle;
"""
# After `#line`, g++ takes the source for a header.
_AS_MAIN_FILE = """\
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif
"""


class Descriptions(NamedTuple):
    """What was added to a source to describe its types, without what registers them."""

    # Each with its offset in the source.
    inside: list[tuple[int, str]]
    # Each with the name of its enum.
    after: list[tuple[str, str]]


class Outcome(NamedTuple):
    """Of one run of the compiler."""

    succeeded: bool
    # All that it said. The files of the scratch folder have no folder there: `source.cpp:3:5`.
    messages: str
    # Its inputs. None if it failed, or if one has changed meanwhile.
    stamps: Stamps | None
    descriptions: Descriptions | None = None
    # What was found in the source and had to be left out, each in a sentence.
    losses: tuple[str, ...] = ()


class Builder:
    """Builds `scratch/plugin.so`, as often as it is asked to."""

    def __init__(
        self, shown: str, flags: list[str], scratch: Path, cache_folder: Path, header: str = ""
    ) -> None:
        """Messages quote the lines of `shown`, which each source has under the same numbers.

        The compiler reads `header` between the prelude and the source.
        """
        self.compiler = [*toolchain.find_compiler(), *toolchain.COMPILE]
        self.flags, self.scratch, self._cache = flags, scratch, cache_folder
        self.source_file, self.built = scratch / SOURCE_FILE, scratch / "plugin.so"
        self._input = scratch / "input.cpp"
        self._input.touch()
        write_text(self.source_file, shown)
        # What decides the meaning of the source, after the prelude and before the user's flags.
        self.options = ["-Wno-attributes", "-iquote", ".", f"-ffile-prefix-map={scratch}/="]
        # clang++ does not escape the path after -include, so these headers are found by name.
        self.options += "-iquote", str(scratch)
        if header:
            write_text(scratch / _EARLIER_FILE, header)
            self.options += "-include", _EARLIER_FILE
        self._arguments = [
            *self.options, str(self._input), "-o", str(self.built), *toolchain.LINK, *flags,
        ]  # fmt: skip
        self.plan = inputs.plan_of([*self.compiler, *self._arguments], scratch)

    def preprocess(self, source: str) -> bytes:
        """Empty if that fails. A build then says why."""
        self._write(source)
        start = [*self.compiler, "-include", str(self.prelude[0]), "-E", "-fpch-preprocess", "-w"]
        command = [*start, *self.options, str(self._input), *self.flags]
        result = subprocess.run(command, capture_output=True)
        return result.stdout if result.returncode == 0 else b""

    def build(self, source: str) -> Outcome:
        self._write(source)
        header, read_before = self.prelude
        start = [*self.compiler, "-include", str(header), *inputs.LIST_LIBRARIES]
        outcome = self._run([*start, *self._arguments], self.plan)
        if outcome.stamps is None:
            return outcome
        return outcome._replace(stamps=outcome.stamps | read_before)

    @functools.cached_property
    def prelude(self) -> tuple[Path, Stamps]:
        """The header to include first. It is precompiled, unless a flag could change its meaning.

        A build lists nothing that a precompiled header has read, so this has those inputs too.
        """
        plain, built = self.scratch / _PRELUDE_FILE, self.scratch / "prelude.gch"
        plain.write_text(_PRELUDE)
        harmless = "-I", "-L", "-l", "-Wl,"
        if all(flag.startswith(harmless) or not flag.startswith("-") for flag in self.flags):
            # Without -c, conda's clang++ would also link, since it has linker flags of its own.
            command = [*self.compiler, "-c", "-x", "c++-header", "-o", str(built)]
            plan = inputs.plan_of([*command, str(plain)], self.scratch)
            # The plan of clang++ names the current folder, which does not matter here.
            key = cache.key_of([word for word in plan if "-compilation-dir" not in word], _PRELUDE)
            header = self._cache / f"prelude-{key}.hpp"
            precompiled = header.with_suffix(".hpp.gch")
            with contextlib.suppress(OSError, Error):
                if not header.exists():
                    _native.publish(header, _PRELUDE.encode())
                if record := cache.record_of(precompiled):
                    return header, record.stamps
                if (stamps := self._run([*command, str(header)], plan).stamps) is not None:
                    cache.store(built, precompiled, stamps)
                    return header, stamps
        return Path(_PRELUDE_FILE), {}

    def _write(self, source: str) -> None:
        write_text(self._input, f"{_AS_MAIN_FILE}#line 1 {literal_of(self.source_file)}\n{source}")

    def _run(self, command: list[str], plan: list[str]) -> Outcome:
        clock = self.scratch / "started"
        clock.write_text("now")  # Files have a coarser clock than `time` has.
        started = clock.stat().st_ctime_ns
        result = subprocess.run([*command, *inputs.LIST_HEADERS], capture_output=True)
        messages = result.stderr.decode(errors="replace").replace(f"{self.scratch}/", "").strip()
        if result.returncode != 0:
            return Outcome(False, messages, None)
        read = inputs.inputs_of(plan, os.fsdecode(result.stdout))
        stamps = inputs.stamps_of(path for path in read if str(self.scratch) not in path)
        is_settled = all(stamp[0] <= started for stamp in stamps.values() if stamp)
        return Outcome(True, messages, stamps if is_settled else None)


def write_text(file: Path, text: str) -> None:
    file.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")
