"""A Ray actor serves a model that is half C++ and half Python, from the object store's memory."""

import os
import tempfile
from pathlib import Path
from typing import Any

# Ray would contact a public DNS server, cloud metadata addresses and its usage server. These
# settings, the file in HOME and the arguments of `init` turn that off.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import numpy as np
import ray

import ironpickle as ip

demo = ip.compile_plugin("""
struct Scale : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override {
    ip::Tensor y = x.clone();
    for (float& v : y.values<float>()) v *= weight.values<float>()[0];
    return y;
  }
  ip::Tensor weight;
};
""")


class Twice(demo.Scale):  # type: ignore[misc, name-defined]
    def forward(self, x: Any) -> Any:
        return 2 * super().forward(x)


class Server:
    def __init__(self, model: ip.Layer) -> None:
        self.model = model

    def predict(self, x: Any) -> Any:
        return self.model(x)


with tempfile.TemporaryDirectory() as home:
    os.environ["HOME"] = home
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    with ray.init(address="local", include_dashboard=False, resources={"TPU": 0}, num_cpus=1):
        ip.install(zero_copy=True)  # Without this line, each actor has weights of its own.
        model = ray.put(Twice(weight=np.full(1, 3, "float32")))  # Keep it, for a restart.
        server: Any = ray.remote(Server).options(max_restarts=1).remote(model)
        print(ray.get(server.predict.remote(np.array([1, 2], "float32"))))
