"""A training run that can be killed at any moment, and still ends with the same numbers.

    python train.py run/last.ipk        # or a URL, such as s3://bucket/last.ipk

It saves in the background, and resumes from the last whole checkpoint. That holds no code, so it
needs no trust.
"""

import argparse
import contextlib
import hashlib
import random
from typing import Any

import numpy as np
import torch
from torch import nn

import ironpickle as ip

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("checkpoint")
parser.add_argument("--steps", type=int, default=120)
parser.add_argument("--every", type=int, default=7)
settings = parser.parse_args()

torch.manual_seed(0)
inputs = torch.randn(400, 64)
model = nn.Sequential(nn.Linear(64, 512), nn.Dropout(0.1), nn.Linear(512, 512), nn.Linear(512, 1))
optimizer = torch.optim.AdamW(model.parameters())
scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, total_steps=settings.steps)
# The place in the data, and the generators that shuffle it, add noise to it and flip it.
run: dict[str, Any] = {
    "step": 0,
    "rows_left": np.arange(0),
    "shuffler": np.random.default_rng(1),
    "noise": torch.Generator().manual_seed(2),
    "coin": random.Random(3),
}

with contextlib.suppress(FileNotFoundError):
    saved = ip.restore(settings.checkpoint)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    scheduler.load_state_dict(saved["scheduler"])
    torch.set_rng_state(saved["dropout"])
    run = saved["run"]
    print("resumed at step", run["step"])

while run["step"] < settings.steps:
    if not len(run["rows_left"]):
        run["rows_left"] = run["shuffler"].permutation(len(inputs))
    rows, run["rows_left"] = np.split(run["rows_left"], [16])
    x = run["coin"].choice([-1, 1]) * inputs[rows] + torch.randn(64, generator=run["noise"]) / 10
    loss = (model(x) - x.sum(1, keepdim=True)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    scheduler.step()
    run["step"] += 1
    if run["step"] % settings.every == 0:
        state = {
            "model": model.state_dict(),
            "optimizer": optimizer.state_dict(),
            "scheduler": scheduler.state_dict(),
            "dropout": torch.get_rng_state(),
            "run": run,
            "settings": settings,
        }
        ip.save(state, settings.checkpoint, background=True)

weights = b"".join(one.detach().numpy().tobytes() for one in model.parameters())
print("weights", hashlib.sha256(weights).hexdigest())
