# find_package(ironpickle) gives the target ironpickle::ironpickle and ironpickle_add_plugin.
include(${CMAKE_CURRENT_LIST_DIR}/ironpickle-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/add-plugin.cmake)
