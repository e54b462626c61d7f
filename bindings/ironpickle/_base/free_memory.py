"""How much memory a process can still fill. Beyond that the kernel would not refuse, but kill it.

The machine sets one limit, and so does each control group from the process's own up to the root.
/proc/self/cgroup gives the group's path from that root. A container often sees only its own part of
the tree, so /proc/self/mountinfo must say which group each mount shows:

    cgroup      4:memory:/docker/abc/job
    mountinfo   /docker/abc is mounted at /sys/fs/cgroup/memory
    the groups  /sys/fs/cgroup/memory/job and /sys/fs/cgroup/memory

Cached files do not count as used, since the kernel drops them to make room.
"""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# By the name of the controller, which version 2 leaves empty.
_USUAL_MOUNTS = {"": "/sys/fs/cgroup", "memory": "/sys/fs/cgroup/memory"}


def free_memory(process: Path = Path("/proc/self")) -> int:
    limits = [sys.maxsize]
    machine = _table(process.parent / "meminfo")
    if "MemAvailable" in machine:
        limits.append(1024 * (machine["MemAvailable"] + machine.get("SwapFree", 0)))
    for line in _lines(process / "cgroup"):
        controllers, _, own = line.partition(":")[2].partition(":")
        for controller in _USUAL_MOUNTS.keys() & controllers.split(","):
            room_in = _room_in_version_1 if controller else _room_in_version_2
            for groups in _paths_to_root(process, controller, PurePosixPath(own)):
                limits.extend(room_in(groups))
    return max(min(limits), 0)


def _paths_to_root(process: Path, controller: str, own: PurePosixPath) -> Iterator[list[Path]]:
    """For each mount that shows the process's group: its folder, and those above it."""
    mounts = {_USUAL_MOUNTS[controller]: "/"}
    for line in _lines(process / "mountinfo"):
        where, _, what = (part.split(" ") for part in line.partition(" - "))
        if what[0] == ("cgroup" if controller else "cgroup2") and (
            not controller or controller in what[-1].split(",")
        ):
            mounts[_unescaped(where[4])] = _unescaped(where[3])
    for folder, shown in mounts.items():
        with contextlib.suppress(ValueError):
            inside = own.relative_to(shown)
            if ".." not in inside.parts:
                yield [Path(folder, group) for group in (inside, *inside.parents)]


def _room_in_version_2(groups: list[Path]) -> Iterator[int]:
    for group in groups:
        used = _table(group / "memory.stat")
        for limit in _number_in(group / "memory.max"):
            yield limit - used.get("anon", 0) - used.get("shmem", 0)


def _room_in_version_1(groups: list[Path]) -> Iterator[int]:
    for group in groups:
        if group != groups[0] and _number_in(group / "memory.use_hierarchy") == [0]:
            return
        table = _table(group / "memory.stat")
        used = table.get("total_rss", 0) + table.get("total_shmem", 0)
        for limit in _number_in(group / "memory.limit_in_bytes"):
            yield limit - used
        # These also cover the groups above a container, which it cannot see.
        yield table.get("hierarchical_memory_limit", sys.maxsize) - used
        yield table.get("hierarchical_memsw_limit", sys.maxsize) - used - table.get("total_swap", 0)


def _lines(file: Path) -> list[str]:
    """They hold paths, which may be any bytes."""
    try:
        return os.fsdecode(file.read_bytes()).split("\n")
    except OSError:
        return []


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""


def _number_in(file: Path) -> list[int]:
    """Empty if the file is missing, or says "max"."""
    return [int(word) for word in _text(file).split() if word.isdecimal()]


def _table(file: Path) -> dict[str, int]:
    rows = re.findall(r"^(\w+):? +(\d+)", _text(file), re.MULTILINE)
    return {name: int(number) for name, number in rows}


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)
