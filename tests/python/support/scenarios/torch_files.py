"""Claims about PyTorch in files. The sender's cell sets `message`, and the worker's checks it."""

CHECKS: dict[str, tuple[str, str]] = {}

_TRAINED = """
    from pathlib import Path
    def build():
        model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 4))
        model[2].weight = model[0].weight
        model[1].register_buffer("scratch", torch.ones(1), persistent=False)
        model[1].register_buffer("coarse", torch.randn(2).bfloat16())
        optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
        return model, optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 2)
    model, optimizer, scheduler = build()
    x = torch.randn(3, 4)
    train(model, x, optimizer, scheduler, 2)
    """

CHECKS["state dicts load from a file without trust, and training resumes"] = (
    _TRAINED
    + """
    ip.save([one.state_dict() for one in (model, optimizer, scheduler)], "states.ipk")
    message = Path("states.ipk").read_bytes(), ip.dumps((build, x))
    expected = model.state_dict()._metadata, train(model, x, optimizer, scheduler, 3)
    """,
    """
    with open("states.ipk", "wb") as file:
        file.write(message[0])
    states, (build, x) = ip.restore("states.ipk"), ip.loads(message[1])
    assert states[0]._metadata == expected[0]
    assert states[0]["0.weight"].untyped_storage() is states[0]["2.weight"].untyped_storage()
    model, optimizer, scheduler = build()
    for one, state in zip((model, optimizer, scheduler), states):
        one.load_state_dict(state)
    assert train(model, x, optimizer, scheduler, 3) == expected[1]
    """,
)

CHECKS["a file has a module's tensors under the names of its state dict"] = (
    _TRAINED
    + """
    normed = nn.utils.parametrizations.weight_norm(nn.Linear(2, 2))
    compiled = torch.compile(model, backend="eager")
    scripted = getattr(torch.jit, "script", copy.copy)(nn.Sequential(nn.Linear(2, 2)))
    for module in (model, normed, compiled, scripted):
        state = module.state_dict()
        for value in (module, state):
            ip.save(value, "named.ipk")
            stored = ip.open("named.ipk").tensors
            assert [name for name in stored if not name.startswith("#")] == list(state)
            assert all(stored[name].tobytes() == bits(state[name])[2] for name in state)
    """,
    "",
)

CHECKS["a module inside a native layer is part of its parameters"] = (
    _TRAINED
    + """
    class Wrapper(ip.Layer):
        def __init__(self, inner):
            super().__init__()
            self.inner, self.scale = inner, np.ones(1)
        def forward(self, x):
            return x
    wrapper, names = Wrapper(model), ["scale", *(f"inner.{name}" for name in model.state_dict())]
    for save in (ip.save, ip.save_parameters):
        save(wrapper, "wrapper.ipk")
        stored = ip.open("wrapper.ipk").tensors
        assert sorted(name for name in stored if not name.startswith("#")) == sorted(names)
    message = Path("wrapper.ipk").read_bytes(), ip.dumps((Wrapper, build))
    expected = {name: bits(one) for name, one in model.state_dict().items()}
    """,
    """
    with open("wrapper.ipk", "wb") as file:
        file.write(message[0])
    Wrapper, build = ip.loads(message[1])
    wrapper = Wrapper(build()[0])
    ip.load_parameters(wrapper, "wrapper.ipk")
    assert {name: bits(one) for name, one in wrapper.inner.state_dict().items()} == expected
    """,
)

CHECKS["a whole module in a file needs trust"] = (
    _TRAINED
    + """
    ip.save(model, "model.ipk")
    message, expected = (Path("model.ipk").read_bytes(), x.tolist()), bits(model(x))
    """,
    """
    with open("model.ipk", "wb") as file:
        file.write(message[0])
    with raises(ip.TrustError):
        ip.restore("model.ipk")
    model = ip.restore("model.ipk", trust=True)
    assert bits(model(torch.tensor(message[1]))) == expected and model[2].weight is model[0].weight
    """,
)

CHECKS["parameters, gradients and sparse tensors load from a file without trust"] = (
    """
    weight = nn.Parameter(torch.ones(2))
    weight.grad = torch.tensor([2.0, 3.0])
    ip.save([weight, torch.eye(2).to_sparse(), torch.eye(2).to_sparse_csr()], "odd.ipk")
    weight, *sparse = ip.restore("odd.ipk")
    assert type(weight) is nn.Parameter and weight.requires_grad and weight.grad.tolist() == [2, 3]
    assert [one.layout for one in sparse] == [torch.sparse_coo, torch.sparse_csr]
    assert all(one.to_dense().equal(torch.eye(2)) for one in sparse)
    weight.detach().zero_()
    assert ip.restore("odd.ipk")[0].tolist() == [1, 1]
    """,
    "",
)

