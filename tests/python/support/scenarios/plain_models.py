"""Notebook cells without a framework, each of which defines a `model` and its input `x`.

The plugin is liblayers.so, in the current folder. `vendor` is somebody's installed pybind11 module.
"""

_START = """
import numpy as np

x = np.linspace(-1, 1, 8, dtype="float32").reshape(2, 4)
"""

_CELLS = {
    "notebook class": """
class Affine:
    def __init__(self, weight):
        self.weight = weight

    def __call__(self, x):
        return np.tanh(x * self.weight)

model = Affine(np.arange(4, dtype="float32"))
""",
    "lock": """
import threading

class Guarded:
    def __init__(self):
        self.lock = threading.RLock()

    def __call__(self, x):
        with self.lock:
            return 2 * x

model = Guarded()
""",
    "plugin subclass": """
import ironpickle

layers = ironpickle.load_plugin("./liblayers.so")

class Twice(layers.Linear):
    def forward(self, x):
        return 2 * super().forward(x)

model = layers.Residual(Twice(4, 4))
""",
    "pybind11 subclass": """
import vendor

class Stepper(vendor.Counter):
    def __init__(self, start, step):
        super().__init__(start)
        self.step = step

    def __call__(self, x):
        return x * self.add(self.step)

model = Stepper(5, 2)
""",
}

SCENARIOS: dict[str, str] = {name: _START + cell for name, cell in _CELLS.items()}
