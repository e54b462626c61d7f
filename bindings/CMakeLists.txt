find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.13 CONFIG)
if(NOT pybind11_FOUND)
  message(FATAL_ERROR "ironpickle needs pybind11 2.13 or later. Build it with: pip install .")
endif()

pybind11_add_module(_native NO_EXTRAS)
foreach(folder IN ITEMS
    native/interpreter native/objects native/values native/classes native/pickling
    native/messages native)
  ironpickle_add_folder(_native ${folder})
endforeach()
target_link_libraries(_native PRIVATE ironpickle_internals ironpickle::ironpickle)
target_compile_options(_native PRIVATE $<$<CONFIG:Release>:-O2>)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/lib)
install(TARGETS _native DESTINATION ironpickle)

# The licences of what is shipped or compiled in. Boost's asks for no notice with compiled code.
execute_process(OUTPUT_VARIABLE pybind11_LICENCE ERROR_QUIET COMMAND ${Python_EXECUTABLE} -c
  "import importlib.metadata as m; print(*(f.locate() for f in m.files('pybind11') if f.name == 'LICENSE'), end='')")
set(shipped cereal dlpack pybind11 xxhash)
if(sodium_SOURCE)
  list(APPEND shipped sodium)
endif()
foreach(library IN LISTS shipped)
  if(EXISTS "${${library}_LICENCE}")
    install(FILES ${${library}_LICENCE} DESTINATION ironpickle/licenses RENAME ${library}.txt)
  else()
    message(STATUS "The installed ${library} has no licence file. For a wheel to give to others, run: make wheel")
  endif()
endforeach()
