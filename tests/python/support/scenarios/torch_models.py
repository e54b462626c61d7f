"""Notebook cells, each of which defines a PyTorch `model` and its input `x`.

One that trains in a way of its own also defines `optimizer` and `scheduler`. The native layers are
in liblayers.so, in the current folder. Each model returns a tensor, but for DistilBERT, whose
result has it as `last_hidden_state`.
"""

_START = """
import torch
from torch import nn

torch.manual_seed(0)
x = torch.randn(4, 8)
"""

_NET = """
GAIN = 1.5

def squash(x):
    return GAIN * torch.tanh(x)

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(nn.Linear(8, 8) for _ in range(2))
        self.norm = nn.BatchNorm1d(8)

    def forward(self, x):
        for block in self.blocks:
            x = x + squash(block(x))
        return self.norm(x)
"""

_RECURRENT = """
class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(8, 8)
        self.head = nn.Linear(8, 3)

    def forward(self, x):
        y = self.head(self.lstm(x.unsqueeze(1))[0])
        return y if y.sum() > 0 else -y
"""

_CELLS = {
    "notebook module": _NET + "model = Net()",
    "recurrent": _RECURRENT + "model = Tagger()",
    "closure hooks": _NET
    + """
def scale_by(factor):
    return lambda module, inputs, output: output * factor

model = Net()
model.handle = model.blocks[0].register_forward_hook(scale_by(3))
model.blocks[1].register_forward_pre_hook(lambda module, inputs: inputs[0] + 1)
model.blocks[1].register_full_backward_hook(lambda module, into, out: (into[0] / 2,))
""",
    "gradients and tensor hooks": _NET
    + """
model = Net()
model.blocks[0].weight.register_hook(lambda grad: grad.clamp(-0.01, 0.01))
model(x).pow(3).sum().backward()
""",
    "tied weights": """
class Autoencoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(8, 8), nn.Linear(8, 8)
        self.second.weight = self.first.weight
        self.register_buffer("back", self.first.weight.detach().t())

    def forward(self, x):
        return self.second(self.first(x)) + x @ self.back

model = Autoencoder()
""",
    "parametrization": """
from torch.nn.utils import parametrizations, parametrize

class Symmetric(nn.Module):
    def forward(self, weight):
        return weight.triu() + weight.triu(1).T

model = nn.Sequential(nn.Linear(8, 8), parametrizations.spectral_norm(nn.Linear(8, 8)))
parametrize.register_parametrization(model[0], "weight", Symmetric())
""",
    "weight norm": """
model = nn.Sequential(
    nn.utils.parametrizations.weight_norm(nn.Linear(8, 8)),
    nn.utils.parametrizations.weight_norm(nn.GRU(8, 8), "weight_hh_l0"),
)
model.register_forward_hook(lambda module, inputs, output: output[0])
""",
    "weight norm by hook": "model = nn.utils.weight_norm(nn.Linear(8, 8))",
    "autograd function": """
class Round(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.round()

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0].cos()

class Rounded(nn.Linear):
    def forward(self, x):
        return Round.apply(400 * super().forward(x))

model = Rounded(8, 8)
""",
    "scripted": _RECURRENT + "model = torch.jit.script(Tagger())",
    "traced": _NET + "model = torch.jit.trace(Net(), x, check_trace=False)",
    "scripted function": """
@torch.jit.script
def swish(x):
    return x * torch.sigmoid(x)

class Swish(nn.Linear):
    def forward(self, x):
        return swish(super().forward(x))

model = Swish(8, 8)
""",
    "fx graph": _NET
    + """
model = torch.fx.symbolic_trace(Net())
model.register_forward_hook(lambda module, inputs, output: output + 1)
model.compile(backend="eager")
""",
    "compiled": _NET
    + 'model = torch.compile(nn.Sequential(Net()), backend="aot_eager", fullgraph=True)',
    "compiled in place": _NET
    + """
def doubling(graph, inputs):
    "A backend that shows in the output."
    return lambda *args: [2 * one for one in graph(*args)]

model = Net()
model.compile(backend=doubling)
""",
    "compiled forward": """
def negating(graph, inputs):
    return lambda *args: [-one for one in graph(*args)]

class Fused(nn.Linear):
    @torch.compile(backend=negating, dynamic=True)
    def forward(self, x):
        return torch.sin(super().forward(x))

model = Fused(8, 8)
""",
    "optimizer mid-training": _NET
    + """
model = Net()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.1)
optimizer.register_step_post_hook(lambda it, *_: it.param_groups[0]["params"][0].data.mul_(0.9))
scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 0.8**step)
""",
    "notebook optimizer": _NET
    + """
class Sign(torch.optim.Optimizer):
    def __init__(self, parameters):
        super().__init__(parameters, {"lr": 0.1})
        self.steps = 0

    @torch.no_grad()
    def step(self):
        self.steps += 1
        for group in self.param_groups:
            for one in group["params"]:
                one -= group["lr"] / self.steps * one.grad.sign()

model = Net()
optimizer = Sign(model.parameters())
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 10)
""",
    "native layer": """
import ironpickle

layers = ironpickle.load_plugin("./liblayers.so")

class Hybrid(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = layers.Residual(layers.Linear(8, 8, seed=1))
        self.head = nn.Linear(8, 2)

    def forward(self, x):
        return self.head(torch.from_numpy(self.features(x)))

model = Hybrid()
""",
    "distilbert": """
import transformers

model = transformers.AutoModel.from_pretrained("distilbert/distilbert-base-uncased")
model.requires_grad_(False).transformer.layer[-1].requires_grad_(True)
x = torch.tensor([[101, 7592, 2088, 102]])
""",
}

SCENARIOS: dict[str, str] = {name: f"{_START}{cell}\n" for name, cell in _CELLS.items()}

# For scripts/compare.py alone. torch_libraries.py has their tests.
COMPARED = {
    "exported": """
import torch
x = torch.randn(2, 3)
model = torch.export.export(torch.nn.Linear(3, 3), (x,)).module()
""",
    "custom_op": """
import torch

@torch.library.custom_op("notebook::cubed", mutates_args=())
def model(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(x.numpy() ** 3)

x = torch.randn(3)
""",
    "pytree": """
import dataclasses, torch

@dataclasses.dataclass
class Batch:
    x: torch.Tensor

torch.export.register_dataclass(Batch)
model, x = lambda x: torch.vmap(lambda batch: 2 * batch.x)(Batch(x)), torch.randn(3)
""",
}
