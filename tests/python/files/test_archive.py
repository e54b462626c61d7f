"""`save`, `open` and `restore`."""

import collections
import io
import pickle
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from processes import python
from toolchain import LAYERS

import ironpickle as ip


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ipk"


def test_plain_data_loads_exactly_with_no_unpickler(path):
    make = """
        import collections, ml_dtypes
        weight, shared = np.arange(6.0).reshape(2, 3), [1]
        state = collections.OrderedDict(w=weight, t=weight.T, b=np.ones(2, ml_dtypes.bfloat16))
        state._metadata = {"": {"version": 1}}
        frozen = np.arange(2)
        frozen.flags.writeable = False
        scalars = [None, True, 0, -1, 2**64 - 1, -(2**63), -(2**70), -0.0, float("nan"), 1 + 2j]
        texts = ["é\\ud800", b"\\xff", bytearray(b"a"), np.float32(0.1), np.int64(3), np.bool_(1)]
        value = {"state": state, 1: scalars, (2, 3): texts, "sets": ({1}, frozenset([2])),
                 "counts": collections.Counter("aab"), "twice": [shared, shared], "frozen": frozen}
        """
    python(make, f"ip.save(value, {str(path)!r})")
    python(
        make,
        f"""
        from ironpickle._messages import unpickler
        unpickler._BareUnpickler.load = unpickler._Steps.Unpickler.load = pickle.loads = None
        loaded = ip.restore({str(path)!r})
        assert repr(loaded) == repr(value) and loaded["state"]._metadata == state._metadata
        assert loaded["twice"][0] is loaded["twice"][1] and not loaded["frozen"].flags.writeable
        assert np.shares_memory(loaded["state"]["w"], loaded["state"]["t"])
        """,
    )


def test_what_plain_data_cannot_hold_goes_in_a_pickle(path):
    cycle, deep, shared = [], [], ()
    cycle.append(cycle)
    for _ in range(250):
        deep = [deep]
    for _ in range(40):
        shared = (shared, shared)
    for value in (cycle, deep, shared, np.array(["text"]), collections.ChainMap(), int):
        ip.save([value, np.ones(1)], path)
        with pytest.raises(ip.TrustError, match="Python pickle"):
            ip.restore(path)
        assert type(ip.restore(path, trust=True)[0]) is type(value)


def test_native_objects_with_attributes_need_no_trust_where_their_plugin_is_local(path):
    python(
        f"""
        demo = ip.load_plugin("liblayers.so")
        model = demo.Residual(demo.Linear(2, 2))
        model.name, model.body.tied = "net", model.body.weight.T
        ip.save([model, model.body], {str(path)!r})
        """,
        files=[LAYERS],
    )
    ip.load_plugin(LAYERS)
    model, body = ip.restore(path)
    assert (model.name, model.body) == ("net", body)
    assert np.shares_memory(body.tied, body.weight)


def test_reading_rows_touches_only_their_pages(path):
    table = np.arange(16 << 20, dtype="f4").reshape(4096, -1)
    ip.save({"table": table, "other": table + 1}, path)
    python(f"""
        import psutil
        from ironpickle import Archive  # Its modules take memory too.
        me = psutil.Process()
        before = np.array([me.memory_info().rss, me.io_counters().read_chars])
        rows = ip.open({str(path)!r}).tensors.rows("table", -600, -300)
        used = [me.memory_info().rss, me.io_counters().read_chars] - before
        assert used.max() < rows.nbytes + (4 << 20)
        assert rows.shape == (300, 4096) and rows[0, 0] == (4096 - 600) * 4096
        """)


def test_a_model_can_be_saved_over_the_file_that_it_is_mapped_from(path):
    ip.save(np.arange(1 << 20), path)
    with ip.open(path, mmap=True) as archive:
        array = archive.load()
        array[0] = 7
        assert archive.load()[0] == 0 == archive.tensors["value"][0]
        ip.save(array[::-1], path)
        assert archive.load()[-1] == array[-1] == ip.restore(path)[0]
    with pytest.raises(ValueError, match="closed"):
        archive.load()


def zipped():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("data.pkl", "")
    return file.getvalue()


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"", "is empty. Save"),
        (pickle.dumps([1]), "a pickle.*ironpickle.load"),
        (ip.dumps(np.ones(1)), "a pickle.*ironpickle.load"),
        (zipped(), "zip file.*torch.save"),
        (safetensors.numpy.save({"a": np.ones(1)}), "safetensors.*ironpickle convert"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<!DOCTYPE html>", "HTML"),
        (b"text", "not an ironpickle archive"),
    ],
    ids=lambda value: value[:9] if isinstance(value, str) else "",
)
def test_a_file_of_another_kind_is_named(path, contents, words):
    path.write_bytes(contents)
    with pytest.raises(ip.CorruptError, match=words):
        ip.open(path)


def test_a_missing_file_or_a_folder_is_also_pythons_own_error(path):
    for place, kind in ((path, FileNotFoundError), (path.parent, IsADirectoryError)):
        with pytest.raises(kind, match="Pass the path") as caught:
            ip.restore(place)
        assert isinstance(caught.value, ip.LoadError)


def test_archives_and_layers_display_as_trees_that_inject_nothing(path):
    demo = ip.load_plugin(LAYERS)
    model = demo.Residual(demo.Linear(2, 3))
    assert repr(model).splitlines() == [
        "Residual",
        "└─ body: Linear",
        "   ├─ weight  float32[3, 2]",
        "   └─ bias  float32[3]",
    ]
    setattr(model, "<script>\x1b[2J\u202e", np.ones(1, ml_dtypes.bfloat16))
    ip.save(model, path)
    for shown in (model, ip.open(path)):
        assert "<script>\\x1b[2J\\u202e  bfloat16[1]" in repr(shown)
        assert "&lt;script&gt;\\x1b" in shown._repr_html_()


def test_mapped_and_misaligned_arrays_and_shared_strings_are_plain(path):
    mapped = np.memmap(path.with_name("raw"), "f4", "w+", shape=3)
    field = np.ones(2, "u1,f8")["f1"]
    ip.save({"mapped": mapped, "field": field, "same": [b"x" * 100_000, "y" * 100_000] * 50}, path)
    assert list(ip.open(path).tensors) == ["mapped", "field"]
    assert path.stat().st_size < 210_000
    loaded = ip.restore(path)
    assert loaded["field"].tolist() == [1, 1]
    assert loaded["same"] == [b"x" * 100_000, "y" * 100_000] * 50
