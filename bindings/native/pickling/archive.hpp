// Files, as `_files/` and the command see them.
#pragma once

#include "bindings/native/interpreter/gil.hpp"
#include "core/archive/archive_file.hpp"

namespace ironpickle::python {

/// Python's `_native.Archive`.
struct OpenArchive {
  std::shared_ptr<const ArchiveFile> file;
};

/// For work that runs without the GIL: every so often it lets Ctrl-C through, and calls `report`
/// unless that is None.
Progress progress_to(py::handle report);

void bind_archive(py::module_& module);

/// Its name, its dtype's name, the size of an element, and its shape.
py::tuple as_tuple(const TensorInfo& tensor);

}  // namespace ironpickle::python
