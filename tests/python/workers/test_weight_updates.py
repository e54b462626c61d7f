"""Weight updates from Python. tests/cpp/core/update has the codec's own tests."""

import inspect
import pickle
import threading

import ml_dtypes
import numpy as np
import pytest
from processes import python
from samples import sampled

import ironpickle as ip


def bits_of(model):
    state = model.state_dict() if hasattr(model, "state_dict") else model
    return {name: one.tobytes() for name, one in state.items()}


class Dense(ip.Layer):
    def __init__(self):
        super().__init__()
        self.weight, self.bias = np.zeros((40, 50), ml_dtypes.bfloat16), np.zeros(3)
        self.tied = self.weight

    def forward(self, x):
        return x


def test_a_fresh_process_follows_a_layer_in_place_and_keeps_its_tie():
    model, encoder, random = Dense(), ip.Encoder(), np.random.default_rng(0)
    steps = []
    for count in (0, 1, 30, 600, 20_000, 0):
        places = random.integers(2000, size=count)
        model.weight.reshape(-1).view("u2")[places] = random.integers(1 << 16, size=count)
        model.bias[:] = [-0.0, np.nan, count]
        steps.append((encoder.dumps_parameters(model), bits_of(model)))
    assert len(steps[0][0]) < model.weight.nbytes + 200
    assert len(steps[2][0]) < 300
    python(
        "import ml_dtypes",
        inspect.getsource(Dense),
        """
        model, decoder = Dense(), ip.Decoder()
        weight = model.weight
        for update, expected in pickle.loads(data):
            assert decoder.load_parameters(model, update) is model
            assert {name: one.tobytes() for name, one in model.state_dict().items()} == expected
        assert model.weight is weight is model.tied
        """,
        data=pickle.dumps(steps),
    )


@pytest.mark.parametrize("kind", [bytearray, memoryview, lambda it: np.frombuffer(it, "u1")])
def test_an_update_may_be_in_any_buffer(kind):
    update = ip.Encoder().dumps_parameters({"a": np.arange(3)})
    model = ip.Decoder().load_parameters({"a": np.zeros(3, int)}, kind(update))
    assert model["a"].tolist() == [0, 1, 2]


def test_only_sends_a_part_and_the_rest_waits_for_a_later_update():
    ours, theirs = ({"body.w": np.zeros(2), "head.w": np.zeros(2)} for _ in "ab")
    encoder, decoder = ip.Encoder(), ip.Decoder()
    decoder.load_parameters(theirs, encoder.dumps_parameters(ours))
    ours["body.w"] += 1
    ours["head.w"] += 2
    decoder.load_parameters(theirs, update := encoder.dumps_parameters(ours, "head"))
    assert (theirs["body.w"][0], theirs["head.w"][0]) == (0, 2)
    assert ip.Decoder().load_parameters({"head.w": np.zeros(2)}, update)["head.w"][0] == 2
    decoder.load_parameters(theirs, encoder.dumps_parameters(ours))
    assert bits_of(theirs) == bits_of(ours)
    with pytest.raises(ValueError, match="only is empty"):
        encoder.dumps_parameters(ours, [])


def test_a_copy_of_either_end_begins_anew():
    ours, encoder, decoder = {"w": np.ones(9)}, ip.Encoder(), ip.Decoder()
    decoder.load_parameters({"w": np.zeros(9)}, encoder.dumps_parameters(ours))
    encoder, decoder = ip.loads(ip.dumps((encoder, decoder)))
    assert decoder.load_parameters({"w": np.zeros(9)}, encoder.dumps_parameters(ours))["w"].all()


def test_only_can_leave_out_what_is_no_tensor():
    ours, theirs = ({"w": np.full(2, value), "_extra_state": {}} for value in (1, 2))
    with pytest.raises(TypeError, match=r"'_extra_state' is not a named tensor.*only"):
        ip.Encoder().dumps_parameters(ours)
    ip.Decoder().load_parameters(theirs, ip.Encoder().dumps_parameters(ours, ["w"]))
    assert theirs["w"].tolist() == [1, 1]


