"""`explain`, and what a file or the command says that data carries and needs."""

import contextlib
import gc
import io
import json
import pickle
import random
import re
import shlex
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import reader
from processes import output_of, python
from sites import Site, seeing
from toolchain import PYTHON, Toolchain
from user_packages import SHOP

import ironpickle as ip
from ironpickle import _native
from ironpickle.__main__ import main
from ironpickle._files import message_file
from ironpickle._files.saving import sealed

NOTEBOOK = """
import numpy as np
import alpha, mine

TABLE = list(range(10_000))

def look_up(index):  # a secret
    return TABLE[index], "<script>\x1b[2J"

class Model(alpha.Thing):
    def __init__(self):
        self.weight = np.ones((3, 4), "float32")
        self.tied = self.weight

    def run(self):
        import beta, json, nowhere, unsent
        return look_up(1), mine.Thing

value = {"<b>\\x07": Model(), "step": lambda: 0}
"""
EMPTY_MODULE = """
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "built"};
PyMODINIT_FUNC PyInit_built() { return PyModuleDef_Init(&definition); }
"""


@pytest.fixture
def inspect(monkeypatch):
    """The command, in this process."""

    def run(*words, code=0):
        monkeypatch.setattr(sys, "argv", ["ironpickle", "inspect", *map(str, words)])
        monkeypatch.setattr("signal.signal", lambda *_: None)
        with io.TextIOWrapper(io.BytesIO(), "utf-8") as out:
            with contextlib.redirect_stdout(out), contextlib.redirect_stderr(out):
                assert main() == code
            out.seek(0)
            return out.read()

    return run


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    """Its report, and the folder with its message and its file."""
    folder = tmp_path_factory.mktemp("notebook")
    site = Site(folder).install("alpha", "1.2", "alpha").install("Beta-Tools", "2.0", "beta")
    own = Site(folder, "project").write({"mine.py": "class Thing: pass", "unsent.py": "1 / 0"})
    (folder / "cell.py").write_text(
        f"""{NOTEBOOK}
import pathlib, pickle, sys, ironpickle as ip
sys.stdout.buffer.write(pickle.dumps(ip.explain(value)))
assert "beta" not in sys.modules
pathlib.Path({str(folder)!r}, "message").write_bytes(ip.dumps(value))
ip.save(value, {str(folder / "file.ipk")!r})
"""
    )
    sent = output_of([sys.executable, folder / "cell.py"], env=seeing(site, own))
    return pickle.loads(sent), folder


def test_the_report_lists_what_travels_with_its_size_and_source(notebook):
    report, folder = notebook
    model, look_up, step, weight = report.carries
    assert [one[:2] for one in report.carries] == [
        ("class", "__main__.Model"),
        ("function", "__main__.look_up"),
        ("function", "__main__.<lambda>"),
        ("tensor", "<b>\x07.weight"),
    ]
    assert (weight.dtype, weight.shape, weight.size) == ("float32", (3, 4), 48)
    assert look_up.size > 29_000 > 3_000 > model.size > step.size > 100
    assert report.size == (folder / "message").stat().st_size
    assert look_up.source == 'def look_up(index):\n    return TABLE[index], "<script>\x1b[2J"'
    assert model.source.count("def ") == 2


def test_the_report_tells_what_is_needed_from_what_is_optional(notebook):
    report, _ = notebook
    assert report.requires == {"alpha": "1.2", "numpy": np.__version__}
    assert report.optional == {"Beta-Tools": "2.0", "nowhere": ""}
    assert report.own_modules == {"mine": True, "unsent": False}


def test_the_report_shows_as_a_tree_in_which_text_stays_text(notebook):
    text, page = repr(notebook[0]), notebook[0]._repr_html_()
    for shown in (
        "alpha 1.2",
        "Beta-Tools 2.0",
        "__main__.look_up",
        "float32[3, 4]  48 B",
        "carry",
    ):
        assert shown in text
        assert shown in page
    assert "<script>\\x1b[2J" in text
    assert "&lt;script&gt;" in page
    assert not any(bad in page for bad in ("<script", "<b>", "<lambda>"))
    assert not any(bad in text + page for bad in ("\x1b", "\x07", "secret"))


