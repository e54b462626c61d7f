"""Compile errors are short, and are at the user's own lines."""

import re
import tempfile

import pytest
from toolchain import Toolchain

import ironpickle as ip

MISTAKES = """\
#include <algorithm>
struct Point { int x; };
int scaled(int value, int factor);
void print(Point point) { std::cout << point; }
int call() { return scaled(1); }
void order(std::vector<Point>& points) { std::sort(points.begin(), points.end()); }
"""
OTHER = {"g++": "clang++", "clang++": "g++"}[Toolchain().compiler]


def error_of(source):
    with pytest.raises(ip.Error) as raised:
        ip.compile_plugin(source)
    return str(raised.value)


@pytest.mark.parametrize("compiler", [None, pytest.param(OTHER, marks=pytest.mark.slow)])
def test_each_error_has_its_own_line_and_no_candidates_or_frames_of_a_library(
    compiler, monkeypatch
):
    if compiler:
        monkeypatch.setenv("CXX", compiler)
    message = error_of(MISTAKES)
    assert re.findall(r"source.cpp:(\d+):(?:\d+:)? error", message) == ["4", "5", "6"], message
    for number in 3, 4, 5, 6:
        assert f"{number} | {MISTAKES.splitlines()[number - 1]}" in message
    assert "/include/" not in message
    assert len(message.splitlines()) < 20, message


def test_only_the_first_errors_are_shown():
    message = error_of("".join(f"int a{n} = missing{n};\n" for n in range(9)))
    assert message.count("error:") == 3
    assert message.endswith("and 6 more")


def test_the_linkers_error_is_kept():
    with pytest.raises(ip.Error, match="cannot find -labsent"):
        ip.compile_plugin("", flags=["-labsent"])


@pytest.mark.parametrize("rest", ["", "int f(A a) { return a.y + ip::dumps(a).size(); }"])
def test_a_last_member_without_its_semicolon_is_told_so(rest):
    message = error_of("struct A {\n  double factor = 1\n};\n" + rest)
    assert re.search(r"source.cpp:2:\d+: error: expected .;.", message), message
    assert "cannot save" not in message


@pytest.mark.parametrize("compiler", [None, pytest.param(OTHER, marks=pytest.mark.slow)])
def test_an_error_after_a_class_has_its_line_whatever_the_temporary_folder_is_called(
    compiler, monkeypatch, tmp_path
):
    if compiler:
        monkeypatch.setenv("CXX", compiler)
    folder = tmp_path / 'José "數據"'
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    message = error_of("struct Point { int x; };\nint get(Point point) { return point.y; }")
    assert re.search(r"(?m)^source.cpp:2:\d+: error", message), message
    assert "2 | int get(Point point)" in message
    assert tmp_path.name not in message


def test_a_temporary_folder_that_looks_like_a_trigraph_draws_no_warning(monkeypatch, tmp_path):
    (folder := tmp_path / "what??").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    assert ip.compile_plugin("int one() { return 1; }").one() == 1


@pytest.mark.slow
def test_clang_reads_a_prelude_in_a_temporary_folder_with_quotes(monkeypatch, tmp_path):
    (folder := tmp_path / 'a "b"??').mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("CXX", "clang++")
    assert ip.compile_plugin("int two() { return 2; }", flags=["-O0"]).two() == 2
