// The native side of `dumps` and `loads`: one graph and one table of tensors for a whole pickle.
#pragma once

#include "bindings/gil.hpp"
#include "core/archive_file.hpp"

namespace ironpickle::python {

void bind_dump(py::module_& module);
void bind_load(py::module_& module);

/// A `_native.Load` of the file, once it has been verified and found trusted.
py::object begin_load(const std::shared_ptr<const ArchiveFile>& file, const LoadOptions& options);

/// After-load hooks wait for the Python halves, and so run last. But if a `__setstate__` calls
/// into C++ meanwhile, they must run first.
void finish_open_loads();

}  // namespace ironpickle::python
