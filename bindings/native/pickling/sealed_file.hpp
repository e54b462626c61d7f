// Python's `_native.SealedFile`: an archive that is complete but for being written.
#pragma once

#include "bindings/native/interpreter/gil.hpp"
#include "core/message/message.hpp"

namespace ironpickle::python {

/// Its tensors are the live ones, unless it is a snapshot.
struct SealedFile {
  std::shared_ptr<MessageWriter> message;
};

void bind_sealed_file(py::module_& module);

}  // namespace ironpickle::python