def test_the_closures_of_one_function_share_a_line():
    report = ip.explain([lambda step=step: step for step in range(500)])
    assert len(report.carries) == 500
    assert "<lambda> (500)  " in repr(report)
    assert repr(report).count("lambda step=") == 1


def test_the_size_is_that_of_the_message(kit):
    grid = np.ones((100, 100))
    for value in (1, [pytest.approx], [grid, grid.T, grid[:, 0]], np.array([None]), kit):
        assert ip.explain(value).size == len(ip.dumps(value))


def test_a_plugin_is_listed_with_its_digest(kit, tmp_path, inspect):
    (plugin,) = ip.explain(kit).carries
    assert (plugin.kind, plugin.digest) == ("plugin", kit.digest)
    assert 0 < len(ip.dumps(kit)) - plugin.size < 1000
    (tmp_path / "message").write_bytes(ip.dumps(kit))
    # The command does not read the plugin's libraries.
    (needs,) = plugin.needs
    report = str(ip.explain(kit)).replace(f"│  │     └─ needs {needs}\n", "")
    assert "GLIBC_2." in needs
    assert inspect(tmp_path / "message") == f"{report}\n" != f"{ip.explain(kit)}\n"


def test_modules_and_libraries_are_listed_alike_everywhere(tmp_path, inspect):
    own = Site(tmp_path, "project").write({**SHOP, "built.cpp": EMPTY_MODULE, "copied.py": "N = 1"})
    Toolchain().library(own.path / "built.so", own.path / "built.cpp", "-w", *PYTHON)
    Toolchain().library(own.path / "libdeep.so", "deep.cpp")
    sent = python(
        f"""
        import built, copied, ctypes, pathlib, shop
        from ironpickle._reducing.dispatch import reducer

        class Opened(str): pass
        reducer(Opened)(lambda path, session: (str, (session.manifest.library_at(str(path)),)))
        ctypes.CDLL(library := Opened({str(own.path / "libdeep.so")!r}))
        ip.register_pickle_by_value(copied)
        with ip.carry(shop, data="data/*.json"), ip.carry(built):
            value = built, copied, library, shop
            ip.save(value, {str(tmp_path / "file.ipk")!r})
            pathlib.Path({str(tmp_path / "message")!r}).write_bytes(ip.dumps(value))
            send(pickle.dumps(ip.explain(value)))
        """,
        env=seeing(own),
    )
    report, archive = pickle.loads(sent), ip.open(tmp_path / "file.ipk")
    built, library, shop, _ = report.carries
    assert [one[:2] for one in report.carries] == [
        ("extension", "built"),
        ("library", "libdeep.so"),
        ("source", "shop"),
        ("module", "copied"),
    ]
    assert shop.size == sum((own.path / "shop" / one).stat().st_size for one in shop.files)
    assert [one for one in shop.files if not one.endswith(".py")] == ["data/off.json"]
    assert 0 < built.size - (own.path / "built.so").stat().st_size < 100
    assert "rules/discounts.py" in repr(report)
    assert inspect(tmp_path / "message") == f"{report}\n"

    parcels = [(one.kind, one.name, one.digest, one.size) for one in (built, library, shop)]
    assert archive.code[:-1] == parcels
    with pytest.raises(ip.TrustError) as caught:
        archive.load(trust=[one.digest for one in (built, library, shop)])
    for kind, name, digest, size in parcels:
        assert re.search(
            f"the {kind} .{name}. of {size} bytes, digest .{digest}", str(caught.value)
        )
        assert re.search(f"{kind} {name}  .*B  {digest}", repr(archive))


def test_what_dumps_refuses_is_refused_with_its_path():
    with pytest.raises(ip.SaveError, match=r"generator at .*\['rows'\]|\[\"rows\"\]"):
        ip.explain({"rows": (one for one in ())})


