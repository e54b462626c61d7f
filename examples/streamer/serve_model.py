"""service-streamer's spawned workers serve a Keras model that only this process has defined."""

import os
from typing import Any

import numpy as np
from service_streamer import ManagedModel, Streamer

import ironpickle as ip

# The first answer waits for the worker to import TensorFlow.
TIMEOUT = 120


class Managed(ManagedModel):  # type: ignore[misc]
    """Until `init_model`, the model is only bytes, and the worker has not imported TensorFlow."""

    def init_model(self, message: bytes) -> None:
        self.model = ip.loads(message)  # With device="gpu", the weights go to the worker's GPU.

    def predict(self, batch: list[Any]) -> list[Any]:
        device = os.environ["CUDA_VISIBLE_DEVICES"]
        return [(device, row) for row in self.model.predict_on_batch(np.stack(batch)).tolist()]


def build() -> Any:
    import keras  # Not at the top: a spawned worker runs this file again.

    class Affine(keras.Model):  # type: ignore[misc]
        def __init__(self, factor: float) -> None:
            super().__init__()
            self.factor = keras.Variable(factor)

        def call(self, x: Any) -> Any:
            return self.factor * x + 1

    return Affine(2.0)


def main() -> None:
    ip.install()
    model, rows = build(), [np.array([1, 2], "float32")]

    direct = Streamer(lambda batch: model.predict_on_batch(np.stack(batch)).tolist(), batch_size=8)
    print(direct.submit(rows).result(TIMEOUT))
    direct.destroy_workers()

    # The device is a string, because ManagedModel takes the number 0 for no choice.
    managed = Streamer(Managed, batch_size=8, cuda_devices=["0"], model_init_args=[ip.dumps(model)])
    print(managed.submit(rows).result(TIMEOUT))
    managed.destroy_workers()


if __name__ == "__main__":
    main()
