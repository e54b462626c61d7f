"""Classes and functions that go by value, and subclasses of `Layer`."""

import abc
import dataclasses
import enum
import functools
import inspect
import io
import os
import types
import typing

import cloudpickle
import numpy as np
import pytest
from forms import Message, StockCloudpickle

import ironpickle as ip


class Classes(Message):
    def make(self):
        class Shape(abc.ABC):
            sides = 4

            @abc.abstractmethod
            def area(self): ...

        @dataclasses.dataclass
        class Square(Shape):
            side: typing.TypeVar("T", int, float)

            def area(self):
                return self.side**2

            @classmethod
            def unit(cls):
                return cls(1)

        class Slotted:
            __slots__ = ("held",)

        class Colour(enum.IntEnum):
            RED = 1
            BLUE = 5

        Shape.register(Slotted)
        Colour.BLUE.label = "sky"
        slotted = Slotted()
        slotted.held = slotted
        return Shape, Square(3), slotted, Colour.BLUE

    def check(self, value):
        shape, square, slotted, blue = value
        assert (square.area(), square.sides, square.unit()) == (9, 4, type(square)(1))
        assert dataclasses.fields(square)[0].type.__constraints__ == (int, float)
        assert inspect.getsource(square.area).endswith("return self.side**2\n")
        assert type(square).__bases__ == (shape,)
        assert inspect.isabstract(shape)
        assert isinstance(slotted, shape)
        assert slotted.held is slotted
        assert not hasattr(slotted, "__dict__")
        assert [(one.name, one) for one in type(blue)] == [("RED", 1), ("BLUE", 5)]
        assert type(blue)(5).label == "sky"


class Functions(Message):
    def make(self):
        count = 10

        def add(step=1, *, times=2):
            nonlocal count
            count += step * times
            return count

        @functools.lru_cache(7, typed=True)
        def factorial(n):
            return n * factorial(n - 1) if n else 1

        factorial(3)
        return add, factorial

    def check(self, value):
        add, factorial = value
        assert [add(), add(3, times=1)] == [12, 15]
        assert factorial.cache_parameters() == {"maxsize": 7, "typed": True}
        assert factorial(5) == 120
        assert factorial.cache_info().misses == 6


class FunctionsInTwoSteps(Functions):
    """The same, with our own rebuilders in the place of cloudpickle's."""


class ForAnyPython(Message):
    def make(self):
        @dataclasses.dataclass(order=True)
        class Range:
            low: int
            rest: typing.Optional["Range"] = None

            def __scaled(self, by):
                return lambda: self.low * by

            def doubled(self):
                return self.__scaled(2)

        return Range(1, Range(2)), Range(3).doubled()

    def check(self, value):
        first, six = value
        cls = type(first)
        assert (first < first.rest, first.doubled()(), six()) == (True, 2, 6)
        assert repr(cls(4)).endswith("Range(low=4, rest=None)")
        assert typing.get_args(dataclasses.fields(cls)[1].type)[0].__forward_arg__ == "Range"


class LeftToCloudpickle(Message):
    def make(self):
        module = types.ModuleType("made_up")
        module.answer = 42
        table = {"a": 1, "b": 2}
        views = table.keys(), table.values(), table.items()
        cells = types.CellType(), types.CellType(3), cloudpickle.cloudpickle._empty_cell_value
        raw = io.BytesIO(b"two\nlines")
        file = io.TextIOWrapper(io.BufferedReader(raw))
        raw.name, file.mode = "notes.txt", "r"
        return os, module, types.FunctionType, views, cells, file

    def check(self, value):
        imported, module, kind, views, cells, file = value
        assert (imported, module.answer, kind) == (os, 42, types.FunctionType)
        assert [list(view) for view in views] == [["a", "b"], [1, 2], [("a", 1), ("b", 2)]]
        assert cells[:2] == (types.CellType(), types.CellType(3))
        assert cells[2] is cloudpickle.cloudpickle._empty_cell_value
        assert (file.name, file.read()) == ("notes.txt", "two\nlines")


class Layers(Message):
    def make(self):
        class Scale(ip.Layer):
            def __init__(self, weight, inner=None):
                super().__init__()
                self.weight, self.inner = weight, inner

            def forward(self, x):
                return (self.inner(x) if self.inner else x) * self.weight

        weight = np.float32([2, 3])
        model = Scale(weight, Scale(weight))
        model.register_forward_pre_hook(lambda layer, x: x + 1)
        handle = model.register_forward_hook(lambda layer, x, y: -y)
        return model, handle, model.state_dict

    def check(self, value):
        model, handle, state_dict = value
        x = np.float32([0, 1])
        assert isinstance(model, ip.Layer)
        assert (model.training, model.inner.training) == (True, True)
        assert model(x).tolist() == [-4, -18]
        assert model.weight is model.inner.weight
        assert state_dict.__self__ is handle.layer is model
        assert sorted(state_dict()) == ["inner.weight", "weight"]
        assert model.register_forward_hook(lambda layer, x, y: None).number == handle.number + 1
        handle.remove()
        assert model(x).tolist() == [4, 18]


class LayersUnderStockCloudpickle(StockCloudpickle, Layers):
    pass


class EvaluatingLayer(Message):
    def make(self):
        class Pair(ip.Layer):
            def forward(self, a, b, *, scale=1):
                return a * scale, b + self.training

        model = Pair()
        model.inner = Pair()
        model.register_forward_hook(lambda layer, x, y: y[::-1])
        model.eval().inner.train()
        return model

    def check(self, value):
        assert (value.training, value.inner.training) == (False, True)
        assert value(1, 5, scale=2) == (5, 2)


class Conversation(Message):
    """An Encoder's messages: one that defines, one that refers, a class alone, and plain data."""

    suffix = ""

    def make(self):
        class Step:
            def __init__(self, size):
                self.size = size

            def __call__(self, x):
                return x + self.size

        return Step(1), [Step(2), np.arange(3)], Step, "done"

    def write(self, value, path):
        path.mkdir()
        encoder = ip.Encoder()
        for number, one in enumerate(value):
            (path / f"{number}.message").write_bytes(encoder.dumps(one))

    def read(self, path):
        messages = [file.read_bytes() for file in sorted(path.iterdir())]
        with pytest.raises(ip.LoadError, match="needs definitions"):
            ip.Decoder().loads(messages[1])
        yield list(map(ip.Decoder().loads, messages))

    def check(self, value):
        first, (second, array), cls, last = value
        assert type(first) is type(second) is cls
        assert (first(1), second(array).tolist(), last) == (2, [2, 3, 4], "done")


class Installed(Message):
    """What cloudpickle writes after `install`. Only a worker follows, and only for a task."""

    def make(self):
        return lambda: 7

    def dumps(self, value):
        ip.install()
        try:
            return cloudpickle.dumps(value)
        finally:
            ip.uninstall()

    def check(self, value):
        assert value() == 7
        assert b"ironpickle" not in cloudpickle.dumps(value)
