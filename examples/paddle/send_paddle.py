"""Trains a Paddle layer for a while, and has a worker that lacks its class finish the job."""

import subprocess
import sys
from pathlib import Path

import paddle

import ironpickle as ip


class Line(paddle.nn.Layer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.linear = paddle.nn.Linear(1, 1)

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        return self.linear(x)


def train(model: Line, optimizer: paddle.optimizer.Optimizer, steps: int) -> float:
    x = paddle.linspace(-1, 1, 8).unsqueeze(1)
    for _ in range(steps):
        loss = (model(x) - (2 * x + 1)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
    return float(loss)


spec = paddle.static.InputSpec([None, 1], "float32")
model = paddle.jit.to_static(Line(), [spec], full_graph=True)
optimizer = paddle.optimizer.Adam(0.1, parameters=model.parameters())
train(model, optimizer, steps=10)

job = ip.dumps((train, model, optimizer))
worker = [sys.executable, str(Path(__file__).with_name("paddle_worker.py"))]
answer = subprocess.run(worker, input=job, stdout=subprocess.PIPE, check=True).stdout
loss, trained = ip.loads(answer)

print("the worker's loss is ours:", loss == train(model, optimizer, steps=10))
print("its model is a Line:", type(trained) is Line)
