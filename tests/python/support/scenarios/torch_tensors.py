"""Claims about PyTorch tensors. The sender's cell sets `message`, and the worker's checks it."""

CHECKS: dict[str, tuple[str, str]] = {}

CHECKS["every dtype keeps its bits"] = (
    """
    dtypes = {one for one in vars(torch).values() if isinstance(one, torch.dtype)}
    raw = torch.arange(64, dtype=torch.uint8)
    tensors = [raw.view(one) for one in dtypes if "torch.q" not in str(one)]
    assert len(tensors) > 35
    message, expected = ip.dumps(tensors), [str(one.dtype) for one in tensors]
    """,
    """
    tensors = ip.loads(message)
    assert [str(one.dtype) for one in tensors] == expected
    assert all(one.view(torch.uint8).tolist() == list(range(64)) for one in tensors)
    """,
)

CHECKS["shapes, strides and flags are kept"] = (
    """
    z = torch.randn(3, dtype=torch.complex64)
    tensors = [
        torch.tensor(2.5), torch.empty(0, 3), torch.empty(2, 0, dtype=torch.bfloat16),
        torch.randn(3, 4).t(), torch.randn(3).expand(5, 3), z.conj(), z.conj().imag,
        torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last),
        torch.randn(2, 3, 1, 1).to(memory_format=torch.channels_last),
        torch.randn(2, requires_grad=True), nn.Parameter(torch.randn(2)),
        nn.Parameter(torch.arange(2), requires_grad=False), nn.Buffer(torch.ones(1)),
    ]
    def describe(one):
        flags = one.requires_grad, one.is_conj(), one.is_neg(), isinstance(one, nn.Buffer)
        return type(one).__name__, one.stride(), flags, bits(one)
    message, expected = ip.dumps((tensors, describe)), [describe(one) for one in tensors]
    """,
    """
    tensors, describe = ip.loads(message)
    for one, wanted in zip(tensors, expected, strict=True):
        assert describe(one) == wanted, (describe(one), wanted)
    """,
)

CHECKS["views share one storage, which is written once"] = (
    """
    whole = torch.zeros(500, 500)
    views = [whole[3], whole, whole, whole.t(), whole.view(torch.int32), whole.numpy()]
    message = ip.dumps([*views, whole.untyped_storage()])
    assert len(message) < 1.01 * whole.nbytes
    """,
    """
    row, whole, same, transposed, integers, array, storage = ip.loads(message)
    row[7] = 1
    assert whole is same and whole[3, 7] == transposed[7, 3] == array[3, 7] == 1
    assert integers[3, 7] == 0x3F800000 and row.storage_offset() == 1500
    assert row.untyped_storage() is whole.untyped_storage() is transposed.untyped_storage()
    assert storage is whole.untyped_storage()
    """,
)

CHECKS["a lone slice does not carry its parent"] = (
    """
    whole = torch.arange(250_000).reshape(500, 500)
    message = ip.dumps(whole[2, :3]), ip.dumps(whole[:3, 2])
    assert max(map(len, message)) < 1000
    """,
    "assert [ip.loads(one).tolist() for one in message] == [[1000, 1001, 1002], [2, 502, 1002]]",
)

CHECKS["out of band nothing is copied, and read-only buffers give writable tensors"] = (
    """
    layer, buffers = nn.Linear(300, 300).bfloat16(), []
    head = ip.dumps(layer, buffer_callback=buffers.append)
    assert len(head) < 2000
    assert ip.loads(head, buffers=buffers).weight.data_ptr() == layer.weight.data_ptr()
    message, expected = (head, [bytes(one) for one in buffers]), bits(layer.weight)
    """,
    """
    head, buffers = message
    ip.loads(head, buffers=buffers).weight.detach().zero_()
    assert bits(ip.loads(head, buffers=buffers).weight) == expected
    """,
)

CHECKS["a tensor that has moved to shared memory is not mistaken for a later one"] = (
    "message = ip.dumps(torch.ones(4), buffer_callback=[].append)",
    """
    buffer = ip.loads(ip.dumps(np.ones(4, "float32")))
    moved = ip.loads(message, buffers=[buffer])
    assert moved.data_ptr() == buffer.ctypes.data
    moved.share_memory_()
    buffer[:] = 2
    assert ip.loads(message, buffers=[buffer]).tolist() == [2] * 4 and moved.tolist() == [1] * 4
    """,
)

