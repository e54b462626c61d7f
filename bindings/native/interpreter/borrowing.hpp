// Asking another library for a tensor's memory, through DLPack.
#pragma once

#include <dlpack/dlpack.h>
#include <pybind11/pybind11.h>

#include <cstdint>
#include <optional>

namespace ironpickle::python {

namespace py = pybind11;

enum class Copy : std::uint8_t { never, if_needed };

struct Borrowed {
  /// It is never marked as consumed, so it frees the memory when it is dropped.
  py::object capsule;
  const DLTensor* tensor;
  bool is_writable;
};

/// Raises TypeError for memory that the CPU cannot read. With `Copy::never`, it gives nothing if
/// the producer could only offer a copy.
std::optional<Borrowed> borrow(py::handle object, Copy copy);

}  // namespace ironpickle::python
