"""A fresh process goes on training a subclassed Keras model, exactly as this one would."""

import subprocess
import sys
from typing import Any

import keras
import numpy as np

import ironpickle as ip

# It has no copy of the classes below.
WORKER = """
import sys, ironpickle as ip
model, x, y = ip.load(sys.stdin.buffer)
model.fit(x, y, epochs=3, shuffle=False, verbose=0)
ip.dump(model, sys.stdout.buffer)
"""


class Net(keras.Model):  # type: ignore[misc]
    def __init__(self, units: int) -> None:
        super().__init__()
        self.hidden = keras.layers.Dense(units, activation="relu")
        self.dropout = keras.layers.Dropout(0.5)
        self.head = keras.layers.Dense(1)

    def call(self, x: Any) -> Any:
        return self.head(self.dropout(self.hidden(x)))


def quartic(truth: Any, guess: Any) -> Any:
    return keras.ops.mean((truth - guess) ** 4, axis=-1)


def main() -> None:
    x = np.random.default_rng(0).random((16, 4), "float32")
    y = x.sum(axis=1, keepdims=True)
    model = Net(8)
    model.compile("adam", quartic)
    model.fit(x, y, verbose=0)

    answer = subprocess.check_output([sys.executable, "-c", WORKER], input=ip.dumps((model, x, y)))
    theirs = ip.loads(answer)

    model.fit(x, y, epochs=3, shuffle=False, verbose=0)
    is_equal = all(map(np.array_equal, model.get_weights(), theirs.get_weights()))
    print("the worker's weights equal ours:", is_equal)


if __name__ == "__main__":
    main()
