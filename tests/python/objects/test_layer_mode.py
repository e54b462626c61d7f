"""`train` and `eval` reach every descendant, and take no name from a class that has its own."""

import copy
import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import pytest

import ironpickle as ip


class Holder(ip.Layer):
    def __init__(self, **parts):
        super().__init__()
        vars(self).update(parts)

    def forward(self, x):
        return x + self.training


def test_the_mode_reaches_fields_and_attributes_and_is_read_in_forward(mixers):
    native, inner, other = mixers.Scale(), Holder(), Holder()
    relay = mixers.Relay(inner, [mixers.Scale()])
    model = Holder(parts={"all": [(relay, native)]}, tool=type("Tool", (), {"layer": other})())
    inner.parent = model

    def modes():
        return [model(0), inner(0), native(0.0), relay.held[0].training, relay.training]

    assert all(modes())
    assert model.eval() is model
    assert not any(modes())
    assert other.training
    assert model.train() is model
    assert all(modes())
    relay.evaluate()
    assert not any(modes())


def test_the_mode_is_copied_and_leaves_no_trace_once_it_is_undone(mixers):
    layer = mixers.Scale()
    before = ip.dumps(layer)
    layer.eval()
    copies = copy.copy(layer), copy.deepcopy(layer), cloudpickle.loads(cloudpickle.dumps(layer))
    assert ip.dumps(layer.train()) == before
    assert [one.training for one in copies] == [False] * 3


def test_a_mode_that_is_no_bool_and_a_copy_that_would_lose_it_are_refused(mixers):
    with pytest.raises(TypeError, match="True or False"):
        Holder().train([1, 2])
    with pytest.raises(TypeError, match="copy"):
        mixers.Relay(held=[mixers.Scale()]).held[0].eval()
    model = Holder(child=mixers.Guarded())
    with pytest.raises(ip.Error, match=r"mixers\.Scale, of which a property"):
        model.eval()
    assert model.training


def test_assigning_the_flag_sets_one_layer_in_both_languages(mixers):
    layer = mixers.Scale()
    layer.child = Holder()
    layer.training = False
    assert (layer(0.0), layer.child.training) == (0, True)
    assert (layer.train()(0.0), layer.training) == (1, True)


def test_a_subclass_keeps_its_own_methods_and_attributes(mixers):
    class Loop(mixers.Relay):
        def __init__(self, inner):
            self.training = False
            self.eval = "the test set"
            super().__init__(inner)

        def train(self, data):
            return len(data)

    loop, other = Loop(Holder()), Holder(training="the training set")
    assert (loop.training, loop.eval, loop.train("abc")) == (False, "the test set", 3)
    Holder(parts=[loop, other]).train()
    assert (loop.training, other.training) == (True, "the training set")
    del loop.eval
    assert not loop.eval().inner.training


def test_a_later_mixin_and_a_dataclass_keep_those_names():
    class Trainer:
        training = "off"

        def train(self, steps):
            return steps

    class Mixed(Holder, Trainer):
        def train(self, steps):
            return super().train(steps) + 1

    @dataclasses.dataclass
    class Split(Holder):
        train: list
        training: bool
        rate: float

    assert (Mixed().train(3), Mixed().training, Mixed.training) == (4, "off", "off")
    assert vars(Split([1], False, 0.5)) == {"train": [1], "training": False, "rate": 0.5}


def test_a_cpp_class_keeps_its_own_members_and_its_flag_follows_the_mode(mixers):
    layer = mixers.Veteran()
    layer.training, layer.eval = False, 8
    assert (layer(0), layer.eval, layer.train(2)) == (0, 8, 3)
    Holder(layer=layer).train()
    assert (layer(0), layer.training) == (1, True)


def test_a_change_of_mode_waits_only_for_calls_that_can_reach_a_descendant(mixers):
    entered, released = threading.Event(), threading.Event()

    class Slow(ip.Layer):
        def forward(self):
            entered.set()
            released.wait()
            return int(self.training)

    relay = mixers.Relay(Slow())
    with ThreadPoolExecutor(2) as pool:
        try:
            running = pool.submit(relay)
            entered.wait()
            assert not Holder(child=Holder()).eval().child.training
            changing = pool.submit(Holder(child=relay).eval)
            with pytest.raises(TimeoutError):
                changing.result(timeout=0.1)
        finally:
            released.set()
    assert (running.result(), changing.result().child.inner.training) == (1, False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["torch", "paddle"])
@pytest.mark.filterwarnings("ignore:No ccache found")  # Paddle says so as it is imported.
def test_the_mode_reaches_a_frameworks_modules_and_the_layers_in_them(mixers, name):
    nn = __import__(name).nn
    block = nn.Sequential(nn.Dropout())
    block[0].layers = [inner := Holder(dropout=nn.Dropout())]
    model = mixers.Relay(Holder(blocks=[block]))
    parts = block, block[0], inner, inner.dropout
    model.evaluate()
    assert not any(one.training for one in parts)
    model.train()
    assert all(one.training for one in parts)


@pytest.mark.slow
def test_a_torch_module_that_keeps_a_part_frozen_has_the_last_word():
    import torch

    class Frozen(torch.nn.Module):
        def train(self, mode=True):
            super().train(mode)
            self.norm.eval()
            self.layer.eval()

    module = Frozen()
    module.norm, module.layer = torch.nn.BatchNorm1d(1), Holder()
    Holder(module=module).train()
    assert (module.training, module.norm.training, module.layer.training) == (True, False, False)
