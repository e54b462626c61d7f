"""A PARL actor serves a model that is half C++ and half Python. Start it with run.sh."""

from typing import Any

import numpy as np
import parl

import ironpickle as ip


# PARL runs a script again in the actor's process, down to the end of this class. So the model
# comes after it. From a notebook, the class travels by value and the order does not matter.
class Server:
    def __init__(self, model: ip.Layer) -> None:
        self.model = model

    def predict(self, x: Any) -> Any:
        return self.model(x)


demo = ip.compile_plugin("""
struct Scale : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override {
    ip::Tensor y = x.clone();
    for (float& v : y.values<float>()) v *= factor;
    return y;
  }
  float factor = 1;
};
""")


class Twice(demo.Scale):  # type: ignore[misc, name-defined]
    def forward(self, x: Any) -> Any:
        return 2 * super().forward(x)


parl.connect("127.0.0.1:8010")
server = parl.remote_class(Server)(Twice(factor=3))
print(server.predict(np.array([1, 2], "float32")))
