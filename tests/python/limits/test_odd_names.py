"""A name stays text, whatever it holds."""

import numpy as np
import pytest
from processes import python

import ironpickle as ip

RED = "\x1b[31m"


def said(call):
    with pytest.raises((ip.Error, TypeError, ValueError, AttributeError)) as raised:
        call()
    return "\n".join([str(raised.value), *getattr(raised.value, "__notes__", ())])


def assert_escaped(*texts):
    assert [text for text in texts if RED in text or r"\x1b[31m" not in text] == []


def test_declared_names_reach_no_terminal(bounds_file):
    plugin = ip.load_plugin(bounds_file)
    part = vars(plugin)["Größe"]
    assert_escaped(
        part.__doc__,
        vars(part)[f"grow{RED}"].__doc__,
        repr(plugin),
        repr(ip.types()),
        said(lambda: setattr(plugin.Box(), "part", 3)),
        said(lambda: setattr(part(1), f"size{RED}", 3)),
        said(lambda: getattr(part(1), f"grow{RED}")()),
        said(lambda: type("Sub", (part,), {f"size{RED}": 1})),
        said(lambda: plugin.Attempts().create(f"red{RED}.Größe")),
    )


def test_keys_and_attributes_reach_no_terminal(tmp_path):
    class Faulty:
        def __reduce__(self):
            raise ValueError

    path, generator = tmp_path / "model.ipk", (one for one in ())
    ip.save({RED: np.ones(2)}, path)
    holder = type(RED, (), {})()
    setattr(holder, RED, generator)
    assert_escaped(
        said(lambda: ip.load_parameters({f"{RED}other": np.ones(2)}, path)),
        said(lambda: ip.load_parameters({RED: np.ones(3)}, path)),
        said(lambda: ip.dumps({RED: generator})),
        said(lambda: ip.dumps({RED: Faulty()})),
        said(lambda: ip.dumps(holder)),
        said(lambda: ip.load_plugin(tmp_path / RED)),
    )


def test_the_path_of_a_refusal_is_python_that_leads_to_its_cause():
    model = {'a"b\\n\nc\u202e': {"Größe": (one for one in ())}}
    path = said(lambda: ip.dumps(model)).partition(" at ")[2].partition(": ")[0]
    assert path == r'model["a\"b\\n\nc\u202e"]["Größe"]'
    assert type(eval(path)).__name__ == "generator"


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("Größe 模型", "Größe 模型"),
        ("a\u202eb\x9bc\nd", r"a\u202eb\x9bc\x0ad"),
        ("a\udcff\udce2\udc82", r"a\xff\xe2\x82"),
    ],
)
def test_an_error_from_cpp_shows_letters_and_escapes_the_rest(name, shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert f"{shown}'" in said(lambda: ip.open(name))


@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++", marks=pytest.mark.slow)])
def test_a_plugin_keeps_any_name(compiler, monkeypatch):
    monkeypatch.setenv("CXX", compiler)
    written = ip.compile_plugin(r'IRONPICKLE_PLUGIN("a\"b\\t" "\n\u00f6%s");')
    given = ip.compile_plugin("", name='");\\ ö\n1')
    taken = ip.compile_plugin("struct Größe { int n = 1; }; IRONPICKLE_FIELDS(Größe, n);")
    python(
        r"""
        *plugins, size = ip.loads(data)
        names = ['a"b\\t\nö%s', '");\\ ö\n1', "Größe"]
        assert all(repr(name) in repr(one) for name, one in zip(names, plugins, strict=True))
        assert (type(size).__name__, size.n) == ("Größe", 2)
        """,
        data=ip.dumps([written, given, taken, vars(taken)["Größe"](2)]),
    )
