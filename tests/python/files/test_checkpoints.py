"""What an ordinary checkpoint holds beside tensors, and reading parts of one."""

import argparse
import collections
import copyreg
import datetime
import pathlib
import pickle
import random

import numpy as np
import pytest
from processes import python

import ironpickle as ip
from ironpickle._files import generators

VALUES = """
import argparse, collections, datetime, pathlib, random, types
east = datetime.timezone(datetime.timedelta(hours=5, seconds=1))
values = [
    pathlib.Path("runs/\\udcff"), pathlib.PurePosixPath("/a"), pathlib.PureWindowsPath("C:/a"),
    argparse.Namespace(rate=0.1, out=pathlib.Path(), **{"no name": (1,)}),
    types.SimpleNamespace(a=[1]), collections.deque([1, 2], 5), collections.deque(),
    datetime.date(2020, 2, 29), datetime.timedelta(-1, 2, 3), np.dtype("f2"), np.dtype(bool),
    datetime.datetime(1, 2, 3, 4, 5, 6, 7, fold=1), datetime.datetime(2020, 1, 1, tzinfo=east),
    datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC), np.random.SeedSequence([1, 2**70]).spawn(2),
]
kinds = [getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")]
new = [np.random.Generator(kind(1)) for kind in kinds]
old = [np.random.RandomState(2), np.random.RandomState(np.random.PCG64(3))]
pythons = random.Random(4)

def draws(new, old, pythons):
    "Each leaves half of a word or of a pair behind."
    return [
        [(one.integers(1 << 30, dtype="u4"), one.spawn(1)[0].random()) for one in new],
        [one.normal() for one in old], pythons.gauss(0, 1),
    ]
draws(new, old, pythons)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.ipk"


def test_settings_and_generators_load_without_trust_and_go_on_with_the_same_numbers(path):
    python(VALUES, f"ip.save([values, new, old, pythons, new[0].bit_generator], {str(path)!r})")
    python(
        VALUES,
        """
        loaded, *generators, bits = ip.restore("a.ipk")
        assert repr(loaded) == repr(values)
        assert bits is generators[0][0].bit_generator
        assert generators[1][0]._bit_generator.seed_seq is None
        for _ in range(3):
            assert draws(*generators) == draws(new, old, pythons)
        assert list(ip.open("a.ipk").tensors) == []
        """,
        files=[path],
    )


@pytest.mark.slow
def test_torchs_values_load_without_trust_and_forged_ones_are_refused(path):
    values = """
        import torch
        generator = torch.Generator().manual_seed(5)
        torch.randn(3, generator=generator)
        values = [torch.bfloat16, torch.Size([2, 3]), torch.device("cuda:1"), torch.__version__]
    """
    python(values, f"ip.save(dict(values=values, generator=generator, step=3), {str(path)!r})")
    python(
        """
        assert ip.restore("a.ipk", "step") == 3 and "torch" not in sys.modules
        assert "torch" in ip.open("a.ipk").requires
        """,
        values,
        """
        loaded = ip.restore("a.ipk")
        assert [(type(one), one) for one in loaded["values"]] == [(type(v), v) for v in values]
        assert torch.equal(*(torch.randn(5, generator=g) for g in (generator, loaded["generator"])))

        from ironpickle._base import adapters
        state = generator.get_state().numpy().tobytes()
        past = state[:8] + (624).to_bytes(4, "little") + state[12:16] + b"\\x70\\2" + state[18:]
        for items in [
            ("load", "dtype"), ("nn", "dtype"), (["a"], "size"), ("?", "device"), (1, "new"),
            (b"", "generator", "cpu"), (state[1:], "generator", "cpu"), (past, "generator", "cpu"),
        ]:
            adapters.as_plain = lambda obj: ("torch.value", *items)
            ip.save(torch.int8, "forged.ipk")
            with raises(ip.LoadError):
                ip.restore("forged.ipk")
        """,
        files=[path],
    )


class Settings(argparse.Namespace):
    pass


def with_attribute(obj):
    obj.note = "kept"
    return obj


@pytest.mark.parametrize(
    "value",
    [
        Settings(a=1),
        argparse.Namespace(act=len),
        with_attribute(random.Random(1)),
        datetime.datetime(2020, 1, 1, tzinfo=datetime.timezone(datetime.timedelta(0), "Z")),
        np.dtype(">f4"),
        np.dtype("f4", metadata={"a": 1}),
        np.random.SeedSequence(1, pool_size=100),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_object_that_is_more_than_its_plain_form_is_still_a_pickle(path, value):
    ip.save(value, path)
    with pytest.raises(ip.TrustError):
        ip.restore(path)
    assert pickle.dumps(ip.restore(path, trust=True)) == pickle.dumps(
        pickle.loads(pickle.dumps(value))
    )


def test_a_users_reducer_for_a_plain_class_still_counts(path, monkeypatch):
    monkeypatch.setitem(copyreg.dispatch_table, pathlib.PosixPath, lambda it: (str, (it.name,)))
    ip.register(argparse.Namespace, lambda it: (dict, ()))
    try:
        for value, expected in ((argparse.Namespace(token="t"), {}), (pathlib.Path("/a/b"), "b")):
            ip.save(value, path)
            assert ip.restore(path, trust=True) == expected
    finally:
        ip.register(argparse.Namespace, None)


def test_tensors_in_a_namespace_or_a_deque_have_names(path):
    ip.save({"a": argparse.Namespace(w=np.ones(1)), "b": collections.deque([np.ones(2)])}, path)
    assert list(ip.open(path).tensors) == ["a.w", "b.0"]


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("MT19937", lambda state: state["state"].update(pos=1 << 28)),
        ("MT19937", lambda state: state["state"].update(pos=-5)),
        ("MT19937", lambda state: state["state"].update(key=[1])),
        ("Philox", lambda state: state.update(buffer_pos=-(1 << 28))),
        ("PCG64", lambda state: state.update(bit_generator="seed")),
        ("SFC64", lambda state: state.update(state=None)),
    ],
)
def test_a_forged_state_of_a_generator_is_refused(path, monkeypatch, kind, change):
    bits = getattr(np.random, kind)(1)
    change(forged := generators.split_bits(bits)[0])
    monkeypatch.setattr(generators, "_with_lists", lambda state: forged)
    ip.save(bits, path)
    with pytest.raises(ip.CorruptError):
        ip.restore(path)


def test_one_key_is_read_with_its_ties_though_another_is_damaged(path):
    weight = np.arange(20_000.0)
    model = collections.OrderedDict(w=weight, tied=weight[::-1], again=weight)
    ip.save({"model": model, "step": 7, 3: None, "optimizer": np.ones(20_000)}, path)
    path.write_bytes(path.read_bytes()[:-1] + b"\1")
    loaded = ip.restore(path, "model")
    assert (type(loaded), loaded["tied"][0]) == (collections.OrderedDict, 19_999)
    assert np.shares_memory(loaded["w"], loaded["tied"])
    assert loaded["w"] is loaded["again"]
    assert ip.open(path).load(key="step") == 7
    with pytest.raises(ip.CorruptError, match="optimizer"):
        ip.restore(path, "optimizer")
    with pytest.raises(KeyError, match=r"no key 'steps'. It has: 'model', 'step', 'optimizer'"):
        ip.restore(path, "steps")


def test_one_key_follows_the_rules_of_trust_and_of_any_file(path):
    ip.save({"f": len, "step": 7}, path)
    with pytest.raises(ip.TrustError):
        ip.restore(path, "step")
    assert ip.restore(path, "step", trust=True) == 7
    ip.save({"step": 7}, path)
    with pytest.raises(ip.TrustError):
        ip.restore(path, "step", trust="ed25519:" + 64 * "1")
    ip.save_parameters({"w": np.ones(1)}, path)
    assert ip.restore(path, "w").tolist() == [1]
    for value in ([1], argparse.Namespace(step=1)):
        ip.save(value, path)
        with pytest.raises(ip.SchemaError, match="no dict"):
            ip.restore(path, "step")


def test_without_strict_what_matches_loads_and_the_rest_is_named(path):
    ip.save_parameters({"body": np.ones(2), "old_head": np.ones(3)}, path)
    model = {"body": np.zeros(2), "head": np.full(4, 5.0)}
    missing, unexpected = result = ip.load_parameters(model, path, strict=False)
    assert (missing, unexpected) == (result.missing, result.unexpected) == (["head"], ["old_head"])
    assert result.model is model
    assert (model["body"].tolist(), model["head"].tolist()) == ([1, 1], [5] * 4)
    sent = pickle.loads(pickle.dumps(result))
    assert (sent.missing, sent.model) == (["head"], None)

    with pytest.raises(ip.SchemaError, match="no tensor under 'typo'"):
        ip.load_parameters(model, path, prefix="typo", strict=False)

    model = {"body": np.zeros(2), "old_head": np.zeros(4)}
    with pytest.raises(ip.SchemaError, match=r"old_head is float64\[4\]"):
        ip.load_parameters(model, path, strict=False)
    assert not model["body"].any()


@pytest.mark.parametrize("only", [None, ["embed"], ["head"]])
@pytest.mark.parametrize("stored", ["embed", "head"])
def test_a_file_with_one_name_of_a_tied_pair_loads_both(path, stored, only):
    ip.save_parameters({stored: np.ones((2, 3))}, path)
    table = np.zeros((2, 3))
    ip.load_parameters({"embed": table, "head": table}, path, only=only)
    assert table.all()


def test_a_name_is_missing_unless_all_of_its_memory_is_loaded(path):
    ip.save_parameters({"left": np.ones((2, 2))}, path)
    table = np.zeros((2, 4))
    model = {"left": table[:, :2], "same": table[:, :2], "inside": table[0, 1:3], "all": table}
    assert ip.load_parameters(model, path, strict=False).missing == ["all", "inside"]
    ip.save_parameters({"all": np.ones((2, 4))}, path)
    assert ip.load_parameters(model | {"turned": table.T}, path, strict=False) == ([], [])


def test_a_tied_pair_with_two_different_values_is_refused(path):
    ip.save_parameters({"embed": np.ones(2), "head": np.full(2, 2.0)}, path)
    model = dict.fromkeys(["embed", "head"], np.zeros(2))
    with pytest.raises(ip.SchemaError, match="head is tied to embed"):
        ip.load_parameters(model, path)
    assert not model["head"].any()
    assert ip.load_parameters(model, path, only=["head"])["embed"].tolist() == [2, 2]
