"""Keras models in a fresh process that has none of the sender's source."""

import functools
import re
import sys

import pytest
from checks import failures_of
from processes import EVERY_CASE, output_of, python, release_of
from scenarios.keras_models import PRELUDE, SCENARIOS
from toolchain import ROOT

pytestmark = pytest.mark.slow

_RECORD = """
def record(model, x, y):
    if keras.backend.backend() == "torch":  # Its dropout draws on the process's generator.
        sys.modules["torch"].manual_seed(0)
    output = as_array(model(x))
    before = model.get_weights()
    logs = model.fit(x, y, batch_size=8, epochs=3, shuffle=False, verbose=0).history
    assert not all_same(before, model.get_weights())
    state = [as_array(one).copy() for one in [*model.variables, *model.optimizer.variables]]
    return [output, *(logs[name] for name in sorted(logs)), *state]
"""
_SEND = """
message = ip.dumps((model, x, y))
expected = record(model, x, y)
"""
_NET = SCENARIOS["subclassed, changed after construction"]
_SHARED = SCENARIOS["functional, with shared and tied weights"]
# A model, of whose first layer nothing may travel.
_FED = """
inputs, secret = keras.Input((16,)), layers.Dense(4, name="secret")
middle, last = layers.Dense(4, name="middle"), layers.Dense(1, name="last")
features = layers.ReLU()(secret(inputs))
whole = keras.Model(inputs, last(middle(features)))
x = np.float32([[1, 2, 3, 4]])

def sent_alone(value):
    ip.save(value, "alone.ipk")
    for written in (ip.dumps(value), open("alone.ipk", "rb").read()):
        assert secret.kernel.numpy()[0].tobytes() not in written and b"secret" not in written
    return value
"""