CHECKS["a read-only buffer is used in place if zero-copy was asked for"] = (
    "message = ip.dumps(torch.ones(4), buffer_callback=[].append)",
    """
    buffer = ip.loads(ip.dumps(np.ones(4, "float32")))
    ip.install(zero_copy=True)
    try:
        tensor = ip.loads(message, buffers=[memoryview(buffer).toreadonly()])
    finally:
        ip.uninstall()
    assert tensor.data_ptr() == buffer.ctypes.data
    """,
)

CHECKS["every protocol works"] = (
    "message = [ip.dumps(nn.Parameter(torch.ones(2).bfloat16()), one) for one in range(6)]",
    "assert [pickle.loads(one).detach().add_(1).tolist() for one in message] == [[2, 2]] * 6",
)

CHECKS["saving leaves the sender's tensors as they were"] = (
    """
    plain, weight = torch.ones(4), nn.Parameter(torch.ones(4))
    loss = (weight * weight).sum()
    before = plain.data_ptr(), plain._version, weight._version
    ip.dumps([plain, weight, loss])
    assert before == (plain.data_ptr(), plain._version, weight._version) and not vars(plain)
    loss.backward()
    assert plain.resize_(1000).shape == (1000,)
    """,
    "",
)

CHECKS["gradients travel, and a computed tensor becomes a leaf"] = (
    """
    table = nn.Embedding(5, 2, sparse=True)
    computed = table(torch.tensor([1, 1])) * 2
    computed.retain_grad()
    computed.sum().backward()
    message = ip.dumps([table.weight, table.weight.grad, computed])
    expected = bits(table.weight.grad)
    """,
    """
    weight, grad, computed = ip.loads(message)
    assert weight.grad is grad and grad.is_sparse and bits(grad) == expected
    assert computed.is_leaf and computed.requires_grad and computed.grad.tolist() == [[1, 1]] * 2
    """,
)

CHECKS["a gradient keeps a dtype of its own"] = (
    """
    half = nn.Parameter(torch.ones(2).bfloat16())
    half.grad_dtype = torch.float32
    half.grad = torch.full((2,), 1.001)
    message, expected = ip.dumps(half), bits(half.grad)
    """,
    "assert bits(ip.loads(message).grad) == expected",
)

CHECKS["sparse tensors of every layout round-trip"] = (
    """
    dense = torch.randn(4, 4).relu()
    tensors = [
        dense.to_sparse(), dense.to_sparse(1), dense.bfloat16().to_sparse(),
        torch.sparse_coo_tensor([[1, 1]], [2.0, 3.0], [4]), torch.zeros(3).to_sparse(),
        dense.to_sparse_csr(), dense.to_sparse_csc(), torch.zeros(2, 2).to_sparse_csr(),
        dense.to_sparse_bsr((2, 2)), dense.to_sparse_bsc((2, 2)), nn.Parameter(dense.to_sparse()),
    ]
    def describe(one):
        flags = one.requires_grad, one.is_sparse and one.is_coalesced()
        return type(one).__name__, str(one.layout), one._nnz(), flags, bits(one)
    message, expected = ip.dumps((tensors, describe)), [describe(one) for one in tensors]
    """,
    """
    tensors, describe = ip.loads(message)
    assert [describe(one) for one in tensors] == expected
    """,
)

CHECKS["quantized, nested, meta and lazy tensors round-trip"] = (
    """
    quantized = torch.quantize_per_tensor(torch.tensor([1.0, 2.0]), 0.5, 0, torch.qint8)
    rows = [torch.ones(1), torch.zeros(2)]
    nested = [torch.nested.nested_tensor(rows, layout=one) for one in (torch.strided, torch.jagged)]
    message = ip.dumps([quantized, nested, nn.Linear(2, 3, device="meta"), nn.LazyLinear(3)])
    """,
    """
    quantized, nested, meta, lazy = ip.loads(message, device="cpu")
    assert quantized.int_repr().tolist() == [2, 4] and quantized.q_scale() == 0.5
    assert [[row.tolist() for row in one.unbind()] for one in nested] == [[[1], [0, 0]]] * 2
    assert meta.weight.is_meta and meta.weight.shape == (3, 2)
    assert lazy(torch.ones(5)).shape == (3,) and type(lazy) is nn.Linear
    """,
)

CHECKS["an MKL-DNN tensor is refused with its path and the remedy"] = (
    """
    value = {"packed": torch.ones(2).to_mkldnn()}
    with raises(ip.SaveError, '["packed"]', "to_dense"):
        ip.dumps(value)
    """,
    "",
)

