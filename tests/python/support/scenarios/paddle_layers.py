"""Paddle's layers and optimizers.

A case is the sender's cell, which sets `value`, and the worker's.
"""

CASES = {
    "a class travels alone and its instances can be exported": (
        """
        class Clipped(nn.Layer):
            def __init__(self, limit):
                super().__init__()
                self.limit = limit

            def forward(self, x):
                if x.sum() > self.limit:
                    x = x * 0
                return x + 1
        value = Clipped
        """,
        """
        paddle.jit.save(value(3), "clipped", [InputSpec([2])])
        exported = paddle.jit.load("clipped")
        assert [exported(paddle.full([2], one)).tolist() for one in (1.0, 2.0)] == [[2, 2], [1, 1]]
        """,
    ),
    "names survive and new parameters do not take them": (
        """
        with paddle.utils.unique_name.guard():
            model = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1, paddle.ParamAttr("chosen")))
            loose = paddle.create_parameter([1], "float32")
        value = ip.dumps((model, paddle.optimizer.SGD(parameters=[loose])))
        """,
        """
        with paddle.utils.unique_name.guard():
            model, optimizer = ip.loads(value)
            names = [one.name for one in model.parameters()]
            assert names == ["linear_0.w_0", "linear_0.b_0", "chosen", "linear_1.b_0"]
            assert nn.Linear(1, 1).weight.name == "linear_2.w_0"
            assert model[0].create_parameter([1]).name == "linear_0.w_1"
            assert paddle.create_parameter([1], "float32").name == "create_parameter_1.w_0"
            with raises(ValueError, "chosen"):
                nn.Linear(1, 1, paddle.ParamAttr("chosen"))
        """,
    ),
    "a new buffer with the name of one that arrived stays apart from it": (
        """
        class Shift(nn.Layer):
            def __init__(self, by):
                super().__init__()
                self.by = by

            def forward(self, x):
                return x + self.by
        value = Shift(paddle.ones([1]))
        value.by.name = "eager_tmp_900000"
        """,
        """
        new = type(value)(paddle.full([1], 10.0))
        new.by.name = "eager_tmp_900000"
        both = paddle.jit.to_static(nn.Sequential(value, new), full_graph=True)
        assert both(paddle.zeros([1])).tolist() == [11]
        paddle.jit.save(both, "both", [InputSpec([1])])
        assert paddle.jit.load("both")(paddle.zeros([1])).tolist() == [11]
        """,
    ),
    "a handle removes its hook and a new hook replaces none": (
        """
        layer = nn.Identity()
        value = layer, [
            layer.register_forward_post_hook(lambda layer, x, y, k=k: y * k) for k in (2, 3)
        ][:1]
        """,
        """
        layer, (handle,) = value
        for _ in range(max(layer._forward_post_hooks) + 1):
            layer.register_forward_post_hook(lambda layer, x, y: y)
        assert layer(paddle.ones([])).item() == 6
        handle.remove()
        assert layer(paddle.ones([])).item() == 3
        """,
    ),
    "a connection sends a class with a compiled forward once": (
        """
        class Counted(nn.Layer):
            @paddle.jit.to_static(full_graph=True)
            def forward(self, x):
                return x + 1
        encoder, layer = ip.Encoder(), Counted()
        value = [encoder.dumps(Counted)]
        layer(paddle.ones([1]))
        value += [encoder.dumps(Counted), encoder.dumps(layer)]
        assert len(value[1]) < len(value[0]) / 4
        """,
        """
        first, second, layer = map(ip.Decoder().loads, value)
        assert first is second is type(layer) and layer(paddle.ones([1])).tolist() == [2]
        """,
    ),
    "a layer's own getstate and setstate are used": (
        """
        class Cached(nn.Layer):
            def __getstate__(self):
                return [{name: one for name, one in vars(self).items() if name != "rows"}]

            def __setstate__(self, state):
                vars(self).update(state[0], rows="rebuilt")
        value = Cached()
        value.rows = (row for row in "ab")
        plain = nn.Sequential(nn.Identity())
        plain[0].rows = value.rows
        with raises(ip.SaveError, "generator", "plain", ".rows"):
            ip.dumps(plain)
        """,
        """
        assert value.rows == "rebuilt"
        """,
    ),
    "a lazy layer is initialised on the worker": (
        """
        with paddle.LazyGuard():
            value = nn.Linear(2, 1, nn.initializer.Constant(4))
        """,
        """
        assert not value.weight._is_initialized()
        value.weight.initialize()
        assert value.weight.tolist() == [[4], [4]]
        """,
    ),
    "a layer travels between processes that are in static mode": (
        """
        layer = nn.Linear(1, 1, nn.initializer.Constant(3))
        with static_mode():
            value = ip.dumps(layer)
        """,
        """
        with static_mode():
            layer = ip.loads(value)
            assert not paddle.in_dynamic_mode()
        assert layer(paddle.ones([1])).tolist() == [3]
        """,
    ),
    "an LSTM's weights stay in one block": (
        """
        value = nn.LSTM(2, 2)
        """,
        """
        value.bias_hh_l0.set_value(np.full(8, 7, "float32"))
        assert value._flat_weight[0][-8:].tolist() == [7] * 8
        """,
    ),
    "a high-level Model goes on training": (
        """
        network = nn.Linear(2, 1)
        model = paddle.Model(network)
        batch = [np.ones((1, 2), "float32")], [np.ones((1, 1), "float32")]
        model.prepare(paddle.optimizer.Adam(0.1, parameters=network.parameters()), nn.MSELoss())
        model.train_batch(*batch)
        value = ip.dumps(model), batch, [float(model.train_batch(*batch)[0]) for _ in range(3)]
        """,
        """
        model, batch, expected = ip.loads(value[0]), *value[1:]
        assert [float(model.train_batch(*batch)[0]) for _ in range(3)] == expected
        """,
    ),
}
