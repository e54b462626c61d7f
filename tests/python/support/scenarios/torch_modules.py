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
    torch.library.define("notebook::shift", "(Tensor x) -> Tensor")
    message = ip.dumps(torch.ops.notebook.shift)
    """,
    """
    with raises(ip.LoadError, "torch.ops.notebook.shift", "Import"):
        ip.loads(message)
    """,
)

CHECKS["an exported program's module runs"] = (
    "message = ip.dumps(torch.export.export(nn.ReLU(), (torch.ones(2),)).module())",
    "assert ip.loads(message)(torch.tensor([-1.0, 2.0])).tolist() == [0, 2]",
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
    ])
    """,
    """
    shown, whole, broken, builtin = ip.loads(message)
    x = torch.ones(3)
    assert shown(x).tolist() == [7, 1] and (shown.__name__, shown.note) == ("shown", "kept")
    with raises(torch._dynamo.exc.Unsupported):
        whole(x)
    assert broken(x).tolist() == [3] * 3 and builtin(x).tolist() == [-1] * 3
    """,
)

CHECKS["a compiled function keeps its limit on compiling again"] = (
    """
    options = {"backend": "eager", "fullgraph": True, "recompile_limit": 1}
    message = ip.dumps(torch.compile(lambda x, n: x + len(n), **options))
    """,
    """
    limited, x = ip.loads(message), torch.ones(3)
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

CHECKS["each load of a compiled function or module runs with its own globals"] = (
    """
    def helper(x):
        torch._dynamo.graph_break()
        return x + SHIFT
    def shifted(x):
        return helper(x * 2) + 1
    class Shifted(nn.Module):
        def forward(self, x):
            return x * 2 + SHIFT + 1
    values = torch.compile(shifted, backend="eager"), torch.compile(Shifted(), backend="eager")
    message = []
    for SHIFT in (10, 20):
        message.append([ip.dumps(one) for one in (*values, shifted)])
    """,
    """
    import inspect
    x = torch.ones(1)
    early = [ip.loads(one[0]) for one in message]
    assert [one(x).item() for one in early] == [13, 23]
    for (function, module, plain), wanted in zip(message, (13, 23)):
        assert ip.loads(function)(x) == ip.loads(module)(x) == wanted
        assert torch.compile(ip.loads(plain), backend="eager")(x) == wanted
        assert "helper" in inspect.getsource(ip.loads(plain))
    """,
)

CHECKS["a compiled function can cross one connection twice"] = (
    """
    function, encoder = torch.compile(lambda x: x + 7, backend="eager"), ip.Encoder()
    message = encoder.dumps(function), encoder.dumps(function)
    """,
    """
    decoder = ip.Decoder()
    assert [decoder.loads(one)(torch.ones(1)).item() for one in message] == [8, 8]
    """,
)

CHECKS["an optimizer that wraps another steps, and loading it leaves its class alone"] = (
    """
    class Inheriting(torch.optim.Optimizer):
        def __init__(self, inner):
            self.inner = inner
        def step(self):
            self.inner.step()
    class Getting(Inheriting):
        def __getstate__(self):
            return {"inner": self.inner}
    class Setting(Getting):
        def __setstate__(self, state):
            self.inner = state["inner"]
    weight = nn.Parameter(torch.zeros(1))
    weight.grad = torch.ones(1)
    wrappers = [cls(torch.optim.SGD([weight], lr=1)) for cls in (Inheriting, Getting, Setting)]
    message = ip.dumps((weight, wrappers))
    ip.loads(message)
    for one in wrappers:
        one.step()
    """,
    """
    weight, wrappers = ip.loads(message)
    for one in wrappers:
        one.step()
        assert not hasattr(type(one).step, "hooked")
    assert weight.item() == -3
    """,
)

CHECKS["an optimizer whose own state leaves out torch's tables of hooks steps"] = (
    """
    class Brief(torch.optim.SGD):
        def __getstate__(self):
            return self.defaults, self.state, self.param_groups
        def __setstate__(self, state):
            self.defaults, self.state, self.param_groups = state
    weight = nn.Parameter(torch.zeros(1))
    weight.grad = torch.ones(1)
    message = ip.dumps((weight, Brief([weight], lr=1)))
    """,
    """
    weight, optimizer = ip.loads(message)
    optimizer.step()
    assert weight.item() == -1
    """,
)

CHECKS["an fx graph keeps its in-place operators and its calls with constant arguments"] = (
    """
    import operator
    graph = torch.fx.Graph()
    x = graph.placeholder("x")
    graph.call_function(operator.imul, (x, 3))
    graph.call_function(operator.iadd, (x, 1))
    graph.output(graph.call_function(torch.rand, (4,)))
    captured = []
    def halve(x):
        x /= 2
        return x + 1
    torch.compile(halve, backend=lambda one, _: captured.append(one) or one)(torch.ones(1))
    message = ip.dumps([torch.fx.GraphModule({}, graph), *captured])
    """,
    """
    built, captured = ip.loads(ip.dumps(ip.loads(message)))
    x = torch.ones(1)
    assert not built(x).equal(built(x)) and x.item() == 13
    captured(x)
    assert x.item() == 6.5
    """,
)

CHECKS["an fx module keeps its code, its class, its functions and its cycles"] = (
    """
    def doubled(x):
        return 2 * x
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = nn.ReLU()
            self.register_buffer("scratch", torch.ones(1), persistent=False)
        def forward(self, x: torch.Tensor, *rest, scale=2):
            y = nn.functional.max_pool2d(self.inner(x), 2)[..., :1].to(torch.float64)
            for _ in range(600):
                y = y + self.scratch
            return {"y": torch.cat([y, y * scale])}
    class Special(torch.fx.GraphModule):
        pass
    net = Net()
    module = Special(net, torch.fx.Tracer().trace(net), "Named")
    next(one for one in module.graph.nodes if one.name == "add").target = torch.add
    last = next(one for one in module.graph.nodes if one.name == "cat")
    with module.graph.inserting_after(last):
        module.graph.call_function(doubled, (last,))
    module.recompile()
    module.inner.owners = [module]
    x = torch.randn(1, 4, 4)
    message = ip.dumps((module.inner, x))
    expected = module.code, list(module.state_dict()), bits(module(x)["y"])
    """,
    """
    inner, x = ip.loads(message)
    module = inner.owners[0]
    assert (module.code, list(module.state_dict()), bits(module(x)["y"])) == expected
    assert [cls.__name__ for cls in type(module).__mro__[:2]] == ["Named", "Special"]
    assert module.inner is inner and module.graph.owning_module is module
    assert module.graph.find_nodes(op="call_function", target=nn.functional.max_pool2d)
    """,
)

_QUANTIZABLE = """
    from torch.ao import quantization
    model = nn.Sequential(
        quantization.QuantStub(), nn.Conv2d(2, 2, 2), nn.ReLU(), nn.Flatten(2), nn.Conv1d(2, 3, 2),
        nn.Linear(8, 2), quantization.DeQuantStub(),
    )
    model.qconfig = quantization.get_default_qat_qconfig(torch.backends.quantized.engine)
    model, x = quantization.prepare_qat(model), torch.randn(2, 2, 4, 4)
    """

CHECKS["a model that is prepared for quantization resizes its observers on the worker"] = (
    _QUANTIZABLE + "message, expected = ip.dumps((model, x)), bits(model(x))",
    "model, x = ip.loads(message); assert bits(model(x)) == expected",
)

CHECKS["quantized convolutions run, with their hooks and attributes"] = (
    _QUANTIZABLE
    + """
    model(x)
    model = quantization.convert(model.eval())
    model[1].note = "kept"
    model[4].register_forward_hook(lambda module, inputs, output: output.flip(1))
    message, expected = ip.dumps((model, x)), (bits(model(x)), list(model.state_dict()))
    """,
    """
    model, x = ip.loads(ip.dumps(ip.loads(message)))
    assert (bits(model(x)), list(model.state_dict())) == expected and model[1].note == "kept"
    """,
)

CHECKS["a module whose own state leaves out torch's attributes can be used"] = (
    """
    class Scale(nn.Module):
        def __getstate__(self):
            return [self.factor]
        def __setstate__(self, state):
            (self.factor,) = state
        def forward(self, x):
            return x * self.factor
    module = Scale().eval()
    module.factor = 3
    message = ip.dumps(nn.Sequential(module))
    """,
    """
    model = ip.loads(message)
    assert model(2) == 6 and not model[0].training and not model.double().state_dict()
    """,
)
