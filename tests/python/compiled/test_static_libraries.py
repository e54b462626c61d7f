"""Nothing calls a declaration, so a linker leaves out those of a static library."""

import os

import pytest
from processes import python
from releases import build_with_cmake, check
from toolchain import IRONPICKLE, PREFIX, Toolchain

import ironpickle as ip

DECLARATION = """
#include <ironpickle/ironpickle.hpp>
namespace {
struct Task { int id = 7; };
}
IRONPICKLE_FIELDS(Task, id);
"""
MANIFEST = '#include <ironpickle/plugins/plugin.hpp>\nIRONPICKLE_PLUGIN("tasks");\n'

# The two files that take long to compile are built once, and put in many libraries.
PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(tasks LANGUAGES CXX)
find_package(ironpickle REQUIRED)

function(add_types name)
  add_library(${name} STATIC ${PARTS}/types.o ${CMAKE_SOURCE_DIR}/empty.cpp)
  target_link_libraries(${name} PRIVATE ironpickle::ironpickle)
endfunction()
macro(add_plugin name)
  ironpickle_add_plugin(${name} ${PARTS}/manifest.o ${CMAKE_SOURCE_DIR}/empty.cpp)
  if(${ARGC} GREATER 1)
    target_link_libraries(${name} PRIVATE ${ARGN})
  endif()
endmacro()

add_types(types)
add_library(tasks::types ALIAS types)
add_library(other STATIC unlinkable.cpp used.cpp)
add_plugin(direct types other)
target_sources(direct PRIVATE user.cpp)

add_library(middle STATIC empty.cpp)
target_link_libraries(middle PRIVATE tasks::types)
target_link_libraries(types PRIVATE middle)
add_plugin(repeated types middle)

add_plugin(by_path ${PARTS}/libtypes.a)
add_plugin(by_flags -Wl,--whole-archive types -Wl,--no-whole-archive)
add_types(single)
set_property(TARGET single PROPERTY POSITION_INDEPENDENT_CODE ON)
add_plugin(by_feature "$<LINK_LIBRARY:WHOLE_ARCHIVE,single>")

add_plugin(declined single)
set_property(TARGET declined PROPERTY LINK_LIBRARY_OVERRIDE_single DEFAULT)

add_subdirectory(inner)
add_types(later)
target_link_libraries(from_outside PRIVATE later)
"""
INNER = """
add_plugin(from_outside)
add_library(prebuilt STATIC IMPORTED)
set_property(TARGET prebuilt PROPERTY IMPORTED_LOCATION ${PARTS}/libtypes.a)
add_plugin(imported prebuilt)
"""
FILES = {
    "CMakeLists.txt": PROJECT,
    "inner/CMakeLists.txt": INNER,
    "empty.cpp": "",
    "unlinkable.cpp": "int missing();\nint started = missing();\n",
    "used.cpp": "int count;\nint used() { return ++count; }\n",
    "user.cpp": "int used();\nint first = used();\n",
}


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    compile_to(folder / "manifest.o", MANIFEST)
    return folder


def compile_to(output, source):
    output.with_suffix(".cpp").write_text(source)
    return Toolchain().run(output, output.with_suffix(".cpp"), "-c", IRONPICKLE[0])


@pytest.mark.slow
def test_a_plugin_keeps_the_declarations_of_its_static_libraries(parts, tmp_path):
    types = compile_to(parts / "types.o", DECLARATION)
    check(os.environ.get("AR", "ar"), "rcs", parts / "libtypes.a", types)
    source = tmp_path / "a project, with blanks"
    (source / "inner").mkdir(parents=True)
    for name, text in FILES.items():
        (source / name).write_text(text)
    definitions = [f"-DCMAKE_PREFIX_PATH={PREFIX}", f"-DPARTS={parts}"]
    built = build_with_cmake(source, tmp_path / "built here", *definitions)
    python(
        f"""
        import pathlib
        files = pathlib.Path({str(built)!r}).rglob("*.so")
        plugins = {{one.stem: ip.load_plugin(one) for one in files}}
        assert not hasattr(plugins.pop("libdeclined"), "Task")
        assert [plugin.Task().id for plugin in plugins.values()] == [7] * 7
        """
    )


def test_the_error_for_a_missing_type_mentions_the_linkers_flag(parts, tmp_path):
    plugin = ip.load_plugin(
        Toolchain().library(tmp_path / "a.so", parts / "manifest.o", *IRONPICKLE)
    )
    with pytest.raises(AttributeError, match=r"has no class 'Task'.*none.*--whole-archive"):
        _ = plugin.Task
    with pytest.raises(ip.Error, match=r"'nowhere.Task'.*--whole-archive"):
        ip._rebuild.native_class(None, "nowhere.Task")
