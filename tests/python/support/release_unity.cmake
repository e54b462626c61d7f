# The tests compile a release as a unity build. These files of 0c6443b must stay out of it, because
# their names collide with those of other files.
function(compile_alone target)
  list(TRANSFORM ARGN PREPEND ${CMAKE_SOURCE_DIR}/)
  set_source_files_properties(${ARGN} TARGET_DIRECTORY ${target} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

cmake_language(DEFER CALL compile_alone ironpickle core/file.cpp plugins/cache.cpp)
cmake_language(DEFER CALL compile_alone _native bindings/bound_class.cpp bindings/collector.cpp bindings/node.cpp)
