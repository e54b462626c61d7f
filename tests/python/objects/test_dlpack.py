"""Tensors of libraries that we know only through DLPack."""

import ctypes

import numpy as np
import pytest

import ironpickle as ip

# Where the version, the flags and the kind of device lie in a `DLManagedTensorVersioned`.
MAJOR, FLAGS, DEVICE = 0, 24, 40
READ_ONLY, COPIED = 1, 2
CUDA, CUDA_HOST = 2, 3
NAME = b"dltensor_versioned"
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


class Producer:
    """It speaks only DLPack 1. Its record is NumPy's of the older kind, behind a new header."""

    def __init__(self, array, changes=()):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        self.requests, self._older = [], array.__dlpack__()
        tensor = ctypes.string_at(_pointer_in(self._older, b"dltensor"), 48)
        self._record = ctypes.create_string_buffer(bytes(32) + tensor)
        for offset, value in {MAJOR: 1, **dict(changes)}.items():
            ctypes.c_uint32.from_buffer(self._record, offset).value = value

    def __dlpack__(self, *, max_version=None, copy=None):
        self.requests.append(copy)
        if max_version is None:
            raise BufferError("only DLPack 1 can say that this is read-only")
        return _new_capsule(ctypes.addressof(self._record), NAME, None)


class Older:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self):
        return self.array.__dlpack__()


@pytest.fixture
def path(tmp_path):
    ip.save_parameters({"w": np.arange(3.0)}, tmp_path / "w.ipk")
    return tmp_path / "w.ipk"


@pytest.mark.parametrize("make", [Older, Producer, lambda one: Producer(one, {DEVICE: CUDA_HOST})])
def test_main_memory_is_shared_if_it_may_be_written(make):
    array = np.ones(3)
    producer = make(array)
    held = ip._native.as_array(producer)
    held += 1
    assert array.tolist() == [2, 2, 2]


def test_a_read_only_tensor_is_copied():
    producer = Producer(np.ones((2, 3)).T, {FLAGS: READ_ONLY})
    held = ip._native.as_array(producer)
    held += 1
    assert (held.shape, held.sum(), producer.array.sum()) == ((3, 2), 12, 6)


def test_a_load_asks_for_the_tensors_own_memory(path):
    producer = Producer(np.zeros(3))
    ip.load_parameters({"w": producer}, path)
    assert producer.array.tolist() == [0, 1, 2]
    assert set(producer.requests) == {False}


@pytest.mark.parametrize("flags", [READ_ONLY, COPIED])
def test_a_load_refuses_what_its_writes_must_not_or_would_not_reach(path, flags):
    producer = Producer(np.zeros(3), {FLAGS: flags})
    with pytest.raises(TypeError, match="cannot write into this Producer"):
        ip.load_parameters({"w": producer}, path)
    assert not producer.array.any()


@pytest.mark.parametrize(
    ("changes", "words"), [({DEVICE: CUDA}, "to the CPU"), ({MAJOR: 2}, "DLPack 2")]
)
def test_what_cannot_be_read_is_refused(tmp_path, changes, words):
    with pytest.raises(TypeError, match=words):
        ip.save_parameters({"w": Producer(np.zeros(3), changes)}, tmp_path / "w.ipk")
