"""Claims about PyTorch modules. The sender's cell sets `message`, and the worker's checks it."""

CHECKS: dict[str, tuple[str, str]] = {}

CHECKS["a new hook does not replace one that has arrived"] = (
    """
    model = nn.Identity()
    torch.utils.hooks.RemovableHandle.next_id = expected = 20_000
    model.register_forward_hook(lambda module, inputs, output: output + 1)
    message = ip.dumps(model)
    """,
    """
    torch.utils.hooks.RemovableHandle.next_id = expected
    model = ip.loads(message)
    model.register_forward_hook(lambda module, inputs, output: output * 10)
    assert model(1) == 20
    """,
)

CHECKS["a handle removes its hook, which may refer to the module"] = (
    """
    def hooked():
        model = nn.Identity()
        model.shift = 5
        return model, model.register_forward_hook(lambda *args: args[2] + model.shift)
    message = ip.dumps(hooked())
    """,
    """
    model, handle = ip.loads(message)
    model.shift = 6
    assert model(1) == 7
    handle.remove()
    assert model(1) == 1
    """,
)

CHECKS["a module has the same attributes, slots and state of its own making"] = (
    """
    class Slotted(nn.Module):
        __slots__ = ("slot",)
    class Reopened(nn.Module):
        def __getstate__(self):
            return vars(self) | {"file": None}
        def __setstate__(self, state):
            super().__setstate__(state | {"file": "reopened"})
    plain, slotted, reopened = nn.Linear(1, 1), Slotted(), Reopened()
    slotted.slot, reopened.file = 3, (line for line in ())
    message = ip.dumps([plain, slotted, reopened])
    """,
    """
    plain, slotted, reopened = ip.loads(message)
    kinds = lambda module: {name: type(one) for name, one in vars(module).items()}
    assert kinds(plain) == kinds(nn.Linear(1, 1))
    assert slotted.slot == 3 and reopened.file == "reopened"
    """,
)

CHECKS["what cannot travel is refused with its path"] = (
    """
    model = nn.Sequential(nn.Linear(1, 1))
    model[0].rows = (row for row in ())
    with raises(ip.SaveError, "generator", 'model._modules["0"].rows'):
        ip.dumps(model)
    """,
    "",
)

CHECKS["operators and constants arrive as the worker's own"] = (
    """
    add = torch.ops.aten.add
    message = ip.dumps([add.Tensor, add, torch.ops.aten, torch.channels_last, torch.finfo()])
    """,
    """
    add = torch.ops.aten.add
    own = [add.Tensor, add, torch.ops.aten, torch.channels_last, torch.finfo()]
    assert ip.loads(message) == own
    """,
)

CHECKS["a custom operator that the worker lacks is named"] = (
    """
    @torch.library.custom_op("notebook::shift", mutates_args=())
    def shift(x: torch.Tensor) -> torch.Tensor:
        return x + 1
    with raises(ip.SaveError, "CustomOpDef", "torch.ops"):
        ip.dumps(shift)
    message = ip.dumps(torch.ops.notebook.shift)
    """,
    """
    with raises(ip.LoadError, "torch.ops.notebook.shift", "Import"):
        ip.loads(message)
    """,
)

CHECKS["an exported program is refused"] = (
    """
    with raises(ip.SaveError, "ExportedProgram", "torch.export.save"):
        ip.dumps(torch.export.export(nn.ReLU(), (torch.ones(1),)))
    """,
    "",
)

CHECKS["a parametrization can be cached and removed on the worker"] = (
    "message = ip.dumps(nn.utils.parametrizations.orthogonal(nn.Linear(3, 3)))",
    """
    model = ip.loads(message)
    with nn.utils.parametrize.cached():
        assert model.weight is model.weight
    before = bits(model.weight)
    nn.utils.parametrize.remove_parametrizations(model, "weight")
    assert type(model) is nn.Linear and bits(model.weight) == before
    """,
)

CHECKS["a notebook optimizer runs the worker's global hooks"] = (
    """
    class Idle(torch.optim.Optimizer):
        def step(self):
            pass
    message = ip.dumps(Idle([nn.Parameter(torch.ones(1))], {}))
    """,
    """
    from torch.optim.optimizer import register_optimizer_step_post_hook
    optimizer, seen = ip.loads(message), []
    with register_optimizer_step_post_hook(lambda it, *_: seen.append(it)):
        optimizer.step()
    assert seen == [optimizer]
    """,
)

CHECKS["L-BFGS, which torch itself cannot pickle whole, takes the same next step"] = (
    """
    weight = nn.Parameter(torch.tensor([3.0, -2.0]))
    optimizer = torch.optim.LBFGS([weight], max_iter=2)
    def step():
        def closure():
            optimizer.zero_grad()
            loss = weight.pow(4).sum()
            loss.backward()
            return loss
        optimizer.step(closure)
        return weight.tolist()
    step()
    message, expected = ip.dumps(step), step()
    """,
    "assert ip.loads(message)() == expected",
)

