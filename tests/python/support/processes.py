"""Fresh processes. Each has a folder and a cache of its own, which are gone once it has ended."""

import importlib.metadata
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

# In a conda environment, the compiler is found without the path.
NO_COMPILER = {"PATH": "/nonexistent", "CXX": "/nonexistent/c++"}
# `make test-matrix` names another version of Python here. A process that is given data then runs
# that, unless it wrote the data itself.
RECEIVER = os.environ.get("IRONPICKLE_RECEIVER", sys.executable)
ONE_PYTHON = sys.executable == RECEIVER
# The older of the two.
OLDEST = min(sys.version_info[:2], (3, int(os.environ.get("IRONPICKLE_RECEIVER_MINOR", "99"))))
# `make test-matrix` sets this where `make test-full` takes a sample.
EVERY_CASE = "IRONPICKLE_EVERY_CASE" in os.environ
_from_receiver = set()
_SECONDS = 300
_PRELUDE = """\
import abc, copy, gc, os, pickle, sys, warnings, weakref
import cloudpickle, numpy as np, ironpickle as ip
from contextlib import contextmanager

warnings.filterwarnings("error", "ironpickle does not know")  # Or an adapter could fail unseen.
data = sys.stdin.buffer.read()
send = sys.stdout.buffer.write
ONE_PYTHON = "IRONPICKLE_RECEIVER" not in os.environ

def run_cell(text, scope=globals()):
    "It keeps the text, as a notebook does."
    import linecache
    name = f"<cell {len(linecache.cache)}>"
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    exec(compile(text, name, "exec"), scope)

@contextmanager
def raises(kind, *words):
    try:
        yield
    except kind as error:
        assert all(word in str(error) for word in words), error
    else:
        raise AssertionError(f"no {kind.__name__} was raised")
"""


def release_of(distribution):
    """Such as (2, 13), for a case that needs what only some releases have.

    Tests are collected before the frameworks are installed, and it is then empty.
    """
    found = next(iter(importlib.metadata.distributions(name=distribution)), None)
    return tuple(map(int, re.findall(r"\d+", found.version)[:2])) if found else ()


def run(command, data=b"", files=(), env=None):
    """`files` are copied to its folder: a file itself, or a folder's contents."""
    with tempfile.TemporaryDirectory() as home:
        for path in map(Path, files):
            if path.is_dir():
                shutil.copytree(path, home, dirs_exist_ok=True)
            else:
                shutil.copy(path, home)
        environment = (
            os.environ
            | {"XDG_CACHE_HOME": f"{home}/cache"}
            | {key: str(value) for key, value in (env or {}).items()}
        )
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, cwd=home, env=environment, **pipes) as process:
            try:
                printed = process.communicate(data, _SECONDS)
            except subprocess.TimeoutExpired:
                raise AssertionError(f"after {_SECONDS} s: {_last_words(process)}") from None
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, *printed)


def _last_words(process):
    """faulthandler answers this signal with each thread's stack."""
    process.send_signal(signal.SIGABRT)
    try:
        errors = process.communicate(timeout=10)[1]
    except subprocess.TimeoutExpired as error:  # A child of its own holds the pipes.
        errors = error.stderr or b""
    return errors[-5000:].decode(errors="replace")


def output_of(command, data=b"", files=(), env=None):
    result = run(command, data, files, env)
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    return result.stdout


def error_of(command, data=b"", files=(), env=None):
    result = run(command, data, files, env)
    assert result.returncode > 0, result
    return result.stderr.decode()


def script(*parts, interpreter=sys.executable):
    """A command that runs the parts as `__main__`, with no file."""
    return [
        interpreter,
        "-X",
        "faulthandler",
        "-c",
        "\n".join([_PRELUDE, *map(textwrap.dedent, parts)]),
    ]


def python(*parts, data=b"", files=(), env=None, interpreter=None):
    is_receiver = data and data not in _from_receiver
    interpreter = interpreter or (RECEIVER if is_receiver else sys.executable)
    output = output_of(script(*parts, interpreter=interpreter), data, files, env)
    if interpreter != sys.executable:
        _from_receiver.add(output)
    return output


def sent_by(*parts, **options):
    """Build tools print, so the result goes through a descriptor of its own."""
    start = "send = open(os.dup(1), 'wb', buffering=0).write; os.dup2(2, 1)"
    return python(start, *parts, **options)