CHECKS = {
    **{
        f"output and three training steps are bit-identical: {name}": (
            source + _RECORD + _SEND,
            _RECORD + "assert all_same(record(*value), expected)",
        )
        for name, source in SCENARIOS.items()
    },
    "a subclassed model is saved whole from inside its fit": (
        _NET
        + """
saved = []
def save(batch, logs):
    saved[:] = ip.dumps(model), model.get_weights()
model.fit(x, y, verbose=0, callbacks=[keras.callbacks.LambdaCallback(on_train_batch_end=save)])
message, expected = saved
""",
        "assert all_same(value.get_weights(), expected)",
    ),
    "a class travels alone": (
        _NET + "value = Net",
        "assert value(3.0)(ops.ones((1, 4))).shape == (1, 2)",
    ),
    "a constructor does not run again": (
        """
        class Counted(layers.Layer):
            made = 0
            def __init__(self):
                super().__init__()
                Counted.made += 1
        value = Counted()
        """,
        "assert value.made == 1",
    ),
    "a model that has arrived can be trained and sent on": (
        SCENARIOS["subclassed, mid-training"] + "value = model, x, y",
        _RECORD
        + "value[0].fit(*value[1:], verbose=0)\n"
        + "second = ip.loads(ip.dumps(value))\n"
        + "assert all_same(record(*value), record(*second))",
    ),
    "an optimizer knows its own copy of the variables, and no other": (
        _SHARED + "value = model",
        """
        other = ip.loads(message).trainable_weights
        gradients = [ops.ones(one.shape) for one in other]
        value.optimizer.apply(gradients, value.trainable_weights)
        with raises(ValueError, "Unknown variable"):
            value.optimizer.apply(gradients, other)
        """,
    ),
    "ties are kept, whichever object is the root": (
        _SHARED + "value = shared.kernel.value, model.optimizer, shared, model.output, model",
        """
        inner, optimizer, shared, output, model = value
        assert model.optimizer is optimizer and model.layers[1] is shared and model.output is output
        assert model.layers[2].kernel is shared.kernel and shared.kernel.value is inner
        """,
    ),
    "the graph can be cut, cloned, summarised and extended": (
        _SHARED + "value = model, x\nexpected = as_array(shared(x))",
        """
        model, x = value
        assert same(keras.Model(model.input, model.layers[1].output)(x), expected)
        clone = keras.models.clone_model(model, clone_function=lambda layer: layer)
        assert same(clone(x), model(x))
        longer = keras.Model(model.input, layers.Dense(3, name="new")(model.output))
        assert longer(x).shape == (8, 3)
        model.summary()
        """,
    ),
    "the worker can save, checkpoint and export what it received": (
        SCENARIOS["sequential"] + "value = model, x\nexpected = as_array(model(x))",
        """
        model, x = value
        model.save("model.keras")
        assert same(keras.saving.load_model("model.keras")(x), expected)
        path = tf.train.Checkpoint(model=model).save("checkpoint/model")
        model.set_weights([0 * one for one in model.get_weights()])
        tf.train.Checkpoint(model=model).restore(path).assert_consumed()
        assert same(model(x), expected)
        model.export("exported")
        exported = tf.saved_model.load("exported")
        assert same(exported.serve(x), model.predict(x, verbose=0))
        """,
    ),
    "a layer still tracks its members, and a built one takes no more": (
        _NET + "value = model, Net(1.0)",
        """
        built, fresh = value
        added = layers.Dense(1)
        fresh.blocks.append(added)
        fresh.again = fresh.dense
        fresh.blocks.pop(0)
        assert fresh._layers == [fresh.blocks[0], fresh.dropout, fresh.dense, added]
        with raises(ValueError, "already built"):
            built.dense.extra = added
        """,
    ),
    "one layer does not bring the rest of its model": (
        """
        model = keras.Sequential([keras.Input((500,)), layers.Dense(500), layers.Dense(1)])
        value = model.layers[1]
        """,
        "assert len(message) < 50_000 and value(ops.ones((1, 500))).shape == (1, 1)",
    ),
    "a model of another's later layers leaves the earlier ones out of messages and files": (
        _FED
        + """
again = keras.Input((4,))
heads = [
    keras.Model(features, whole.output),
    keras.Model(again, last(middle(again))),
    keras.Sequential([keras.Input((4,)), middle, last]),
]
value, expected = ([*map(sent_alone, heads)], x), [as_array(middle(x)), as_array(last(middle(x)))]
sent_alone(middle)
""",
        """
        heads, x = value
        for head in [*heads, *(ip.loads(ip.dumps(one)) for one in heads)]:
            head.save("head.keras")
            assert same(head(x), expected[1])
            assert same(keras.saving.load_model("head.keras")(x), expected[1])
            head.summary()
        for head in (heads[0], *(ip.loads(ip.dumps(one)) for one in heads)):
            cut = keras.Model(head.inputs[0], head.get_layer("middle").output)
            assert same(cut(x), expected[0])
        """,
    ),
    "a function that starts in the middle of a model leaves out what came before": (
        _FED
        + """
value = sent_alone(keras.Function(features, whole.output)), x
expected = as_array(last(middle(x)))
""",
        "assert same(value[0](value[1]), expected)",
    ),
    "a mask does not lead from a later layer to the embedding that made it": (
        _FED
        + """
embedded = layers.Embedding(5, 4, mask_zero=True)(ops.cast(secret(inputs), "int32"))
later = layers.Dense(2)
outputs = later(embedded)
value = [sent_alone(kind(embedded, outputs)) for kind in (keras.Model, keras.Function)]
expected = as_array(later(ops.ones((1, 4, 4))))
""",
        "assert all(same(one(ops.ones((1, 4, 4))), expected) for one in value)",
    ),
    "a layer that was popped or that feeds a nested model stays behind": (
        _FED
        + """
popped = keras.Sequential([keras.Input((4,)), layers.Dense(16), secret])
popped.pop()
nested = keras.Sequential([keras.Input((4,)), middle])
outer = keras.Model(inputs, nested(features))
value = sent_alone(popped), sent_alone(nested)
""",
        "assert [one(ops.ones((1, 4))).shape for one in value] == [(1, 16), (1, 4)]",
    ),
    "a model and its head share their layers and keep the order of their calls": (
        _FED
        + """
head = keras.Model(features, whole.output)
value = keras.Function(features, whole.output), head, whole
expected = as_array(middle(ops.relu(secret(ops.ones((1, 16))))))
""",
        """
        function, head, whole = value
        middle, x = whole.get_layer("middle"), ops.ones((1, 16))
        assert head.get_layer("middle") is middle is function.operations[0]
        assert same(keras.Model(whole.input, middle.output)(x), expected)
        for model in (head, whole):
            assert keras.Model.from_config(model.get_config()).output_shape == (None, 1)
        """,
    ),
    "a graph deeper than the recursion limit travels": (
        """
        inputs = hidden = keras.Input((1,))
        for _ in range(400):
            hidden = hidden + 1
        value = keras.Model(inputs, hidden)
        """,
        "assert same(value(ops.zeros((1, 1))), np.float32([[400]]))",
    ),
    "an importable functional subclass gets its base": (
        """
        source = '''
        import keras
        class Head(keras.Model):
            def __init__(self):
                inputs = keras.Input((1,))
                super().__init__(inputs, 2 * inputs)
        '''
        open("heads.py", "w").write(source)
        import heads
        value = source, ip.dumps(heads.Head())
        """,
        """
        open("heads.py", "w").write(value[0])
        __import__("importlib").invalidate_caches()
        assert same(ip.loads(value[1])(ops.ones((1, 1))), np.float32([[2]]))
        """,
    ),
    "a layer's own pickling methods and slots are honoured": (
        """
        class Forgetful(layers.Layer):
            def __getstate__(self):
                return vars(self) | {"rows": None}
            def __setstate__(self, state):
                vars(self).update(state, rows="reopened")
        class Slotted(layers.Layer):
            __slots__ = ("slot",)
        class Reduced(layers.Layer):
            def __reduce__(self):
                return str, ("mine",)
        value = Forgetful(), Slotted(), Reduced()
        value[0].rows, value[1].slot = (row for row in ()), 3
        """,
        """assert (value[0].rows, value[1].slot, value[2]) == ("reopened", 3, "mine")""",
    ),
    "a traced function keeps its options, and a traced method its object": (
        """
        class Counter(tf.Module):
            def __init__(self):
                self.counts = {"calls": (tf.Variable(1), [])}
            @tf.function
            def add(self, n):
                return self.counts["calls"][0].assign_add(n)
        @tf.function(input_signature=[tf.TensorSpec([], tf.int32)], jit_compile=True)
        def halved(n):
            while n % 2 == 0:
                n //= 2
            return n
        counter = Counter()
        counter.add(halved(12))
        value = counter.add, halved, Counter()
        """,
        """
        add, halved, counter = value
        gc.collect()
        assert add(halved(20)) == 9
        assert halved.input_signature == (tf.TensorSpec([], tf.int32),) and halved._jit_compile
        path = tf.train.Checkpoint(counter).save("counter/state")
        counter.add(5)
        tf.train.Checkpoint(counter).restore(path)
        assert counter.add(0) == 1
        """,
    ),
    "TensorFlow's modules and operations are the worker's own": (
        "value = tf.losses, tf.keras, tf.io.decode_png, tf.nn.relu, ops.relu",
        """
        assert value[0].Huber is keras.losses.Huber and value[1].Model is keras.Model
        assert value[2:] == (tf.io.decode_png, tf.nn.relu, ops.relu)
        """,
    ),
    "a lookup layer can finish adapting on the worker": (
        """
        value = layers.StringLookup(), layers.StringLookup()
        value[1].update_state(["a", "a", "c"])
        """,
        """
        for layer in value:
            layer.update_state(["b", "c", "c"])
            layer.finalize_state()
        assert [layer.get_vocabulary()[1:] for layer in value] == [["c", "b"], ["c", "a", "b"]]
        """,
    ),
    "what cannot be rebuilt is refused by name": (
        """
        class Leaky(layers.Layer):
            def call(self, x):
                self.last = 2 * x
                return x
        layer = Leaky()
        @tf.function
        def step(x):
            return layer(x)
        step(tf.ones(1))
        with raises(ip.SaveError, "SymbolicTensor", "layer.last", "__getstate__"):
            ip.dumps(layer)
        layer(tf.ones(1))
        value = ip.loads(ip.dumps(layer)).last

        layer.traced = step.get_concrete_function(tf.ones(1))
        with raises(ip.SaveError, "ConcreteFunction", "step", "layer.traced", "tf.function"):
            ip.dumps(layer)
        module = tf.Module()
        module.double = tf.function(lambda x: 2 * x, input_signature=[tf.TensorSpec([])])
        tf.saved_model.save(module, "saved")
        with raises(ip.SaveError, "SavedModel"):
            ip.dumps(tf.saved_model.load("saved"))
        with raises(ip.SaveError, "Dataset", "Send a function"):
            ip.dumps(tf.data.Dataset.range(3))
        with raises(ip.SaveError, "resource tensor", "made from"):
            ip.dumps(tf.Variable(1).handle)
        with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
            model = keras.Sequential([keras.Input((1,)), layers.Dense(1)])
        with raises(ip.SaveError, "Mirrored", "get_weights"):
            ip.dumps(model)
        """,
        "assert same(value, np.float32([2]))",
    ),
    "variables load from a file without trust, with their ties": (
        SCENARIOS["subclassed, mid-training"]
        + """
ip.save([model.variables, model.dense.kernel.value], "state.ipk")
ip.save(model, "model.ipk")
assert same(ip.open("model.ipk").tensors["dense.kernel"], model.dense.kernel)
value = open("state.ipk", "rb").read()
expected = [(one.path, one.numpy()) for one in model.variables]
""",
        """
        open("state.ipk", "wb").write(value)
        variables, inner = ip.restore("state.ipk")
        for one, (path, array) in zip(variables, expected, strict=True):
            assert type(one) is keras.Variable and one.path == path and same(one, array)
        assert [one.name for one in variables if one.value is inner] == ["kernel"]
        """,
    ),
    "a model from another Keras release is refused": (
        """
        from ironpickle._base.rebuilders import made
        class Older:
            def __reduce__(self):
                return made("keras.blank", layers.Dense, "3.0", keras.backend.backend())
        value = ip.dumps(Older())
        """,
        """
        with raises(ip.IncompatibleError, "Dense", "Keras 3.0", "same release"):
            ip.loads(value)
        """,
    ),
}


