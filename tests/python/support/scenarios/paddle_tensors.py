"""Paddle's tensors.

A case is the sender's cell, which sets `value`, and the worker's.
"""

CASES = {
    "every dtype keeps its bits": (
        """
        names = '''bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 bfloat16
            float32 float64 complex64 complex128 float8_e4m3fn float8_e5m2'''.split()
        names = [name for name in names if hasattr(paddle, name)]  # Paddle 3.0 lacks three.
        raw = np.arange(64, dtype="uint8") % 2
        def as_bits(name):  # In Paddle 3.0, a view with wider elements crashes.
            import ml_dtypes
            size = np.dtype(getattr(ml_dtypes, name, name)).itemsize
            return paddle.to_tensor(raw.view(name if size > 8 else f"i{size}"))
        value = {name: as_bits(name).view(getattr(paddle, name)) for name in names}
        """,
        """
        import ctypes
        assert len(value) == (17 if hasattr(paddle, "uint16") else 14)
        for name, tensor in value.items():
            assert tensor.dtype == getattr(paddle, name), name
            assert ctypes.string_at(tensor.data_ptr(), 64) == bytes([0, 1] * 32), name
        """,
    ),
    "scalars and empty and unallocated tensors keep their shapes": (
        """
        value = paddle.to_tensor(2.5), paddle.zeros([0, 3], "bfloat16"), paddle.Tensor()
        """,
        """
        scalar, empty, blank = value
        assert scalar.shape == [] and scalar.item() == 2.5
        assert empty.shape == [0, 3] and empty.dtype == paddle.bfloat16
        assert not blank._is_initialized()
        """,
    ),
    "a write through one view shows through all": (
        """
        whole = paddle.arange(12, dtype="float32").reshape([3, 4])
        value = whole, whole[1:, 1::2].T, whole[2], whole, whole.view("int32")
        """,
        """
        whole, corner, row, same, integers = value
        assert same is whole and corner.tolist() == [[5, 9], [7, 11]]
        whole[2, 1] = 0
        row[3] = -1
        assert corner.tolist() == [[5, 0], [7, -1]] and integers[2, 1].item() == 0
        whole, corner, *_ = ip.loads(ip.dumps(value))
        corner[0, 0] = 50
        assert whole[1, 1].item() == 50
        """,
    ),
    "a storage is written once and a small slice leaves its parent behind": (
        """
        big = paddle.rand([500, 500])
        value = len(ip.dumps([big, big.T, big[1:]])), len(ip.dumps(big[3]))
        """,
        """
        assert 1_000_000 < value[0] < 1_002_000 and value[1] < 4_000
        """,
    ),
    "out-of-band buffers are the memory of the tensors at both ends": (
        """
        tensor, buffers = paddle.rand([100, 100]), []
        message = ip.dumps(tensor, protocol=5, buffer_callback=buffers.append)
        assert [np.frombuffer(one, "uint8").ctypes.data for one in buffers] == [tensor.data_ptr()]
        assert ip.loads(message, buffers=buffers).data_ptr() == tensor.data_ptr()
        value = message, bytes(buffers[0]), tensor.tolist()
        """,
        """
        message, frozen, expected = value
        tensor = ip.loads(message, buffers=[frozen])
        tensor.zero_()
        assert ip.loads(message, buffers=[frozen]).tolist() == expected
        """,
    ),
    "flags and names and gradients and attributes arrive": (
        """
        decay = paddle.regularizer.L1Decay(0.25)
        options = paddle.ParamAttr("gain", None, 0.5, decay, need_clip=False)
        gain, leaf = paddle.create_parameter([2], "float32", attr=options), paddle.ones([2])
        leaf.stop_gradient, leaf.name, leaf.persistable, leaf.itself = False, "leaf", True, leaf
        gain.set_value(np.array([2, 3], "float32"))
        (gain * leaf).sum().backward()
        gain.trainable = False
        value = gain, leaf
        """,
        """
        gain, leaf = value
        assert type(gain) is paddle.base.framework.EagerParamBase and type(leaf) is paddle.Tensor
        assert (gain.name, gain.trainable, gain.need_clip) == ("gain", False, False)
        assert gain.optimize_attr == {"learning_rate": 0.5} and gain.regularizer._coeff == 0.25
        assert type(gain.regularizer) is paddle.regularizer.L1Decay
        assert (leaf.name, leaf.persistable, leaf.is_leaf) == ("leaf", True, True)
        assert leaf.itself is leaf and gain.grad.tolist() == [1, 1]
        leaf.sum().backward()
        assert leaf.grad.tolist() == [3, 4]
        """,
    ),
    "a subclass of a parameter keeps its class": (
        """
        class Tagged(paddle.base.framework.EagerParamBase):
            def __init__(self, tag):
                super().__init__([2], "float32")
                self.get_tensor().set(np.ones(2, "float32"), paddle.CPUPlace())
                self.tag = tag
        value = Tagged("bias")
        """,
        """
        assert (type(value).__name__, value.tag, value.tolist()) == ("Tagged", "bias", [1, 1])
        """,
    ),
    "sparse tensors keep their layouts": (
        """
        grid = paddle.to_tensor([[0, 1.0, 0], [2, 0, 3]])
        repeated = paddle.sparse.sparse_coo_tensor([[1, 0, 1]], [1.0, 2, 3], [2])
        repeated.stop_gradient = False
        repeated.to_dense().sum().backward()
        batch = paddle.stack([grid, grid * 0, grid * 2]).to_sparse_csr()
        nothing = (grid * 0).to_sparse_coo(2)
        value = grid.to_sparse_coo(2), grid.to_sparse_csr(), repeated, batch, nothing
        value = value, [one.to_dense().tolist() for one in (*value[:4], repeated.grad)]
        """,
        """
        (coo, csr, repeated, batch, nothing), expected = value
        tensors = coo, csr, repeated, batch, repeated.grad
        assert [one.to_dense().tolist() for one in tensors] == expected
        assert coo.is_sparse_coo() and coo.is_coalesced() and csr.is_sparse_csr()
        assert repeated.indices().tolist() == [[1, 0, 1]] and not repeated.stop_gradient
        assert nothing.nnz() == 0 and nothing.shape == [2, 3]
        """,
    ),
    "dtypes and places and sizes arrive as Paddle's own": (
        """
        value = paddle.bfloat16, paddle.ones([1]).place, paddle.ones([2, 3]).shape
        """,
        """
        assert value[0] == paddle.bfloat16 and value[1].is_cpu_place() and value[2] == [2, 3]
        """,
    ),
    "a missing device is refused with the remedy and the remedy works": (
        """
        # No GPU is needed: only the name of the device differs from a message that one would give.
        value = stored(np.ones(2, "float32"), name="far", device="gpu:7")
        """,
        """
        with raises(ip.IncompatibleError, "gpu:7", "device='cpu'", "IRONPICKLE_DEVICE"):
            ip.loads(value)
        assert ip.loads(value, device="cpu").tolist() == [1, 1]
        with raises(ip.IncompatibleError, "gpu:9"):
            ip.loads(ip.dumps(paddle.ones([1])), device="gpu:9")
        os.environ["IRONPICKLE_DEVICE"] = "cpu"
        tensor = pickle.loads(value)
        del os.environ["IRONPICKLE_DEVICE"]
        assert tensor.place.is_cpu_place()
        """,
    ),
    "details that do not fit the values are corrupt": (
        """
        two, index = np.ones(2, "float32"), paddle.to_tensor
        sparse = lambda layout, shape, **rest: {"sparse": dict(rest, layout=layout, shape=shape)}
        value = [stored(two), stored(np.array(["a"]), name="x")] + [
            stored(two, name="x", **details)
            for details in [
                {"grad": paddle.ones([3])},
                {"grad": paddle.ones([2], "int8")},
                {"grad": "text"},
                {"device": 3},
                {"unallocated": [-5]},
                {"unallocated": [1] * 20},
                {"parameter": {"regularizer": ["Other", 1]}},
                sparse("coo", [4], indices=index([[0, 4]]), sorted=True),
                sparse("coo", [4], indices=index([[0]]), sorted=False),
                sparse("coo", [4], indices=index([[0.0, 1.0]]), sorted=False),
                sparse("csr", [1, 4], crows=index([0, 3]), cols=index([0, 1])),
                sparse("csr", [2, 4], crows=index([0, 3, 2]), cols=index([0, 1])),
                sparse("rows", [4], rows=[0, -1]),
            ]
        ]
        """,
        """
        for message in value:
            with raises(ip.CorruptError, "Paddle tensor"):
                ip.loads(message)
        """,
    ),
}
