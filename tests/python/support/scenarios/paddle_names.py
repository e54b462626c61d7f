"""Models and programs that have the same generated names.

A case is the sender's cell, which sets `value`, and the worker's. Under `unique_name.guard()`
Paddle counts from zero again, as it does in another sender.
"""

_LAYERS = """
        guard = paddle.utils.unique_name.guard
        x = paddle.arange(6, dtype="float32").reshape([2, 3])

        def build(seed, prefix=None):
            paddle.seed(seed)
            with guard(prefix):
                return nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1D(3))

        def pair():
            return nn.Sequential(build(1, "a_"), build(2, "b_"))
        """
_SEND_TWO = _LAYERS + "value = [ip.dumps(build(seed)) for seed in (1, 2)]"
_RECEIVE_TWO = (
    _LAYERS
    + """
        def received():
            return nn.Sequential(*map(ip.loads, value))
        """
)
_PROGRAMS = """
        from unittest import mock
        static, feed = paddle.static, {"x": np.float32([[1, 2]])}

        @contextlib.contextmanager
        def new_names():
            # Static layers count in a generator that the guard does not replace.
            with paddle.utils.unique_name.guard():
                legacy = paddle.base.framework.default_main_program()
                generator = paddle.base.unique_name.UniqueNameGenerator()
                with mock.patch.object(legacy, "_name_generator", generator):
                    yield

        def build(weight):
            main, startup = static.Program(), static.Program()
            with static.program_guard(main, startup), new_names():
                y = static.nn.fc(static.data("x", [1, 2]), 1, 1, nn.initializer.Constant(weight))
                loss = (y * y).sum()
                test = main.clone()
                rate = paddle.optimizer.lr.StepDecay(weight / 100, 1)
                paddle.optimizer.Momentum(rate).minimize(loss)
            static.Executor().run(startup)
            return main, test, startup

        def run(program):
            loss = next(one for one in program.global_block().ops if one.name() == "pd_op.sum")
            return static.Executor().run(program, feed, loss.results())[0].item()

        @contextlib.contextmanager
        def new_scope():
            with static_mode(), static.scope_guard(static.Scope()):
                yield
        """