CHECKS["a compiled function keeps its options, its name and its attributes"] = (
    """
    def showing(graph, inputs, options):
        is_dynamic = any(isinstance(one, torch.SymInt) for one in inputs)
        return lambda *args: [torch.tensor([options["level"], is_dynamic])]
    @torch.compile(backend=showing, dynamic=True, options={"level": 7})
    def shown(x):
        return x + 1
    shown.note = "kept"
    @torch.compiler.disable
    def eager(x):
        return x + torch.compiler.is_compiling()
    def broken(x):
        return eager(x + 1) + 1
    message = ip.dumps([
        shown,
        torch.compile(broken, backend="eager", fullgraph=True),
        torch.compile(broken, backend="eager"),
        torch.compile(torch.neg, backend="eager"),
        torch.compile(lambda x, n: x + len(n), backend="eager", fullgraph=True, recompile_limit=1),
    ])
    """,
    """
    shown, whole, broken, builtin, limited = ip.loads(message)
    x = torch.ones(3)
    assert shown(x).tolist() == [7, 1] and (shown.__name__, shown.note) == ("shown", "kept")
    with raises(torch._dynamo.exc.Unsupported):
        whole(x)
    assert broken(x).tolist() == [3] * 3 and builtin(x).tolist() == [-1] * 3
    limited(x, "a")
    with raises(torch._dynamo.exc.FailOnRecompileLimitHit):
        limited(x, ())
    """,
)

CHECKS["inductor compiles on the worker, with the sender's options"] = (
    """
    model = torch.compile(nn.ReLU(), options={"cpp.simdlen": 1, "fx_graph_cache": False})
    message = ip.dumps(model)
    """,
    """
    from torch._inductor import metrics
    model = ip.loads(message)
    assert model.get_compiler_config()["cpp.simdlen"] == 1
    assert model(torch.tensor([-1.0, 2.0])).tolist() == [0, 2]
    assert metrics.generated_kernel_count == 1
    """,
)

CHECKS["a compiled module keeps its hooks, and may be held by the module that it wraps"] = (
    """
    inner = nn.ReLU()
    outer = torch.compile(inner, backend="eager")
    outer.register_forward_hook(lambda module, inputs, output: output + 1)
    inner.holders = [outer]
    message = ip.dumps(inner), ip.dumps(outer)
    """,
    """
    inner, outer = map(ip.loads, message)
    assert inner.holders[0]._orig_mod is inner and outer.holders == [outer]
    assert inner.holders[0](torch.ones(1)).item() == outer(torch.ones(1)).item() == 2
    """,
)

CHECKS["a compiled module whose forward was replaced is refused"] = (
    """
    model = torch.compile(nn.ReLU(), backend="eager")
    model.forward = lambda x: x
    with raises(ip.SaveError, "compiled module", "_orig_mod"):
        ip.dumps(model)
    """,
    "",
)

_NOTEBOOK_MODULE = """
    def shift(x):
        return torch.relu(x) + 2
    class Shifted(nn.Module):
        def forward(self, x):
            return shift(x)
    message = ip.dumps(Shifted())
    """

CHECKS["the worker can compile a notebook module"] = (
    _NOTEBOOK_MODULE,
    """
    model = nn.Sequential(ip.loads(message))
    assert torch.compile(model, backend="eager", fullgraph=True)(torch.ones(1)).item() == 3
    """,
)

CHECKS["compiled code reads and writes its own globals, and not the worker's"] = (
    """
    OFFSET, calls = torch.ones(1), 0
    class Offset(nn.Module):
        def forward(self, x):
            global calls
            calls += 1
            return x + OFFSET + calls
    message = ip.dumps(torch.compile(nn.Sequential(Offset()), backend="eager"))
    """,
    """
    sys.modules["__main__"].OFFSET, sys.modules["__main__"].calls = torch.zeros(1), 50
    model = ip.loads(message)
    assert [model(torch.zeros(1)).item() for _ in range(3)] == [2, 3, 4]
    """,
)

CHECKS["the worker can script a notebook module"] = (
    _NOTEBOOK_MODULE,
    "assert torch.jit.script(ip.loads(message))(torch.ones(1)).item() == 3",
)

CHECKS["a scripted module's weights go once, out of band, and stay tied to eager ones"] = (
    """
    eager = nn.Sequential(nn.Linear(300, 300)).eval()
    script, buffers = torch.jit.script(eager), []
    script.note = "kept"
    value = eager, script, script.forward, torch.jit.freeze(torch.jit.script(nn.ReLU().eval()))
    head = ip.dumps(value, buffer_callback=buffers.append)
    assert len(head) < 50_000 and getattr(script, "0").weight is eager[0].weight
    message = head, [bytes(one) for one in buffers]
    """,
    """
    eager, script, method, frozen = ip.loads(message[0], buffers=message[1])
    assert getattr(script, "0").weight is eager[0].weight
    assert script.note == "kept" and not script.training
    x = torch.ones(300)
    assert bits(script(x)) == bits(method(x)) == bits(eager(x)) and frozen(-x).sum() == 0
    """,
)

CHECKS["TorchScript that needs Python is refused"] = (
    """
    class Mixed(nn.Module):
        @torch.jit.ignore
        def helper(self, x):
            return x
        def forward(self, x):
            return self.helper(x)
    with raises(ip.SaveError, "TorchScript", "helper", "made from"):
        ip.dumps(torch.jit.script(Mixed()))
    traced = torch.jit.trace(nn.ReLU(), torch.ones(1))
    traced.register_forward_hook(lambda *args: None)
    with raises(ip.SaveError, "Python hook", "Sequential"):
        ip.dumps(traced)
    """,
    "",
)
