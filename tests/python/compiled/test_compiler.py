"""`compile_plugin`, `%%cpp`, and what the compiler says about a wrong declaration."""

import platform
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from processes import python

import ironpickle as ip

SCALE = """\
struct Scale : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override {
    ip::Tensor y = x.clone();
    for (double& value : y.values<double>()) value *= FACTOR * gain;
    return y;
  }
  double gain = 1;
};
IRONPICKLE_TYPE(Scale, "cell.Scale", base<ip::Layer>(), field("gain", &Scale::gain));
"""


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_small_plugin_compiles_once_and_adds_under_100_kb(compilations, monkeypatch, compiler):
    monkeypatch.setenv("CXX", compiler)
    source = SCALE.replace("FACTOR", "2")
    assert ip.compile_plugin(source) is ip.compile_plugin(source)
    data = ip.dumps(ip.compile_plugin(source).Scale(gain=3))
    assert len(compilations) == 1
    assert len(data) < 100_000
    python("assert ip.loads(data)(1.0) == 6", data=data)


def test_an_edited_header_compiles_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for factor in (3, 40):
        (tmp_path / "my factor.hpp").write_text(f"#define FACTOR {factor}")
        assert ip.compile_plugin('#include "my factor.hpp"\n' + SCALE).Scale()(1.0) == factor


def test_source_with_a_byte_order_mark_and_windows_line_ends_compiles():
    source = (
        '\ufeff// IRONPICKLE_PLUGIN("comment")\n' + SCALE.replace("FACTOR", "5") + "// no newline"
    )
    assert ip.compile_plugin(source.replace("\n", "\r\n"), name="windows").Scale()(1.0) == 5


def test_the_prelude_is_precompiled(compilations):
    ip.compile_plugin("int precompiled() { return 1; }")
    [command] = compilations
    assert Path(command[command.index("-include") + 1] + ".gch").is_file()


def test_the_compiler_of_pythons_conda_environment_comes_before_the_path(tmp_path, monkeypatch):
    (tmp_path / "conda-meta").mkdir()
    compiler = tmp_path / f"bin/{platform.machine()}-conda-linux-gnu-c++"
    compiler.parent.mkdir()
    compiler.write_text('#!/bin/sh\necho "conda\'s: did you mean -std=c++2a?" >&2; exit 1')
    compiler.chmod(0o755)
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    with pytest.raises(ip.Error, match=r"conda's: .*\nIt is too old. Install g\+\+ 12"):
        ip.compile_plugin(SCALE)


def test_misuse_is_explained(monkeypatch):
    with pytest.raises(TypeError, match="read_text"):
        ip.compile_plugin("plugin.cpp")
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(ip.Error, match="apt-get install g"):
        ip.compile_plugin(SCALE)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            "struct S { std::vector<int*> raw; }; IRONPICKLE_FIELDS(S, raw);",
            ["&S::raw", "cannot save the type of this Field"],
        ),
        (
            "struct S { const int size = 0; }; IRONPICKLE_FIELDS(S, size);",
            ["&S::size", "construct_from"],
        ),
        (
            "auto f(int k) { ip::closure([k](int x) { return k * x; }); }",
            ["cannot save a capture", "bind it"],
        ),
        (SCALE.replace("FACTOR", "1").replace("base<ip::Layer>(), ", ""), ["needs base<...>()"]),
    ],
)
def test_a_wrong_declaration_is_one_short_error(source, words):
    with pytest.raises(ip.Error) as raised:
        ip.compile_plugin(source)
    message = str(raised.value)
    assert all(word in message for word in words), message
    assert message.count("error:") == 1, message
    assert len(message.splitlines()) < 25, message


def test_cells_in_a_real_kernel():
    cells = [
        "%load_ext ironpickle",
        "%%cpp\n" + SCALE.replace("FACTOR", "2"),
        "old = Scale()",
        "%%cpp -DFACTOR=3\n" + SCALE,
        "import ironpickle as ip\n"
        "both = ip.loads(ip.dumps([old, Scale()]))\n"
        "print([float(one(1.0)) for one in both], isinstance(old, Scale))",
        "%%cpp\nint fine = 1;\nint broken = missing_name;",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.execute(notebook, allow_errors=True, kernel_name="python3")
    outputs = [cell.outputs for cell in notebook.cells]
    assert outputs[:3] == [[]] * 3
    assert outputs[3][0].text.startswith("old holds earlier C++ code")
    assert outputs[4][0].text == "[2.0, 3.0] False\n"
    error = "\n".join(outputs[5][0].traceback)
    assert "cell:3:" in error
    assert "int broken = missing_name;" in error
