"""PyTorch. Some of its pybind11 classes stand for anybody's."""

import operator

import numpy as np
import torch
from forms import File, Message
from torch import nn
from torch.distributed import ReduceOp
from torch.nn.utils import parametrize

import ironpickle as ip


def linear():
    layer = nn.Linear(2, 1)
    layer.load_state_dict({"weight": torch.tensor([[2.0, 3.0]]), "bias": torch.tensor([1.0])})
    return layer


class Tensors(Message):
    def make(self):
        parameter = nn.Parameter(torch.tensor([1.0, 2.0]))
        parameter.grad_dtype = torch.float64
        parameter.grad = torch.tensor([3.0, 4.0], dtype=torch.float64)
        whole, matrix = torch.arange(4).bfloat16(), torch.tensor([[0, 5], [6, 0]])
        return {
            "parameter": parameter,
            "views": [whole, whole[1::2]],
            "lazy": [torch.tensor([1 + 2j]).conj(), torch.tensor([1 + 2j]).conj().imag],
            "meta": torch.empty(2, 3, device="meta").T,
            "sparse": [matrix.to_sparse(), matrix.to_sparse_csr()],
            "bits": torch.tensor([9], dtype=torch.uint8).view(torch.bits8),
        }

    def check(self, value):
        parameter, (whole, view), meta = value["parameter"], value["views"], value["meta"]
        assert (type(parameter), parameter.requires_grad) == (nn.Parameter, True)
        assert (parameter.tolist(), parameter.grad.tolist()) == ([1, 2], [3, 4])
        assert (parameter.dtype, parameter.grad_dtype) == (torch.float32, torch.float64)
        whole[3] = 7
        assert (view.dtype, view.tolist()) == (torch.bfloat16, [1, 7])
        assert [one.item() for one in value["lazy"]] == [1 - 2j, -2]
        assert (meta.is_meta, meta.shape, meta.stride()) == (True, (3, 2), (1, 3))
        assert [one.layout for one in value["sparse"]] == [torch.sparse_coo, torch.sparse_csr]
        assert [one.to_dense().tolist() for one in value["sparse"]] == [[[0, 5], [6, 0]]] * 2
        assert value["sparse"][0].is_coalesced()
        assert (value["bits"].dtype, value["bits"].view(torch.uint8).item()) == (torch.bits8, 9)


class TensorsInFile(File, Tensors):
    pass


class TensorSubclass(Message):
    def make(self):
        class Tagged(torch.Tensor):
            def total(self):
                return self.sum().item()

        tagged = torch.tensor([1.0, 2.0]).as_subclass(Tagged)
        tagged.tag = "mine"
        hooked = torch.ones(1, requires_grad=True)
        hooked.register_hook(lambda grad: grad * 5)
        return tagged, hooked

    def check(self, value):
        tagged, hooked = value
        assert (tagged.total(), tagged.tag) == (3, "mine")
        hooked.sum().backward()
        assert hooked.grad.item() == 5


class Training(Message):
    def make(self):
        class Doubled(nn.Module):
            def forward(self, weight):
                return 2 * weight

        model = nn.Sequential(parametrize.register_parametrization(linear(), "weight", Doubled()))
        model.register_forward_hook(lambda module, x, y: -y)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.5)
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, gamma=0.5)
        model(torch.ones(2)).backward()
        optimizer.step()
        scheduler.step()
        return model, optimizer, scheduler

    def check(self, value):
        model, optimizer, scheduler = value
        model.register_forward_hook(lambda module, x, y: None)
        assert model(torch.ones(2)).item() == -15.5
        optimizer.step()
        scheduler.step()
        assert (model[0].weight.tolist(), model[0].bias.item()) == ([[7.5, 9.5]], 1.875)
        assert optimizer.param_groups[0]["lr"] == 0.125


class Names(Message):
    def make(self):
        return torch.channels_last, torch.ops.aten.add.Tensor, torch.ops.aten

    def check(self, value):
        assert value == (torch.channels_last, torch.ops.aten.add.Tensor, torch.ops.aten)


class Closure(Message):
    def make(self):
        return torch.no_grad()(lambda x: x * 2)

    def check(self, value):
        result = value(torch.ones(1, requires_grad=True))
        assert (result.item(), result.requires_grad) == (2, False)


class Compiled(Message):
    def make(self):
        def probe(x):
            return x + torch.compiler.is_compiling()

        function = torch.compile(probe, backend="eager", fullgraph=True)
        return function, torch.compile(linear(), backend="eager")

    def check(self, value):
        function, module = value
        assert function(torch.zeros(1)).item() == 1
        assert (type(module).__name__, module(torch.ones(2)).item()) == ("OptimizedModule", 6)


class Graph(Message):
    def make(self):
        graph = torch.fx.Graph()
        doubled = graph.call_function(operator.imul, (graph.placeholder("x"), 2))
        graph.output(graph.call_function(torch.neg, (graph.call_module("inner", (doubled,)),)))
        return torch.fx.GraphModule({"inner": linear()}, graph)

    def check(self, value):
        x = torch.ones(2)
        assert (value(x).item(), x.tolist()) == (-11, [2, 2])


