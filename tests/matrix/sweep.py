"""Sends a batch of cases through cloudpickle and through us, and compares what arrives.

One fresh process writes all the messages. Another, which never sees a case's source, forks once for
each way of sending. What counts is the outline of a value, and of the result of using it.
"""

import concurrent.futures
import importlib
import linecache
import multiprocessing
import pickle
import sys
import textwrap
import traceback
import types
import warnings
from pathlib import Path
from typing import NamedTuple

import cloudpickle
import outline
from processes import python

import ironpickle as ip


class Case(NamedTuple):
    source: (
        str  # A notebook's cell that assigns `value`. It has the globals of its family's module.
    )
    use: str  # An expression, in `value` and those globals.


# Each way of ours, and cloudpickle's that it is held against.
WAYS = {
    "dumps": "cloudpickle",
    "dumps at protocol 4": "cloudpickle at protocol 4",
    "dumps with read-only buffers": "cloudpickle with read-only buffers",
    "a file": "cloudpickle",
    "cloudpickle after install": "cloudpickle",
}
_FAILED = "failed"


def _write(way, value):
    if way == "a file":
        ip.save(value, "saved")
        return Path("saved").read_bytes(), None
    dumps = cloudpickle.dumps if way.startswith("cloudpickle") else ip.dumps
    if way.endswith("buffers"):
        buffers = []
        return dumps(value, 5, lambda one: buffers.append(bytes(one.raw()))), buffers
    if way.endswith("install"):
        ip.install()
    try:
        return dumps(value, 4 if way.endswith("4") else 5), None
    finally:
        ip.uninstall()


def _read(way, message, buffers):
    if way == "a file":
        Path("saved").unlink(missing_ok=True)  # An earlier value may still map it.
        Path("saved").write_bytes(message)
        return ip.restore("saved", trust=True)
    return (pickle if way.startswith("cloudpickle") else ip).loads(message, buffers=buffers)


def _globals_of(family):
    variables = vars(importlib.import_module(f"families.{family}"))
    return {name: one for name, one in variables.items() if not name.startswith("_")}


def _observe(value, family, use):
    facts = {f"value{key}": fact for key, fact in outline.outline(value).items()}
    try:
        result = eval(use, _globals_of(family) | {"value": value})
    except Exception:
        return facts | {"use": traceback.format_exc()}
    return facts | {f"use{key}": fact for key, fact in outline.outline(result).items()}


def _or_traceback(function, *arguments):
    try:
        return function(*arguments)
    except Exception:
        return {_FAILED: traceback.format_exc()}


def _define(family, name, source):
    notebook = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(notebook).update(_globals_of(family))
    cell, file = textwrap.dedent(source), f"<{name}>"
    linecache.cache[file] = len(cell), None, cell.splitlines(keepends=True), file
    exec(compile(cell, file, "exec"), vars(notebook))
    return notebook.value


def send_all(cases, ways):
    """For each case, what the sender itself observes, and its messages."""
    sent = {}
    for (family, name), (source, use) in cases.items():
        try:
            value = _define(family, name, source)
            messages = {way: _or_traceback(_write, way, value) for way in ways}
            sent[family, name] = _observe(value, family, use), messages
        except Exception:
            failure = {_FAILED: traceback.format_exc()}
            sent[family, name] = failure, dict.fromkeys(ways, failure)
    return sent


def _receive(way, parcels):
    def arrive(family, use, message):
        return message if _FAILED in message else _observe(_read(way, *message), family, use)

    return {key: _or_traceback(arrive, key[0], *parcel) for key, parcel in parcels.items()}


def receive_all(parcels_by_way):
    for family in {family for parcels in parcels_by_way.values() for family, _ in parcels}:
        _globals_of(family)
    seen = {}
    for way, parcels in parcels_by_way.items():
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as one:
            seen[way] = one.submit(_receive, way, parcels).result()
    return seen


def serve(data, send):
    warnings.simplefilter("ignore")
    sys.stdout = sys.stderr
    function, arguments = pickle.loads(data)
    send(pickle.dumps(function(*arguments)))


def _in_fresh_process(function, *arguments):
    here, support = Path(__file__).parent, Path(outline.__file__).parent
    code = f"sys.path += [{str(here)!r}, {str(support)!r}]; import sweep; sweep.serve(data, send)"
    # Sums must not depend on how many threads there are, nor a set's order on the process.
    settings = {"OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1, "PYTHONHASHSEED": 0}
    return pickle.loads(python(code, data=pickle.dumps((function, arguments)), env=settings))


def _faults(ours, theirs, senders):
    """We must have each of the sender's facts that cloudpickle has.

    Where cloudpickle's value does not arrive, ours must, and must give the sender's results.
    """
    if _FAILED in ours:
        return [ours[_FAILED]]
    if _FAILED in theirs:
        keys = [key for key in ours | senders if key.startswith("use")]
        theirs = ours | {key: senders.get(key) for key in keys if not outline.is_about_memory(key)}
    return [
        f"{key}: {ours.get(key)}, against {theirs.get(key)}, and {senders.get(key)} if not sent"
        for key in ours | theirs
        if ours.get(key) != theirs.get(key) == senders.get(key)
    ]


def observations(cases, ways=WAYS):
    """What the sender saw of each case, and what each way's receiver saw."""
    every_way = list(dict.fromkeys([*ways.values(), *ways]))
    sent = _in_fresh_process(send_all, cases, every_way)
    parcels = {
        way: {key: (case.use, sent[key][1][way]) for key, case in cases.items()}
        for way in every_way
    }
    return {key: sent[key][0] for key in cases}, _in_fresh_process(receive_all, parcels)


def sweep(cases, ways=WAYS):
    """The faults of each case. Its key is the name of its family's module, and its own."""
    senders, seen = observations(cases, ways)
    faults = {}
    for key, facts in senders.items():
        if broken := facts.get(_FAILED) or facts.get("use"):
            faults[key] = [f"the case fails on its sender: {broken}"]
        else:
            faults[key] = [
                f"{ours}: {fault}"
                for ours, theirs in ways.items()
                for fault in _faults(seen[ours][key], seen[theirs][key], facts)
            ]
    return faults


def cases_of(*families):
    modules = {family: importlib.import_module(f"families.{family}") for family in families}
    return {
        (family, name): case for family in families for name, case in modules[family].CASES.items()
    }