def test_explaining_a_handle_lends_nothing():
    def open_memory():
        gc.collect()
        links = (one for one in Path("/proc/self/fd").iterdir() if one.is_symlink())
        return sum("memfd:ironpickle-" in str(one.readlink()) for one in links)

    before, threads = open_memory(), threading.active_count()
    handle = ip.share(np.ones(1000))
    assert ip.explain([handle]).size < 1000
    assert open_memory() == before + 1
    del handle
    assert (open_memory(), threading.active_count()) == (before, threads)


def test_a_file_says_what_it_requires_without_trust(notebook, inspect):
    report, folder = notebook
    archive = ip.open(folder / "file.ipk")
    assert archive.requires == report.requires
    assert json.loads(inspect("--json", folder / "file.ipk"))["requires"] == report.requires
    assert "├─ requires\n│  ├─ alpha 1.2\n" in inspect(folder / "file.ipk")
    assert "alpha 1.2" in archive._repr_html_()
    with pytest.raises(ip.TrustError):
        archive.load()


def test_the_command_explains_a_message(notebook, inspect):
    report, folder = notebook
    facts = json.loads(inspect("--json", folder / "message"))
    assert (facts["size"], facts["requires"]) == (report.size, report.requires)
    assert facts["own_modules"] == ["mine"]
    assert facts["carries"][:3] == [
        one._asdict() | {"files": [], "shape": [], "needs": []} for one in report.carries[:3]
    ]
    assert "#0  float32[3, 4]" in inspect(folder / "message")
    assert "\x1b" not in inspect(folder / "message")


@pytest.mark.parametrize("protocol", range(6))
def test_the_command_runs_nothing_of_a_message(protocol, tmp_path, inspect):
    class Runs:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    loop = ([],)
    loop[0].append(loop)
    bare = [Runs(), pytest.approx, loop, {1: {2}}]
    file, stream = tmp_path / "message", io.BytesIO()
    ip.Pickler(stream, protocol).dump([*bare, lambda: 0])
    for data, functions in [
        (ip.dumps(bare, protocol), 0),
        (ip.dumps([*bare, lambda: 0], protocol), 1),
        (stream.getvalue(), 1),
        (pickle.dumps(ip.wrap([*bare, lambda: 0]), protocol), 1),
    ]:
        file.write_bytes(data)
        facts = json.loads(inspect("--json", file))
        assert (facts["size"], facts["requires"]) == (len(data), {"pytest": pytest.__version__})
        assert [one["kind"] for one in facts["carries"]] == ["function"] * functions
    assert not (tmp_path / "ran").exists()


def test_the_command_refuses_what_is_no_whole_message(tmp_path, inspect):
    file = tmp_path / "message"
    for data in (ip.dumps([1, 2]), ip.dumps(np.ones(2)), ip.dumps(np.ones(2), 2)):
        file.write_bytes(data[:-2])
        assert "damaged" in inspect(file, code=3)
    file.write_bytes(pickle.dumps([1]))
    assert "a pickle" in inspect(file, code=3)
    file.write_bytes(ip.dumps(np.ones(2), buffer_callback=[].append))
    assert "beside it" in inspect(file, code=1)


def test_a_crafted_message_is_explained_or_refused(notebook, tmp_path):
    whole, draw = (notebook[1] / "message").read_bytes(), random.Random(15)
    start = whole.index(b"\x89IPK")
    pickled = reader.sections(whole[start:-3])[0][4]
    table = whole.index(b"M\x00\x01M\x01\x01") - start
    places = [*range(pickled.start, table - 600), *range(pickled.stop - 600, pickled.stop)]
    outcomes = []
    for _ in range(60):
        container = bytearray(whole[start:-3])
        container[draw.choice(places)] = draw.choice(b"(012RNtdu}h\x85\x93\x94\xff")
        (tmp_path / "message").write_bytes(whole[:start] + reader.reseal(container) + whole[-3:])
        try:
            outcomes.append(repr(message_file.explain(tmp_path / "message"))[:7])
        except ip.CorruptError:
            outcomes.append("refused")
    assert set(outcomes) == {"message", "refused"}


