"""Fresh processes that have torch, and what they measure with."""

import textwrap

from processes import python

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}

_START = '''
import json, warnings
from pathlib import Path
import torch
from torch import nn

sys.stdout = sys.stderr
torch.manual_seed(0)
MIB = 1 << 20

def bits(tensor):
    values = tensor.detach().to_dense().resolve_conj().resolve_neg().flatten()
    values = torch.empty_like(values, memory_format=torch.contiguous_format).copy_(values)
    return str(tensor.dtype), tuple(tensor.shape), values.view(torch.uint8).cpu().numpy().tobytes()

def state_of(model):
    return {name: (str(one.device), bits(one)) for name, one in model.state_dict().items()}

def has_context():
    return torch.cuda.is_initialized() or torch._C._cuda_hasPrimaryContext(0)

def over_the_bus(work, memory=""):
    """The bytes that the driver has copied from and to the GPU, in that kind of main memory."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        work()
        torch.cuda.synchronize()
    profile.export_chrome_trace("trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    copies = [one for one in events if one.get("cat") == "gpu_memcpy" and memory in one["name"]]
    return tuple(
        sum(one["args"]["bytes"] for one in copies if way in one["name"])
        for way in ("DtoH", "HtoD")
    )

@contextmanager
def late():
    """What is started inside runs on another stream, after about a second."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(2 * 10**9)
        yield
'''


def torch_process(*parts, data=b"", env=None):
    settings = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8", "OMP_NUM_THREADS": 1}
    return python(_START, *parts, data=data, env=settings | (env or {}))


def sent_by(*parts):
    """They set `message`, and may set `expected`."""
    return torch_process("expected = None", *parts, "send(pickle.dumps((message, expected)))")


def receive(sent, *parts, env=None):
    torch_process("message, expected = pickle.loads(data)", *parts, data=sent, env=env)


def round_trip(sender, receiver, both="", env=None):
    both = textwrap.dedent(both)
    receive(sent_by(both, sender), both, receiver, env=env)
