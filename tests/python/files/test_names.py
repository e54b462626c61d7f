"""The names of tensors, in files and in state dicts."""

import types
import weakref

import numpy as np
import pytest
from processes import python
from toolchain import LAYERS

import ironpickle as ip


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ipk"


def test_tensors_have_their_natural_names(path):
    demo = ip.load_plugin(LAYERS)

    class Gain(ip.Layer):
        def forward(self, x):
            return x

    gain, linear = Gain(), demo.Linear(2, 2)
    gain.by = {"first": np.ones(2), "inner": demo.LayerNorm(2)}
    model = demo.Sequential([linear, gain, linear])
    hidden = np.ones(3)
    ip.save({"model": model, "optimizer": {0: [np.zeros(1)]}, "f": lambda: hidden}, path)
    archive = ip.open(path)
    named = [name for name in archive.tensors if not name.startswith("#")]
    assert sorted(named) == [*(f"model.{name}" for name in model.state_dict()), "optimizer.0.0"]
    assert len(archive.tensors) == len(named) + 1
    assert archive.tensors.info("model.layers.2.bias") == ("float32", (2,), 8)
    assert archive.tensors["model.layers.2.bias"].tolist() == linear.bias.tolist()
    assert ("layers.Linear", "", {"weight": "Tensor", "bias": "Tensor"}) in archive.types
    assert [(one.kind, "Gain" in one.name) for one in archive.code] == [
        ("plugin", False),
        ("python", True),
    ]
    with pytest.raises(KeyError, match="nothing"):
        archive.tensors["nothing"]


class Peer:
    def __getstate__(self):
        return {name: one for name, one in vars(self).items() if name != "unsaved"}


def test_names_follow_keys_and_stay_few_and_never_fail_a_save(path):
    peers = [Peer() for _ in range(10)]
    for number, peer in enumerate(peers):
        peer.w, peer.peers, peer.unsaved = np.full(1, number), peers, weakref.proxy(Peer())
    ip.save({np.int64(1): peers, np.int64(0): np.ones(1), Peer(): np.ones(2)}, path)
    assert sorted(ip.open(path).tensors) == ["#2", "0", *(f"1.{i}.w" for i in range(10))]


def test_a_cycle_that_holds_no_tensor_takes_no_name_away(path):
    block = {"weight": np.ones(1), "notes": []}
    block["notes"].append(block["notes"])
    ip.save({"first": block, "second": block}, path)
    assert sorted(ip.open(path).tensors) == ["first.weight", "second.weight"]


def test_a_cycle_of_native_layers_has_its_natural_names_and_few_others(path):
    demo = ip.load_plugin(LAYERS)
    peers = [demo.Sequential([demo.LayerNorm(1)]) for _ in range(10)]
    for peer in peers:
        peer.layers += peers
    ip.save(demo.Sequential(peers), path)
    for peer in peers:
        peer.layers = []
    names = set(ip.open(path).tensors)
    assert {f"layers.{i}.layers.0.bias" for i in range(10)} <= names
    assert len(names) < 300


def test_a_copy_that_getstate_makes_has_its_attributes_name(path):
    class Model:
        def __getstate__(self):
            return {"w": self.w * 2}

    model = Model()
    model.w = np.ones(3)
    ip.save({"m": model}, path)
    assert {name: one.tolist() for name, one in ip.open(path).tensors.items()} == {"m.w": [2] * 3}


@pytest.mark.parametrize("needs_pickle", [False, True])
def test_an_array_that_is_replaced_during_the_save_keeps_its_name(path, monkeypatch, needs_pickle):
    state = {"w": np.zeros(2), "other": int if needs_pickle else 0}
    has_tensors, replaced = ip._native.Dump.has_tensors, []

    def take_a_step(dump):  # As a training thread would, once the value has been written.
        state["w"] = state["w"] + 1
        replaced.append(True)
        return has_tensors(dump)

    monkeypatch.setattr(ip._native.Dump, "has_tensors", take_a_step)
    ip.save(state, path)
    assert replaced
    assert {name: one.tolist() for name, one in ip.read_parameters(path).items()} == {"w": [0, 0]}


