"""The library, a plugin and a host that one project builds for another standard library."""

import subprocess

import pytest
from processes import output_of
from releases import build_with_cmake, check
from toolchain import ROOT, Toolchain

# The definition reaches the library in a way that is not known when the project is configured.
PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(together LANGUAGES CXX)
add_subdirectory({ROOT} ironpickle)
target_compile_definitions(ironpickle PUBLIC $<1:${{DEFINITION}}>)
add_subdirectory({ROOT}/examples examples)
"""


@pytest.mark.parametrize("definition", ["_GLIBCXX_DEBUG", "_GLIBCXX_USE_CXX11_ABI=0"])
def test_they_work_together_and_the_installation_refuses_a_file_without_it(tmp_path, definition):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    built = build_with_cmake(
        tmp_path, tmp_path / "built", f"-DDEFINITION={definition}", targets=["courier", "layers"]
    )
    courier, plugin = built / "examples/courier", built / "examples/liblayers.so"
    sent = output_of([courier, "send-model", plugin, tmp_path / "message"])
    digest, output = sent.decode().split("\n", 1)
    assert output_of([courier, "run-model", tmp_path / "message", digest]).decode() == output

    check("cmake", "--install", built / "ironpickle", "--prefix", tmp_path / "prefix")
    header = tmp_path / "prefix/include/ironpickle/reflect/build_flags.hpp"
    command = [Toolchain().compiler, "-std=c++20", "-fsyntax-only", f"-I{header.parents[2]}"]
    command += ["-include", header, "-xc++", "/dev/null"]
    check(*command, f"-D{definition}")
    refusal = subprocess.run(command, capture_output=True, text=True).stderr
    assert f"ironpickle was built with {definition}" in refusal
