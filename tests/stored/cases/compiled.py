"""What holds machine code, and is therefore written at test time by a build of the release.

The writer runs in a folder that has the libraries built from `native/`.
"""

import importlib
import pickle
import sys

import numpy as np
import pytest
from forms import File, Message, StockPickle

import ironpickle as ip


def carried_module():
    sys.path.insert(0, ".")
    module = importlib.import_module("stored_module")
    ip.register_pickle_by_value(module)
    return module


class Plugin(Message):
    def make(self):
        plugin = ip.load_plugin("libstored.so")
        outer, inner = plugin.Scale(), plugin.Scale()
        outer.weight = inner.weight = np.float32([2])
        outer.shift_by(1)
        inner.shift_by(10)
        outer.next, inner.label = inner, "mine"
        return outer, plugin.Sized(3), type(outer).__module__

    def check(self, value):
        layer, sized, module = value
        assert layer(np.float32([1, 2])).tolist() == [16, 20]
        assert (layer.next.label, sized.size) == ("mine", 3)
        assert np.shares_memory(layer.weight, layer.next.weight)
        assert importlib.import_module(module).Scale is type(layer)
        assert (layer.next.training, layer.eval().next.training) == (True, False)
        with pytest.raises(TypeError, match="takes 1 tensor"):
            layer(np.float32([1]), np.float32([2]))


class PluginUnderStockPickle(StockPickle, Plugin):
    pass


class PluginInFile(File, Plugin):
    """It is plain data, and only the plugin needs trust."""

    def read(self, path):
        with ip.open(path) as archive:
            (code,) = archive.code
            assert (code.kind, code.name) == ("plugin", "stored")
            yield archive.load(trust=code.digest)


class PluginSubclass(Message):
    """C++ calls its override, and a Python function in a field."""

    def make(self):
        plugin = ip.load_plugin("libstored.so")

        class Negated(plugin.Scale):
            def forward(self, x):
                return -super().forward(x)

        outer, inner = plugin.Scale(), Negated()
        outer.weight = inner.weight = np.float32([2])
        outer.finish = inner.finish = lambda x: x + 1
        outer.next = inner
        return outer, plugin

    def check(self, value):
        layer, plugin = value
        assert layer(np.float32([1])).tolist() == [-7]
        assert type(layer.next).__bases__ == (plugin.Scale,)


class BoundSubclass(Message):
    def make(self):
        class Twice(carried_module().Counter):
            def add_twice(self):
                return self.add(2 * self.step)

        counter = Twice()
        counter.add(5)
        counter.step = 3
        return counter

    def check(self, value):
        assert value.add_twice() == 11
        assert type(value).__bases__ == (sys.modules["stored_module"].Counter,)


class HostType(Message):
    def make(self):
        module = carried_module()
        cls = pickle.loads(b"cironpickle._rebuild\nnative_class\n(NVstored.Unbound\ntR.")
        unbound = cls()
        unbound.value = 4
        return module, unbound, cls.__module__

    def check(self, value):
        _, unbound, home = value
        assert unbound.value == 4
        assert type(unbound) in vars(importlib.import_module(home)).values()
