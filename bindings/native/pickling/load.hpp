// The native side of `loads` and `restore`: the objects and tensors that a pickle refers to.
#pragma once

#include "bindings/native/interpreter/gil.hpp"
#include "core/archive/archive_file.hpp"

namespace ironpickle::python {

void bind_load(py::module_& module);

/// A `_native.Load` of the file, once it has been verified and found trusted.
py::object begin_load(const std::shared_ptr<const ArchiveFile>& file, const LoadOptions& options,
                      py::handle report = Py_None);

}  // namespace ironpickle::python
