"""Torch models to bytes and to files, and an array to another process."""

import functools
import mmap
import multiprocessing
import os
import pickle
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cloudpickle
import numpy
import safetensors.torch
import torch
import xxhash
from racing import Contender, Results, peak_memory, race, timed

import ironpickle as ip


def transformer(scale: float) -> Any:
    """400 MB in 96 tensors."""
    width = round(1024 * scale**0.5 / 8) * 8
    return torch.nn.Sequential(
        *(torch.nn.TransformerEncoderLayer(width, 8, 4 * width) for _ in range(8))
    )


def many_tensors(scale: float) -> Any:
    """100 MB in 300 tensors."""
    return torch.nn.Sequential(*(torch.nn.Linear(408, 408) for _ in range(int(150 * scale))))


def _size(model: Any) -> int:
    return sum(one.nbytes for one in model.parameters())


def _same_as(model: Any) -> Callable[[Any], bool]:
    def is_right(loaded: Any) -> bool:
        state = loaded if isinstance(loaded, dict) else loaded.state_dict()
        return all(torch.equal(one, state[name]) for name, one in model.state_dict().items())

    return is_right


def to_bytes(model: Any, out_of_band: bool) -> Results:
    def contender(library: Any) -> Contender:
        def save() -> tuple[bytes, list[pickle.PickleBuffer]]:
            buffers: list[pickle.PickleBuffer] = []
            return library.dumps(model, 5, buffers.append if out_of_band else None), buffers

        return save, lambda saved: library.loads(saved[0], buffers=saved[1])

    contenders = {"ironpickle": contender(ip), "cloudpickle": contender(cloudpickle)}
    results = race(contenders, _same_as(model), rounds=5)
    for name, (save, _) in contenders.items():
        peak, size = peak_memory(save), _size(model)
        results[name] |= {"memory": [peak / size], "size": [size]}
        results[name] |= {} if out_of_band else {"peak": [peak]}
    return results


def _synced(write: Callable[[Path], object], path: Path) -> Path:
    """What `ironpickle.save` does: the file is synced, renamed, and its folder synced."""
    draft = path.with_suffix(".draft")
    write(draft)
    _sync(draft)
    draft.replace(path)
    _sync(path.parent)
    return path


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def _read_every_byte(path: Path) -> Any:
    state = safetensors.torch.load_file(path)
    for tensor in state.values():
        tensor.sum()
    return state


def to_file(model: Any, folder: Path) -> Results:
    """The files are read from the page cache."""
    state, ours = model.state_dict(), folder / "model.ipk"
    as_torch = functools.partial(torch.save, state)
    as_safetensors = functools.partial(safetensors.torch.save_file, state)
    contenders: dict[str, Contender] = {
        "ironpickle": (lambda: ip.save(state, ours), lambda _: ip.restore(ours)),
        "torch": (lambda: _synced(as_torch, folder / "model.pt"), torch.load),
        "mapped": (lambda: ip.save(state, ours), lambda _: ip.restore(ours, mmap=True)),
        "safetensors": (lambda: _synced(as_safetensors, folder / "model.st"), _read_every_byte),
    }
    results = race(contenders, _same_as(model))
    results["ironpickle"]["size"] = [_size(model)]
    del results["mapped"]["save"]  # It is the same save.
    return results


def _write_past_the_cache(memory: mmap.mmap, path: Path) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
    os.write(descriptor, memory)
    os.close(descriptor)


def bandwidth(folder: Path) -> dict[str, float]:
    """In bytes a second: on every core a copy into fresh huge pages, and XXH3; and the disk."""
    source, cores = numpy.ones(400_000_000, "u1"), min(len(os.sched_getaffinity(0)), 4)
    parts = numpy.array_split(source, cores)
    with ThreadPoolExecutor(cores) as pool:
        rates = {}
        for name, work in (("copy", numpy.copy), ("hash", xxhash.xxh3_64_intdigest)):
            seconds = [timed(lambda work=work: list(pool.map(work, parts)))[1] for _ in range(7)]
            rates[name] = source.size / statistics.median(seconds)
    aligned = mmap.mmap(-1, 384 << 20)
    aligned.write(os.urandom(len(aligned)))
    write = functools.partial(_write_past_the_cache, aligned)
    seconds = [timed(_synced, write, folder / "raw")[1] for _ in range(7)]
    return rates | {"disk": len(aligned) / statistics.median(seconds)}


_RECEIVER = """
while (item := inbox.get()) is not None:
    array = item.get() if hasattr(item, "get") else item
    outbox.put(int(array[::512].sum()))
    del item, array
    outbox.put("freed")
"""


def to_process(scale: float) -> Results:
    """The time until the receiver has read from every page, and answered."""
    array = numpy.arange(int(32e6 * scale))
    spawn = multiprocessing.get_context("spawn")
    inbox, outbox = spawn.Queue(), spawn.Queue()
    receiver = spawn.Process(target=exec, args=(_RECEIVER, {"inbox": inbox, "outbox": outbox}))
    receiver.start()

    def send(prepare: Callable[[Any], object]) -> object:
        inbox.put(prepare(array))
        return outbox.get()

    contenders: dict[str, Contender] = {
        "ironpickle": (lambda: send(ip.share), lambda answer: (answer, outbox.get())),
        "Queue": (lambda: send(lambda it: it), lambda answer: (answer, outbox.get())),
    }
    results = race(contenders, lambda got: bool(got[0] == array[::512].sum()))
    inbox.put(None)
    receiver.join()
    return {name: {"save": one["save"], "size": [array.nbytes]} for name, one in results.items()}
