include(GoogleTest)

# The tests' own code is neither optimised nor traced for the fuzzers: it is large, and its speed
# and its coverage do not matter.
function(add_gtest name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O0 $<$<BOOL:${IRONPICKLE_FUZZERS}>:-fno-sanitize=fuzzer-no-link>)
  target_link_libraries(${name} PRIVATE ironpickle_internals ironpickle::ironpickle ${googletest_LIBRARIES})
  target_compile_definitions(${name} PRIVATE LAYERS_PLUGIN="$<TARGET_FILE:layers>")
  if(IRONPICKLE_SANITIZE)
    target_compile_definitions(${name} PRIVATE IRONPICKLE_SANITIZED)
  endif()
  add_dependencies(${name} layers)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST
    PROPERTIES ENVIRONMENT XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache)
endfunction()

add_gtest(thread_tests cpp/threads_test.cpp)
if(NOT IRONPICKLE_SANITIZE STREQUAL "thread")
  # Two translation units of about the same cost: the graph's tests, and all the others. So the
  # names in the files' unnamed namespaces must differ.
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/cpp/threads_test\\.cpp$")
  add_gtest(unit_tests ${sources})
  set_target_properties(unit_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP others)
  list(FILTER sources INCLUDE REGEX "/cpp/core/graph/")
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP graph)
endif()