CHECKS["a tensor whose storage was freed or cut short is refused"] = (
    """
    for size in (0, 4):
        for start in (0, 5):
            tensor = torch.ones(10**6)[start:]
            tensor.untyped_storage().resize_(size)
            with raises(ip.SaveError, "storage does not hold"):
                ip.dumps(tensor)
    """,
    "",
)

CHECKS["subclasses keep their class, slots and attributes, which may refer back"] = (
    """
    class Tagged(nn.Parameter):
        __slots__ = ("tag",)
    class Guarded(torch.Tensor):
        @classmethod
        def __torch_function__(cls, *args, **keywords):
            raise ZeroDivisionError
    tagged, plain = Tagged(torch.ones(2)), torch.ones(1)
    tagged.tag, tagged.grad, plain.me = "t", torch.zeros(2), plain
    message = ip.dumps([tagged, plain, torch.full((1,), 7).as_subclass(Guarded)])
    """,
    """
    tagged, plain, guarded = ip.loads(message)
    assert type(tagged).__name__ == "Tagged" and tagged.tag == "t" and plain.me is plain
    assert tagged.requires_grad and tagged.grad.tolist() == [0, 0]
    with raises(ZeroDivisionError):
        guarded + 1
    with torch._C.DisableTorchFunctionSubclass():
        assert guarded.tolist() == [7]
    """,
)

CHECKS["a tensor's hooks run, and their handles remove them"] = (
    """
    weight = nn.Parameter(torch.ones(1))
    torch.utils.hooks.RemovableHandle.next_id = expected = 10_000
    handle = weight.register_hook(lambda grad: 3 * grad)
    weight.register_post_accumulate_grad_hook(lambda one: setattr(one, "seen", one.grad.item()))
    message = ip.dumps((weight, handle))
    """,
    """
    weight, handle = ip.loads(message)
    assert torch.utils.hooks.RemovableHandle.next_id == expected + 2
    weight.sum().backward()
    assert weight.seen == 3
    handle.remove()
    weight.sum().backward()
    assert weight.seen == 4
    """,
)

CHECKS["a missing device is named, and the receiver can choose the CPU"] = (
    """
    from ironpickle._base.rebuilders import made
    from ironpickle._reducing.session import Weight
    class AsFromAGpu:
        def __reduce__(self):
            return made("torch.tensor", Weight(np.ones(2, "float32")), {"device": "cuda:99"})
    message = ip.dumps(AsFromAGpu())
    """,
    """
    with raises(ip.IncompatibleError, "cuda:99", "device='cpu'", "IRONPICKLE_DEVICE=cpu"):
        ip.loads(message)
    assert ip.loads(message, device="cpu").tolist() == [1, 1]
    os.environ["IRONPICKLE_DEVICE"] = "cpu"
    try:
        assert pickle.loads(message).tolist() == [1, 1]
    finally:
        del os.environ["IRONPICKLE_DEVICE"]
    """,
)

CHECKS["views stay views on another device, and the default device does not count"] = (
    "whole = torch.ones(4, 4); message = ip.dumps([whole, whole[1]])",
    """
    whole, row = ip.loads(message, device="meta")
    assert whole.is_meta and row.untyped_storage() is whole.untyped_storage()
    assert row.storage_offset() == 4
    assert ip.loads(message, device="meta")[0].untyped_storage() is not whole.untyped_storage()
    with torch.device("meta"):
        assert ip.loads(message)[1].tolist() == [1] * 4
    """,
)

CHECKS["misaligned tensors travel, with their views and ties"] = (
    """
    def misaligned(dtype, offset):
        values = torch.arange(12).to(dtype).view(torch.uint8).numpy().tobytes()
        return torch.frombuffer(bytearray(offset) + values, dtype=dtype, offset=offset)
    kinds = (torch.float32, 1), (torch.bfloat16, 3), (torch.int64, 4), (torch.complex64, 2)
    tensors = [misaligned(*one).view(3, 4) for one in kinds]
    model = nn.Linear(4, 3, bias=False)
    model.weight = nn.Parameter(tensors[0])
    value, address = (tensors, tensors[0].T[1], model), tensors[0].data_ptr()
    ip.save(value, "misaligned.ipk")
    message = ip.dumps(value), open("misaligned.ipk", "rb").read()
    assert tensors[0].data_ptr() == address
    ip.save_parameters({"coarse": tensors[1]}, "coarse.ipk")
    assert ip.read_parameters("coarse.ipk")["coarse"][2].tolist() == [8, 9, 10, 11]
    """,
    """
    with open("misaligned.ipk", "wb") as file:
        file.write(message[1])
    for tensors, column, model in ip.loads(message[0]), ip.restore("misaligned.ipk", trust=True):
        assert [one.flatten().tolist() for one in tensors] == [list(range(12))] * 4
        column[2] = -1
        assert tensors[0][2, 1] == model.weight[2, 1] == -1
    """,
)

