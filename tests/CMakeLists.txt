find_package(GTest CONFIG)
ironpickle_require(GTest_FOUND GoogleTest "libgtest-dev libgmock-dev")
include(GoogleTest)

# The tests' own code is not optimised: it is large, and its speed does not matter.
function(add_gtest name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ironpickle::ironpickle ironpickle_internals GTest::gmock_main)
  target_compile_definitions(${name} PRIVATE LAYERS_PLUGIN="$<TARGET_FILE:layers>")
  add_dependencies(${name} layers)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST
    PROPERTIES ENVIRONMENT XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache)
endfunction()

add_gtest(thread_tests cpp/threads_test.cpp)
if(NOT IRONPICKLE_SANITIZE STREQUAL "thread")
  add_gtest(unit_tests
    cpp/abi_test.cpp
    cpp/archive_test.cpp
    cpp/cereal_test.cpp
    cpp/classes_test.cpp
    cpp/closure_test.cpp
    cpp/connection_test.cpp
    cpp/corruption_test.cpp
    cpp/depth_test.cpp
    cpp/evolution_test.cpp
    cpp/fields_test.cpp
    cpp/graph_test.cpp
    cpp/hostile_test.cpp
    cpp/layer_test.cpp
    cpp/plugin_test.cpp
    cpp/property_test.cpp
    cpp/registry_test.cpp
    cpp/tensor_test.cpp
  )
  target_precompile_headers(unit_tests PRIVATE <gmock/gmock.h> <ironpickle/ironpickle.hpp>)
endif()
