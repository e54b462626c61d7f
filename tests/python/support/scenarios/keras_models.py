"""Keras models as a notebook defines them. Each source makes `model` and `x`.

One that can be trained also makes `y`, and compiles the model. This module imports no framework.
"""

import textwrap

_START = """
import keras
import numpy as np
from keras import layers, ops

keras.utils.set_random_seed(0)
random = np.random.default_rng(0)
x = random.normal(size=(8, 4)).astype("float32")
"""
# For `checks.failures_of`.
PRELUDE = """
import keras
from keras import layers, ops

if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )
elif keras.backend.backend() == "torch":
    def as_array(one):
        is_torchs = ops.is_tensor(one) or isinstance(one, keras.Variable)
        return ops.convert_to_numpy(one) if is_torchs else np.asarray(one)
"""
_TARGET = 'y = random.normal(size=(8, 2)).astype("float32")\n'
_FIT = "model.fit(x, y, batch_size=4, verbose=0)\n"

_SUBCLASSES = """
class Scale(layers.Layer):
    def __init__(self, units, factor):
        super().__init__()
        self.units, self.factor = units, factor
        self.start = keras.initializers.HeNormal()

    def build(self, shape):
        self.kernel = self.add_weight((shape[-1], self.units), self.start)

    def call(self, x):
        return self.factor * ops.matmul(x, self.kernel)

class Net(keras.Model):
    def __init__(self, factor):
        super().__init__()
        self.blocks = [Scale(6, factor), layers.BatchNormalization()]
        self.dropout = layers.Dropout(0.5)
        self.dense = layers.Dense(2)

    def call(self, x, training=False):
        for block in self.blocks:
            x = block(x)
        return self.dense(self.dropout(x, training=training))

model = Net(2.0)
model.compile("adam", "mse")
"""


def _source(*parts: str) -> str:
    source = "".join(map(textwrap.dedent, (_START, *parts)))
    return "import tensorflow as tf" * ("tf." in source) + source


