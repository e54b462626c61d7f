"""The same few operations in torch and in Paddle, so that one case serves both."""

import contextlib

import numpy as np

import ironpickle as ip


class Framework:
    def check_gradients(self, function, *tensors):
        """Against central differences, for a weighted sum of the outputs."""

        def loss():
            result = function()
            outputs = result if isinstance(result, tuple) else (result,)
            random = np.random.default_rng(0)
            return sum((y * self.tensor(random.normal(size=y.shape))).sum() for y in outputs)

        for tensor, found in zip(tensors, self.gradients(loss(), tensors), strict=True):
            memory = self.memory_of(tensor)
            expected = np.zeros(memory.shape)
            for at in np.ndindex(memory.shape):
                original = memory[at]
                for step in (1e-6, -1e-6):
                    memory[at] = original + step
                    with self.no_grad():
                        expected[at] += float(loss()) / (2 * step)
                memory[at] = original
            assert np.any(expected)
            np.testing.assert_allclose(found.numpy(), expected, rtol=1e-5, atol=1e-6)

    def memory_of(self, tensor):
        return ip._native.as_array(tensor.detach())

    def step(self, model, optimizer, x):
        loss = (model(x) ** 2).mean()
        loss.backward()
        optimizer.step()
        self.clear(optimizer)
        return loss.item()

    def names_in(self, model):
        return [name for name, _ in model.named_parameters()]

    @contextlib.contextmanager
    def refusal(self, *words):
        """Paddle raises an error of a backward pass as an OSError with the same text."""
        try:
            yield
        except (ip.Error, OSError, RuntimeError) as error:
            message = str(error)
        else:
            raise AssertionError(f"nothing was refused, where {words} was expected")
        assert all(word in message for word in words), message


class Torch(Framework):
    def __init__(self):
        import torch

        self.torch, self.nn, self.wrap = torch, torch.nn, ip.torch_module
        self.no_grad, self.gradients = torch.no_grad, torch.autograd.grad

    def tensor(self, values, needs_gradient=False):
        return self.torch.tensor(np.asarray(values), requires_grad=needs_gradient)

    def parameter(self, values):
        return self.nn.Parameter(self.tensor(values))

    def adam(self, model):
        return self.torch.optim.Adam(model.parameters(), lr=0.05)

    def clear(self, optimizer):
        optimizer.zero_grad()

    def freeze(self, tensor):
        tensor.requires_grad_(False)

    def load(self, model, arrays):
        model.load_state_dict({name: self.tensor(one) for name, one in arrays.items()})

    def to_float32(self, model):
        model.float()


class Paddle(Framework):
    def __init__(self):
        import paddle

        self.paddle, self.nn, self.wrap = paddle, paddle.nn, ip.paddle_layer
        self.no_grad, self.gradients = paddle.no_grad, paddle.grad

    def tensor(self, values, needs_gradient=False):
        return self.paddle.to_tensor(np.asarray(values), stop_gradient=not needs_gradient)

    def parameter(self, values):
        parameter = self.paddle.create_parameter(np.shape(values), "float64")
        parameter.set_value(np.asarray(values))
        return parameter

    def adam(self, model):
        return self.paddle.optimizer.Adam(0.05, parameters=model.parameters())

    def clear(self, optimizer):
        optimizer.clear_grad()

    def freeze(self, tensor):
        tensor.stop_gradient = True

    def load(self, model, arrays):
        model.set_state_dict(arrays)

    def to_float32(self, model):
        model.to(dtype="float32")
