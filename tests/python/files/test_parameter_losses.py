"""Parameters arrive with their values, or the save or the load is refused."""

import ml_dtypes
import numpy as np
import pytest
from processes import python

import ironpickle as ip


@pytest.fixture
def path(tmp_path):
    ip.save_parameters({"weight": np.ones((2, 2), "f4"), "bias": np.ones((), "f4")}, tmp_path / "p")
    return tmp_path / "p"


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize(
    ("large", "dtype"),
    [
        (np.float32(65520), "float16"),
        (np.float64(-1e300), "float16"),
        (ml_dtypes.bfloat16(65536), "float16"),
        (np.finfo("f4").max, "bfloat16"),
        (np.float64(1e39), "bfloat16"),
        (np.float64(-1e39), "float32"),
    ],
)
def test_a_value_that_would_become_infinite_is_refused_by_name(tmp_path, large, dtype, separate):
    variance = np.ones(300_001, large.dtype)
    variance[-1] = large
    state, path = {"bias": np.ones(1), "variance": variance}, tmp_path / "p"
    words = f"'variance' to {dtype}"
    with pytest.raises(ip.SaveError, match=words):
        ip.save_parameters(state, path, dtype=dtype, separate=separate)
    assert list(tmp_path.iterdir()) == []

    ip.save_parameters(state, path, separate=separate)
    with pytest.raises(ip.SchemaError, match=words):
        ip.read_parameters(path, dtype=dtype)
    live = {name: np.zeros(one.shape, dtype) for name, one in state.items()}
    with pytest.raises(ip.SchemaError, match=words):
        ip.load_parameters(live, path, dtype=dtype)
    assert live["bias"] == 0


def test_infinities_and_values_that_round_to_the_largest_are_saved(path):
    ip.save_parameters({"w": np.float32([65519, -np.inf, np.inf, np.nan])}, path, dtype="float16")
    assert str(ip.read_parameters(path)["w"].tolist()) == "[65504.0, -inf, inf, nan]"


class Copying:
    def __init__(self):
        self.weight, self.bias = np.zeros((2, 2), "f4").T, np.zeros((), "f4")

    def state_dict(self):
        return {"weight": self.weight.copy(), "bias": self.bias}

    def values(self):
        return self.weight.tolist(), self.bias.tolist()


class Loading(Copying):
    def load_state_dict(self, state):
        self.weight = np.array(state["weight"])


class Offloading(Loading):
    def __init__(self):
        super().__init__()
        self.buffer = np.empty((2, 2), "f4")

    def state_dict(self):
        self.buffer[:] = self.weight
        return {"weight": self.buffer, "bias": self.bias}


@pytest.mark.parametrize("kind", [Loading, Offloading])
def test_a_model_that_gives_copies_is_loaded_through_its_own_method(path, kind):
    model = kind()
    ip.load_parameters(model, path, only="weight")
    assert model.values() == ([[1, 1], [1, 1]], 0)


def test_one_with_no_such_method_is_refused_unless_the_copies_are_left_out(path):
    model = Copying()
    with pytest.raises(ip.SchemaError, match=r"copy of 'weight'.*read_parameters"):
        ip.load_parameters(model, path)
    assert model.values() == ([[0, 0], [0, 0]], 0)
    ip.load_parameters(model, path, only=iter(["bias"]))
    assert model.values() == ([[0, 0], [0, 0]], 1)


def test_one_whose_method_does_not_take_the_values_is_refused(path):
    model = Copying()
    model.load_state_dict = lambda state: None
    with pytest.raises(ip.SchemaError, match="'weight' does not have the new values"):
        ip.load_parameters(model, path)


def test_a_mapping_that_gives_copies_is_refused(path):
    np.savez(path.with_name("m.npz"), weight=np.zeros((2, 2), "f4"), bias=np.zeros((), "f4"))
    with np.load(path.with_name("m.npz")) as file, pytest.raises(ip.SchemaError, match="a copy"):
        ip.load_parameters(file, path)


def test_a_model_that_gives_its_own_tensors_keeps_them_and_a_refusal_leaves_every_bit(path):
    more = np.zeros(1)

    class Own(Loading):
        def state_dict(self):
            return {
                "weight": self.weight,
                "bias": self.bias,
                "tied": self.weight[::-1, ::-1],
                "more": more,
            }

    model = Own()
    weight = model.weight
    with pytest.raises(ip.SchemaError, match=r"missing: more$"):
        ip.load_parameters(model, path)
    assert model.values() == ([[0, 0], [0, 0]], 0)
    ip.load_parameters(model, path, only=["weight", "bias"])
    assert model.weight is weight
    assert model.values() == ([[1, 1], [1, 1]], 1)


@pytest.mark.slow
@pytest.mark.parametrize("framework", ["torch", "paddle"])
def test_a_frameworks_model_with_a_hook_that_copies_is_loaded(framework):
    models = {
        "torch": """
            import torch
            model = torch.nn.Linear(2, 2).bfloat16()
            def copy_all(module, state, *_):
                state.update({name: one.clone() for name, one in state.items()})
            model.register_state_dict_post_hook(copy_all)
            """,
        "paddle": """
            import paddle
            model = paddle.nn.Linear(2, 2)
            model.register_state_dict_hook(lambda state: {k: v.clone() for k, v in state.items()})
            """,
    }
    python(
        models[framework],
        """
        ip.save_parameters({"weight": np.ones((2, 2)), "bias": np.ones(2)}, "p", dtype="bfloat16")
        ip.load_parameters(model, "p")
        assert (model.weight.tolist(), model.bias.tolist()) == ([[1, 1], [1, 1]], [1, 1])
        """,
    )


@pytest.mark.slow
def test_weights_in_a_cereal_type_are_refused_with_their_field():
    python(
        """
        demo = ip.compile_plugin('''
        struct Weights {
          ip::Tensor matrix = ip::Tensor::zeros({2, 2});
          template <class Archive> void serialize(Archive& archive) { archive(matrix); }
        };
        struct Dense : ip::Layer {
          ip::Tensor forward(const ip::Tensor& x) override { return x; }
          Weights weights;
        };
        IRONPICKLE_TYPE(Dense, "demo.Dense", base<ip::Layer>(), field("weights", &Dense::weights));
        ''', flags=["-O0"])
        with raises(ip.SaveError, "'weights'"):
            ip.save_parameters(demo.Dense(), "p.ipk")
        assert not os.path.exists("p.ipk") and "Dense" in repr(demo.Dense())
        ip.save(demo.Dense(), "whole.ipk")
        assert len(ip.open("whole.ipk").tensors) == 1
        """
    )