class OwnState(Message):
    """Its state has none of the attributes that torch needs."""

    def make(self):
        class Listed(nn.Module):
            def __getstate__(self):
                return [self.factor]

            def __setstate__(self, state):
                (self.factor,) = state

        module = Listed().eval()
        module.factor = 3
        return module

    def check(self, value):
        assert (value.factor, value.training, list(value.parameters())) == (3, False, [])


class Scripted(Message):
    def make(self):
        class Scale(nn.Module):
            def __init__(self):
                super().__init__()
                self.weight = nn.Parameter(torch.tensor([2.0, 3.0]))

            def forward(self, x):
                return x * self.weight

        module = torch.jit.script(Scale())
        module.note = "mine"
        return module

    def check(self, value):
        assert isinstance(value, torch.jit.ScriptModule)
        assert (value(torch.ones(2)).tolist(), value.note) == ([2, 3], "mine")


class ForeignSubclass(Message):
    """Its native base has `__getstate__` and `__setstate__`."""

    def make(self):
        class Labelled(ReduceOp):
            pass

        operation = Labelled(ReduceOp.MAX)
        operation.label = "mine"
        return operation

    def check(self, value):
        assert type(value).__bases__ == (ReduceOp,)
        assert (value.op, value.label) == (ReduceOp.MAX, "mine")


class ForeignSubclassFromConstructor(ForeignSubclass):
    def reducer(self, operation):
        return ReduceOp, (operation.op,)

    def dumps(self, value):
        ip.register(ReduceOp, self.reducer)
        try:
            return ip.dumps(value)
        finally:
            ip.register(ReduceOp, None)


class ForeignSubclassFromFactory(ForeignSubclassFromConstructor):
    def reducer(self, operation):
        return lambda cls, op: cls(op), (type(operation), operation.op)


class FromGpu(File):
    can_be_made = torch.cuda.is_available()

    def make(self):
        whole = torch.arange(4.0, device="cuda")
        return whole, whole[1::2]

    def read(self, path):
        yield ip.restore(path, device="cpu")

    def check(self, value):
        whole, view = value
        whole[3] = 7
        assert (whole.is_cpu, whole.tolist(), view.tolist()) == (True, [0, 1, 2, 7], [1, 7])


class GeneratorAndWrapper(Message):
    def make(self):
        class Wrapper(torch.Tensor):
            __torch_dispatch__ = classmethod(lambda *args, **keywords: NotImplemented)

        generator = torch.Generator().manual_seed(3)
        torch.rand(1, generator=generator)
        return generator, torch.Tensor._make_wrapper_subclass(Wrapper, (2,))

    def check(self, value):
        generator, wrapper = value
        second = torch.rand(2, generator=torch.Generator().manual_seed(3))[1]
        assert torch.rand(1, generator=generator) == second
        assert (type(wrapper).__name__, wrapper.is_cpu, wrapper.shape) == ("Wrapper", True, (2,))


class TrainableLayer(Message):
    def make(self):
        class Scale(ip.Layer):
            def forward(self, x):
                return x * self.rows[0]

            def backward(self, x, gradient):
                self.gradient_of(self.rows[0])[...] += gradient * x

        layer = Scale()
        layer.rows, layer.mean = [np.float32([2, 3])], np.float32([1])
        return ip.torch_module(layer, buffers=["mean"])

    def check(self, value):
        value.layer.rows[0][1] = 5
        y = value(torch.ones(2))
        y.sum().backward()
        state = {name: one.tolist() for name, one in value.state_dict().items()}
        assert (y.tolist(), state) == ([2, 5], {"rows.0": [2, 5], "mean": [1]})
        assert [one.grad.tolist() for one in value.parameters()] == [[1, 1]]


class CustomOperator(Message):
    def make(self):
        @torch.library.custom_op("stored::doubled", mutates_args=(), schema="(Tensor x) -> Tensor")
        def doubled(x):
            return 2 * x

        doubled.register_autograd(lambda context, gradient: 7 * gradient)
        return doubled

    def check(self, value):
        x = torch.ones(1, requires_grad=True)
        assert (value(x), torch.autograd.grad(value(x), x)[0]) == (2, 7)


class Exported(Message):
    def make(self):
        program = torch.export.export(linear(), (torch.ones(2),))
        for node in program.graph.nodes:
            node.meta.pop("stack_trace", None)  # It has paths.
            node.meta.pop("from_node", None)
        return program

    def check(self, value):
        assert value.module()(torch.ones(2)).tolist() == [6]


class PlainValues(File):
    def make(self):
        version = type(torch.__version__)("2.0.1")
        generator = torch.Generator().manual_seed(4)
        return [torch.bfloat16, torch.Size([2, 3]), torch.device("cuda:1"), version, generator]

    def check(self, value):
        *values, generator = self.make()
        assert [(type(one), one) for one in value[:-1]] == [(type(one), one) for one in values]
        assert torch.equal(*(torch.rand(3, generator=one) for one in (value[-1], generator)))
