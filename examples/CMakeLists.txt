# This folder is also a project of its own, which builds against an installed ironpickle:
#   cmake -S examples -B build/examples -Dironpickle_DIR="$(python -m ironpickle --cmake-dir)"
cmake_minimum_required(VERSION 3.25)
project(ironpickle_examples LANGUAGES CXX)

if(NOT TARGET ironpickle::ironpickle)
  find_package(ironpickle REQUIRED)
endif()

ironpickle_add_plugin(layers layers/layers.cpp)

add_executable(courier courier/courier.cpp)
target_link_libraries(courier PRIVATE ironpickle::ironpickle)
