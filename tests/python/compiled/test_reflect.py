"""A sample of IRONPICKLE_REFLECT, for whichever compiler this is. tests/matrix has the rest."""

import subprocess

from doc_examples import run_cells, write_sources
from toolchain import IRONPICKLE, REFLECTION, ROOT, Toolchain

PAGE = ROOT / "docs/reflect.md"


def compiled(source, *flags):
    command = [Toolchain().compiler, *flags, "-fsyntax-only", IRONPICKLE[0], "-xc++", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def test_the_example_runs_or_the_compiler_is_told_what_it_lacks(tmp_path):
    if compiled("static_assert(__cpp_impl_reflection);", *REFLECTION).returncode == 0:
        (name,) = write_sources(PAGE, tmp_path)
        plugin = tmp_path / "built/libshop.so"
        Toolchain().library(plugin, tmp_path / name, *REFLECTION, *IRONPICKLE)
        run_cells(PAGE, files=[plugin])
    source = "#include <ironpickle/found/reflection.hpp>\nstruct A {};\nIRONPICKLE_REFLECT(A);"
    errors = compiled(source, "-std=c++20").stderr
    assert errors.count("error:") == 1
    assert "g++ 16 or later and -std=c++26 -freflection" in errors
