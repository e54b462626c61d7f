"""Runs every example in the README and the docs.

A page's C++ and CMake blocks are files, named in their first line. Each is built, by the page's
CMake block if it has one, and each program is run. Then its Python blocks run as notebook cells.
"""

import os
import re

import pytest
from doc_examples import blocks_in, run_cells, write_sources
from processes import output_of
from releases import build_with_cmake
from toolchain import IRONPICKLE, PREFIX, PYTHON, ROOT, Toolchain
from version_sets import VERSIONS

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def build(page, folder):
    """Returns the folder of what was built, and the programs in it."""
    sources = write_sources(page, folder)
    programs = [
        name.removesuffix(".cpp") for name, source in sources.items() if "int main(" in source
    ]
    built = folder / "built"
    built.mkdir()
    if project := blocks_in(page, "cmake"):
        (folder / "CMakeLists.txt").write_text(project[0])
        return build_with_cmake(folder, built, f"-DCMAKE_PREFIX_PATH={PREFIX}"), programs
    linked = [*IRONPICKLE, f"-Wl,-rpath,{PREFIX}/lib"]
    for name, source in sources.items():
        stem = name.removesuffix(".cpp")
        if stem in programs:
            Toolchain().run(built / stem, folder / name, *linked)
        else:
            library = f"{stem}.so" if "PYBIND11_MODULE" in source else f"lib{stem}.so"
            Toolchain().library(built / library, folder / name, *PYTHON, *linked)
    return built, programs


def needs_a_framework(page):
    return any(re.search("import (torch|paddle|jax)", block) for block in blocks_in(page, "python"))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=pytest.mark.slow if needs_a_framework(page) else ())
        for page in PAGES
        # test_reflect.py runs the page that needs C++26.
        if blocks_in(page, "(?:cpp|python)") and page.name != "reflect.md"
    ],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path):
    built, programs = build(page, tmp_path)
    for program in programs:
        output_of([built / program], files=[built])
    # The pages share a precompiled header.
    run_cells(page, files=[built], env={"XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"]})


def test_the_table_of_versions_is_what_the_matrix_runs():
    rows = re.findall(r"(?m)^\| (\S+) \| (\d.*) \|$", (ROOT / "docs/versions.md").read_text())
    assert {name: tuple(cells.split(" | ")) for name, cells in rows} == VERSIONS


def test_the_architecture_names_files_and_functions_that_exist():
    text = (ROOT / "docs/architecture.md").read_text()
    places = ["", "include/ironpickle", "bindings/native", "bindings/ironpickle"]
    named = re.findall(r"(?:`(?:\w+::)?(\w+)` in )?`([\w/]+(?:/|\.py|\.[ch]pp))`", text)
    assert len(named) > 80
    for name, path in named:
        found = [ROOT / place / path for place in places if (ROOT / place / path).exists()]
        assert found, path
        assert not name or re.search(rf"\b{name}\b", found[0].read_text()), (name, path)