def test_a_receiver_that_got_the_weights_by_other_means_joins_in_the_middle(tmp_path):
    ours, encoder = {"w": np.arange(9.0)}, ip.Encoder()
    encoder.dumps_parameters(ours)
    ip.save_parameters(ours, tmp_path / "a.ipk")
    ours["w"][4] = -1
    update, theirs, decoder = encoder.dumps_parameters(ours), {"w": np.zeros(9)}, ip.Decoder()
    with pytest.raises(ip.LoadError, match=r"'w' does not have the values.*reset\(\)"):
        decoder.load_parameters(theirs, update)
    assert not theirs["w"].any()
    decoder.load_parameters(ip.load_parameters(theirs, tmp_path / "a.ipk"), update)
    assert bits_of(theirs) == bits_of(ours)
    with pytest.raises(ip.LoadError, match="has had this update"):
        ip.Decoder().load_parameters(theirs, update)


def test_reset_starts_again_after_a_lost_update():
    ours, theirs, encoder, decoder = Dense(), Dense(), ip.Encoder(), ip.Decoder()
    decoder.load_parameters(theirs, encoder.dumps_parameters(ours))
    for _ in "ab":
        ours.bias += 1
        update = encoder.dumps_parameters(ours)
    with pytest.raises(ip.LoadError, match=r"lost.*reset\(\)"):
        decoder.load_parameters(theirs, update)
    encoder.reset()
    assert bits_of(decoder.load_parameters(theirs, encoder.dumps_parameters(ours))) == bits_of(ours)


def test_a_model_that_gives_copies_gets_them_through_its_own_loader():
    class Copying:
        def __init__(self):
            self.weight = np.zeros(100)

        def state_dict(self):
            return {"weight": self.weight.copy()}

        def load_state_dict(self, state):
            self.weight = state["weight"].copy()

    ours, theirs, encoder, decoder = Copying(), Copying(), ip.Encoder(), ip.Decoder()
    for step in range(3):
        ours.weight[step] = 5
        decoder.load_parameters(theirs, encoder.dumps_parameters(ours))
        assert bits_of(theirs) == bits_of(ours)


def test_a_read_only_parameter_is_refused_only_if_it_must_change():
    ours, encoder = {"frozen": np.zeros(2), "w": np.zeros(2)}, ip.Encoder()
    theirs, decoder = {"frozen": np.frombuffer(bytes(16)), "w": np.zeros(2)}, ip.Decoder()
    with pytest.raises(TypeError, match="read-only"):
        decoder.load_parameters(theirs, encoder.dumps_parameters(ours))
    ours["w"] += 1
    assert bits_of(decoder.load_parameters(theirs, encoder.dumps_parameters(ours))) == bits_of(ours)


def test_updates_stay_in_step_while_another_thread_trains():
    ours, theirs = {"w": np.zeros(1 << 19, "f4")}, {"w": np.zeros(1 << 19, "f4")}
    encoder, decoder, stop = ip.Encoder(), ip.Decoder(), threading.Event()

    def train():
        while not stop.is_set():
            for stride in (1, 3, 101):
                ours["w"][::stride] += 1

    trainer = threading.Thread(target=train)
    trainer.start()
    try:
        for _ in range(30):
            decoder.load_parameters(theirs, encoder.dumps_parameters(ours))
    finally:
        stop.set()
        trainer.join()
    assert ours["w"].any()
    assert bits_of(decoder.load_parameters(theirs, encoder.dumps_parameters(ours))) == bits_of(ours)


def test_each_kind_of_message_names_the_function_that_loads_it():
    update = ip.Encoder().dumps_parameters({"a": np.ones(1)})
    for load in (ip.loads, ip.Decoder().loads):
        with pytest.raises(ip.IncompatibleError, match="load_parameters"):
            load(update)
    with pytest.raises(ip.CorruptError, match="dumps_parameters"):
        ip.Decoder().load_parameters({"a": np.ones(1)}, ip.dumps({"a": np.ones(1)}))


