"""Parameters by name, and casts."""

import collections
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from processes import python
from toolchain import LAYERS

import ironpickle as ip

SMALL = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}


def network(seed):
    demo = ip.load_plugin(LAYERS)
    return demo.Sequential([demo.Linear(2, 2, seed + i) for i in range(11)])


def values(model):
    return {name: array.tolist() for name, array in model.state_dict().items()}


@pytest.mark.parametrize("separate", [False, True])
def test_a_subset_loads_into_a_live_model(tmp_path, separate):
    saved, live = network(0), network(100)
    ip.save_parameters(saved, tmp_path / "p", only=["layers.1", "layers.2.bias"], separate=separate)
    chosen = ["layers.1.bias", "layers.1.weight", "layers.2.bias"]
    assert list(ip.read_parameters(tmp_path / "p")) == chosen
    expected = values(live) | {name: values(saved)[name] for name in chosen}
    ip.load_parameters(live, tmp_path / "p", only=chosen)
    assert values(live) == expected


def test_parameters_load_from_beside_an_optimizer_and_code_with_no_trust(tmp_path):
    saved, live = network(0), network(100)
    ip.save({"model": saved, "optimizer": {"m": np.ones(2)}, "f": lambda: 0}, tmp_path / "all.ipk")
    ip.load_parameters(live, tmp_path / "all.ipk", prefix="model")
    assert values(live) == values(saved)
    assert list(ip.read_parameters(tmp_path / "all.ipk", prefix="optimizer")) == ["m"]


def test_every_wrong_name_is_reported_before_anything_changes(tmp_path):
    ip.save_parameters(
        {"good": np.ones(1), "shape": np.ones(2), "wide": np.ones(1), "extra": np.ones(1)},
        tmp_path / "p",
    )
    live = {
        "good": np.zeros(1),
        "shape": np.zeros(3),
        "wide": np.zeros(1, "f2"),
        "lost": np.zeros(1),
    }
    with pytest.raises(
        ip.SchemaError, match=r"(?s)missing: lost.*shape is.*wide is.*unexpected: extra"
    ):
        ip.load_parameters(live, tmp_path / "p")
    assert live["good"] == 0
    ip.load_parameters(live, tmp_path / "p", only="wide", dtype="fp16")
    assert live["wide"] == 1


def test_names_cannot_leave_the_folder(tmp_path):
    state = {
        name: np.ones(1) for name in ("../up", "/root", ".", "a%2F", "a/", "层" * 99, "层" * 98)
    }
    ip.save_parameters(state, tmp_path / "in/p", separate=True)
    assert len(list(tmp_path.rglob("*.ipk"))) == len(list((tmp_path / "in/p").iterdir())) == 7
    assert ip.read_parameters(tmp_path / "in/p").keys() == state.keys()


def test_an_empty_name_is_refused(tmp_path):
    with pytest.raises(ip.SaveError, match="name is empty"):
        ip.save_parameters({"": np.ones(1)}, tmp_path / "p")


def cast(tmp_path, array, dtype):
    ip.save_parameters({"a": array, "tied": array, "i": np.arange(3)}, tmp_path / "c", dtype=dtype)
    state = ip.restore(tmp_path / "c")
    assert state["i"].dtype == np.int64
    assert np.shares_memory(state["a"], state["tied"])
    return state["a"]


def assert_same(actual, expected):
    assert actual.dtype == expected.dtype
    nans = np.isnan(expected)
    assert (np.isnan(actual) == nans).all()
    assert actual[~nans].tobytes() == expected[~nans].tobytes()


@pytest.mark.parametrize("name", SMALL)
def test_float32_rounds_as_numpy_does_around_every_tie(tmp_path, name):
    high = np.arange(1 << 20, dtype="u4") << 12
    floats = (high[:, None] + np.array([0, 1, 0xFFF], "u4")).view("f4")
    with np.errstate(all="ignore"):
        floats = floats[np.isinf(floats.astype(SMALL[name])) == np.isinf(floats)]
        assert_same(cast(tmp_path, floats, name), floats.astype(SMALL[name]))


@pytest.mark.parametrize("name", SMALL)
def test_float64_rounds_once_and_every_small_float_widens_exactly(tmp_path, name):
    every = np.arange(1 << 16, dtype="u2").view(SMALL[name])
    with np.errstate(all="ignore"):
        for wide in ("float32", "float64"):
            assert_same(cast(tmp_path, every, wide), every.astype(wide))
        finite = every[: 1 << 15][np.isfinite(every[: 1 << 15])]
    low, high = finite[:-1].astype("f8"), finite[1:].astype("f8")
    ties = (low + high) / 2
    assert Fraction(ties[-1]) * 2 == Fraction(low[-1]) + Fraction(high[-1])
    assert_same(cast(tmp_path, np.nextafter(ties, np.inf), name), finite[1:])
    assert_same(cast(tmp_path, -np.nextafter(ties, 0), name), -finite[:-1])


def test_a_load_narrows_only_what_is_narrow_and_passes_over_what_is_no_parameter(tmp_path):
    hidden, value = np.ones(3), np.float32([1.0001])
    ip.save(
        {"half": value, "full": value, "full.grad": -value, "f": lambda: hidden}, tmp_path / "p"
    )
    live = {"half": np.zeros(1, "f2"), "full": np.zeros(1, "f4")}
    ip.load_parameters(live, tmp_path / "p", dtype="float16")
    assert (live["half"], live["full"]) == (1, value)


@pytest.mark.slow
def test_torch_tensors_whose_memory_is_not_their_values_are_resolved_or_refused():
    python("""
        import torch
        lazy = torch.tensor([1 + 2j]).conj()
        for save in (ip.save, ip.save_parameters):
            save({"c": lazy, "n": lazy.imag}, "t.ipk")
            assert [one.item() for one in ip.open("t.ipk").tensors.values()] == [1 - 2j, -2]
        with raises(TypeError, "'n'"):
            ip.load_parameters({"n": lazy.imag}, "t.ipk", only="n")
        freed = torch.ones(1 << 20)
        freed.untyped_storage().resize_(0)
        for work in (ip.save_parameters, ip.load_parameters):
            with raises(ip.SaveError, "storage"):
                work({"n": freed}, "t.ipk")
        """)


def test_a_layer_and_its_file_give_the_same_names(tmp_path):
    pair = collections.namedtuple("Pair", "weight bias")

    class Holder(ip.Layer):
        def __init__(self, value):
            super().__init__()
            self.pair = pair(np.full(2, value), np.full(1, value))
            self.table = {frozenset("a"): np.full(3, value)}

        def forward(self, x):
            return x

    ip.save(Holder(7.0), tmp_path / "model.ipk")
    live = Holder(0.0)
    ip.load_parameters(live, tmp_path / "model.ipk")
    values = {name: one.tolist() for name, one in live.state_dict().items()}
    assert values == {"pair.weight": [7, 7], "pair.bias": [7], "table.#0": [7, 7, 7]}
