"""Each way in docs/install.md to use the library from C++, with no Python."""

import os
import re

import pytest
from doc_examples import blocks_in, write_sources
from processes import output_of
from releases import build_with_cmake, check
from toolchain import ROOT
from working_tree import commit_working_tree

PAGE = ROOT / "docs/install.md"
# None of this may break the library's build, or a file that includes its headers.
STRICT = [
    "-DCMAKE_CXX_FLAGS=-Wall -Wconversion -Wsign-conversion -Wuseless-cast -Werror=switch-enum",
    "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON",
    "-DCMAKE_CXX_VISIBILITY_PRESET=hidden",
    "-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON",
]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """It has been moved, and its build folder is gone."""
    folder = tmp_path_factory.mktemp("installed")
    built = build_with_cmake(ROOT, folder / "built", "-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON")
    check("cmake", "--install", built, "--prefix", folder / "first")
    check("rm", "-r", built)
    return (folder / "first").rename(folder / "moved")


def build_and_run(way, folder, *definitions):
    [lines] = [block for block in blocks_in(PAGE, "cmake") if way in block]
    [project] = blocks_in(ROOT / "docs/plugins.md", "cmake")
    write_sources(ROOT / "docs/plugins.md", folder)
    (folder / "CMakeLists.txt").write_text(re.sub(r"find_package.*\n", lambda _: lines, project))
    built = build_with_cmake(folder, folder / "built", *STRICT, *definitions)
    output_of([built / "host"], files=[built / "libdemo.so"])


def test_find_package(installed, tmp_path):
    build_and_run("find_package", tmp_path, f"-DCMAKE_PREFIX_PATH={installed}")


def test_add_subdirectory(tmp_path):
    (tmp_path / "ironpickle").symlink_to(ROOT)
    build_and_run("add_subdirectory", tmp_path)


def test_fetch_content(tmp_path):
    repository = tmp_path / "ironpickle.git"
    commit = commit_working_tree(repository)
    build_and_run("FetchContent", tmp_path, f"-Durl={repository.as_uri()}", f"-Dcommit={commit}")


def test_pkg_config(installed, tmp_path):
    write_sources(ROOT / "docs/plugins.md", tmp_path)
    [folder] = installed.glob("lib*/pkgconfig")
    [commands] = blocks_in(PAGE, "sh")
    check("sh", "-ec", commands, cwd=tmp_path, env=os.environ | {"PKG_CONFIG_PATH": str(folder)})
    output_of([tmp_path / "host"], files=[tmp_path / "libdemo.so"])
