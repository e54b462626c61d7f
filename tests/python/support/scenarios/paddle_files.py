"""Paddle's objects in archive files.

A case is the sender's cell, which sets `value`, and the worker's.
"""

_BUILD = """
        def build():
            decayed = paddle.ParamAttr(regularizer=paddle.regularizer.L2Decay(0.1))
            model = nn.Sequential(nn.Linear(2, 3, decayed), nn.BatchNorm1D(3), nn.Linear(3, 1))
            rate = paddle.optimizer.lr.CosineAnnealingDecay(0.1, 10)
            return model, paddle.optimizer.Adam(rate, parameters=model.parameters())
        x = paddle.arange(8, dtype="float32").reshape([4, 2])
        """

CASES = {
    "a file names a layer's tensors as its state dict does": (
        """
        class Named(nn.Layer):
            def __init__(self):
                super().__init__()
                self.blocks = nn.LayerList([nn.Linear(2, 2), nn.BatchNorm1D(2), nn.LSTM(2, 2)])
                self.tied = self.blocks[0].weight
                self.register_buffer("scale", paddle.ones([2], "bfloat16"))
        model = Named()
        ip.save(model, post / "layer.ipk")
        ip.save(model.state_dict(), post / "state.ipk")
        value = {name: one.numpy().tobytes() for name, one in model.state_dict().items()}
        """,
        """
        for file in ("layer.ipk", "state.ipk"):
            tensors = ip.open(post / file).tensors
            assert value.keys() <= tensors.keys(), (file, list(value), list(tensors))
            assert {name: tensors[name].tobytes() for name in value} == value
        with raises(ip.TrustError):
            ip.restore(post / "layer.ipk")
        model = ip.restore(post / "layer.ipk", trust=True)
        assert model.tied is model.blocks[0].weight
        assert {name: one.numpy().tobytes() for name, one in model.state_dict().items()} == value
        """,
    ),
    "training resumes from state dicts that were restored without trust": (
        _BUILD
        + """
        with paddle.utils.unique_name.guard():
            model, optimizer = build()
            three_steps(model, x, optimizer)
            ip.save(model.state_dict(), post / "model.ipk")
            ip.save(optimizer.state_dict(), post / "optimizer.ipk")
            value = three_steps(model, x, optimizer)
        """,
        _BUILD
        + """
        with paddle.utils.unique_name.guard():
            weights, moments = ip.restore(post / "model.ipk"), ip.restore(post / "optimizer.ipk")
            assert weights["0.weight"].name == "linear_0.w_0" and weights["0.weight"].trainable
            model, optimizer = build()
            model.set_state_dict(weights)
            optimizer.set_state_dict(moments)
            assert three_steps(model, x, optimizer) == value
        """,
    ),
    "a Paddle layer inside a native layer is part of its parameters": (
        """
        class Wrapper(ip.Layer):
            def __init__(self):
                super().__init__()
                self.inner = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1D(3))
            def forward(self, x):
                return x
        model = Wrapper()
        ip.save_parameters(model, post / "wrapper.ipk")
        value = Wrapper, {name: one.tolist() for name, one in model.inner.state_dict().items()}
        """,
        """
        model, expected = value[0](), value[1]
        assert sorted(model.state_dict()) == sorted(f"inner.{name}" for name in expected)
        ip.load_parameters(model, post / "wrapper.ipk")
        assert {name: one.tolist() for name, one in model.inner.state_dict().items()} == expected
        """,
    ),
    "views and sparse tensors are restored without trust and writes spare the file": (
        """
        whole = paddle.arange(4, dtype="float32").reshape([2, 2])
        value = {"whole": whole, "view": whole.T, "sparse": whole.to_sparse_csr()}
        ip.save(value, post / "tensors.ipk")
        """,
        """
        restored = ip.restore(post / "tensors.ipk")
        restored["whole"][0, 1] = 9
        assert restored["view"].tolist() == [[0, 2], [9, 3]]
        assert restored["sparse"].to_dense().tolist() == [[0, 1], [2, 3]]
        assert ip.restore(post / "tensors.ipk")["whole"].tolist() == [[0, 1], [2, 3]]
        """,
    ),
}
