"""PyTorch. One process sends every case, and another, which has none of its files, checks them."""

import json
import os
import pickle
import sys
import textwrap
from pathlib import Path

import pytest
from processes import output_of, python, release_of
from scenarios import torch_files, torch_libraries, torch_models, torch_modules, torch_tensors
from toolchain import LAYERS, ROOT

pytestmark = pytest.mark.slow

BOTH = """
import json, linecache, traceback, warnings

sys.stdout = sys.stderr

def bits(tensor):
    import torch
    values = tensor.detach().to_dense().resolve_conj().resolve_neg().flatten()
    values = torch.empty(values.shape, dtype=values.dtype).copy_(values).view(torch.uint8)
    return str(tensor.dtype), tuple(tensor.shape), values.numpy().tobytes()

def output(model, x):
    import torch
    torch.manual_seed(1)
    y = model(x)
    return getattr(y, "last_hidden_state", y)

def train(model, x, optimizer, scheduler, steps):
    import hashlib
    losses = []
    for _ in range(steps):
        loss = output(model, x).sin().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        scheduler.step()
        losses.append(loss.item().hex())
    state = model.state_dict()
    return losses, {name: hashlib.sha1(bits(state[name])[2]).hexdigest() for name in state}

def run(name, cell, namespace):
    linecache.cache[f"<{name}>"] = len(cell), None, cell.splitlines(True), f"<{name}>"
    exec(compile(cell, f"<{name}>", "exec"), namespace)
"""

SENDER = """
def main():
    sent, start = {}, set(globals())
    for name, (cell, check) in pickle.loads(data).items():
        try:
            run(name, "import torch; from torch import nn\\n" + cell, globals())
            sent[name] = check, globals().get("message"), globals().get("expected")
        except Exception:
            sent[name] = f"raise AssertionError({traceback.format_exc()!r})", None, None
        for key in set(globals()) - start:
            globals().pop(key, None)
    pickle.dump(sent, sys.__stdout__.buffer)
main()
"""

WORKER = """
def main():
    failures = {}
    for name, (check, message, expected) in pickle.loads(data).items():
        try:
            namespace = globals() | {"message": message, "expected": expected}
            run(name, "import torch; from torch import nn\\n" + check, namespace)
            failures[name] = None
        except Exception:
            failures[name] = traceback.format_exc()
    send(json.dumps(failures).encode())
main()
"""

SEND_MODEL = """
if "optimizer" not in globals():
    optimizer = torch.optim.Adam([one for one in model.parameters() if one.requires_grad], lr=0.01)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 2, 0.5)
train(model, x, optimizer, scheduler, 2)
output(model, x).cos().mean().backward()
message = ip.dumps((model, x, optimizer, scheduler))
expected = bits(output(model, x)), train(model, x, optimizer, scheduler, 3)
assert len(set(expected[1][0])) == 3, "it does not learn"
"""

# It is loaded and sent on before it is used, so this is its second hop.
CHECK_MODEL = """
model, x, optimizer, scheduler = ip.loads(ip.dumps(pickle.loads(message)))
assert bits(output(model, x)) == expected[0]
assert train(model, x, optimizer, scheduler, 3) == expected[1]
"""

# What a case may use, and the releases of torch that have it.
FEATURES = {
    "torch.jit.": release_of("torch") < (2, 16),
    ".grad_dtype": release_of("torch") >= (2, 10),
    ".get_compiler_config()": release_of("torch") >= (2, 9),
    "recompile_limit": release_of("torch") >= (2, 13),
}


def possible(cases):
    lacking = [word for word, is_there in FEATURES.items() if not is_there]
    return {
        name: one for name, one in cases.items() if not any(word in str(one) for word in lacking)
    }


MODELS = possible(torch_models.SCENARIOS)
CHECKS = possible(
    torch_tensors.CHECKS | torch_modules.CHECKS | torch_files.CHECKS | torch_libraries.CHECKS
)


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    cases = {name: (cell + SEND_MODEL, CHECK_MODEL) for name, cell in MODELS.items()}
    cases |= {name: tuple(map(textwrap.dedent, pair)) for name, pair in CHECKS.items()}
    one_thread = {"OMP_NUM_THREADS": 1}
    # The sender keeps the user's cache, so that the model is downloaded once.
    at_home = {"HF_HOME": os.environ.get("HF_HOME", Path.home() / ".cache/huggingface")}
    sent = python(BOTH, SENDER, data=pickle.dumps(cases), files=[LAYERS], env=one_thread | at_home)
    empty = tmp_path_factory.mktemp("hub")
    away = {"HF_HOME": empty, "HF_HUB_CACHE": empty, "HF_HUB_OFFLINE": 1}
    return json.loads(python(BOTH, WORKER, data=sent, env=one_thread | away))


@pytest.mark.parametrize("name", MODELS)
def test_a_worker_gets_the_same_output_and_the_same_next_three_steps(failures, name):
    assert failures[name] is None, failures[name]


@pytest.mark.parametrize("claim", CHECKS)
def test_that(failures, claim):
    assert failures[claim] is None, failures[claim]


def test_the_example_runs():
    printed = output_of([sys.executable, "train_elsewhere.py"], files=[ROOT / "examples/torch"])
    here, there = printed.decode().splitlines()
    assert here.removeprefix("here: ") == there.removeprefix("there:")
