"""What cloudpickle loads as something else, or not at all."""

import contextlib
import dataclasses
import datetime
import enum
import gc
import weakref
import xml.dom.minidom

import msgspec
import numpy as np
import wrapt
from forms import Message

import ironpickle as ip


class Sentinel(Message):
    def make(self):
        return dataclasses.MISSING

    def check(self, value):
        assert value is dataclasses.MISSING


class KeysInACycle(Message):
    def make(self):
        class Node:
            def __hash__(self):
                return hash(self.name)

        node = Node()
        node.name = "first"
        node.neighbours = {node}
        return node

    def check(self, value):
        assert value in value.neighbours


class WeakNativeChild(Message):
    def make(self):
        class Leaf(ip.Layer):
            def forward(self, x):
                return x

        return (leaf := Leaf()), weakref.ref(leaf)

    def check(self, value):
        gc.collect()
        assert value[1]() is value[0]


class LibraryFunctions(Message):
    def make(self):
        return contextlib.contextmanager(lambda: (yield 3)), lambda name: getattr(xml.dom, name)

    def check(self, value):
        manager, find = value
        with manager() as three:
            assert (three, manager.__globals__) == (3, vars(contextlib))
        assert find("minidom") is xml.dom.minidom


class Proxy(Message):
    def make(self):
        proxy = wrapt.ObjectProxy([1])
        proxy._self_uses = 2
        return proxy

    def check(self, value):
        assert (type(value), value[0], value._self_uses) == (wrapt.ObjectProxy, 1, 2)


class Subclasses(Message):
    def make(self):
        class Holiday(datetime.date):
            pass

        class Base:
            pass

        class Derived(Base):
            pass

        day = Holiday(2000, 1, 1)
        day.name = "New Year"
        ip.register(Base, lambda _: (lambda: Derived(), ()))
        return day, Derived()

    def check(self, value):
        day, derived = value
        assert (day.year, day.name, type(derived).__name__) == (2000, "New Year", "Derived")


class ClassOptions(Message):
    """The optional arguments of the rebuilders of classes and enums."""

    def make(self):
        class Point(msgspec.Struct, frozen=True):
            x: int = 1

        class Sizes(list, enum.Enum):
            SMALL = [1, 2]  # noqa: RUF012

        return Point, Sizes.SMALL

    def check(self, value):
        point, small = value
        assert (point().x, point.__struct_config__.frozen, small) == (1, True, [1, 2])


class RaisedError(Message):
    def make(self):
        try:
            raise KeyError("outer") from ValueError("inner")
        except KeyError as error:
            return error

    def check(self, value):
        assert (value.args, value.__cause__.args) == (("outer",), ("inner",))
        assert "in make" in value.__notes__[0]


class OverlappingBlocks(Message):
    def make(self):
        matrix = np.arange(64).reshape(8, 8)
        return matrix[:2, :2], matrix[1:3, 1:3]

    def check(self, value):
        upper, lower = value
        lower[0, 0] = -1
        assert (upper.tolist(), lower[1].tolist()) == ([[0, 1], [8, -1]], [17, 18])