SCENARIOS: dict[str, str] = {
    "sequential": _source(
        _TARGET,
        """
        model = keras.Sequential([keras.Input((4,))])
        model.add(layers.Dense(6, "relu", kernel_constraint="unit_norm"))
        model.add(layers.Dense(2, kernel_regularizer="l2", activity_regularizer="l1"))
        model.compile("rmsprop", "mse", metrics=["mae"])
        model.fit(x, y, validation_data=(x, y), verbose=0)
        model.predict(x, verbose=0)
        """,
    ),
    "subclassed, not built": _source(_TARGET, _SUBCLASSES),
    "subclassed, mid-training": _source(_TARGET, _SUBCLASSES, _FIT),
    "subclassed, changed after construction": _source(
        _TARGET,
        _SUBCLASSES,
        """
        model(x)
        model.blocks[0].factor = 5.0
        model.blocks[1].trainable = False
        model.dropout.rate = 0.25
        model.optimizer.learning_rate = 0.1
        """,
    ),
    "functional, with shared and tied weights": _source(
        _TARGET,
        """
        class Transposed(layers.Layer):
            def __init__(self, kernel):
                super().__init__()
                self.kernel = kernel

            def call(self, x):
                return ops.matmul(x, ops.transpose(self.kernel))

        inputs = keras.Input((4,))
        shared = layers.Dense(4, "tanh")
        hidden = shared(shared(inputs)) + 2 * inputs
        head = keras.Sequential([layers.GaussianNoise(0.1), layers.Dense(2)])
        model = keras.Model(inputs, head(Transposed(shared.kernel)(hidden)))
        model.compile(keras.optimizers.SGD(momentum=0.9), "mse")
        """,
        _FIT,
    ),
    "functional subclass": _source(
        _TARGET,
        """
        class Head(keras.Model):
            def __init__(self, units):
                inputs = keras.Input((4,))
                super().__init__(inputs, layers.Dense(units)(inputs))

        model = Head(2)
        model.compile("adagrad", "mse")
        """,
    ),
    "Lambda": _source(
        _TARGET,
        """
        offset = ops.array([1.0, 2.0])
        shift = layers.Lambda(lambda x: ops.relu(x) + offset)
        model = keras.Sequential([keras.Input((4,)), layers.Dense(2, lambda x: x * x), shift])
        model.compile("sgd", "mse")
        """,
        _FIT,
    ),
    "custom loss, metric and schedule": _source(
        _TARGET,
        """
        class Power(keras.losses.Loss):
            def __init__(self, power):
                super().__init__()
                self.power = power

            def call(self, truth, guess):
                return ops.mean(ops.abs(truth - guess) ** self.power, axis=-1)

        class Worst(keras.metrics.Metric):
            def __init__(self):
                super().__init__()
                self.worst = self.add_variable((), "zeros", name="worst")

            def update_state(self, truth, guess, sample_weight=None):
                self.worst.assign(ops.maximum(self.worst, ops.max(ops.abs(truth - guess))))

            def result(self):
                return self.worst.value

        class Harmonic(keras.optimizers.schedules.LearningRateSchedule):
            def __call__(self, step):
                return 0.1 / ops.cast(step + 1, "float32")

        def bias(truth, guess):
            return ops.mean(guess - truth)

        model = keras.Sequential([keras.Input((4,)), layers.Dense(2)])
        model.compile(keras.optimizers.Adam(Harmonic()), Power(3), metrics=[Worst(), bias])
        """,
        _FIT,
    ),
    "weight decay with exclusions": _source(
        _TARGET,
        """
        model = keras.Sequential([keras.Input((4,)), layers.Dense(2)])
        optimizer = keras.optimizers.AdamW(0.1, weight_decay=0.5, use_ema=True)
        optimizer.exclude_from_weight_decay([model.layers[0].kernel])
        model.compile(optimizer, "mse")
        """,
    ),
    "mixed precision": _source(
        _TARGET,
        """
        model = keras.Sequential(
            [layers.Dense(4, dtype="mixed_bfloat16"), layers.Dense(2, dtype="mixed_float16")]
        )
        inner = keras.optimizers.SGD(gradient_accumulation_steps=3)
        model.compile(keras.optimizers.LossScaleOptimizer(inner, 8.0), "mse")
        """,
        _FIT,
    ),
    "embedding, attention and LSTM": _source(
        _TARGET,
        """
        x = random.integers(0, 9, (8, 3))
        inputs = keras.Input((3,), dtype="int64")
        hidden = layers.Embedding(9, 4, mask_zero=True)(inputs)
        hidden = layers.MultiHeadAttention(2, 2, dropout=0.1)(hidden, hidden)
        model = keras.Model(inputs, layers.LSTM(2, recurrent_dropout=0.2)(hidden))
        model.compile("sgd", "mse", run_eagerly=True)
        """,
        _FIT,
    ),
    "text vocabulary": _source(
        _TARGET,
        """
        x = tf.constant(["a b", "b c d", "é", "a", "", "d d", "c a", "b"])
        words = layers.TextVectorization(output_mode="tf_idf")
        words.adapt(x[:5])
        model = keras.Sequential([keras.Input((), dtype="string"), words, layers.Dense(2)])
        model.compile("sgd", "mse")
        """,
    ),
    "tf.keras, with traced methods": _source(
        _TARGET,
        """
        from tensorflow.keras.layers import Dense

        @tf.custom_gradient
        def rounded(x):
            return tf.round(x), lambda gradient: gradient

        class Traced(tf.keras.Model):
            def __init__(self):
                super().__init__()
                self.dense = Dense(2)
                self.steps = tf.Variable(0.0, trainable=False)
                self.shift = tf.function(self.shifted)

            def shifted(self, x):
                return x + self.steps

            @tf.function(input_signature=[tf.TensorSpec((None, 2))])
            def folded(self, x):
                if tf.reduce_sum(x) > 0:
                    x = -x
                return x

            def call(self, x):
                return self.shift(self.folded(rounded(tf.keras.ops.sin(self.dense(x)))))

            def train_step(self, batch):
                self.steps.assign_add(0.25)
                return super().train_step(batch)

        model = Traced()
        model.compile(tf.keras.optimizers.SGD(0.1), "mse")
        """,
        _FIT,
    ),
}
