"""The hooks of `Tensor.register_hook`.

A case is the sender's cell, which sets `value`, and the worker's.
"""

_GRADIENT = """
        def gradient(tensor):
            tensor.clear_gradient()
            tensor.sum().backward()
            return tensor.grad.sum().item()
        """

CASES = {
    "gradient hooks arrive in their order on a tensor and in a list and in a layer": (
        """
        lone, layer, listed = paddle.ones([1]), nn.Linear(1, 1), nn.Linear(1, 1).parameters()
        lone.stop_gradient = False
        for tensor in (lone, layer.bias, listed[0]):
            for k in range(1, 6):
                tensor.register_hook(lambda grad, k=k: grad * 10 + k)
        value = lone, layer, listed
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            assert ip.dumps(value) == ip.dumps(value)
        """,
        _GRADIENT
        + """
        for lone, layer, listed in (value, ip.loads(ip.dumps(value))):
            found = [gradient(one) for one in (lone, layer.bias, listed[0], layer.weight)]
            assert found == [112345, 112345, 112345, 1]
        """,
    ),
    "a removed gradient hook stays behind and a handle removes its own": (
        """
        bias = nn.Linear(1, 1).bias
        handles = [bias.register_hook(lambda grad, k=k: grad * k) for k in (2, 3, 5)]
        handles[0].remove()
        value = handles[1], bias
        """,
        _GRADIENT
        + """
        handle, bias = value
        assert gradient(bias) == 15 and handle.remove() and gradient(bias) == 5
        """,
    ),
    "a gradient hook can refer to its own parameter which may be frozen": (
        """
        def decayed(parameter):
            parameter.register_hook(lambda grad: grad + parameter.detach())
            return parameter
        value = decayed(nn.Linear(1, 1, nn.initializer.Constant(3)).weight)
        value.trainable = False
        """,
        _GRADIENT
        + """
        assert not value.trainable
        value.trainable = True
        value.set_value(np.float32([[7]]))
        assert gradient(value) == 8
        """,
    ),
    "one result of an operation brings its own gradient hooks only": (
        """
        whole = paddle.ones([3])
        whole.stop_gradient = False
        value = (whole * 1).split(3)
        value[0].register_hook(lambda grad: grad * 2)
        value[1].register_hook(lambda grad: grad * 3)
        value[2].retain_grads()
        """,
        _GRADIENT + "assert [gradient(one) for one in value] == [2, 3, 1]",
    ),
    "a gradient hook that cannot travel is refused by its path until it is removed": (
        """
        value, rows = {"bias": nn.Linear(1, 1).bias}, (row for row in "ab")
        handle = value["bias"].register_hook(lambda grad: grad * len(next(rows)))
        with raises(ip.SaveError, "generator", 'value["bias"]'):
            ip.dumps(value)
        handle.remove()
        """,
        _GRADIENT + "assert gradient(value['bias']) == 1",
    ),
    "a Paddle whose gradient hooks cannot be read has only the tensors with one refused": (
        """
        from unittest import mock
        value = nn.Linear(1, 1)
        with mock.patch("ironpickle._adapters.paddle.gradient_hooks._layout", lambda: None):
            assert ip.dumps(value) == ip.dumps(value)
            value.bias.register_hook(lambda grad: grad)
            with raises(ip.SaveError, "gradient hook at value", "detach()"):
                ip.dumps(value)
        """,
        "",
    ),
    "a layer's file has its gradient hooks and its state dict's file still needs no trust": (
        """
        value = nn.Linear(1, 1)
        value.bias.register_hook(lambda grad: grad * 2)
        ip.save(value, post / "hooked.ipk")
        ip.save(value.state_dict(), post / "hooked_state.ipk")
        """,
        _GRADIENT
        + """
        assert gradient(ip.restore(post / "hooked.ipk", trust=True).bias) == 2
        value.set_state_dict(ip.restore(post / "hooked_state.ipk"))
        """,
    ),
}
