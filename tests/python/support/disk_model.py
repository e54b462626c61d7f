"""Everything that writes files, with a fault at each of its system calls in turn.

It runs in a process of its own, which imports once and forks for each fault.
"""

import collections
import contextlib
import errno
import io
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
import tracer

import ironpickle as ip
from ironpickle.__main__ import main

MOVE_BYTES = {"read", "pread", "write", "pwrite"}
MAKE_DURABLE = {"write", "pwrite", "fsync"}
GIVE_NAMES = {"linkat", "rename", "renameat2"}
MAY_WAIT = MOVE_BYTES | GIVE_NAMES | {"fsync", "flock", "fallocate", "ftruncate", "mkdir", "fchown"}
CLEAN_UP = {"unlink", "unlinkat", "rmdir"}


def step(number, names="ab"):
    return {name: np.full(50, number) for name in names}


def command(*words):
    def run():
        sys.argv = ["ironpickle", *words]
        output = io.TextIOWrapper(io.BytesIO())
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(io.StringIO()) as said:
            if main() != 0:
                raise ip.Error(said.getvalue())

    return run


def make_inputs():
    command("keygen", "key")()
    ip.save(step(1), "new.ipk")
    ip.save(step(0), "start/old.ipk")
    Path("start/link").symlink_to("old.ipk")
    ip.save_parameters(step(0, "ac"), "start/folder", separate=True)
    Path("start/folder/notes.txt").write_text("mine")
    safetensors.numpy.save_file(step(0), "start/old.safetensors")
    for name in ("old.ipk", "old.safetensors", "folder/a.ipk"):
        Path("start", name).chmod(0o640)
    shards = {name: f"{name}.safetensors" for name in "ab"}
    for name, file in shards.items():
        safetensors.numpy.save_file(step(1, name), file)
    Path("index.json").write_text(json.dumps({"weight_map": shards}))


# The target, and what writes it.
WRITERS = {
    "save": ("a/b.ipk", lambda path: ip.save(step(1), path)),
    "save over a link": ("link", lambda path: ip.save([step(1), len], path, sign="key")),
    "save with no overwrite": ("b.ipk", lambda path: ip.save(step(1), path, overwrite=False)),
    "save_parameters": ("old.ipk", lambda path: ip.save_parameters(step(1), path)),
    "separate, new": ("b", lambda path: ip.save_parameters(step(1), path, separate=True)),
    "separate, again": ("folder", lambda path: ip.save_parameters(step(1), path, separate=True)),
    "keygen": ("secret", lambda path: command("keygen", path)()),
    "sign": ("old.ipk", lambda path: command("sign", path, "--key", "key")()),
    "convert to safetensors": (
        "old.safetensors",
        lambda path: command("convert", "new.ipk", path, "--overwrite")(),
    ),
    "convert shards": (
        "old.ipk",
        lambda path: command("convert", "index.json", path, "--overwrite")(),
    ),
}


def state_of(target):
    """What a user finds there."""
    if not target.exists():
        return None
    if target.is_dir():
        values = {name: one.tolist() for name, one in ip.read_parameters(target).items()}
        notes = [one.read_text() for one in target.glob("*.txt")]
        return values, notes, (target / "a.ipk").stat().st_mode
    contents = target.read_bytes()
    is_key = contents.startswith(b"ed25519-secret:")
    return len(contents) if is_key else contents, target.stat().st_mode, target.is_symlink()


def everything():
    return {f"{at}/{name}" for at, folders, files in os.walk("disk") for name in folders + files}


class Trial:
    def __init__(self, name, disk):
        path, write = WRITERS[name]
        self.target, self.disk = Path("disk", path), disk
        self.work = lambda: write(f"disk/{path}")
        self.reset()
        self.old, self.old_names = state_of(self.target), everything()
        self.work()  # So that the children have nothing left to import.
        self.new, self.new_names = state_of(self.target), everything()
        assert self.new != self.old

    def reset(self):
        shutil.rmtree("disk", ignore_errors=True)
        shutil.copytree("start", "disk", symlinks=True)

    def run(self, fault=None, place=None):
        child, calls = tracer.Child(self.work, self.disk), []
        for call in child:
            if len(calls) == place:
                fault(child, call)
            calls.append(call.name)
        return child, calls

    def check(self, fault, place, name):
        if (state_of(self.target), everything()) != (self.old, self.old_names):
            self.reset()
        child, calls = self.run(FAULTS[fault], place)
        assert calls[place] == name, "the calls differ from run to run"
        state = state_of(self.target)
        assert state in (self.old, self.new), "the target is neither old nor new"
        if fault == "kill":
            assert child.outcome == "killed"
        elif fault == "error":
            allowed = ["refused"] if name in MAKE_DURABLE else ["done", "refused"]
            assert child.outcome in allowed, (child.outcome, child.message)
        else:
            assert child.outcome == "done", child.message
        if child.outcome == "done" or "new contents are there" in child.message:
            assert state == self.new, "it is said to be new"
        elif child.outcome == "refused" and "unchanged" in child.message:
            assert state == self.old, "it is said to be unchanged"
            assert everything() == self.old_names, "a refusal has left litter"

        if everything() not in (self.old_names, self.new_names):
            assert child.outcome != "done" or name in CLEAN_UP, "a success has left litter"
            if self.old is None and state is not None:
                self.target.unlink()
            assert self.run()[0].outcome == "done"
            assert (state_of(self.target), everything()) == (self.new, self.new_names)
        return "new" if state == self.new else "old"


FAULTS = {
    "error": lambda child, call: call.fail(errno.EIO),
    "kill": lambda child, call: child.kill(),
    "short": lambda child, call: call.shorten(),
    "signal": lambda child, call: call.fail(errno.EINTR),
}


def check_order(calls):
    """For a power cut: bytes are synced before they get a name, and names before the return."""
    has_bytes = has_names = False
    for name in calls:
        assert not (has_bytes and name in GIVE_NAMES), calls
        has_bytes = name in {"write", "pwrite"} or (has_bytes and name != "fsync")
        has_names = name in GIVE_NAMES or (has_names and name != "fsync")
    assert not has_bytes, calls
    assert not has_names, calls


def check(name, disk):
    """Returns how often each fault left the old target, and the new."""
    os.environ["LANGUAGE"] = "C"  # Or argparse looks for translations.
    # The tracer and its child take turns, which is quicker on one CPU.
    cpus = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cpus[os.getpid() % len(cpus)]])
    make_inputs()
    trial = Trial(name, getattr(tracer, disk))
    trial.reset()
    child, calls = trial.run()
    assert (child.outcome, state_of(trial.target)) == ("done", trial.new), child.message
    check_order(calls)
    counts = collections.Counter()
    for place, call in enumerate(calls):
        faults = [
            "error",
            "kill",
            *["short"] * (call in MOVE_BYTES),
            *["signal"] * (call in MAY_WAIT),
        ]
        for fault in faults:
            try:
                counts[f"{fault} {trial.check(fault, place, call)}"] += 1
            except Exception as error:
                error.add_note(f"after this fault at {call}, call {place} of {calls}: {fault}")
                raise
    return counts
