add_executable(native_benchmark native.cpp)
target_link_libraries(native_benchmark PRIVATE ironpickle::ironpickle)
