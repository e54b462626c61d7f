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

ironpickle_add_plugin(tally reload/tally.cpp)
add_executable(actors reload/actors.cpp)
target_link_libraries(actors PRIVATE ironpickle::ironpickle)

add_executable(follower updates/follower.cpp)
target_link_libraries(follower PRIVATE ironpickle::ironpickle)

add_executable(predictor predictor/predictor.cpp)
target_link_libraries(predictor PRIVATE ironpickle::ironpickle)

find_package(Python QUIET COMPONENTS Interpreter Development.Embed)
find_package(pybind11 CONFIG QUIET)
if(TARGET Python::Python AND TARGET pybind11::headers)
  add_executable(embedding predictor/embedding.cpp)
  target_link_libraries(embedding PRIVATE ironpickle::ironpickle pybind11::headers Python::Python)
endif()
