"""What cereal's users need from the compiler and the linker. tests/cpp has the rest."""

import subprocess

import pytest
from processes import output_of
from toolchain import IRONPICKLE, PREFIX, Toolchain


@pytest.mark.parametrize(
    "compiler", ["g++", pytest.param("clang++", marks=pytest.mark.slow)], ids=str
)
def test_a_cereal_function_may_be_instantiated_in_a_library(compiler, tmp_path):
    toolchain = Toolchain(compiler)
    toolchain.library(tmp_path / "libwidget.so", "widget.cpp", *IRONPICKLE)
    links = [f"-L{tmp_path}", "-lwidget", f"-Wl,-rpath,{tmp_path}:{PREFIX}/lib"]
    host = toolchain.run(tmp_path / "host", "widget.cpp", "-DHOST", *links, *IRONPICKLE)
    message = output_of([host, "save", "clock"])
    assert output_of([host, "load"], data=message) == b"clock dark3"


def test_a_call_of_get_user_data_that_cannot_see_ours_does_not_compile():
    source = """
    #define CEREAL_FUTURE_EXPERIMENTAL
    #include <cereal/cereal.hpp>
    #include <cereal/archives/adapters.hpp>
    template <class Archive>
    int read(Archive& archive) { return cereal::get_user_data<int>(archive); }

    #include <ironpickle/ironpickle.hpp>
    template int read(ironpickle::InputArchive&);
    """
    command = ["g++", "-std=c++20", "-fsyntax-only", IRONPICKLE[0], "-xc++", "-"]
    errors = subprocess.run(command, input=source, capture_output=True, text=True).stderr
    assert errors.count("error") == 1, errors
    assert "include ironpickle.hpp before the code that calls cereal::get_user_data" in errors
