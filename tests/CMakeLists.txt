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
    cpp/reflect/abi_test.cpp
    cpp/core/archive/archive_test.cpp
    cpp/core/graph/cereal_test.cpp
    cpp/core/graph/classes_test.cpp
    cpp/core/graph/closure_test.cpp
    cpp/core/message/connection_test.cpp
    cpp/core/message/corruption_test.cpp
    cpp/core/graph/depth_test.cpp
    cpp/core/graph/evolution_test.cpp
    cpp/core/graph/fields_test.cpp
    cpp/core/graph/graph_test.cpp
    cpp/core/message/hostile_test.cpp
    cpp/core/model/layer_test.cpp
    cpp/plugins/plugin_test.cpp
    cpp/core/graph/property_test.cpp
    cpp/reflect/registry_test.cpp
    cpp/core/tensor/tensor_test.cpp
  )
  target_precompile_headers(unit_tests PRIVATE <gmock/gmock.h> <ironpickle/ironpickle.hpp>)
endif()
