"""TensorFlow's tensors and variables, and Keras's variables, in messages and in files."""

import pytest
from checks import failures_of
from scenarios.keras_models import PRELUDE, SCENARIOS

pytestmark = pytest.mark.slow

_ADDRESS = """
def address(tensor):
    return tf.convert_to_tensor(tensor)._numpy().ctypes.data
"""

CHECKS = {
    "every dtype keeps its bits in every shape": (
        """
        from tensorflow.python.framework.dtypes import _STRING_TO_TF as table
        dtypes = {one.base_dtype for one in table.values()} - {tf.string, tf.resource, tf.variant}
        assert {tf.bfloat16, tf.complex128, tf.qint8, tf.dtypes.experimental.int4} < dtypes
        value = [
            tf.constant(np.resize([1, 0, 1], shape).astype(one.as_numpy_dtype), one)
            for one in dtypes
            for shape in [(), (0, 2), (3, 50)]
        ]
        value += [tf.constant(text, tf.string) for text in (b"a\\0", [], [["é", ""], ["b", "c"]])]
        value.append(tf.constant([np.nan, -0.0, -np.inf]))
        expected = [(one.dtype.name, one._numpy()) for one in value]
        """,
        """
        for tensor, (dtype, array) in zip(value, expected, strict=True):
            assert tensor.dtype.name == dtype and same(tensor._numpy(), array), (tensor, array)
        """,
    ),
    "a Keras layer inside a native layer is in its state dict, and is never loaded in vain": (
        """
        class Wrapper(ip.Layer):
            def forward(self, x):
                return x
        value = Wrapper()
        value.inner = layers.Dense(2)
        value.inner.build((None, 3))
        expected = value.inner.get_weights()
        """,
        """
        state = value.state_dict()
        assert sorted(state) == ["inner.bias", "inner.kernel"]
        assert all_same([state["inner.kernel"], state["inner.bias"]], expected)
        with raises(ip.Error, "inner.kernel", "read-only"):
            value.load_state_dict({name: one + 1 for name, one in state.items()})
        assert all_same(value.inner.get_weights(), expected)
        """,
    ),
    "a tf.Variable keeps its name, flags, constraint and attributes": (
        """
        with tf.name_scope("scope"):
            flagged = tf.Variable(
                tf.ones(2, tf.bfloat16),
                trainable=False,
                name="flagged",
                constraint=lambda x: -x,
                shape=[None],
                aggregation=tf.VariableAggregation.MEAN,
                synchronization=tf.VariableSynchronization.ON_READ,
            )
        flagged.note = "mine"
        value = flagged, tf.Variable("text"), tf.Variable(1.0, shape=tf.TensorShape(None))
        """,
        """
        flagged, text, unranked = value
        assert (flagged.name, flagged.trainable, flagged.note) == ("scope/flagged:0", False, "mine")
        assert (flagged.aggregation.name, flagged.synchronization.name) == ("MEAN", "ON_READ")
        assert flagged.constraint(1) == -1 and flagged.dtype == tf.bfloat16
        assert flagged.shape.as_list() == [None] and unranked.shape.rank is None
        assert text.numpy() == b"text" and unranked.trainable
        """,
    ),
    "a Keras variable keeps its path, flags, regularizer and tie": (
        """
        with keras.name_scope("scope"):
            value = keras.Variable([1, 2], None, "float16", False, False, "sum", name="flagged")
        value.regularizer, value.overwrite_with_gradient = keras.regularizers.L1(2.0), True
        value = value, value.value
        """,
        """
        one, inner = value
        assert type(one) is keras.Variable and one.value is inner
        assert (one.path, one.dtype, one.aggregation) == ("scope/flagged", "float16", "sum")
        assert (one.trainable, one._autocast, one.overwrite_with_gradient) == (False, False, True)
        assert one.regularizer(ops.cast(one, "float32")) == 6
        """,
    ),
    "sparse, ragged, sliced and masked tensors keep their structure": (
        """
        value = [
            tf.SparseTensor([[0, 1], [2, 0]], [1.5, 2.5], [3, 2]),
            tf.SparseTensor(tf.zeros((0, 1), "int64"), tf.constant([], tf.string), [2]),
            tf.ragged.constant([[[1], []], [[2, 3]]], row_splits_dtype="int32"),
            tf.RaggedTensor.from_uniform_row_length([1, 2, 3, 4], 2),
            tf.IndexedSlices(tf.ones((1, 2)), tf.constant([1]), tf.constant([3, 2])),
            layers.Masking()(tf.constant([[[0.0], [1.0]]])),
        ]
        expected = [
            (tf.type_spec_from_value(one), [part.numpy() for part in tf.nest.flatten(one, True)])
            for one in value
        ]
        """,
        """
        for one, (spec, parts) in zip(value, expected, strict=True):
            assert tf.type_spec_from_value(one) == spec
            assert all_same(tf.nest.flatten(one, True), parts)
        assert same(value[-1]._keras_mask, [[False, True]])
        """,
    ),
    "a weight is written once, and variables that only share memory stay apart": (
        """
        first = keras.Variable(tf.ones(100_000))
        value = first, first.value, tf.Variable(first.value), tf.convert_to_tensor(first)
        """,
        """
        first, _, second, constant = value
        assert len(message) < 410_000
        first.value.assign_add(constant)
        second.scatter_add(tf.IndexedSlices(5.0, 0))
        assert (first[0], second[0], constant[0]) == (2, 6, 1)
        """,
    ),
    "weights are not copied either way, and training leaves a read-only buffer alone": (
        "value = None",
        _ADDRESS
        + """
for dtype in "float32", "bfloat16":
    variable, buffers = keras.Variable(tf.ones(100_000, dtype)), []
    message = ip.dumps(variable, protocol=5, buffer_callback=buffers.append)
    [sent] = [np.frombuffer(one.raw(), "uint8") for one in buffers]
    assert sent.ctypes.data == address(variable)
    before = sent.tobytes()
    variable.assign(variable + 1)
    assert sent.tobytes() == before

    ip.install(zero_copy=True)
    copy = ip.loads(message, buffers=[memoryview(sent).toreadonly()])
    ip.uninstall()
    assert address(copy) == sent.ctypes.data
    copy.value.assign_add(copy)
    assert copy[0] == 2 and sent.tobytes() == before
""",
    ),
    "a tensor returns to its device, unless the receiver names another": (
        """
        with tf.device("CPU:1"):
            value = tf.Variable([1.0]), tf.ones(2) + 1, keras.Variable([1.0]).value
        """,
        """
        def devices(tensors):
            return {one.device[-5:] for one in tensors}
        assert devices(value) == {"CPU:1"}
        assert devices(ip.loads(message, device="cpu")) == {"CPU:0"}
        os.environ["IRONPICKLE_DEVICE"] = "cpu"
        try:
            assert devices(ip.loads(message)) == {"CPU:0"}
        finally:
            del os.environ["IRONPICKLE_DEVICE"]
        with raises(ip.IncompatibleError, "gpu:7", "device='cpu'", "IRONPICKLE_DEVICE"):
            ip.loads(message, device="gpu:7")
        """,
    ),
    "a file names a model's variables, and needs trust to give the model": (
        SCENARIOS["subclassed, mid-training"]
        + 'ip.save(model, "model.ipk")\n'
        + 'value = open("model.ipk", "rb").read(), x\n'
        + "expected = model(x).numpy(), model.dense.kernel.numpy()",
        """
        open("model.ipk", "wb").write(value[0])
        tensors = ip.open("model.ipk").tensors
        assert same(tensors["dense.kernel"], expected[1])
        dense = [name for name in tensors if name.startswith("dense")]
        assert dense == ["dense.kernel", "dense.bias"]
        assert {"blocks.1.gamma", "dropout.seed_generator.state", "loss.total"} < set(tensors)
        assert tensors["optimizer.iteration"] == 2
        with raises(ip.TrustError):
            ip.restore("model.ipk")
        assert same(ip.restore("model.ipk", trust=True)(value[1]), expected[0])
        """,
    ),
    "weights, optimizer variables and tensors load from a file without trust": (
        SCENARIOS["subclassed, mid-training"]
        + """
state = {
    "weights": {one.path: one for one in model.weights},
    "optimizer": model.optimizer.variables,
    "tied": model.dense.kernel,
    "others": [tf.ones(2, tf.bfloat16), tf.constant(["é"]), tf.sparse.eye(2), tf.Variable(3)],
}
ip.save(state, "state.ipk")
value = open("state.ipk", "rb").read()
expected = [one.numpy() for one in [*model.weights, *model.optimizer.variables]]
""",
        """
        open("state.ipk", "wb").write(value)
        state = ip.restore("state.ipk")
        assert all_same([*state["weights"].values(), *state["optimizer"]], expected)
        assert state["tied"] is state["weights"][state["tied"].path]
        half, text, sparse, variable = state["others"]
        assert half.dtype == tf.bfloat16 and text.numpy().tolist() == ["é".encode()]
        assert same(tf.sparse.to_dense(sparse), tf.eye(2)) and variable.assign_add(1) == 4
        assert open("state.ipk", "rb").read() == value
        """,
    ),
    "a tensor whose details do not fit is corrupt": (
        "value = None",
        """
        from ironpickle._rebuild import make
        for details in [
            {"dtype": "float64"},
            {"dtype": "resource"},
            {"dtype": "nothing"},
            {"dtype": "string", "lengths": [3], "shape": [1]},
            {"dtype": "string", "lengths": [16], "shape": [2**40]},
            {"indices": [[0]], "dense_shape": [4]},
            {"row_splits": [[0, 9]]},
            {"variable": {}},
            {"": "ones"},
            {"device": 1},
            None,
        ]:
            with raises(ip.CorruptError, "Save it again"):
                make("keras.tensor", np.ones(4, "int32"), details)
        """,
    ),
}


@pytest.fixture(scope="module")
def failures():
    return failures_of(CHECKS, PRELUDE)


@pytest.mark.parametrize("sentence", CHECKS)
def test_that(sentence, failures):
    assert failures[sentence] is None, failures[sentence]
