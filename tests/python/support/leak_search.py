"""Writes values in every way that we offer, and searches what was written for two markers.

A case is the source of a script that assigns `value`. It puts WANTED in the value, and PRIVATE
beside it. Finding WANTED shows that the search can read that kind of message. Each marker has eight
ASCII letters, so it fills one element of an array, and no protocol writes it otherwise.
"""

import functools
import io
import os
import pickle
import sys
import tempfile
import traceback
import types
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import cloudpickle
import numpy as np

import ironpickle as ip

WANTED, PRIVATE = b"Included", b"Withheld"
_FOLDER = "OwnPlace"  # In the path of every script and file.


def planted(shape, *parts, dtype="f8"):
    """An array of PRIVATE, but for the parts that these indexes give."""
    array = np.full(shape, np.frombuffer(PRIVATE, dtype)[0])
    for part in parts:
        array[part] = np.frombuffer(WANTED, dtype)[0]
    return array


def _with_buffers(dumps, value):
    buffers = []
    message = dumps(value, 5, buffer_callback=buffers.append)
    return b"".join([message, *(buffer.raw() for buffer in buffers)])


def _dumped(value):
    file = io.BytesIO()
    ip.dump(value, file)
    ip.Pickler(file).dump(value)
    return file.getvalue()


def _encoded(value):
    encoder = ip.Encoder()
    return encoder.dumps(value) + encoder.dumps(value)


def _shared(value):
    with ip.share(value):
        files = [one for one in Path("/proc/self/fd").iterdir() if one.exists()]
        ours = [one for one in files if "memfd:ironpickle-" in str(one.readlink())]
        return b"".join(one.read_bytes() for one in ours)


def _saved(save, value, **options):
    with tempfile.TemporaryDirectory(_FOLDER) as folder:
        save(value, Path(folder, "saved"), **options)
        return b"".join(one.read_bytes() for one in Path(folder).rglob("*") if one.is_file())


def _installed(dumps, value):
    ip.install()
    try:
        return bytes(dumps(value))
    finally:
        ip.uninstall()


def _writers(script):
    import loky.backend.reduction

    partial = functools.partial
    for protocol in (2, 4, 5):
        yield f"dumps at protocol {protocol}", partial(ip.dumps, protocol=protocol)
        yield (
            f"wrap at protocol {protocol}",
            lambda one, at=protocol: pickle.dumps(ip.wrap(one), at),
        )
    yield "dumps with buffers", partial(_with_buffers, ip.dumps)
    yield "wrap with buffers", lambda one: _with_buffers(pickle.dumps, ip.wrap(one))
    yield "dump and Pickler", _dumped
    yield "Encoder", _encoded
    yield "share", _shared
    yield "save", partial(_saved, ip.save)
    yield "installed cloudpickle", partial(_installed, cloudpickle.dumps)
    yield "installed, with buffers", partial(_installed, partial(_with_buffers, cloudpickle.dumps))
    yield "installed loky", partial(_installed, loky.backend.reduction.dumps)
    if getattr(script, "has_parameters", False):
        yield "save_parameters", partial(_saved, ip.save_parameters)
        yield "separate parameters", partial(_saved, ip.save_parameters, separate=True)
    if getattr(script, "is_native", False):
        yield "stock pickle at protocol 4", partial(pickle.dumps, protocol=4)
        yield "stock pickle with buffers", partial(_with_buffers, pickle.dumps)
        yield "stock cloudpickle", cloudpickle.dumps
    # It is last because a framework's reducer may move the value's memory.
    yield "installed multiprocessing", partial(_installed, ForkingPickler.dumps)


def _run(source, file):
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    file.write_text(source.replace("WANTED", WANTED.decode()).replace("PRIVATE", PRIVATE.decode()))
    vars(script).update(__file__=str(file), ip=ip, np=np, planted=planted)
    exec(compile(file.read_text(), file, "exec"), vars(script))
    return script


def _verdict(way, write, value):
    try:
        written = write(value)
    except Exception as error:
        return f"raised {error!r}"
    if PRIVATE in written:
        return "leaks"
    if _FOLDER.encode() in written:
        return "leaks a path"
    is_by_name = way == "installed multiprocessing" and b"__main__" in written
    return None if WANTED in written or is_by_name else "lacks the value"


def search(cases):
    """For each case, the ways of writing that are at fault."""
    folder = Path(_FOLDER).absolute()
    folder.mkdir()
    os.chdir(folder)
    faults = {}
    for number, (name, source) in enumerate(cases.items()):
        try:
            script = _run(source, folder / f"script{number}.py")
            verdicts = {way: _verdict(way, write, script.value) for way, write in _writers(script)}
            faults[name] = {way: verdict for way, verdict in verdicts.items() if verdict}
        except Exception:
            faults[name] = {"the script": traceback.format_exc()}
    return faults
