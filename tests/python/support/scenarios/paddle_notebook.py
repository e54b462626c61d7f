"""What both ends of the Paddle tests do. Only their subprocesses import this."""

import contextlib
import json
import linecache
import sys
import tempfile
import traceback
from pathlib import Path

import paddle

import ironpickle as ip
from ironpickle._base.rebuilders import made


def run_cell(name, source):
    """As a notebook does, in `__main__` and with the source in `linecache`."""
    filename = f"<cell {name}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    exec(compile(source, filename, "exec"), vars(sys.modules["__main__"]))


def bits(tensor):
    return str(tensor.dtype), list(tensor.shape), tensor.numpy().tobytes()


def output(model, x):
    paddle.seed(1)
    return bits(model(x))


def three_steps(model, x, optimizer):
    paddle.seed(2)
    model.train()
    optimizer = optimizer or paddle.optimizer.Adam(0.01, parameters=model.parameters())
    start = [bits(one) for one in model.parameters()]
    losses = []
    for _ in range(3):
        loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        if not isinstance(optimizer._learning_rate, float):
            optimizer._learning_rate.step()
        losses.append(loss.item())
    assert start != [bits(one) for one in model.parameters()]
    return losses, {name: bits(one) for name, one in model.state_dict().items()}


def exported_output(model, x):
    model.eval()
    with tempfile.TemporaryDirectory() as folder:
        spec = paddle.static.InputSpec(x.shape, x.dtype, "x")
        paddle.jit.save(model, f"{folder}/model", [spec])
        return bits(paddle.jit.load(f"{folder}/model")(x))


@contextlib.contextmanager
def static_mode():
    paddle.enable_static()
    try:
        yield
    finally:
        paddle.disable_static()


def stored(array, **details):
    """A message with one tensor, as a sender with other hardware or a fault would write it."""

    class Stored:
        def __reduce__(self):
            return made("paddle.tensor", array, details)

    return ip.dumps(Stored())


class Report(dict):
    """The result of each check, or its traceback, so that one failure hides no other."""

    def attempt(self, key, function, *args):
        print(key, file=sys.stderr, flush=True)  # Paddle may end the process without a word.
        try:
            self[key] = {"result": repr(function(*args))}
        except Exception:
            self[key] = {"error": traceback.format_exc()}

    def write(self, path):
        Path(path).write_text(json.dumps(self))