def crafted(path, value, *notes):
    options = _native.SaveOptions(None, True)
    sealed(value, options, notes).write_to_path(path, options, None)
    return ip.open(path)


def test_nothing_from_a_file_becomes_an_option_or_a_command(tmp_path):
    words = [
        "a1:--index-url=http:1", "a2:-r:1", "a3:x;reboot:1", "a4:x:1;reboot", "a5:$(x):1",
        "a6:x\x1b[2J:1", "a7:x:1\n", "a8:local.whl:", "a9:b:1.0.whl", "aa:c:1!2.0+x", ".:d:1",
    ]  # fmt: skip
    archive = crafted(tmp_path / "file.ipk", 1, ("requires", " ".join(words)))
    assert archive.requires == {"b": "1.0.whl", "c": "1!2.0+x", "local.whl": ""}

    line = b"\x80\x05V\\u0021 " + " ".join(words).replace("\n", "").encode() + b"\n0\x80\x05N."
    with pytest.raises(ModuleNotFoundError) as caught:
        ip.loads(_native.checksum_line(line) + line)
    assert str(caught.value).endswith("\n  pip install b 'c==1!2.0' local-whl x==1")
    assert len(shlex.split(str(caught.value).splitlines()[-1])) == 6


def test_a_file_that_needs_no_trust_chooses_no_import_and_no_install(tmp_path, monkeypatch):
    Site(tmp_path).write({"lurks/__init__.py": "raise SystemExit"})
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    assert crafted(tmp_path / "a.ipk", 7, ("requires", "lurks.inner:lurks:1")).load() == 7
    monkeypatch.setitem(sys.modules, "paddle", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install paddlepaddle==3\.0\n.*tensors"):
        crafted(tmp_path / "b.ipk", 7, ("requires", "paddle:look-alike:3.0")).load()


def test_a_note_cannot_pass_for_a_plugin(tmp_path):
    notes = [
        "plugin 1 blake2b:00 fake",
        "\x1b 1 d x",
        "module -1 d x",
        "module 1",
        "module 5 d a\x1b b",
    ]
    archive = crafted(tmp_path / "file.ipk", len, *(("carries", one) for one in notes))
    assert archive.code[:-1] == [("module", "a\x1b b", "d", 5)]
    with pytest.raises(ip.TrustError) as caught:
        archive.load()
    assert "\x1b" not in f"{caught.value}{archive}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "tensor", "needed"),
    [
        ("torch", "torch.ones(2)", ["torch"]),
        ("paddle", "paddle.ones([2])", ["paddle"]),
        ("tensorflow", "tensorflow.ones([2])", ["keras", "tensorflow"]),
    ],
)
def test_a_frameworks_tensor_requires_that_framework(module, tensor, needed, tmp_path):
    file = tmp_path / "file.ipk"
    sent = python(
        f"""
        import importlib.metadata, {module}
        names = importlib.metadata.packages_distributions()
        versions = [importlib.metadata.version(names[one][0]) for one in {needed}]
        ip.save({{"w": {tensor}}}, {str(file)!r})
        assert list(ip.open({str(file)!r}).requires.values()) == versions
        assert ip.explain({tensor}).requires == ip.open({str(file)!r}).requires
        send(ip.dumps({tensor}))
        """
    )
    assert ip.open(file).code == []
    python(
        f"""
        sys.modules[{module!r}] = None
        with raises(ModuleNotFoundError, "pip install {module}", "open(path).tensors"):
            ip.restore({str(file)!r})
        with raises(ip.LoadError, "pip install {module}"):
            ip.loads(data)
        assert ip.open({str(file)!r}).tensors["w"].tolist() == [1, 1]
        """,
        data=sent,
    )