# For each: `new()` makes a model with random weights, `trained` takes a real step, and `arrays` has
# the values. `tied` is whether a model's tie holds.
FRAMEWORKS = {
    "torch": """
        import torch
        def new():
            model = torch.nn.Sequential(
                torch.nn.Conv2d(2, 4, 3), torch.nn.BatchNorm2d(4),
                torch.nn.Linear(6, 6), torch.nn.Linear(6, 6),
            )
            model[3].weight = model[2].weight
            layout = torch.contiguous_format if data else torch.channels_last
            return model.to(torch.bfloat16, memory_format=layout)
        def trained(model):
            model(torch.randn(2, 2, 8, 8).bfloat16()).square().mean().backward()
            torch.optim.SGD(model.parameters(), 0.01).step()
            return model
        arrays = lambda model: [one.float().numpy() for one in model.state_dict().values()]
        tied = lambda model: model[3].weight is model[2].weight
    """,
    "paddle": """
        import paddle
        def new():
            model = paddle.nn.Sequential(
                paddle.nn.Linear(6, 6), paddle.nn.BatchNorm1D(6), paddle.nn.Linear(6, 6)
            )
            model[2].weight = model[0].weight
            return model
        def trained(model):
            model(paddle.randn([4, 6])).square().mean().backward()
            paddle.optimizer.SGD(0.1, parameters=model.parameters()).step()
            return model
        arrays = lambda model: [one.numpy() for one in model.state_dict().values()]
        tied = lambda model: model[2].weight is model[0].weight
    """,
    "jax": """
        import jax, jax.numpy as jnp
        def new():
            key, zeros = jax.random.key(len(data)), jnp.zeros(6)
            weight = jax.random.normal(key, (6, 6), "bfloat16")
            return [{"w": weight, "b": zeros}, (zeros, jnp.ones(2))]
        def trained(tree):
            loss = lambda it: ((it[0]["w"] @ (it[0]["b"] + 1) + 2 * it[1][0]) ** 2).mean()
            return jax.tree.map(lambda w, g: w - g / 8, tree, jax.grad(loss)(tree))
        arrays = lambda tree: [np.asarray(one) for one in jax.tree.leaves(tree)]
        tied = lambda tree: all(isinstance(one, jax.Array) for one in jax.tree.leaves(tree))
    """,
    # The sender is on TensorFlow and the receiver on JAX, where other layers were made before.
    "keras": """
        os.environ["KERAS_BACKEND"] = "jax" if data else "tensorflow"
        import keras
        def new():
            [keras.layers.Dense(1) for _ in range(3 if data else 0)]
            shared = keras.layers.Dense(6, name="shared")
            inner = keras.Sequential([keras.layers.Dense(6), keras.layers.BatchNormalization()])
            x = keras.Input([6])
            head = keras.layers.Dense(2, dtype="bfloat16")
            model = keras.Model(x, head(shared(inner(shared(x)))))
            model.compile("sgd", "mse")
            return model
        def trained(model):
            model.train_on_batch(np.random.rand(4, 6), np.ones((4, 2)))
            return model
        arrays = lambda model: model.get_weights()
        tied = lambda model: len(model.weights) == 10
    """,
}


