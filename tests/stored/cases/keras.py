"""Keras, and TensorFlow under it."""

import keras
import numpy as np
import tensorflow as tf
from forms import File, Message


class Tensors(Message):
    def make(self):
        masked = tf.constant([1, 0])
        masked._keras_mask = tf.constant([True, False])
        return {
            "masked": masked,
            "narrow": tf.constant([1.5], tf.bfloat16),
            "strings": tf.constant([["a", "bc"]]),
            "sparse": tf.sparse.from_dense([[0, 5], [6, 0]]),
            "ragged": tf.ragged.constant([[1], [], [2, 3]]),
            "variable": tf.Variable([1.0], False, name="count", shape=[None]),
            "weight": keras.Variable(np.float32([2]), name="scale", aggregation="sum"),
        }

    def check(self, value):
        masked, variable, weight = value["masked"], value["variable"], value["weight"]
        assert masked.numpy().tolist() == [1, 0]
        assert masked._keras_mask.numpy().tolist() == [True, False]
        assert (value["narrow"].dtype, value["narrow"].numpy().tolist()) == (tf.bfloat16, [1.5])
        assert value["strings"].numpy().tolist() == [[b"a", b"bc"]]
        assert tf.sparse.to_dense(value["sparse"]).numpy().tolist() == [[0, 5], [6, 0]]
        assert value["ragged"].to_list() == [[1], [], [2, 3]]
        assert (variable.name, variable.trainable) == ("count:0", False)
        assert (variable.shape.as_list(), variable.numpy().tolist()) == ([None], [1])
        assert (type(weight), weight.path, weight.aggregation) == (keras.Variable, "scale", "sum")
        assert weight.numpy().tolist() == [2]


class TensorsInFile(File, Tensors):
    pass


class Training(Message):
    """A functional model that calls one layer twice, and its optimizer after one step."""

    def make(self):
        x = keras.Input([1])
        dense = keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")
        model = keras.Model(x, dense(dense(x)))
        model.notes = ["mine"]
        optimizer = keras.optimizers.SGD(0.5, momentum=0.5)
        optimizer.apply([tf.constant([[-2.0]])], model.trainable_variables)
        return model, optimizer

    def check(self, value):
        model, optimizer = value
        x = np.float32([[1]])
        assert (model(x).numpy().item(), model.notes) == (4, ["mine"])
        optimizer.apply([tf.constant([[-1.0]])], model.trainable_variables)
        assert (model(x).numpy().item(), optimizer.iterations.numpy()) == (9, 2)
        assert len(model.get_config()["layers"][1]["inbound_nodes"]) == 2


class TracedFunction(Message):
    def make(self):
        @tf.function(input_signature=[tf.TensorSpec([None])], autograph=False)
        def probe(x):
            return x * (1 if tf.executing_eagerly() else 2)

        return probe

    def check(self, value):
        assert value(tf.ones([2])).numpy().tolist() == [2, 2]
        assert list(value.input_signature) == [tf.TensorSpec([None])]


class Tables(Message):
    def make(self):
        static = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), -1)
        mutable = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, -2)
        mutable.insert(["b"], [2])
        return static, mutable

    def check(self, value):
        found = [table.lookup(tf.constant(["a", "b"])).numpy().tolist() for table in value]
        assert found == [[1, -1], [-2, 2]]
        assert [type(table).__name__ for table in value] == ["StaticHashTable", "MutableHashTable"]
