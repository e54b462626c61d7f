"""A state dict of 1 GiB on a CUDA GPU, to bytes and back, beside cloudpickle and `torch.save`."""

import io
import statistics
from typing import Any

import cloudpickle
import torch
from racing import race

import ironpickle as ip


def torch_dumps(state: object) -> bytes:
    file = io.BytesIO()
    torch.save(state, file)
    return file.getvalue()


def main() -> None:
    state = {str(number): torch.randn(1 << 25, device="cuda") for number in range(8)}
    contenders: dict[str, Any] = {
        "ironpickle": (lambda: ip.dumps(state), ip.loads),
        "cloudpickle": (lambda: cloudpickle.dumps(state), cloudpickle.loads),
        "torch.save": (lambda: torch_dumps(state), lambda data: torch.load(io.BytesIO(data))),
    }
    results = race(contenders, lambda copy: all(copy[key].equal(state[key]) for key in state), 5)
    seconds = {
        name: [statistics.median(its[way]) for way in ("save", "load")]
        for name, its in results.items()
    }
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    ours = seconds.pop("ironpickle")
    print(f"ironpickle: {ours[0]:.2f} s to save, {ours[1]:.2f} s to load")
    for name, theirs in seconds.items():
        print(f"beside {name}: {theirs[0] / ours[0]:.1f}x and {theirs[1] / ours[1]:.1f}x")


if __name__ == "__main__":
    main()
