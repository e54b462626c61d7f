cmake_minimum_required(VERSION 3.25)
project(ironpickle_mpi_example LANGUAGES CXX)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED)
find_package(ironpickle REQUIRED)

ironpickle_add_plugin(experiment experiment.cpp)

add_executable(ranks ranks.cpp)
target_link_libraries(ranks PRIVATE ironpickle::ironpickle MPI::MPI_CXX)