CHECKS["pretrained distilgpt2, whose weights are misaligned, gives the same logits"] = (
    """
    import transformers
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    assert model.lm_head.weight.data_ptr() % 4
    del model.transformer.h[1:]
    message = ip.dumps(model)
    expected = model(torch.tensor([[464, 3290]])).logits[0, 1, :50].tolist()
    """,
    """
    model = ip.loads(message)
    assert model.lm_head.weight is model.transformer.wte.weight
    logits = model(torch.tensor([[464, 3290]])).logits[0, 1, :50]
    assert logits.allclose(torch.tensor(expected))
    """,
)

CHECKS["a loaded storage can grow and be freed, and its views follow it"] = (
    """
    def make():
        whole = torch.arange(6.0)
        return whole, whole[2:], torch.ones(3).bfloat16(), torch.ones(300, 300).T
    buffers = []
    ip.save(make(), "grows.ipk")
    head = ip.dumps(make(), buffer_callback=buffers.append)
    message = ip.dumps(make()), head, list(map(bytes, buffers)), open("grows.ipk", "rb").read()
    """,
    """
    with open("grows.ipk", "wb") as file:
        file.write(message[3])
    handle = ip.share(ip.loads(message[0]))
    for whole, tail, coarse, large in (
        ip.loads(message[0]),
        ip.loads(message[1], buffers=[np.frombuffer(one, "uint8").copy() for one in message[2]]),
        ip.restore("grows.ipk"),
        handle.get(),
    ):
        tail.resize_(100_000)[0] = 9
        assert whole.tolist() == [0, 1, 9, 3, 4, 5]
        assert torch.add(coarse[:1].clone().expand(50), 1, out=coarse.resize_(0)).sum() == 100
        assert large.resize_(400, 400).flatten()[:90_000].sum() == 90_000
        assert large.untyped_storage().resize_(0).nbytes() == 0
    """,
)

CHECKS["an array keeps its values when the loaded tensor that shared them grows"] = (
    "tensor = torch.ones(10**6); message = ip.dumps((tensor, tensor.numpy()))",
    """
    tensor, array = ip.loads(message)
    assert tensor.data_ptr() == array.ctypes.data
    tensor.resize_(2 * 10**6).zero_()
    assert array.sum() == 10**6
    """,
)

_BOX = '''
    box = ip.compile_plugin("""
    struct Box : ip::Layer {
      ip::Tensor forward(const ip::Tensor& x) override { return held = x; }
      ip::Tensor held;
    };
    IRONPICKLE_TYPE(Box, "torch_tests.Box", base<ip::Layer>(), field("held", &Box::held));
    """).Box()
    '''

CHECKS["a field shares a tensor's memory, and keeps its values when the tensor moves"] = (
    _BOX
    + """
    size = 10**5
    moves = [
        torch.Tensor.share_memory_,
        lambda tensor: tensor.resize_(2 * size),
        lambda tensor: tensor.untyped_storage().resize_(0),
    ]
    givers = [
        (lambda tensor: setattr(box, "held", tensor), moves),
        (lambda tensor: box(tensor.view(10, -1)), moves),
        (lambda tensor: setattr(box, "held", tensor.numpy()[::-1]), moves[:1]),
        (lambda tensor: setattr(box, "held", memoryview(tensor.numpy())), moves[:1]),
    ]
    for give, possible in givers:
        for move in possible:
            tensor = torch.ones(size)
            give(tensor)
            give(tensor)
            tensor.fill_(2)
            assert box.held.sum() == 2 * size
            move(tensor)
            others = [torch.zeros(size) for _ in range(8)]
            assert box.held.sum() == 2 * size
    """,
    "",
)

CHECKS["a tensor that a field has held is still an ordinary one, and is freed with the field"] = (
    _BOX
    + """
    array = np.ones(4)
    watch, tensor = weakref.ref(array), torch.from_numpy(array)
    box.held = tensor
    del array
    tensor.share_memory_()
    assert watch() is not None
    box.held = tensor
    tensor[0] = 5
    assert watch() is None and tensor.is_shared() and box.held[0] == 5
    tensor = torch.ones(4)
    box(tensor)
    box.held = None
    assert tensor.resize_(1000)[:4].tolist() == [1] * 4
    """,
    "",
)

