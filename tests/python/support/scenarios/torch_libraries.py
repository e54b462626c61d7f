"""What a notebook has registered with torch, what torch.export makes, and accelerate's objects."""

CHECKS = {}

_OPERATOR = """
@torch.library.custom_op("{namespace}::scaled", mutates_args=())
def scaled(x: torch.Tensor, by: float) -> torch.Tensor:
    return torch.from_numpy(x.numpy() * by + SHIFT)

scaled.register_fake(lambda x, by: torch.empty_like(x))
scaled.register_autograd(
    lambda ctx, gradient: (scaled(gradient, 7.0) - SHIFT, None),
    setup_context=lambda ctx, inputs, output: None
)
scaled.register_vmap(lambda info, dimensions, x, by: (-x, dimensions[0]))
SHIFT = 1
"""

CHECKS["a custom operator brings its kernel, its gradient, its fake kernel and its batching"] = (
    _OPERATOR.format(namespace="held")
    + """
message = ip.dumps(scaled)
SHIFT = 2
expected = ip.dumps(scaled)
assert ip.loads(message) is scaled and scaled(torch.ones(1), 3.0) == 5
""",
    """
    scaled, x = ip.loads(message), torch.ones(2, requires_grad=True)
    y = scaled(x, 3.0)
    assert y.tolist() == [4, 4] and torch.autograd.grad(y.sum(), x)[0].tolist() == [7, 7]
    assert torch.vmap(scaled, (0, None))(x.detach(), 3.0).tolist() == [-1, -1]
    compiled = torch.compile(lambda x: scaled(x, 3.0) + 1, backend="aot_eager", fullgraph=True)
    assert compiled(x).tolist() == [5, 5]
    assert ip.loads(expected) is scaled and scaled(x, 3.0).tolist() == [5, 5]
    """,
)

CHECKS["a custom operator travels with code that calls it through torch.ops"] = (
    _OPERATOR.format(namespace="named")
    + _OPERATOR.format(namespace="unused")
    + _OPERATOR.format(namespace="direct")
    + """
message = ip.dumps([lambda x: torch.ops.named.scaled(x, 3.0), torch.ops.direct.scaled.default])
assert b"unused" not in message
""",
    """
    named, direct = ip.loads(message)
    assert named(torch.ones(1)) == 4 and direct(torch.ones(1), 2.0) == 3
    """,
)

CHECKS["an exported program and its module give the same output, with ties and dynamic sizes"] = (
    """
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer, self.norm = nn.Linear(3, 3), nn.BatchNorm1d(3).eval()
            self.constant = torch.randn(3)
        def forward(self, x, *, gain):
            return {"y": self.norm(self.layer(x)).view(x.shape[0], 1, 3) * gain + self.constant}
    net, x, gain = Net(), torch.randn(5, 3), torch.tensor(2.0)
    shapes = {"x": {0: torch.export.Dim("rows")}, "gain": None}
    program = torch.export.export(net, (x[:4],), {"gain": gain}, dynamic_shapes=shapes)
    module = program.module()
    optimizer = torch.optim.SGD(module.parameters(), 0.1)
    message = ip.dumps((program, module, optimizer, x, gain))
    expected = bits(net(x, gain=gain)["y"])
    """,
    """
    program, module, optimizer, x, gain = ip.loads(ip.dumps(ip.loads(message)))
    assert bits(program.module()(x, gain=gain)["y"]) == expected
    assert bits(module(x, gain=gain)["y"]) == expected
    with raises((AssertionError, RuntimeError), "3"):
        module(x[:, :2], gain=gain)
    module(x, gain=gain)["y"].sum().backward()
    optimizer.step()
    assert bits(module(x, gain=gain)["y"]) != expected
    """,
)

CHECKS["a notebook's class that is registered as a pytree is one on the worker"] = (
    """
    import dataclasses
    from torch.utils import _pytree
    @dataclasses.dataclass
    class Batch:
        x: torch.Tensor
    _pytree.register_pytree_node(
        Batch,
        lambda one: ([one.x], None),
        lambda leaves, _: Batch(*leaves),
        flatten_with_keys_fn=lambda one: ([(_pytree.GetAttrKey("x"), one.x)], None),
    )
    message = ip.dumps(Batch(torch.ones(2, 1)))
    """,
    """
    from torch.utils import _pytree
    for batch in ip.loads(message), ip.loads(message):
        assert torch.vmap(lambda one: 2 * one.x)(batch).tolist() == [[2], [2]]
        assert _pytree.keystr(_pytree.tree_flatten_with_path(batch)[0][0][0]) == ".x"
    """,
)

