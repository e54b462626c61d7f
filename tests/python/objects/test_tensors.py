import array
import pickle

import cloudpickle
import ml_dtypes
import numpy as np
import pytest
from processes import python

import ironpickle as ip

BASE = np.arange(24, dtype="float32").reshape(4, 6)
LAYOUTS = {
    "column-major": np.asfortranarray(BASE),
    "strided": BASE[::2, ::3],
    "reversed": BASE[::-1, ::-2],
    "broadcast": np.broadcast_to(BASE[0], (5, 6)),
    "empty": BASE[:0],
    "0-d": np.array(3.5),
    "big-endian": BASE.astype(">f4"),
    "misaligned": np.frombuffer(bytearray(b"\0" + BASE.tobytes()), "float32", offset=1),
    "read-only": np.frombuffer(BASE.tobytes(), "float32"),
    **{
        str(np.dtype(kind)): BASE.astype(kind)
        for kind in [bool, "int8", "uint64", "float16", "complex64"]
    },
    **{kind.__name__: BASE.astype(kind) for kind in [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]},
}


def holding(kit, weight):
    layer = kit.Square()
    layer.weight = weight
    return layer


@pytest.mark.parametrize("dumps", [ip.dumps, cloudpickle.dumps])
def test_every_layout_and_dtype_arrives_equal_aligned_and_writable(kit, dumps):
    expected = {name: (one.tolist(), one.shape, one.dtype.name) for name, one in LAYOUTS.items()}
    python(
        """
        layers, bare, expected = pickle.loads(data)
        for name, layer in layers.items():
            for got in (layer.weight, bare[name]):
                assert (got.tolist(), got.shape, got.dtype.name) == expected[name], name
            assert layer.weight.flags.aligned and layer.weight.flags.writeable, name
        assert not bare["read-only"].flags.writeable
        """,
        data=dumps(({name: holding(kit, one) for name, one in LAYOUTS.items()}, LAYOUTS, expected)),
    )


def test_a_field_shares_memory_with_arrays_buffers_and_dlpack_objects(kit):
    class OnlyDLPack:
        def __dlpack__(self):
            return numbers.T.__dlpack__()

    numbers, buffer = BASE.copy(), array.array("i", [1, 2])
    holding(kit, numbers).weight[0, 0] = -1
    holding(kit, OnlyDLPack()).weight[2, 1] = -2
    holding(kit, buffer).weight[1] = -3
    assert (numbers[0, 0], numbers[1, 2], buffer[1]) == (-1, -2, -3)


@pytest.mark.parametrize("value", ["text", {}, np.array(["a"]), np.ma.array([1.0], mask=[True])])
def test_what_is_no_tensor_is_refused(kit, value):
    with pytest.raises(TypeError, match=r"[Tt]ensor"):
        holding(kit, value)


def test_a_field_an_attribute_and_a_view_are_one_storage(kit):
    layer = holding(kit, np.zeros((500, 500), "float32"))
    size = len(ip.dumps(layer))
    layer.alias, layer.flipped = layer.weight, layer.weight.T
    data = ip.dumps(layer)
    assert len(data) < size + 1000
    python(
        """
        got = ip.loads(data)
        got.flipped[1, 2] = 7
        assert got.weight[2, 1] == got.alias[2, 1] == 7
        """,
        data=data,
    )


def test_tied_fields_stay_tied_under_cloudpickle(kit):
    weight = BASE.copy()
    data = cloudpickle.dumps([holding(kit, weight), holding(kit, weight.T)])
    python("a, b = pickle.loads(data); a.weight[1, 2] = -1; assert b.weight[2, 1] == -1", data=data)


def test_a_lone_slice_does_not_carry_its_parent(kit):
    parent, size = np.ones((1000, 1000)), len(ip.dumps(kit.Square()))
    for part in (parent[5], parent[:, 5]):
        assert len(ip.dumps(holding(kit, part))) < size + 9000
        assert len(ip.dumps(part)) < 9000


def test_short_lived_objects_that_reuse_an_address_stay_distinct(kit):
    class Fleeting:
        def __init__(self, number):
            self.number = number

        def __reduce__(self):
            return tuple, ([np.full(4, self.number), holding(kit, np.full(4, -self.number))],)

    python(
        "assert [(a[0], b.weight[0]) for a, b in ip.loads(data)] == [(i, -i) for i in range(50)]",
        data=ip.dumps([Fleeting(i) for i in range(50)]),
    )


@pytest.mark.parametrize("dumps", [ip.dumps, cloudpickle.dumps])
def test_out_of_band_buffers_alias_the_weights_and_load_however_they_arrive(kit, dumps):
    layer, buffers = holding(kit, BASE.copy()), []
    data = dumps(layer, buffer_callback=buffers.append)
    assert [np.shares_memory(np.asarray(buffer), layer.weight) for buffer in buffers] == [True]
    python(
        """
        data, raw = pickle.loads(data)
        misaligned = memoryview(bytearray(b"x" + raw))[1:]
        for buffer in (raw, bytearray(raw), misaligned):
            weight = pickle.loads(data, buffers=[buffer]).weight
            assert weight.tobytes() == raw
            assert weight.flags.writeable and weight.ctypes.data % 16 == 0
        with raises(ip.CorruptError):
            pickle.loads(data, buffers=[raw[:-4]])
        """,
        data=pickle.dumps((data, bytes(buffers[0]))),
    )


def test_a_bare_array_follows_numpys_rule_for_a_read_only_buffer():
    buffers = []
    data = ip.dumps([BASE, pickle.PickleBuffer(b"own")], buffer_callback=buffers.append)
    arrived = [bytes(buffer) for buffer in buffers]
    loaded, own = ip.loads(data, buffers=arrived)
    assert (loaded.tolist(), loaded.flags.writeable, bytes(own)) == (BASE.tolist(), False, b"own")


def test_a_broadcast_array_never_loads_writable():
    assert not ip.loads(ip.dumps(LAYOUTS["broadcast"], protocol=4)).flags.writeable
