"""What a build depends on, so that the cache gives it only while a new one would be the same.

We do not guess that from the flags: a launcher, a wrapper script or a variable can add to them.
The tools are asked instead.

- Before each build, or use of one, the compiler prints the commands that it would run. That *plan*
  is part of the cache's key. It names the real compiler, the search folders and the CPU.
- During a build, the compiler lists each header that it reads, and the linker each library.
- A file that appears earlier on a search path would be read in place of one of those. So the
  places where it could appear are recorded too, as missing.
"""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

Stamps: TypeAlias = dict[str, list[int] | None]

_TARGET = "ironpickle-input"
# With these, the tools print what they read.
LIST_HEADERS = "-MD", "-MF", "-", "-MT", _TARGET
LIST_LIBRARIES = ("-Wl,--trace,--trace",)

# g++ reads these only after it has made its plan.
_HEADER_VARIABLES = "CPATH", "CPLUS_INCLUDE_PATH"
_HEADER_OPTIONS = "-I", "-isystem", "-iquote", "-idirafter"


def plan_of(command: list[str], scratch: Path) -> list[str]:
    """The words of the command, and of those that it would run. Nothing is compiled."""
    printed = subprocess.run(
        [*command, "-###"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=os.environ | {"TMPDIR": str(scratch)},
    ).stderr
    # Each command has a line that begins with a space. Its temporary files have random names.
    lines = re.findall(r"^ .*", os.fsdecode(printed), re.MULTILINE)
    words = [
        re.sub(r"\\(.)", r"\1", quoted) or bare
        for quoted, bare in re.findall(r'"((?:\\.|[^"\\])*)"|(\S+)', "\n".join(lines))
    ]
    folders = [os.environ.get(variable, "") for variable in _HEADER_VARIABLES]
    searched = [f"-I{one}" for paths in folders if paths for one in paths.split(os.pathsep)]
    return [word for word in [*command, *words, *searched] if str(scratch) not in word]


def programs_in(plan: list[str]) -> list[str]:
    """The launcher, the compiler and its parts. Each of the plan's words may name one."""
    found = map(shutil.which, {word for word in plan if not word.startswith("-")})
    return sorted(filter(None, found))


def inputs_of(plan: list[str], listing: str) -> set[str]:
    """The files that a build has read, and those that it would have preferred."""
    headers, libraries = set(), set()
    for line in listing.replace("\\\n", " ").splitlines():
        if line.startswith(f"{_TARGET}:"):
            words = re.findall(r"(?:\\ |\S)+", line)[1:]
            headers |= {re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words}
        else:  # Some linkers write archive(member).
            libraries |= {line, *re.split(r"[()]", line)}
    # Such as @flags.txt and --version-script=exports.map.
    mentioned = {part for word in plan for part in (word, *re.split(r"[@=,]", word))}
    read = set(filter(os.path.isfile, headers | libraries | mentioned))
    return read | {*_rival_headers(plan, headers), *_rival_libraries(plan)}


def _rival_headers(plan: list[str], headers: set[str]) -> Iterator[str]:
    folders = {Path(one) for option in _HEADER_OPTIONS for one in _values_of(option, plan)}
    names = {Path(header.rpartition("/include/")[2]) for header in headers}
    names |= {
        header.relative_to(folder)
        for header in map(Path, headers)
        for folder in folders
        if header.is_relative_to(folder)
    }
    for folder in folders:
        for name in names:
            # One missing folder stands for all that could be in it.
            places = [folder / part for part in [*reversed(name.parents), name]]
            yield str(next((place for place in places if not place.exists()), places[-1]))


def _rival_libraries(plan: list[str]) -> Iterator[str]:
    for name in set(_values_of("-l", plan)):
        files = [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]
        yield from (f"{folder}/{file}" for folder in _values_of("-L", plan) for file in files)


def _values_of(option: str, plan: list[str]) -> Iterator[str]:
    for word, following in zip(plan, [*plan[1:], ""], strict=True):
        if word.startswith(option):
            yield word.removeprefix(option) or following


def stamps_of(paths: Iterable[str]) -> Stamps:
    """A copy can keep a file's size and its time of modification, but not its time of change."""
    stamps: Stamps = dict.fromkeys(paths)
    for path in stamps:
        with contextlib.suppress(OSError):
            status = os.stat(path)  # noqa: PTH116 (there are a thousand, for each use of a build)
            stamps[path] = [status.st_ctime_ns, status.st_size, status.st_ino]
    return stamps