def test_what_getstate_leaves_out_is_not_read(path):
    reads = []

    class Rows(dict):
        def items(self):
            reads.append(self)
            return super().items()

    model = Peer()
    model.w, model.unsaved, model.saved = np.ones(1), Rows(x=np.ones(1)), {"x": np.ones(1)}
    ip.save(model, path)
    assert (list(ip.open(path).tensors), reads) == (["w", "saved.x"], [])


def test_names_stay_in_proportion_when_paths_are_exponential(path):
    demo = ip.load_plugin(LAYERS)
    model = demo.LayerNorm(1)
    for _ in range(60):
        model = demo.Sequential([model, model])
    ip.save(model, path)
    assert path.stat().st_size < len(ip.dumps(model)) + 5000
    assert list(ip.open(path).tensors) == [name for name, _ in model.named_parameters()]
    with pytest.raises(ip.Error, match="Use named_parameters"):
        model.state_dict()


def test_every_function_gives_a_layer_the_same_names(path):
    demo = ip.load_plugin(LAYERS)
    model, linear = Holder(), demo.Linear(2, 2)
    model.blocks, model.head = {"a": [linear], 3: (np.ones(1),)}, demo.Residual(linear)
    names = ["blocks.3.0", "blocks.a.0.bias", "blocks.a.0.weight"]
    assert sorted(name for name, _ in model.named_parameters()) == names
    names += ["head.body.bias", "head.body.weight"]
    assert sorted(model.state_dict()) == names
    for save in (ip.save, ip.save_parameters):
        save(model, path)
        assert sorted(ip.open(path).tensors) == names


class Holder(ip.Layer):
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def forward(self, x):
        return x


@pytest.mark.parametrize(
    "reshape",
    [
        lambda own: {"version": 2, "state": dict(own)},
        lambda own: (2, dict(own)),
        lambda own: {"table": list(own["table"].values()), "child": own["child"]},
        lambda own: (*own["table"].values(), own["child"]),
    ],
)
def test_a_state_of_another_shape_has_the_state_dicts_names(path, reshape):
    class Reshaped(Holder):
        def __getstate__(self):
            return reshape(vars(self))

    def build(number):
        table = {"a": np.full(1, number), (int, "b"): np.full(2, number)}
        return Reshaped(table=table, child=Holder(w=np.full(3, number)))

    ip.save(build(7), path)
    ip.load_parameters(model := build(0), path)
    assert [one.tolist() for one in model.state_dict().values()] == [[7] * 3, [7] * 2, [7]]


def test_a_reducers_arguments_have_their_attributes_names(path):
    class Pair:
        def __reduce__(self):
            return tuple, ([self.parts.w, self.parts.b],)

    pair = Pair()
    pair.parts = types.SimpleNamespace(w=np.ones(1), b=np.ones(2))
    ip.save(pair, path)
    assert list(ip.open(path).tensors) == ["parts.w", "parts.b"]


class Unprintable(int):
    def __format__(self, spec):
        raise RuntimeError


class Both:
    def __reduce__(self):
        return Both, (), None, iter([1]), iter([([], 2)])


@pytest.mark.parametrize("odd", [{Unprintable(): []}, {10**5000: []}, Both()], ids="abc")
def test_an_odd_value_takes_no_name_from_its_neighbours(path, odd):
    ip.save({"odd": odd, "w": np.ones(1)}, path)
    assert list(ip.open(path).tensors) == ["w"]


def test_classes_with_an_extension_code_or_a_reducer_keep_names_and_still_load():
    python("""
        import copyreg, types
        class Meta(type): pass
        copyreg.pickle(Meta, lambda cls: (getattr, (sys.modules["types"], "Made")))
        types.Made = Meta("Made", (), {"__module__": "types"})
        made = types.Made()
        made.w = np.ones(1)
        for value in (made, types.SimpleNamespace(w=made.w)):
            ip.save(value, "file.ipk")
            assert list(ip.open("file.ipk").tensors) == ["w"]
            assert type(ip.restore("file.ipk", trust=True)) is type(value)
            copyreg.add_extension("types", "SimpleNamespace", 240)
        """)
