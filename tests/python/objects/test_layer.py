import copy
import gc
import math
import weakref

import cloudpickle
import numpy as np
import pytest
from processes import python
from toolchain import LAYERS

import ironpickle as ip

X = np.linspace(-3, 3, 24, dtype="float32").reshape(2, 3, 4)


@pytest.fixture(scope="module")
def layers():
    return ip.load_plugin(LAYERS)


def test_the_example_layers_agree_with_numpy(layers):
    linear, norm = layers.Linear(4, 4, seed=1), layers.LayerNorm(4)
    norm.weight[:], norm.bias[:] = [1, 2, 3, 4], 0.5
    expected_linear = X @ linear.weight.T + linear.bias
    expected_norm = (X - X.mean(-1, keepdims=True)) / np.sqrt(
        X.var(-1, keepdims=True) + 1e-5
    ) * norm.weight + 0.5
    for layer, expected in [
        (linear, expected_linear),
        (norm, expected_norm),
        (layers.Activation("relu"), np.maximum(X, 0)),
        (layers.Activation("tanh"), np.tanh(X)),
        (layers.Activation("gelu"), X * (1 + np.vectorize(math.erf)(X / math.sqrt(2))) / 2),
        (
            layers.Residual(layers.Sequential([linear, layers.Activation()])),
            X + np.maximum(expected_linear, 0),
        ),
    ]:
        np.testing.assert_allclose(layer(X), expected, rtol=1e-4, atol=1e-5)


def test_a_wrong_input_is_an_error(layers):
    with pytest.raises(ip.Error, match="float32 tensor, and got a float64"):
        layers.Activation()(np.zeros(2))
    with pytest.raises(ip.Error, match="last axis of 3"):
        layers.Linear(3, 1)(X)


@pytest.fixture
def model(layers):
    class Gated(ip.Layer):
        def __init__(self):
            self.gate = np.ones(4, "float32")
            self.heads = {"main": layers.Linear(4, 4)}

        def forward(self, x):
            return self.gate * self.heads["main"](x)

    return layers.Sequential([layers.LayerNorm(4), Gated()])


def test_parameters_and_children_are_found_in_both_halves(model):
    names = [
        "layers.0.weight",
        "layers.0.bias",
        "layers.1.gate",
        "layers.1.heads.main.weight",
        "layers.1.heads.main.bias",
    ]
    assert [name for name, _ in model.named_parameters()] == names
    assert model.named_children() == [("layers.0", model.layers[0]), ("layers.1", model.layers[1])]
    assert [name for name, _ in model.layers[1].named_children()] == ["heads.main"]


def test_a_state_dict_loads_into_both_halves_or_changes_nothing(model):
    other = copy.deepcopy(model)
    for value in other.state_dict().values():
        value += 1
    with pytest.raises(ip.SchemaError, match="unexpected: extra"):
        model.load_state_dict(other.state_dict() | {"extra": X})
    assert not np.array_equal(model(X), other(X))
    model.load_state_dict(other.state_dict())
    assert np.array_equal(model(X), other(X))


@pytest.mark.parametrize("dumps", [ip.dumps, cloudpickle.dumps])
def test_hooks_travel_and_their_handles_too(layers, dumps):
    inner = layers.Activation()
    inner.register_forward_pre_hook(lambda layer, x: setattr(layer, "curve", "relu"))
    inner.register_forward_pre_hook(lambda layer, x: -x)
    model = layers.Sequential([inner])
    handle = model.register_forward_hook(lambda layer, x, y: y + x * len(layer.layers))
    python(
        """
        model, handle = pickle.loads(data)
        gc.collect()
        x = np.float32([-2, 3])
        assert model(x).tolist() == [0, 3] and model.forward(x).tolist() == [2, 0]
        handle.remove()
        assert model(x).tolist() == [2, 0]
        """,
        data=dumps((model, handle)),
    )


def test_a_hook_that_refers_to_its_layer_does_not_keep_it_alive(layers):
    layer = layers.Activation()
    layer.register_forward_pre_hook(lambda _, x, own=layer: None)
    half = weakref.ref(layer)
    del layer
    gc.collect()
    assert half() is None


def test_a_long_chain_of_python_layers_travels(layers):
    class Step(layers.Residual):
        pass

    head = None
    for number in range(3000):
        head = Step(head)
        head.number = number
    python(
        """
        numbers, step = [], ip.loads(data)
        while step:
            numbers.append(step.number)
            step = step.body
        assert numbers == list(range(3000))[::-1]
        """,
        data=ip.dumps(head),
    )


def test_array_attributes_stay_parameters_when_their_buffers_are_read_only(model):
    buffers = []
    data = ip.dumps(model, buffer_callback=buffers.append)
    loaded = ip.loads(data, buffers=[bytes(buffer) for buffer in buffers])
    loaded.load_state_dict(model.state_dict())
    loaded.layers[1].gate = np.frombuffer(bytes(16), "float32")
    assert loaded.state_dict().keys() == model.state_dict().keys()
    with pytest.raises(ip.SchemaError, match=r"read-only: layers\.1\.gate"):
        loaded.load_state_dict(model.state_dict())
