"""Weight updates, background saves and an object store, each beside its peer in one run.

docs/performance.md describes the workloads.
"""

import argparse
import functools
import io
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import models
import report
import torch
import torch.distributed.checkpoint
from racing import peak_memory, timed

import ironpickle as ip

ROUNDS = 7
Rows = list[list[str]]


def size_of(model: Any) -> int:
    return sum(one.nbytes for one in model.state_dict().values())


def bits_of(model: Any) -> list[Any]:
    return [one.view(torch.int16).view(-1) for one in model.state_dict().values()]


def change_share(model: Any, share: float) -> None:
    for bits in bits_of(model):
        bits ^= torch.rand(len(bits)) < share


class Training:
    """AdamW on a copy in float32, at a rate that reinforcement learning uses."""

    WARM_UP = 10

    def __init__(self, model: Any) -> None:
        self.model, self.master = model, models.transformer(2)
        self.optimizer = torch.optim.AdamW(self.master.parameters(), lr=1e-6, fused=True)
        for _ in range(self.WARM_UP):
            self.step()

    def step(self) -> None:
        x = torch.randn(8, 2, self.master[0].linear1.in_features)
        self.optimizer.zero_grad()
        (self.master(x) - torch.randn_like(x)).square().mean().backward()
        self.optimizer.step()
        self.model.load_state_dict(self.master.state_dict())


def with_torch_save(model: Any) -> io.BytesIO:
    torch.save(model.state_dict(), file := io.BytesIO())
    file.seek(0)
    return file


def update_row(label: str, ours: Any, theirs: Any, change: Callable[[], None]) -> list[str]:
    encoder, decoder = ip.Encoder(), ip.Decoder()
    decoder.load_parameters(theirs, encoder.dumps_parameters(ours))
    rounds = []
    for _ in range(ROUNDS):
        change()
        pairs = list(zip(bits_of(ours), bits_of(theirs), strict=True))
        changed = sum(int(torch.count_nonzero(new != old)) for new, old in pairs)
        update, encoding = timed(encoder.dumps_parameters, ours)
        _, applying = timed(decoder.load_parameters, theirs, update)
        if not all(torch.equal(*pair) for pair in pairs):
            raise RuntimeError("an update gave a wrong value")
        torch.load(with_torch_save(ours))  # So that it does not pay for new memory.
        file, saving = timed(with_torch_save, ours)
        _, loading = timed(lambda it: theirs.load_state_dict(torch.load(it)), file)
        share = len(update) / size_of(ours)
        rounds.append((changed, share, saving / encoding, encoding, loading / applying, applying))
        del update, file
    changed, share, save, encoding, load, applying = map(median, zip(*rounds, strict=True))
    return [
        label,
        f"{2 * changed / size_of(ours):.1%}",
        f"{1 / share:.0f}x fewer" if share < 0.5 else f"{share:.4f}x",
        f"{save:.1f}x ({report.duration(encoding)})",
        f"{load:.1f}x ({report.duration(applying)})",
    ]


def memory_rows(ours: Any, theirs: Any) -> Rows:
    """Each is the peak over a whole update and a later one, less the message."""
    encoder, decoder, updates = ip.Encoder(), ip.Decoder(), []

    def encode() -> None:
        updates.append(encoder.dumps_parameters(ours))
        bits_of(ours)[0][::100] ^= 1
        updates.append(encoder.dumps_parameters(ours))

    sender = peak_memory(encode) - sum(map(len, updates))
    receiver = peak_memory(lambda: [decoder.load_parameters(theirs, one) for one in updates])
    return [
        ["The encoder's extra memory", f"{sender / size_of(ours):.1%} of the model"],
        ["The decoder's", f"{receiver / size_of(ours):.1%}"],
    ]


def pause_rows(model: Any, folder: Path) -> Rows:
    def ours() -> Any:
        return ip.save(model.state_dict(), folder / "model.ipk", background=True)

    def copy() -> Any:
        return {name: one.clone() for name, one in model.state_dict().items()}

    def theirs() -> Any:
        save = torch.distributed.checkpoint.async_save
        return save(model.state_dict(), checkpoint_id=folder / "theirs", no_dist=True)

    def pause_of(start: Callable[[], Any]) -> float:
        shutil.rmtree(folder / "theirs", ignore_errors=True)
        started, seconds = timed(start)
        getattr(started, "result", int)()
        return seconds

    with warnings.catch_warnings(action="ignore"):  # torch says that it has one process.
        rounds = [[pause_of(one) for one in (ours, copy, theirs)] for _ in range(ROUNDS + 1)][1:]
    stored = ip.restore(folder / "model.ipk", progress=False)
    if not all(torch.equal(one, stored[name]) for name, one in model.state_dict().items()):
        raise RuntimeError("a background save gave a wrong value")
    pause = report.duration(median(one[0] for one in rounds))
    of_copy, of_theirs = (median(one[0] / one[at] for one in rounds) for at in (1, 2))
    figure = f"{pause}: {of_copy:.2f}x a copy's time, and {of_theirs:.2f}x `async_save`'s"
    return [["The pause for a background save", figure]]


def store_rows(file: Path) -> Rows:
    isolated = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child"]
    script = Path(__file__).with_name("object_store.py")
    command = [*isolated, sys.executable, str(script), str(file), "3.linear1.weight"]
    environment = {"PATH": f"{os.environ['PATH']}:/usr/sbin"}
    size, moved = map(int, subprocess.check_output(command, env=environment).split())
    figure = f"Its size and {(moved - size) / 1000:.0f} kB"
    return [[f"The traffic for one tensor of {size / 1e6:.0f} MB from S3", figure]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--write", action="store_true", help="also put the figures in the docs")
    arguments, _ = parser.parse_known_args()
    torch.manual_seed(0)
    ours, theirs = (models.transformer(2).bfloat16() for _ in range(2))
    others = memory_rows(ours, theirs)
    with tempfile.TemporaryDirectory(dir=arguments.build.resolve()) as folder:
        others += pause_rows(ours, Path(folder))
        others += store_rows(Path(folder, "model.ipk"))
    updates = [
        update_row("Scattered", ours, theirs, functools.partial(change_share, ours, 0.01)),
        update_row("Every value", ours, theirs, functools.partial(change_share, ours, 1)),
        update_row("A step of AdamW", ours, theirs, Training(ours).step),
    ]
    header = ["Change", "Values changed", "Bytes", "Encoding", "Applying"]
    tables = report.table(header, updates) + "\n" + report.table(["Also", "Figure"], others)
    print(tables)
    if arguments.write:
        report.put_in_docs("weights", tables)


if __name__ == "__main__":
    main()
