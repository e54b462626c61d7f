"""Paddle's compiled functions and programs.

A case is the sender's cell, which sets `value`, and the worker's.
"""

CASES = {
    "loads go on while an executor's threads free the tensors of earlier ones": (
        """
        layer = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4))
        paddle.jit.save(layer, "freed_on_a_thread", [InputSpec([2, 4], "float32", "x")])
        x = paddle.ones([2, 4])
        value = paddle.jit.load("freed_on_a_thread"), x, layer(x).tolist()
        """,
        """
        buffers = []
        inside, beside = ip.dumps(value), ip.dumps(value, buffer_callback=buffers.append)
        for _ in range(40):
            copies = [bytearray(one) for one in buffers]
            for layer, x, expected in ip.loads(inside), ip.loads(beside, buffers=copies):
                assert layer(x).tolist() == expected
            gc.collect(1)
        """,
    ),
    "a static function keeps its spec and options and is compiled again": (
        """
        strategy = paddle.static.BuildStrategy()
        strategy.enable_inplace = False
        spec = InputSpec([None], name="x")

        @paddle.jit.to_static(input_spec=[spec], build_strategy=strategy, full_graph=True)
        def value(x):
            return x * (1 if paddle.in_dynamic_mode() else 2)
        value(paddle.ones([1]))
        """,
        """
        assert value(paddle.ones([3])).tolist() == [2, 2, 2]
        assert [(one.name, one.shape) for one in value.inputs] == [("x", [-1])]
        assert value._kwargs["build_strategy"].enable_inplace is False
        """,
    ),
    "a static method that travels alone brings its layer and can be rolled back": (
        """
        layer = nn.Linear(1, 1, nn.initializer.Constant(3))
        value = paddle.jit.to_static(layer, [InputSpec([1])], full_graph=True).forward
        """,
        """
        gc.collect()
        assert value(paddle.ones([1])).tolist() == [3]
        paddle.jit.save(value.class_instance, "with_its_own_spec")
        assert value.rollback().__func__ is nn.Linear.forward
        """,
    ),
    "two copies of a translated function each use their own globals": (
        """
        @paddle.jit.to_static(full_graph=False)
        def branch(x):
            if x.sum() > 0:
                return x * factor
            return x
        value = []
        for factor in (2, 3):
            value.append(ip.dumps(branch))
        """,
        """
        copies = [ip.loads(message) for message in value]
        assert [one(paddle.ones([])).item() for one in copies * 2] == [2, 3, 2, 3]
        """,
    ),
    "a decorated method is compiled on the worker if its body names the decorator": (
        """
        def doubled(function):
            @functools.wraps(function)
            def wrapper(self, x):
                return function(self, x) * 2
            return wrapper

        class Decorated(nn.Layer):
            @doubled
            def forward(self, x):
                _ = doubled
                return self.step(x)

            @paddle.no_grad()
            def step(self, x):
                return x + 1
        value = Decorated()
        paddle.jit.save(value, "decorated", [InputSpec([1])])
        assert paddle.jit.load("decorated")(paddle.ones([1])).tolist() == [4]
        """,
        """
        paddle.jit.save(value, "decorated", [InputSpec([1])])
        assert paddle.jit.load("decorated")(paddle.ones([1])).tolist() == [4]
        """,
    ),
    "a translated layer keeps all its methods over two hops": (
        """
        class Pair(nn.Layer):
            def __init__(self):
                super().__init__()
                self.up, self.down = (nn.Linear(1, 1, nn.initializer.Constant(k)) for k in (2, -3))

            @paddle.jit.to_static(input_spec=[InputSpec([1, 1])], full_graph=True)
            def forward(self, x):
                return self.up(x)

            @paddle.jit.to_static(input_spec=[InputSpec([1, 1])], full_graph=True)
            def negated(self, x):
                return self.down(x), -x
        paddle.jit.save(Pair(), "pair")
        value = paddle.jit.load("pair")
        """,
        """
        for layer in (value, ip.loads(ip.dumps(value))):
            one = paddle.ones([1, 1])
            assert layer(one).item() == 2 and [y.item() for y in layer.negated(one)] == [-3, -1]
        """,
    ),
    "an inference program brings its parameters or says why it cannot": (
        """
        model, x = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1D(3)), np.ones((2, 4), "float32")
        model.eval()
        paddle.jit.save(model, "inference", [InputSpec([None, 4], name="x")])
        with static_mode(), paddle.static.scope_guard(paddle.static.Scope()):
            executor = paddle.static.Executor()
            loaded = paddle.static.load_inference_model("./inference", executor)
            program, feeds, fetches = loaded
            before = ip.dumps(loaded)
            expected = executor.run(program, {feeds[0]: x}, fetches)[0]
            value = [before, ip.dumps(loaded)], x, expected
        with raises(ip.SaveError, "program", "not in the current scope", "scope_guard"):
            ip.dumps(program)
        """,
        """
        messages, x, expected = value
        for message in messages:
            with static_mode(), paddle.static.scope_guard(paddle.static.Scope()):
                program, feeds, fetches = ip.loads(message)
                gc.collect()
                result = paddle.static.Executor().run(program, {feeds[0]: x}, fetches)[0]
            assert result.tobytes() == expected.tobytes()
        with paddle.static.scope_guard(paddle.static.Scope()):
            (alone,) = ip.loads(messages[0])[2]
        gc.collect()
        assert alone.shape == [-1, 3]
        """,
    ),
    "a program of Paddle 2 is refused with the way to send it": (
        """
        value = None
        with raises(ip.SaveError, "Program", "Send the files"):
            ip.dumps(paddle.base.framework.Program())
        """,
        "",
    ),
}
