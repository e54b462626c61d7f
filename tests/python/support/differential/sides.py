"""Runs a program on each side: in a sender and a receiver that are kept for one library.

A program is the source of a notebook's cell, which may call:

    send(values, code)   The receiver gets the dict `values` as variables, and as `got`, and runs
                         the code. If that assigns `reply`, it comes back.
    see(label, value)    Notes the value's outline, on either end.
    pool(name)           The `map` of a pool of one process.

Its result is all that was seen. Each receiver and pool is started before any program arrives, so
it cannot have the program's definitions or source.
"""

import contextlib
import functools
import itertools
import linecache
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import traceback
import types
import warnings
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from outline import outline

FAILED = "failed"  # The key of the only fact, if a message could not be written or read.
_PATIENCE = 200  # Seconds, after which a process that hangs is ended.
_START = "import sys, differential.sides; differential.sides.serve(*sys.argv[1:])"
_NOTEBOOK = """\
import abc, collections, copy, dataclasses, datetime, decimal, enum, fractions, functools, io
import operator, pathlib, re, struct, threading, types, typing, weakref
import ml_dtypes, numpy as np, numpy.rec, pandas as pd
from differential.sides import work_on
"""


class Side:
    """`library` is "cloudpickle", "ironpickle", or "installed" for ironpickle after install()."""

    def __init__(self, library, folder):
        self._connection, theirs = multiprocessing.Pipe()
        paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-X", "faulthandler", "-c", _START, library, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONHASHSEED": "0"},
                start_new_session=True,
            )

    def run(self, source, route, protocol=None):
        self._connection.send((source, route, protocol))
        return self._connection.recv()

    def close(self):
        self._connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(20)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


class _Route:
    """One way to write and read messages, for the length of one program."""

    def __init__(self, name, protocol):
        self._protocol = protocol
        library = sys.modules["cloudpickle" if name == "cloudpickle" else "ironpickle"]
        self._dumps, self._loads = library.dumps, library.loads
        if name == "Encoder":
            self._dumps, self._loads = library.Encoder().dumps, library.Decoder().loads

    def write(self, value):
        if self._protocol != "out of band":
            return self._dumps(value, *filter(None, [self._protocol])), None
        buffers = []
        return self._dumps(value, 5, lambda one: buffers.append(bytearray(one.raw()))), buffers

    def read(self, message, buffers):
        return self._loads(message) if buffers is None else self._loads(message, buffers=buffers)


class _NotSentError(Exception):
    pass


def _see(facts, label, value, only=""):
    facts.update({label + key: one for key, one in outline(value).items() if key.endswith(only)})


def _use(variables, values, code):
    """The receiver's part of one `send`. It returns what was seen."""
    facts = {}
    variables.update(values, got=values, reply=None, np=np, see=functools.partial(_see, facts))
    exec(code, variables)
    return facts


def work_on(task):
    """A pool's task: the arguments of a `send`. The values come back as the code left them."""
    return _use({}, *task), task[0]


def _requests(connection):
    with contextlib.suppress(EOFError):
        while True:
            request = pickle.loads(connection.recv_bytes())
            signal.alarm(_PATIENCE)
            yield request
            signal.alarm(0)


def _answer(connection, answer):
    connection.send_bytes(pickle.dumps(answer))  # Its `send` is among what install() patches.


def _receive(connection):
    for start, message, code in _requests(connection):
        if start:
            route, variables = _Route(*start), {}
        try:
            facts = _use(variables, route.read(*message), code)
            answer = facts, variables["reply"] and route.write(variables["reply"])
        except Exception:
            answer = {FAILED: traceback.format_exc()}, None
        _answer(connection, answer)


@functools.cache
def _multiprocessing_pool():
    return multiprocessing.get_context("fork").Pool(1)


@functools.cache
def _loky_pool():
    import loky

    return loky.ProcessPoolExecutor(1)


def _pool(name):
    return {"multiprocessing": _multiprocessing_pool, "loky": _loky_pool}[name]().map


def _run(receiver, number, source, route_name, protocol):
    facts, variables = {}, {}
    route = route_name and _Route(route_name, protocol)
    starts = iter([(route_name, protocol)])

    def keep(values, code):
        facts.update(_use(variables, values, code))
        return variables["reply"]

    def send(values, code):
        try:
            _answer(receiver, (next(starts, None), route.write(values), code))
            seen, reply = pickle.loads(receiver.recv_bytes())
            reply = reply and route.read(*reply)
        except EOFError:
            sys.exit("The receiver has died.")
        except Exception:
            seen = {FAILED: traceback.format_exc()}
        if FAILED in seen:
            raise _NotSentError(seen[FAILED])
        facts.update(seen)
        return reply

    notebook = sys.modules["__main__"] = types.ModuleType("__main__")
    exec(_NOTEBOOK, vars(notebook))
    notebook.send, notebook.pool = send if route else keep, _pool
    notebook.see = functools.partial(_see, facts)
    name = f"<cell {number}>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    try:
        exec(compile(source, name, "exec"), vars(notebook))
    except _NotSentError as error:
        return {FAILED: str(error)}
    except Exception:
        return {FAILED: traceback.format_exc()}
    finally:
        del linecache.cache[name]
    return facts


def serve(library, descriptor):
    exec(_NOTEBOOK + "import cloudpickle", {})
    warnings.simplefilter("ignore")
    test = Connection(int(descriptor))
    receiver, sender = multiprocessing.Pipe()
    is_receiver = os.fork() == 0
    for unused in [test, receiver] if is_receiver else [sender]:
        unused.close()
    if library != "cloudpickle":
        import ironpickle

        if library == "installed":
            ironpickle.install()
    if is_receiver:
        _receive(sender)
        return
    if library != "ironpickle":
        _multiprocessing_pool()
    for number, request in zip(itertools.count(), _requests(test), strict=False):
        _answer(test, _run(receiver, number, *request))
