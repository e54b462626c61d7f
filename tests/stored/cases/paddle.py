"""Paddle."""

import contextlib
import tempfile

import numpy as np
import paddle
from forms import File, Message
from paddle import nn
from paddle.static import InputSpec

import ironpickle as ip


def linear():
    return nn.Linear(2, 1, nn.initializer.Constant(2), nn.initializer.Constant(1))


@contextlib.contextmanager
def static_mode():
    paddle.enable_static()
    try:
        yield
    finally:
        paddle.disable_static()


class Tensors(Message):
    def make(self):
        decay = paddle.regularizer.L2Decay(0.25)
        options = paddle.ParamAttr(None, nn.initializer.Constant(2), 0.5, decay)
        parameter = nn.Layer().create_parameter([2], options)
        parameter.name = "mine"
        (parameter * 3).sum().backward()
        embedding = nn.Embedding(3, 1, sparse=True)
        embedding(paddle.to_tensor([2])).sum().backward()
        matrix = paddle.to_tensor([[0.0, 5.0], [6.0, 0.0]])
        kinds = paddle.base.core.VarDesc.VarType
        return {
            "parameter": parameter,
            "rows": embedding.weight._grad_ivar(),
            "sparse": [matrix.to_sparse_coo(2), matrix.to_sparse_csr()],
            "narrow": paddle.to_tensor([1.5]).astype("bfloat16"),
            "unallocated": paddle.Tensor(kinds.FP32, [2, 3], "", kinds.DENSE_TENSOR, False),
        }

    def check(self, value):
        parameter, rows, (coo, csr) = value["parameter"], value["rows"], value["sparse"]
        assert (parameter.name, parameter.trainable, parameter.persistable) == ("mine", True, True)
        assert (parameter.tolist(), parameter.grad.tolist()) == ([2, 2], [3, 3])
        assert parameter.optimize_attr == {"learning_rate": 0.5}
        assert type(parameter.regularizer) is paddle.regularizer.L2Decay
        assert parameter.regularizer._coeff == 0.25
        assert (rows.rows(), rows.get_selected_rows().height()) == ([2], 3)
        assert (coo.is_sparse_coo(), csr.is_sparse_csr()) == (True, True)
        assert coo.to_dense().tolist() == csr.to_dense().tolist() == [[0, 5], [6, 0]]
        assert value["narrow"].dtype == paddle.bfloat16
        assert value["narrow"].astype("float32").tolist() == [1.5]
        assert not value["unallocated"]._is_initialized()
        assert value["unallocated"].shape == [2, 3]


class TensorsInFile(File, Tensors):
    pass


class GradientHook(Message):
    def make(self):
        bias = linear().bias
        bias.register_hook(lambda grad: grad * 2).remove()
        return bias, bias.register_hook(lambda grad: grad * 3)

    def check(self, value):
        bias, handle = value
        bias.backward()
        assert (bias.grad.tolist(), handle.remove()) == ([3], True)


class TensorSubclass(Message):
    def make(self):
        class Tagged(paddle.base.framework.EagerParamBase):
            def total(self):
                return self.sum().item()

        tagged = Tagged([2], "float32")
        tagged.set_value(np.float32([1, 2]))
        tagged.tag = "mine"
        return tagged, tagged.place

    def check(self, value):
        tagged, place = value
        assert (tagged.total(), tagged.tag, place.is_cpu_place()) == (3, "mine", True)


class Training(Message):
    def make(self):
        model = linear()
        model.register_forward_post_hook(lambda layer, x, y: -y)
        optimizer = paddle.optimizer.Momentum(0.5, 0.5, model.parameters())
        model(paddle.ones([2])).backward()
        optimizer.step()
        return model, optimizer

    def check(self, value):
        model, optimizer = value
        model.register_forward_post_hook(lambda layer, x, y: None)
        assert model(paddle.ones([2])).item() == -6.5
        optimizer.step()
        assert (model.weight.tolist(), model.bias.tolist()) == ([[3.25], [3.25]], [2.25])
        assert linear().weight.name != model.weight.name


class StaticMethod(Message):
    """It travels alone, and brings its layer."""

    def make(self):
        strategy = paddle.static.BuildStrategy()
        strategy.enable_inplace = False
        spec = InputSpec([2], name="x")
        self.layer = paddle.jit.to_static(linear(), [spec], strategy, full_graph=True)
        return self.layer.forward

    def check(self, value):
        assert value(paddle.ones([2])).tolist() == [5]
        assert [(one.name, one.shape) for one in value.inputs] == [("x", [2])]
        assert value._kwargs["build_strategy"].enable_inplace is False


class TranslatedLayer(Message):
    def make(self):
        with tempfile.TemporaryDirectory() as folder:
            paddle.jit.save(linear(), f"{folder}/model", [InputSpec([1, 2])])
            return paddle.jit.load(f"{folder}/model")

    def check(self, value):
        assert value(paddle.ones([1, 2])).tolist() == [[5]]


class InferenceProgram(Message):
    def make(self):
        with tempfile.TemporaryDirectory() as folder:
            paddle.jit.save(linear(), f"{folder}/model", [InputSpec([1, 2], name="x")])
            with static_mode():
                executor = paddle.static.Executor()
                return paddle.static.load_inference_model(f"{folder}/model", executor)

    def check(self, value):
        program, feeds, fetches = value
        with static_mode():
            results = paddle.static.Executor().run(program, {"x": np.float32([[1, 1]])}, fetches)
        assert (feeds, [one.tolist() for one in results]) == (["x"], [[[5]]])


class TrainableLayer(Message):
    def make(self):
        class Scale(ip.Layer):
            def forward(self, x):
                return x * self.rows[0]

            def backward(self, x, gradient):
                self.gradient_of(self.rows[0])[...] += gradient * x

        layer = Scale()
        layer.rows, layer.mean = [np.float32([2, 3])], np.float32([1])
        return ip.paddle_layer(layer, buffers=["mean"])

    def check(self, value):
        value.layer.rows[0][1] = 5
        y = value(paddle.ones([2]))
        y.sum().backward()
        state = {name: one.tolist() for name, one in value.state_dict().items()}
        assert (y.tolist(), state) == ([2, 5], {"rows.0": [2, 5], "mean": [1]})
        assert [one.grad.tolist() for one in value.parameters()] == [[1, 1]]
