find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3 CONFIG)
if(NOT pybind11_FOUND)
  message(FATAL_ERROR "ironpickle needs pybind11 3. Build it with: pip install .")
endif()
ironpickle_require_header(DLPACK_INCLUDE_DIR dlpack/dlpack.h libdlpack-dev)

pybind11_add_module(_native NO_EXTRAS
  archive.cpp
  arguments.cpp
  arrays.cpp
  bound_class.cpp
  collector.cpp
  cpp_root.cpp
  dump.cpp
  errors.cpp
  fast_calls.cpp
  fingerprint.cpp
  from_python.cpp
  gil.cpp
  guest.cpp
  half.cpp
  instance.cpp
  introspection.cpp
  layer.cpp
  load.cpp
  members.cpp
  module.cpp
  node.cpp
  plain.cpp
  plugins.cpp
  registry.cpp
  scalars.cpp
  to_python.cpp
)
target_precompile_headers(_native PRIVATE <pybind11/pybind11.h> <pybind11/stl.h> <ironpickle/ironpickle.hpp>)
target_include_directories(_native SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(_native PRIVATE ironpickle::ironpickle ironpickle_internals)
target_compile_options(_native PRIVATE $<$<CONFIG:Release>:-O2>)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/lib)
install(TARGETS _native DESTINATION ironpickle)

# A notebook must be able to compile a plugin on a machine that has only a compiler.
install(DIRECTORY ${CEREAL_INCLUDE_DIR}/cereal DESTINATION ironpickle/include)

# What is shipped or compiled in. Boost's licence asks for no notice with compiled code.
function(install_licence library pattern)
  file(GLOB found ${pattern})
  if(found)
    list(GET found 0 licence)
    install(FILES ${licence} DESTINATION ironpickle/licenses RENAME ${library}.txt)
  else()
    message(WARNING "The licence of ${library} was not found. Add it before you distribute this wheel.")
  endif()
endfunction()
foreach(library IN ITEMS cereal dlpack xxhash)
  install_licence(${library} /usr/share/doc/lib${library}-dev/copyright)
endforeach()
cmake_path(SET site_packages NORMALIZE ${pybind11_DIR}/../../../..)
install_licence(pybind11 ${site_packages}/pybind11-*.dist-info/licenses/LICENSE)