CASES = {
    "two senders' models train in one optimizer as models with different names do": (
        _SEND_TWO,
        _RECEIVE_TWO
        + """
        kinds = paddle.optimizer
        for make in [
            lambda model: kinds.Adam(0.1, parameters=model.parameters()),
            lambda model: kinds.Adam(0.1, parameters=model.parameters(), use_multi_tensor=True),
            lambda model: kinds.Momentum(0.1, 0.9, [{"params": one.parameters()} for one in model]),
        ]:
            model, right = received(), pair()
            assert three_steps(model, x, make(model)) == three_steps(right, x, make(right))
            assert model[0][0].weight.name == model[1][0].weight.name == "linear_0.w_0"
        """,
    ),
    "a model that was built here and loose parameters that arrive are kept apart": (
        _LAYERS + "value = build(2).parameters()",
        _LAYERS
        + """
        model, right = nn.Sequential(build(1), build(2)), pair()
        model[1][0].weight, model[1][0].bias = value[:2]
        assert three_steps(model, x, None) == three_steps(right, x, None)
        """,
    ),
    "an optimizer's callbacks see the real names of namesakes": (
        _SEND_TWO,
        _RECEIVE_TWO
        + """
        def trained(model):
            matrices = {one.name for one in model.parameters() if one.ndim == 2}
            by_name = paddle.optimizer.AdamW(
                parameters=model.parameters(), apply_decay_param_fun=lambda name: name in matrices
            )
            by_tensor = paddle.optimizer.Lamb(
                parameters=model.parameters(),
                exclude_from_weight_decay_fn=lambda one: one.name in matrices,
            )
            return [three_steps(model, x, optimizer) for optimizer in (by_name, by_tensor)]
        assert trained(received()) == trained(pair())
        """,
    ),
    "an optimizer of namesakes travels on and resumes from its state dict": (
        _SEND_TWO,
        _RECEIVE_TWO
        + """
        def resumed(model):
            make = lambda: paddle.optimizer.Adam(0.1, parameters=model.parameters())
            with guard():
                three_steps(model, x, first := make())
            with guard():
                (second := make()).set_state_dict(ip.loads(ip.dumps(first.state_dict())))
                three_steps(model, x, second)
            model, third = ip.loads(ip.dumps((model, second)))
            return three_steps(model, x, third)
        assert resumed(received()) == resumed(pair())
        """,
    ),
    "an average of namesakes is that of each": (
        _SEND_TWO,
        _RECEIVE_TWO
        + """
        model = received()
        before = [one.tolist() for one in model.parameters() if one.trainable]
        average = paddle.incubate.ModelAverage(1.0, [p for p in model.parameters() if p.trainable])
        model(x).sum().backward()
        average.step()
        with average.apply():
            assert [one.tolist() for one in model.parameters() if one.trainable] == before
        """,
    ),
    "two senders' models are compiled and exported together": (
        _SEND_TWO,
        _RECEIVE_TWO
        + """
        for full_graph in (True, False):
            model, right = (
                paddle.jit.to_static(one, full_graph=full_graph) for one in (received(), pair())
            )
            assert three_steps(model, x, None) == three_steps(right, x, None)
            assert exported_output(model, x) == exported_output(right, x)
        assert exported_output(received(), x) == exported_output(pair(), x)
        """,
    ),
    "two senders' translated layers are compiled and exported together": (
        _LAYERS
        + """
        value = []
        for seed in (1, 2):
            paddle.jit.save(build(seed)[0], "translated", [InputSpec([2, 3])])
            with guard():
                value.append(ip.dumps(paddle.jit.load("translated")))
        """,
        _RECEIVE_TWO
        + """
        right = output(received(), x)
        assert output(paddle.jit.to_static(received(), full_graph=True), x) == right
        assert exported_output(received(), x) == right
        """,
    ),
    "namesakes are kept apart as a compiled function's globals and as its arguments": (
        """
        value = paddle.full([1], 1.0)
        value.name = "generated_tensor_7"
        """,
        """
        own = paddle.full([1], 10.0)
        own.name = value.name

        def total(first, second):
            return first + 2 * second + 100 * value + 200 * own
        # Paddle inspects every global, and other cases leave some that it cannot.
        total = type(total)(total.__code__, {"__name__": "__main__", "value": value, "own": own})
        for full_graph in (True, False):
            assert paddle.jit.to_static(total, full_graph=full_graph)(value, own).item() == 2121
        """,
    ),
    "two senders' inference programs run side by side": (
        _LAYERS
        + """
        value = []
        for seed in (1, 2):
            right = exported_output(model := build(seed), x)[2]
            paddle.jit.save(model, "side", [InputSpec([2, 3], name="x")])
            with static_mode(), paddle.static.scope_guard(paddle.static.Scope()):
                loaded = paddle.static.load_inference_model("./side", paddle.static.Executor())
                value.append((ip.dumps(loaded), right))
        """,
        """
        x = np.arange(6, dtype="float32").reshape([2, 3])
        with static_mode(), paddle.static.scope_guard(paddle.static.Scope()):
            for (program, _, fetches), right in [(ip.loads(one), right) for one, right in value]:
                [result] = paddle.static.Executor().run(program, {"x": x}, fetches)
                assert result.tobytes() == right
        """,
    ),
    "a model and its optimizer's state match in separate messages beside a model built here": (
        _LAYERS
        + """
        model = build(1)
        with guard():
            optimizer = paddle.optimizer.Adam(0.1, parameters=model.parameters())
            three_steps(model, x, optimizer)
        value = ip.dumps(model), ip.dumps(optimizer.state_dict()), three_steps(model, x, optimizer)
        """,
        _LAYERS
        + """
        own = build(2)
        with guard():
            model = ip.loads(value[0])
            optimizer = paddle.optimizer.Adam(0.1, parameters=model.parameters())
            optimizer.set_state_dict(ip.loads(value[1]))
            assert three_steps(model, x, optimizer) == value[2]
        """,
    ),
    "programs of two senders and of this process keep their own weights and rates": (
        _PROGRAMS
        + """
        value = []
        for weight in (1, 2, 3):
            with new_scope():
                main, test, startup = build(weight)
                run(test)
                value.append((ip.dumps((startup, main)), [run(main) for _ in range(3)]))
        """,
        _PROGRAMS
        + """
        with new_scope():
            own = build(3)[0]
            (_, first), (startup, second) = (ip.loads(message) for message, _ in value[:2])
            losses = [[run(program) for program in (first, second, own)] for _ in range(2)]
            assert [*zip(*losses)] == [(*right[:2],) for _, right in value]
            static.Executor().run(startup)
            assert [run(first), run(second), run(own)] == [
                value[0][1][2], value[1][1][0], value[2][1][2]
            ]
        """,
    ),
    "a program that is built later or started later leaves an arrived one alone": (
        _PROGRAMS
        + """
        with new_scope():
            value = ip.dumps(build(1)[1])
        """,
        _PROGRAMS
        + """
        for is_built_first in (True, False):
            own = static.program_guard(static.Program(), static.Program())
            with new_scope(), own, new_names():
                arrived = None if is_built_first else ip.loads(value)
                static.nn.fc(static.data("x", [1, 2]), 1)
                arrived = ip.loads(value) if is_built_first else arrived
                static.Executor().run(static.default_startup_program())
                assert run(arrived) == 9
        """,
    ),
    "programs that share weights do so across messages and after coming home": (
        _PROGRAMS
        + """
        with new_scope():
            main, test, _ = build(1)
            value = ip.dumps(main), ip.dumps(test)
            with static.scope_guard(static.Scope()):
                build(2)
                away = ip.loads(value[0])
                run(away)
                back = ip.dumps(away)
            assert run(test) == 9
            home = ip.loads(back)
            assert run(test) == run(home) < 9
        """,
        _PROGRAMS
        + """
        with new_scope():
            own = build(2)[1]
            main, test = map(ip.loads, value)
            assert run(main) == 9 > run(test) and run(own) == 36
            size = static.global_scope().size()
            assert run(ip.loads(value[1])) == 9 and static.global_scope().size() == size
        """,
    ),
}
