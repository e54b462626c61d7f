"""`Pickler`, its subclasses, and `wrap`."""

import io
import pickle
import threading
import types

import cloudpickle
import numpy as np
import pytest
from processes import python

import ironpickle as ip


class Secret:
    pass


def test_cloudpickles_public_names_are_all_here():
    assert all(hasattr(ip, name) for name in cloudpickle.__all__)


@pytest.mark.parametrize("protocol", range(6))
def test_one_unpickler_reads_every_dump_of_one_pickler(protocol):
    file, shared = io.BytesIO(), [1]
    pickler = ip.Pickler(file, protocol)
    for value in (["a", "a"], [shared, shared], (np.arange(3), lambda: 5), ["b", "b"]):
        pickler.dump(value)
    unpickler = pickle.Unpickler(io.BytesIO(file.getvalue()))
    first, second, (array, function), last = (unpickler.load() for _ in range(4))
    assert (first, second, last) == (["a", "a"], [[1], [1]], ["b", "b"])
    assert second[0] is second[1]
    assert (array.tolist(), function()) == ([0, 1, 2], 5)


@pytest.mark.parametrize("protocol", range(6))
def test_a_subclass_keeps_all_three_ways_to_customise(protocol):
    class Mine(ip.Pickler):
        dispatch_table = {**ip.Pickler.dispatch_table, complex: lambda z: (str, (z.real,))}  # noqa: RUF012

        def persistent_id(self, obj):
            return "the secret" if isinstance(obj, Secret) else None

        def reducer_override(self, obj):
            return (str, ("range",)) if isinstance(obj, range) else super().reducer_override(obj)

    class Reader(pickle.Unpickler):
        def persistent_load(self, identifier):
            return identifier.upper()

    file, held = io.BytesIO(), [Secret(), 2j, range(3), threading.Lock(), np.ones(1)]
    Mine(file, protocol).dump(lambda: held)
    *values, lock, array = Reader(io.BytesIO(file.getvalue())).load()()
    assert values == ["THE SECRET", "0.0", "range"]
    assert lock.acquire(False)
    assert array.tolist() == [1]


def test_a_wrapped_value_arrives_as_itself_through_any_pickler():
    sent = python("""
        import threading
        class Model:
            def __init__(self): self.lock, self.weight = threading.RLock(), np.arange(3)
        wrapped = ip.wrap(Model())
        messages = [pickle.dumps(wrapped, protocol) for protocol in range(6)]
        send(pickle.dumps([*messages, cloudpickle.dumps(wrapped), ip.dumps(wrapped)]))
        """)
    python(
        """
        models = [pickle.loads(message) for message in pickle.loads(data)]
        assert len({type(model) for model in models}) == 1
        assert all(model.lock.acquire() and model.weight.sum() == 3 for model in models)
        """,
        data=sent,
    )


def test_an_array_that_a_model_holds_too_is_writable_in_either_order():
    class Leaf(ip.Layer):
        def forward(self, x):
            return x

    leaf = Leaf()
    leaf.bias = np.ones(4)
    for value, place in (([leaf.bias, leaf], 0), ([leaf, leaf.bias], 1)):
        buffers = []
        message = ip.dumps(value, buffer_callback=buffers.append)
        assert ip.loads(message, buffers=map(bytes, buffers))[place].flags.writeable


def test_a_file_that_counts_its_bytes_otherwise_is_written_once():
    parts = []
    ip.dump([1, 2], types.SimpleNamespace(write=lambda data: parts.append(data) or 0))
    assert [pickle.loads(part) for part in parts] == [[1, 2]]


def test_a_dtype_with_fields_keeps_them():
    dtype = np.dtype((np.int32, {"low": (np.int16, 0), "high": (np.int16, 2)}))
    assert ip.loads(ip.dumps(np.ones(1, dtype))).dtype.names == ("low", "high")


@pytest.mark.slow
def test_torch_save_keeps_its_own_storages():
    python("""
        import torch
        torch.save({"w": torch.ones(2)}, "w.pt", pickle_module=ip)
        assert torch.load("w.pt", map_location="meta")["w"].is_meta
        torch.save([torch.ones(2), lambda: 1], "f.pt", pickle_module=ip)
        tensor, function = torch.load("f.pt", weights_only=False, map_location="meta")
        assert tensor.is_meta and function() == 1
        """)


def test_what_a_pickler_wrote_is_freed_after_its_load_without_the_collector():
    file = io.BytesIO()
    ip.Pickler(file).dump([np.ones(2)])
    python(
        """
        import io
        gc.disable()
        for load in ip.load, pickle.load:
            assert weakref.ref(load(io.BytesIO(data))[0])() is None
        """,
        data=file.getvalue(),
    )