def _runs_on(backend, sentence):
    if release_of("keras") < (3, 16) and re.search(
        r"Function\(features|kind\(", str(CHECKS[sentence])
    ):
        return False  # Its functions cannot start in the middle of a model.
    if backend == "tensorflow":
        return True
    is_sampled = EVERY_CASE or any(word in sentence for word in ("subclass", "ties", "exclusions"))
    return is_sampled and "tf." not in "".join(CHECKS[sentence])


CASES = [
    (backend, sentence)
    for backend in ("tensorflow", "jax", "torch")
    for sentence in CHECKS
    if _runs_on(backend, sentence)
]


@functools.cache
def failures_on(backend):
    checks = {sentence: CHECKS[sentence] for its, sentence in CASES if its == backend}
    return failures_of(checks, PRELUDE, {"KERAS_BACKEND": backend, "OMP_NUM_THREADS": 1})


@pytest.mark.parametrize(("backend", "sentence"), CASES)
def test_that(backend, sentence):
    assert failures_on(backend)[sentence] is None, failures_on(backend)[sentence]


@pytest.mark.wide
def test_a_model_needs_its_own_backend_and_no_other_framework():
    sent = python(
        """
        sys.modules["tensorflow"] = None
        import keras
        send(ip.dumps(keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])))
        """,
        env={"KERAS_BACKEND": "jax"},
    )
    python(
        """
        sys.modules["tensorflow"] = None
        with raises(ip.IncompatibleError, "uses torch", "KERAS_BACKEND=jax"):
            ip.loads(data)
        """,
        data=sent,
        env={"KERAS_BACKEND": "torch"},
    )


def test_the_example_runs():
    output = output_of([sys.executable, ROOT / "examples/keras/resume_training.py"])
    assert output == b"the worker's weights equal ours: True\n"
