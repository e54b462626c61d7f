"""Dask tasks and a Dask actor run a model that is half C++ and half Python."""

from typing import Any

import numpy as np
from distributed import Client, LocalCluster

import ironpickle as ip

SOURCE = """
struct Scale : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override {
    ip::Tensor y = x.clone();
    for (float& v : y.values<float>()) v *= factor;
    return y;
  }
  float factor = 1;
};
"""


def main() -> None:
    demo = ip.compile_plugin(SOURCE)

    class Twice(demo.Scale):  # type: ignore[misc, name-defined]
        def forward(self, x: Any) -> Any:
            return 2 * super().forward(x)

    class Server:
        def __init__(self, model: ip.Layer) -> None:
            self.model = model

        def predict(self, x: Any) -> Any:
            return self.model(x)

    model, x = Twice(factor=3), np.array([1, 2], "float32")

    # Without these addresses, Dask listens on every interface, and looks for its own address by
    # asking for a route to a public DNS server.
    cluster = LocalCluster(
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        processes=True,
        n_workers=2,
    )
    with cluster, Client(cluster) as client:
        print(*client.gather(client.map(model, [x, 10 * x])))
        server = client.submit(Server, model, actor=True).result()
        print(server.predict(x).result())


if __name__ == "__main__":
    main()