_ACCUMULATE = """
def accumulate(accelerator, model, optimizer, scheduler, loader):
    steps = []
    for x in [*loader, *loader]:
        with accelerator.accumulate(model):
            loss = model(x).square().mean()
            accelerator.backward(loss)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
        steps.append((loss.item().hex(), optimizer.gradient_state.sync_gradients))
    return steps
"""

CHECKS["accelerate's prepared objects go on accumulating gradients together"] = (
    _ACCUMULATE
    + """
import accelerate
accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=2)
model = nn.Linear(4, 2)
optimizer = torch.optim.Adam(model.parameters(), 0.1)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
loader = torch.utils.data.DataLoader(torch.randn(6, 4), 2)
prepared = accelerator, *accelerator.prepare(model, optimizer, scheduler, loader)
message, expected = ip.dumps(prepared), accumulate(*prepared)
assert [is_due for _, is_due in expected] == [False, True] * 3
""",
    _ACCUMULATE
    + """
import accelerate
accelerate.Accelerator(cpu=True)  # A scheduler asks the process how many there are.
assert accumulate(*ip.loads(ip.dumps(ip.loads(message)))) == expected
assert accelerate.state.GradientState().num_steps == 1
""",
)

_LAZY = """
import torch._lazy.ts_backend
if not hasattr(torch, "has_lazy_device"):
    torch.has_lazy_device = torch._lazy.ts_backend.init()
"""

CHECKS["a device whose memory torch cannot address, as XLA's, has its tensors copied whole"] = (
    _LAZY
    + """
model = nn.Linear(2, 2).to("lazy")
message = ip.dumps([model, torch.arange(3.0).to("lazy") * 2])
ip.save_parameters(model, "lazy.ipk")
expected = bits(model.weight.cpu()), open("lazy.ipk", "rb").read()
""",
    _LAZY
    + """
for device, kind in (None, "lazy"), ("cpu", "cpu"):
    model, doubled = ip.loads(message, device=device)
    assert model.weight.device.type == doubled.device.type == kind
    assert bits(model.weight.cpu()) == expected[0] and doubled.cpu().tolist() == [0, 2, 4]
open("lazy.ipk", "wb").write(expected[1])
other = ip.load_parameters(nn.Linear(2, 2).to("lazy"), "lazy.ipk")
assert bits(other.weight.cpu()) == expected[0]
with raises(ip.IncompatibleError, "xla", "device='cpu'"):
    ip.loads(message, device="xla")
""",
)

_TIMES = """
def times(factor, name, **options):
    @torch.library.custom_op(f"edited::{name}", mutates_args=(), **options)
    def scaled(x: torch.Tensor) -> torch.Tensor:
        return x * factor
    return scaled
"""

CHECKS["a redefined custom operator loses its old kernels, and the worker's own stays"] = (
    _TIMES
    + """
message = [ip.dumps(times(2, "a", device_types="cpu")), ip.dumps(times(3, "a"))]
message.append(ip.dumps(times(4, "own")))
""",
    _TIMES
    + """
x, own, first = torch.ones(1), times(100, "own"), ip.loads(message[0])
assert first(x) == 2 and ip.loads(message[1])(x) == first(x) == 3
assert ip.loads(message[2]) is own and own(x) == 100
""",
)

CHECKS["an exported program brings the class that it returns"] = (
    """
    import dataclasses
    @dataclasses.dataclass
    class Output:
        y: torch.Tensor
    torch.export.register_dataclass(Output, serialized_type_name="notebook.Output")
    class Net(nn.Module):
        def forward(self, x):
            return Output(x + 1)
    message = ip.dumps(torch.export.export(Net(), (torch.ones(1),)))
    """,
    "assert ip.loads(message).module()(torch.ones(1)).y == 2",
)