CHECKS["a shared module is mapped by another process"] = (
    """
    import subprocess
    model = nn.Linear(200, 200)
    handle = ip.share(model)
    sent = pickle.dumps(handle)
    assert len(sent) < 2000
    reader = "import pickle, sys; print(pickle.load(sys.stdin.buffer).get().weight[199].tolist())"
    printed = subprocess.check_output([sys.executable, "-c", reader], input=sent)
    assert json.loads(printed) == model.weight[199].tolist()
    """,
    "",
)

CHECKS["a file whose details describe no tensor is refused"] = (
    """
    from ironpickle._base.rebuilders import made
    from ironpickle._reducing.session import Weight
    from pathlib import Path
    class Forged(torch.Tensor):
        pass
    def file_with(array, details):
        values = Weight(array) if isinstance(array, np.ndarray) else array
        ip.register(Forged, lambda obj: made("torch.tensor", values, details))
        ip.save(Forged(), "forged.ipk")
        return Path("forged.ipk").read_bytes()
    two = np.ones(2, "float32")
    coo = {"layout": "sparse_coo", "size": [4], "coalesced": False}
    csr = {"layout": "sparse_csr", "size": [2, 2]}
    file_with(two, coo | {"indices": [torch.tensor([[0, 3]])]})
    assert ip.restore("forged.ipk").to_dense().tolist() == [1, 0, 0, 1]
    wrong = [
        (None, {}), ([1.0], {}), (two, None), (two, 7), (two[::-1], {"x": Weight(two)}),
        (two, {"dtype": "float64"}), (two, {"dtype": "qint32"}), (two, {"dtype": "load"}),
        (np.ones(2, "int32"), {"requires_grad": True}), (two, {"grad": torch.ones(3)}),
        (two, {"grad": "text"}), (two, {"grad_dtype": "nn"}), (two, {"meta": [[-1], [1]]}),
        (two, {"meta": [[2**62, 2**62], [1]]}), (two, {"device": [1]}), (two, {"layout": "load"}),
        (two, coo | {"indices": []}), (two, coo | {"indices": [[[0, 1]]]}),
        (two, coo | {"indices": [torch.tensor([[0, 4]])]}),
        (two, coo | {"indices": [torch.tensor([[0, -1]])]}),
        (two, coo | {"indices": [torch.tensor([[0, 1, 2]])]}),
        (two, coo | {"indices": [torch.tensor([[1, 1]])], "coalesced": True}),
        (two, coo | {"indices": [torch.tensor([[0, 1]], device="meta")]}),
        (two, coo | {"indices": [torch.zeros(1, 1, dtype=torch.int64).expand(1, 2**40)]}),
        (two, csr | {"indices": [torch.tensor([0, 9, 2]), torch.tensor([0, 1])]}),
        (two, csr | {"indices": [torch.tensor([0, 2**40, 2]), torch.tensor([0, 1])]}),
        (two, csr | {"indices": [torch.tensor([0, 1, 2]), torch.tensor([0, 2])]}),
        (two, csr | {"indices": [torch.tensor([0, 2]), torch.tensor([0, 1])]}),
    ]
    message = [file_with(*one) for one in wrong]
    """,
    """
    for number, one in enumerate(message):
        with open(f"{number}.ipk", "wb") as file:
            file.write(one)
        try:
            ip.restore(f"{number}.ipk")
        except ip.CorruptError as error:
            assert "no torch tensor" in str(error), error
        else:
            raise AssertionError(f"number {number} was loaded")
    """,
)

CHECKS["a layer refuses to load into a tensor of which it has only a copy"] = (
    """
    class Holder(ip.Layer):
        def forward(self, x): ...
    layer, ones = Holder(), torch.ones(2)
    odd = torch.frombuffer(bytearray(b"\\0" + b"\\x80\\x3f" * 2), dtype=torch.bfloat16, offset=1)
    for layer.w in odd, ones.to_sparse(), (-ones)._neg_view():
        assert layer.state_dict()["w"].tolist() == [1, 1]
        zeros = {"w": np.zeros_like(layer.state_dict()["w"])}
        ip.save_parameters(zeros, "zeros.ipk")
        with raises(ip.SchemaError, "read-only: w"):
            layer.load_state_dict(zeros)
        with raises(TypeError, "read-only"):
            ip.load_parameters(layer, "zeros.ipk")
    """,
    "",
)
