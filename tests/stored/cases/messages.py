"""Messages with no bytecode: the kinds that cloudpickle refuses, and the ways to send arrays."""

import argparse
import contextvars
import importlib
import io
import pickle
import queue
import sys
import tempfile
import threading
import weakref
from pathlib import Path
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from forms import Message, StockPickle

import ironpickle as ip


class CheckedPlainData(Message):
    def make(self):
        return {"step": 12345, "losses": [0.5, 0.25]}

    def read(self, path):
        with pytest.raises(ip.CorruptError):
            ip.loads(path.read_bytes().replace(b"step", b"stop"))
        yield from super().read(path)

    def check(self, value):
        assert value == {"step": 12345, "losses": [0.5, 0.25]}


class Threads(Message):
    def make(self):
        lock, rlock, items = threading.Lock(), threading.RLock(), queue.SimpleQueue()
        lock.acquire()
        items.put("first")
        items.put(lock)
        variables = contextvars.ContextVar("bare"), contextvars.ContextVar("level", default=3)
        return lock, rlock, threading.Condition(rlock), items, variables

    def check(self, value):
        lock, rlock, condition, items, (bare, level) = value
        assert [lock.acquire(blocking=False), lock.acquire(blocking=False)] == [True, False]
        with pytest.raises(RuntimeError):
            condition.notify()
        with rlock, rlock:
            condition.notify()
        assert [items.get_nowait(), items.get_nowait(), items.qsize()] == ["first", lock, 0]
        assert (bare.name, bare.get(None), level.name, level.get()) == ("bare", None, "level", 3)


class WeakReferences(Message):
    def make(self):
        target, self.left_behind = argparse.FileType("w"), argparse.FileType("r")
        return (
            target,
            (weakref.ref(target), weakref.WeakMethod(target.__call__)),
            weakref.WeakSet([target, self.left_behind]),
            (weakref.ref(self.left_behind), weakref.proxy(self.left_behind)),
        )

    def check(self, value):
        target, (reference, method), members, (dead, dead_proxy) = value
        assert repr(target) == "FileType('w')"
        assert (reference(), method(), list(members)) == (target, target.__call__, [target])
        assert dead() is None
        with pytest.raises(ReferenceError):
            str(dead_proxy)


class MixedError(Message):
    """An error of ours that is a built-in one too."""

    def make(self):
        with pytest.raises(ip.LoadError) as caught:
            ip.loads(b"cabsent_module\nname\n.")
        return caught.value

    def check(self, value):
        assert isinstance(value, ip.LoadError)
        assert isinstance(value, ModuleNotFoundError)
        assert str(value).startswith("the data needs the module 'absent_module'")


class Arrays(Message):
    def make(self):
        whole, fixed = np.arange(6, dtype="int16").reshape(2, 3), np.array([0.5])
        fixed.flags.writeable = False
        return whole, whole[::-1, 1], fixed, np.array([1.5], ml_dtypes.bfloat16)

    def check(self, value):
        whole, column, fixed, _ = value
        assert [(one.dtype.name, one.tolist()) for one in value] == [
            ("int16", [[0, 1, 2], [3, 4, 5]]),
            ("int16", [4, 1]),
            ("float64", [0.5]),
            ("bfloat16", [1.5]),
        ]
        assert np.shares_memory(whole, column)
        assert (whole.flags.writeable, fixed.flags.writeable) == (True, False)


class WrappedArrays(StockPickle, Arrays):
    def dumps(self, value):
        return pickle.dumps(ip.wrap(value), 2)


class Storage(StockPickle):
    """The memory under a loaded array, as other picklers get it for a native object's tensor."""

    def make(self):
        return ip.loads(ip.dumps(np.uint8([1, 2, 3]))).base

    def check(self, value):
        assert (type(value).__name__, bytes(value)) == ("Storage", b"\1\2\3")


class OutOfBand(Message):
    """One buffer is the inner pickle's own, and the other is a storage."""

    suffix = ""

    def make(self):
        return pickle.PickleBuffer(b"raw"), np.float32([1, 2, 3])

    def write(self, value, path):
        path.mkdir()
        buffers = []
        (path / "message.pkl").write_bytes(ip.dumps(value, 5, buffers.append))
        for number, buffer in enumerate(buffers):
            (path / f"{number}.buffer").write_bytes(buffer.raw())

    def read(self, path):
        for loads in (pickle.loads, ip.loads):
            buffers = [bytearray(file.read_bytes()) for file in sorted(path.glob("*.buffer"))]
            assert len(buffers) == 2
            yield loads((path / "message.pkl").read_bytes(), buffers=buffers)

    def check(self, value):
        raw, array = value
        assert (bytes(raw), array.dtype.name, array.tolist()) == (b"raw", "float32", [1, 2, 3])


class PersistentIds(Message):
    def make(self):
        return range(2), np.int8([7]), range(5)

    def dumps(self, value):
        class Pickler(ip.Pickler):
            def persistent_id(self, obj):
                return ("range", obj.stop) if type(obj) is range else None

        file = io.BytesIO()
        Pickler(file).dump(value)
        return file.getvalue()

    def read(self, path):
        class Unpickler(pickle.Unpickler):
            def persistent_load(self, identifier):
                return "{} of {}".format(*identifier)

        yield Unpickler(io.BytesIO(path.read_bytes())).load()

    def check(self, value):
        assert (value[0], value[1].tolist(), value[2]) == ("range of 2", [7], "range of 5")


class BareRequirements(Message):
    """It names the distribution that it needs, and a receiver without that is told so."""

    def make(self):
        return [pytest.approx]

    def read(self, path):
        with (
            mock.patch.dict(sys.modules, _pytest=None),
            pytest.raises(ModuleNotFoundError, match="pip install pytest=="),
        ):
            ip.loads(path.read_bytes())
        yield from super().read(path)

    def check(self, value):
        assert value[0] is pytest.approx


class Requirements(BareRequirements):
    def make(self):
        return [pytest.approx, np.ones(1)]


class CarriedPackage(Message):
    def store(self, path):
        with tempfile.TemporaryDirectory() as folder, mock.patch("sys.path", [folder, *sys.path]):
            (package := Path(folder, "stored_package")).mkdir()
            (package / "__init__.py").write_text("from .reading import read")
            (package / "reading.py").write_text(
                "import importlib.resources\n"
                "def read(): return (importlib.resources.files(__package__) / 'a.txt').read_text()"
            )
            (package / "a.txt").write_text("carried")
            with ip.carry("stored_package", data=["*.txt"]):
                self.write(importlib.import_module("stored_package").read, path)

    def check(self, value):
        assert value() == "carried"
