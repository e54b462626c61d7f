"""Rank 0 compiles a C++ layer, and an executor's other ranks run it."""

import numpy as np
from mpi4py.futures import MPIPoolExecutor

import ironpickle as ip

SOURCE = """
struct Scale : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override {
    ip::Tensor y = x.clone();
    for (double& v : y.values<double>()) v *= factor;
    return y;
  }
  double factor = 1;
};
"""

if __name__ == "__main__":
    ip.install()
    model = ip.compile_plugin(SOURCE).Scale(factor=6)
    with MPIPoolExecutor() as executor:
        print(list(executor.map(lambda x: float(model(np.full(1, x, "float64"))[0]), range(3))))
