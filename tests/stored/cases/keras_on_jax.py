"""Keras on another backend than TensorFlow."""

import importlib
import os

import numpy as np
from forms import File

os.environ["KERAS_BACKEND"] = "jax"
keras = importlib.import_module("keras")


class Variable(File):
    def make(self):
        return keras.Variable(np.float32([2]), name="scale", trainable=False)

    def check(self, value):
        assert (value.name, value.trainable, value.value.tolist()) == ("scale", False, [2])
