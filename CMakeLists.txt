cmake_minimum_required(VERSION 3.25)
project(ironpickle VERSION 0.1.0 DESCRIPTION "cloudpickle for C++" LANGUAGES CXX)

option(IRONPICKLE_PYTHON "Build the Python package" OFF)
option(IRONPICKLE_TESTS "Build the tests and the examples" OFF)
option(IRONPICKLE_BENCHMARKS "Build the benchmarks" OFF)
option(IRONPICKLE_FUZZERS "Build the libFuzzer targets (needs clang)" OFF)
option(IRONPICKLE_PINNED "Take the pinned release of every dependency, and no installed copy" OFF)
set(IRONPICKLE_SANITIZE "" CACHE STRING "The value of -fsanitize, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  message(FATAL_ERROR "ironpickle needs C++20, and ${CMAKE_CXX_COMPILER} is g++ ${CMAKE_CXX_COMPILER_VERSION}. "
    "Install g++ 12 or later, such as conda-forge's gxx, and name it in the environment variable CXX.")
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# Warnings are for our own builds, which make them errors. Any other has none, so it cannot fail on
# one, whatever its compiler and its flags are.
if(PROJECT_IS_TOP_LEVEL AND CMAKE_COMPILE_WARNING_AS_ERROR)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  add_compile_options(-Wall -Wextra -Wpedantic)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    add_compile_options(-Wno-restrict) # It warns wrongly about "text" + std::string.
  endif()
else()
  add_compile_options(-w)
endif()
if(IRONPICKLE_SANITIZE)
  add_compile_options(-fsanitize=${IRONPICKLE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${IRONPICKLE_SANITIZE})
endif()
if(IRONPICKLE_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

include(cmake/dependencies.cmake)
include(cmake/sources.cmake)
include(cmake/add-plugin.cmake)

# One shared library, so that a process has one registry. Stored plugins name its soname, so
# SOVERSION never changes.
add_library(ironpickle SHARED)
add_library(ironpickle::ironpickle ALIAS ironpickle)
set_target_properties(ironpickle PROPERTIES SOVERSION 1 CXX_VISIBILITY_PRESET default VISIBILITY_INLINES_HIDDEN ON
  INSTALL_RPATH_USE_LINK_PATH ON LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
if(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(ironpickle PROPERTIES SYSTEM ON) # Its headers give that project no warnings.
endif()
target_compile_features(ironpickle PUBLIC cxx_std_20)
# Small messages feel each indirect call, and each vector load of two words that were just stored.
target_compile_options(ironpickle PRIVATE -fno-semantic-interposition -fno-plt -fno-tree-slp-vectorize)
target_link_options(ironpickle PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
target_include_directories(ironpickle PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_include_directories(ironpickle SYSTEM INTERFACE $<BUILD_INTERFACE:${cereal_HEADERS}>)
target_link_libraries(ironpickle PRIVATE
  $<BUILD_INTERFACE:ironpickle_internals> ${boost_LIBRARIES} ${sodium_LIBRARIES} Threads::Threads ${CMAKE_DL_LIBS})

# The headers outside include/: for the library, the bindings and the tests, and never for users.
add_library(ironpickle_internals INTERFACE)
target_include_directories(ironpickle_internals INTERFACE ${PROJECT_SOURCE_DIR})
# Each plugin has its own copy of a type_info, so libc++ must compare names, as libstdc++ does.
target_compile_definitions(ironpickle_internals INTERFACE
  $<$<CXX_COMPILER_ID:Clang>:_LIBCPP_TYPEINFO_COMPARISON_IMPLEMENTATION=2>)
target_include_directories(ironpickle_internals SYSTEM INTERFACE ${dependency_headers})

foreach(folder IN ITEMS
    reflect/text reflect/layout reflect
    core/system core/crash core/tensor core/value core/graph core/update core/message core/archive
    core/model plugins/elf plugins)
  ironpickle_add_folder(ironpickle ${folder})
endforeach()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(ironpickle PRIVATE core/system/checksum_avx2.cpp)
  set_source_files_properties(core/system/checksum_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
target_compile_definitions(ironpickle PRIVATE BOOST_DLL_USE_STD_FS)
include(cmake/install.cmake)

if(IRONPICKLE_PYTHON)
  add_subdirectory(bindings)
endif()
if(IRONPICKLE_TESTS OR IRONPICKLE_BENCHMARKS)
  add_subdirectory(examples)
endif()
if(IRONPICKLE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(IRONPICKLE_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
if(IRONPICKLE_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