CHECKS["a layer gets the values of a tensor that is negated, conjugated or misaligned"] = (
    _BOX
    + """
    class Negating(ip.Layer):
        def forward(self, x):
            return torch.from_numpy(x)._neg_view()
    conjugate = torch.tensor([1 + 2j]).conj()
    odd = torch.frombuffer(bytearray(b"\\0\\x80\\x3f"), dtype=torch.bfloat16, offset=1)
    for tensor in conjugate.imag, conjugate, odd:
        box.held = tensor
        assert box.held.tolist() == box(tensor).tolist() == tensor.tolist()
    assert Negating()(np.ones(1)).tolist() == [-1]
    """,
    "",
)

CHECKS["what torch wants on the CPU stays there when a load names another device"] = (
    """
    generator = torch.Generator().manual_seed(3)
    torch.rand(2, generator=generator)
    message = ip.dumps((generator, nn.utils.rnn.pack_sequence([torch.ones(2), torch.ones(1)])))
    expected = torch.rand(2, generator=generator).tolist()
    """,
    """
    generator, packed = ip.loads(message, device="meta")
    assert torch.rand(2, generator=generator).tolist() == expected
    assert generator.initial_seed() == 3
    assert packed.data.is_meta and packed.batch_sizes.tolist() == [2, 1]
    """,
)

CHECKS["a subclass that wraps a tensor goes to the same device as that"] = (
    """
    class Wrapper(torch.Tensor):
        __torch_dispatch__ = classmethod(lambda *args, **keywords: NotImplemented)
    wrapper = torch.Tensor._make_wrapper_subclass(Wrapper, (2,))
    wrapper.inner = torch.ones(2)
    message = ip.dumps(wrapper)
    """,
    """
    wrapper, moved = ip.loads(message), ip.loads(message, device="meta")
    assert wrapper.is_cpu and wrapper.inner.tolist() == [1, 1]
    assert moved.is_meta and moved.inner.is_meta and type(moved).__name__ == "Wrapper"
    """,
)

CHECKS["views of a storage that must be copied arrive as those of any other do"] = (
    """
    import random
    rng, message = random.Random(1), []
    values = torch.arange(256, dtype=torch.int32)
    odd = torch.frombuffer(bytearray(1) + values.numpy().tobytes(), dtype=torch.int32, offset=1)
    def layout():
        axes = range(rng.randint(0, 3))
        strides = [rng.choice([0, 1, 1, 2, 5, 16]) for _ in axes]
        return [rng.randint(1, 5) for _ in axes], strides, rng.randrange(60)
    for _ in range(200):
        layouts = [layout() for _ in range(rng.randint(1, 5))]
        views = [[whole.as_strided(*one) for one in layouts] for whole in (values, odd)]
        assert ip.dumps(views[0]) == ip.dumps(views[1]), layouts
    """,
    "",
)

CHECKS["parameters that no array can point at are saved, and loaded in place"] = (
    """
    def odd(*shape):
        memory = bytearray(1 + 4 * np.prod(shape))
        return torch.frombuffer(memory, dtype=torch.float32, offset=1).view(shape)
    source, whole, other = odd(2).copy_(torch.tensor([1, 2])), odd(2, 3).fill_(7), odd(2)
    ip.save_parameters({"w": source, "tied": source, "other": source + 1}, "odd.ipk")
    stored = ip.read_parameters("odd.ipk")
    assert np.shares_memory(stored["w"], stored["tied"])
    live = {"w": whole[:, 1], "tied": whole[:, 1], "other": other}
    with raises(ip.SchemaError, "nothing was changed"):
        ip.load_parameters(live | {"more": odd(2)}, "odd.ipk")
    assert whole.tolist() == [[7] * 3] * 2
    ip.load_parameters(live, "odd.ipk", only=["w"])
    assert whole.tolist() == [[7, 1, 7], [7, 2, 7]] and other.tolist() == [0, 0]
    class Refilling:
        w, buffer = torch.zeros(2), odd(2)
        def state_dict(self):
            return {"other": self.buffer.copy_(self.w)}
        def load_state_dict(self, state):
            self.w.copy_(state["other"])
    ip.load_parameters(Refilling(), "odd.ipk", only=["other"])
    assert Refilling.w.tolist() == [2, 3]
    class Row:
        def __init__(self, value):
            self.value = value
        def __reduce__(self):
            return list, ([other.fill_(self.value)[:]],)
    assert [one.tolist() for [one] in ip.loads(ip.dumps([Row(1), Row(2)]))] == [[1, 1], [2, 2]]
    """,
    "",
)
