"""Sends a PyTorch model and its optimizer, part of the way through training, to a fresh process."""

import subprocess
import sys
from typing import Any

import torch

import ironpickle as ip

WORKER = "import pickle, sys; print('there:', pickle.load(sys.stdin.buffer)(3))"


class Net(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.hidden = torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(4, 8))
        self.head = torch.nn.Linear(8, 1)

    def forward(self, x: Any) -> Any:
        return self.head(self.hidden(x).relu())


def main() -> None:
    model, x, y = Net(), torch.randn(16, 4), torch.randn(16, 1)
    model.hidden.register_forward_hook(lambda module, inputs, output: output.clamp(max=1))
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.05)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 0.9**step)

    def train(steps: int) -> list[float]:
        losses = []
        for _ in range(steps):
            optimizer.zero_grad()
            loss = torch.nn.functional.mse_loss(model(x), y)
            loss.backward()
            optimizer.step()
            scheduler.step()
            losses.append(loss.item())
        return losses

    train(5)
    message = ip.dumps(train)  # All in one message, so the optimizer keeps the model's parameters.
    print("here: ", train(3), flush=True)
    subprocess.run([sys.executable, "-c", WORKER], input=message, check=True)


if __name__ == "__main__":
    main()
