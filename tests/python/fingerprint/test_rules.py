"""What is refused, how libraries and native objects count, and what it costs."""

import importlib
import json
import sys
import types

import numpy as np
import pytest
from fingerprint_cases import DATA, DATA_DIGEST
from processes import python

import ironpickle as ip


def test_plain_data_keeps_its_fingerprint_in_every_release():
    assert ip.fingerprint(eval(DATA, {"np": np})) == DATA_DIGEST


def in_script(source):
    scope = {"__name__": "__main__"}
    exec(source, scope)
    return scope["f"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def f(name): return globals()[name]", "looks its globals up"),
        ("def f(text): return eval(text)", "looks its globals up"),
        ("run = eval\ndef f(text): return run(text)", "looks its globals up"),
        ("import builtins\ndef f(text): return builtins.eval(text)", "looks its globals up"),
        (
            "from importlib import import_module as get\ndef f(): return get('a')",
            "name of a module",
        ),
        ("def f(): return get_ipython().user_ns['rate']", "looks its globals up"),
        ("import sys as s\ndef f(): return s.modules['a']", "name of a module"),
        ("import runpy\ndef f(): return runpy.run_module('a')", "name of a module"),
        ("def f(base): return base.__subclasses__()", "for its subclasses"),
        ("import sys\ndef f(name): return getattr(sys.modules[__name__], name)", "globals up"),
        ("import importlib\ndef f(name): return importlib.import_module(name)", "name of a module"),
        (
            "def f():\n import sys\n sys.path.append('x')\n import not_yet",
            "Import the module first",
        ),
        ("def f():\n import broken", "your module 'broken'.*ZeroDivisionError"),
        ("rows = (x for x in 'a')\ndef f(): return rows", r'generator at .*__globals__\["rows"\]'),
    ],
)
def test_code_that_hides_what_it_uses_is_refused(source, words, tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("1 / 0")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ip.SaveError, match=words):
        ip.fingerprint({"step": in_script(source)})


def test_a_value_may_be_deep_and_hold_one_part_very_often():
    def nested(last):
        for _ in range(3000):
            last = [last, (last, last)]
        return last

    assert ip.fingerprint(nested(0)) == ip.fingerprint(nested(0)) != ip.fingerprint(nested(1))


def ring_of(size):
    nodes = [lambda: None for _ in range(size)]
    for one, following in zip(nodes, [*nodes[1:], nodes[0]], strict=True):
        one.links = {following}
    return set(nodes)


def module_of(size):
    module = types.ModuleType("made")
    exec("\n".join(f"def f{n}(): return globals()" for n in range(size)), vars(module))
    return module


@pytest.mark.parametrize("make", [ring_of, module_of, lambda n: {object() for _ in range(n)}])
def test_the_work_grows_with_the_value(make):
    def calls_for(value):
        calls = []
        sys.setprofile(lambda *event: calls.append(None))
        try:
            ip.fingerprint(value)
        finally:
            sys.setprofile(None)
        return len(calls)

    ip.fingerprint(make(2))
    assert calls_for(make(200)) < 12 * calls_for(make(20))


def install(folder, name, version, requires=(), text="def f(): pass", is_local=False):
    metadata = folder / f"{name}-{version}.dist-info"
    metadata.mkdir(parents=True)
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {it}" for it in requires)]
    (metadata / "METADATA").write_text("\n".join(lines))
    (metadata / "RECORD").write_text(f"{name}.py,sha256={text.encode().hex()},1\n")
    (folder / f"{name}.py").write_text(text)
    if is_local:
        (metadata / "direct_url.json").write_text(f'{{"url": "file://{folder}"}}')


def test_a_library_counts_by_its_version_and_those_that_it_needs(tmp_path, monkeypatch):
    def with_installed(top="1", below="1", extra="1", **options):
        folder = tmp_path / str(len(list(tmp_path.iterdir()))) / "site-packages"
        install(folder, "top", top, ["Below>=1", "absent", "tool; extra == 'dev'"], **options)
        install(folder, "below", below, ["top"])
        install(folder, "tool", extra)
        with monkeypatch.context() as patch:
            patch.syspath_prepend(folder)
            importer = in_script("def f(): import top")
            before = ip.fingerprint(importer)
            found = ip.fingerprint(importlib.import_module("top").f)
            assert ip.fingerprint(importer) == before
            del sys.modules["top"]
        return before, found

    first = with_installed()
    assert with_installed(extra="2") == first
    local = [with_installed(is_local=True, text=f"def f(): return {n}") for n in (1, 1, 2)]
    assert local[0] == local[1]
    changed = first, with_installed(top="2"), with_installed(below="2"), *local[1:]
    assert len({one for pair in changed for one in pair}) == 10


NATIVE = """
import json
kit = ip.load_plugin("libkit.so")
import shapes

class Twice(kit.Square):
    def forward(self, x): return 2 * super().forward(x)

def value(side=2, weight=0, note=1, factor=2, legacy=1, is_shared=True, is_member=True, bound=1):
    square, group, values = Twice(side), kit.Group(), kit.Values()
    square.weight, square.note = np.array([1.0, weight]), note
    group.members = [square]
    square.parent = group if is_member else None
    values.scale_by(factor), values.set_legacy(legacy)
    values.shared, values.also_shared = [1], [1]
    if is_shared: values.share()
    return group, values, shapes.Square(bound), shapes

changes = "side weight note factor legacy is_shared is_member bound".split()
values = [value(), *(value(**{name: 0 if name != "weight" else 1}) for name in changes)]
assert ip.fingerprint(ip.loads(ip.dumps(values[0]))) == ip.fingerprint(values[0])
send(json.dumps(list(map(ip.fingerprint, values))).encode())
"""


def test_native_objects_count_with_all_their_fields(kit_file, shapes_file):
    first, second = (
        python(NATIVE, files=[kit_file, shapes_file], env={"PYTHONHASHSEED": one}) for one in (1, 2)
    )
    assert first == second
    assert len(set(json.loads(first))) == 9