@pytest.mark.slow
@pytest.mark.parametrize("framework", sampled(FRAMEWORKS, "torch", "jax"))
def test_a_frameworks_model_follows_its_training_and_loads_a_part_of_a_file(framework):
    sent = python(
        "send = open(os.dup(1), 'wb', buffering=0).write; os.dup2(2, 1)",
        FRAMEWORKS[framework],
        """
        import io
        model, encoder, steps, file = new(), ip.Encoder(), [], io.BytesIO()
        ip.save_parameters(model, file)
        for _ in range(4):
            steps.append((encoder.dumps_parameters(model), [a.tobytes() for a in arrays(model)]))
            model = trained(model)
        assert steps[2][1] != steps[3][1]
        send(pickle.dumps((steps, file.getvalue())))
        """,
    )
    python(
        FRAMEWORKS[framework],
        """
        import io
        steps, file = pickle.loads(data)
        bits = lambda model: [one.tobytes() for one in arrays(model)]
        model, decoder = new(), ip.Decoder()
        for update, expected in steps[:3]:
            model = decoder.load_parameters(model, update)
            assert bits(model) == expected and tied(model)
        model = trained(model)
        before = bits(model)
        with raises(ip.LoadError, "does not have the values"):
            decoder.load_parameters(model, steps[3][0])
        assert bits(model) == before

        part = ip.read_parameters(io.BytesIO(file))
        del part[left_out := max(name for name in part if name.endswith(("bias", ".b")))]
        ip.save_parameters(part | {"extra": np.ones(1)}, "part.ipk")
        result = ip.load_parameters(model, "part.ipk", strict=False)
        assert result == ([left_out], ["extra"]), result
        kept = [new for new, stored in zip(bits(result.model), steps[0][1]) if new != stored]
        assert len(kept) == 1 and kept[0] in before
        """,
        data=sent,
    )


@pytest.mark.slow
def test_what_torch_and_keras_derive_from_the_weights_follows_them():
    python(
        """
        os.environ["KERAS_BACKEND"] = "torch"
        import keras, torch
        follow = lambda theirs, ours, *only: ip.Decoder().load_parameters(
            theirs, ip.Encoder().dumps_parameters(ours, *only)
        )
        ours, theirs = (torch.nn.Linear(2, 2) for _ in "ab")
        for model in (ours, theirs):
            model.register_buffer("edges", torch.eye(2).to_sparse())
        with raises(TypeError, "'edges' is sparse"):
            follow(theirs, ours)
        loss = theirs(torch.ones(1, 2, requires_grad=True)).sum()
        follow(theirs, ours, ["weight"])
        with raises(RuntimeError, "modified by an inplace operation"):
            loss.backward()

        # A tensor at an odd address goes through a copy, as one on a GPU does.
        odd = lambda: torch.frombuffer(bytearray(17), dtype=torch.float32, offset=1)
        ours, theirs = {"a": odd(), "b": odd()}, {"a": odd(), "b": odd()}
        encoder, decoder = ip.Encoder(), ip.Decoder()
        for step in range(3):
            ours["a"][step] = ours["b"][0] = 7
            decoder.load_parameters(theirs, encoder.dumps_parameters(ours))
        assert theirs["a"].tolist() == [7, 7, 7, 0]
        ip.save_parameters({"a": torch.ones(4)}, "a.ipk")
        assert ip.load_parameters(theirs, "a.ipk", strict=False).missing == ["b"]
        assert [one.tolist() for one in theirs.values()] == [[1] * 4, [7, 0, 0, 0]]

        ours, theirs = (keras.layers.TorchModuleWrapper(torch.nn.BatchNorm1d(2)) for _ in "ab")
        ours.module(torch.randn(4, 2))
        expected = ours.module.state_dict()
        state = follow(theirs, ours).module.state_dict()
        assert all(torch.equal(one, expected[name]) for name, one in state.items())
        """
    )
    python(
        """
        os.environ["KERAS_BACKEND"] = "jax"
        import keras
        ours, theirs = (
            keras.Sequential([keras.Input([1]), keras.layers.Normalization()]) for _ in "ab"
        )
        ours.layers[0].adapt(np.array([[9.0], [11.0]]))
        assert theirs.predict(x := np.array([[10.0]]), verbose=0) == 10
        ip.Decoder().load_parameters(theirs, ip.Encoder().dumps_parameters(ours))
        assert theirs.predict(x, verbose=0) == theirs(x) == 0
        """
    )
