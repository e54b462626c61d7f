"""What a cell takes from earlier ones when names are defined again, and what it is refused."""

import os
from pathlib import Path

import pytest

import ironpickle as ip
from ironpickle._compiled.cells import options
from ironpickle._compiled.cells.definitions import Cell
from ironpickle._compiled.cells.notebook import Notebook


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notebook, labels = Notebook(), iter(range(1, 99))
    return lambda source, *flags: notebook.run(source, f"In[{next(labels)}]", list(flags), [])


def value_of(run, expression, before=""):
    source = f"{before}\nint value() {{ return {expression}; }}"
    return run(source).exports()["value"]()


EARLIER = """
#define LIMIT 4
int count = 0, weight = 1;
namespace geo { struct Point { int x, weight; }; int size(Point); }
enum Colour { red, green };
using Row = std::vector<int>;
template <class T> concept Small = sizeof(T) < 4;
"""


@pytest.mark.parametrize(
    ("source", "used"),
    [
        ("int f(int count) { return count; }", []),
        ("int f() { for (auto [count, red] : g()) h(count, red); }", []),
        ("struct S { int f() { return count; } int count; };", []),
        ("struct S { int f(); int count; }; int S::f() { return count; }", []),
        ("template <class Row> Row f(Row r) { return r.count + std::size(r); }", []),
        ('// count\nauto text = R"(count "Row")";', []),
        ("int count = 1; int f() { return count; }", []),
        ('struct S { int a; }; IRONPICKLE_TYPE(S, "count", field("red", &S::a));', []),
        ("int f() { { int count; } return count; }", ["count"]),
        ("int f(int count) { return ::count; }", ["count"]),
        ("struct S : geo::Point { int f() { return weight; } };", ["geo::Point"]),
        ("using namespace geo; Point p{green};", ["geo::Point", "green"]),
        ("#define MORE (LIMIT + 1)\nvoid f(Small auto, Row);", ["LIMIT", "Row", "Small"]),
        ("#if LIMIT > 2\nint a;\n#endif", ["LIMIT"]),
        ("std::vector<int> cells(count);", ["count"]),
    ],
)
def test_a_cell_uses_only_the_names_that_it_does_not_declare_itself(source, used):
    earlier = Cell(EARLIER, "In[1]", {})
    assert sorted(Cell(source, "In[2]", dict.fromkeys(earlier.defined, earlier)).uses) == used


def test_a_cell_that_uses_no_other_is_compiled_once_and_alone(run, compilations):
    run("#include <deque>\nint count = 3;")
    compilations.clear()
    assert value_of(run, "count", "constexpr int count = 4;") == 4
    (command,) = compilations
    assert not any("earlier" in word or "cell-" in word for word in command)


def test_a_cell_gets_an_earlier_ones_header_only_for_a_name_that_it_lacks(run, tmp_path):
    (tmp_path / "wanted.hpp").write_text("constexpr int wanted = 2;")
    (tmp_path / "other.hpp").write_text("constexpr int other = 3;")
    run('#include "wanted.hpp"\n#include "other.hpp"')
    assert run("int a = wanted;").imports == ['#include "wanted.hpp"']


def test_the_latest_definition_wins_and_earlier_code_keeps_its_own(run):
    run(
        "#define BASE 10\nconstexpr int n = 3;\nint zähler = 1;\n"
        "constexpr int twice(int x) { return 2 * x; }\nint counted() { return zähler; }\n"
        "struct Grid { static inline int n = 0; int cells = twice(::n) + BASE; };\n"
        "int made = ++Grid::n;"
    )
    run("Grid operator+(Grid a, Grid b) { return {a.cells + b.cells}; }")
    again = "#define BASE 1000\nconstexpr int n = 5;\nint zähler = 7;\nusing twice = int;"
    assert (
        value_of(run, "BASE * n + 100 * zähler + (Grid() + Grid()).cells + Grid::n", again) == 5733
    )
    with pytest.raises(ip.Error, match=r"use counted here: In\[1\] compiled it with the zähler"):
        value_of(run, "zähler + counted()")


def test_a_header_may_define_what_an_earlier_cell_has_too(run, tmp_path):
    (tmp_path / "own.hpp").write_text("struct Item { int n = 2; };")
    run("struct Item { int n = 1; };")
    assert value_of(run, "Item().n", '#include "own.hpp"') == 2


def test_a_variable_that_cannot_be_shared_is_refused_by_name(run, tmp_path):
    (tmp_path / "own.hpp").write_text(
        "inline int& hits() { static int total; return total; }\n"
        "IRONPICKLE_API inline int misses = 0;"
    )
    first = run(
        '#include "own.hpp"\nnamespace { int hidden; }\nint hide() { return ++hidden; }\n'
        "int hit() { return ++hits(); }\nint miss() { return ++misses; }\n"
        "int both() { return hit() + miss(); }"
    )
    first.exports()["both"]()
    assert value_of(run, "miss()") == 2
    for call, name in ("hide()", "hidden"), ("hit()", "total"):
        with pytest.raises(ip.Error, match=f"a second copy of its variable {name}"):
            value_of(run, call)
    (tmp_path / "own.hpp").write_text("")
    with pytest.raises(ip.Error, match=r"own\.hpp has changed since it was compiled"):
        value_of(run, "miss()")


def test_two_cells_cannot_each_make_the_static_of_one_instance(run):
    run("template <class T> int next() { static int last; return ++last; }")
    assert value_of(run, "next<int>()") == 1
    with pytest.raises(ip.Error, match=r"second copy of its static last, which In\[2\] has made"):
        run("int other() { return next<int>(); }")


def test_a_cell_whose_types_depend_on_the_cpu_is_used_only_with_the_same_options(run):
    run("#ifdef __SSE4_2__\nusing Lanes = float[4];\n#else\nusing Lanes = float[2];\n#endif")
    with pytest.raises(ip.Error, match=r"it uses __SSE4_2__.*same -m and --build"):
        run("int size() { return sizeof(Lanes); }", "-msse4.2")


def test_a_cell_inherits_the_flags_of_those_that_it_uses(run, tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "include/five.hpp").write_text("constexpr int five = 5;")
    source = "#include <five.hpp>\n#ifndef N\n#define N 1\n#endif\nconstexpr int f = N * five;"
    first = run(source, "-Iinclude")
    # The cache may go at any time.
    assert not any(path.startswith(os.environ["XDG_CACHE_HOME"]) for path in first.build.stamps)
    for file in Path(os.environ["XDG_CACHE_HOME"]).glob("ironpickle/c*.so"):
        file.unlink()
    assert value_of(run, "f + five") == 10
    with pytest.raises(ip.Error, match="with the macro N not defined, and here that is 2"):
        options.inherited(["-DN=2"], [first])
