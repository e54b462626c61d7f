#include "bindings/native/pickling/sealed_file.hpp"

#include <pybind11/stl/filesystem.h>

#include "bindings/native/interpreter/signals.hpp"
#include "bindings/native/pickling/archive.hpp"
#include "core/archive/file_writer.hpp"

namespace ironpickle::python {
namespace {

SealedFile take_snapshot(const SealedFile& self) {
  const auto copy = std::make_shared<MessageWriter>();
  without_gil([&] { copy_sealed(self.message->container, copy->container); });
  return {copy};
}

void write_to_path(const SealedFile& self, const std::filesystem::path& path,
                   const SaveOptions& options, py::handle report) {
  without_gil([&] { write_file(self.message->container, path, options, progress_to(report)); });
}

/// `append` gets copies, since it may keep them.
void write_to_stream(const SealedFile& self, py::handle append, const SaveOptions& options,
                     py::handle report) {
  const auto put = [append](ByteSpan bytes) {
    const WithGil gil;
    append(py::bytes(as_text(bytes)));
  };
  without_gil([&] { write_stream(self.message->container, put, options, progress_to(report)); });
}

}  // namespace

void bind_sealed_file(py::module_& module) {
  py::class_<SealedFile>(module, "SealedFile", py::module_local())
      .def("size", [](const SealedFile& self) { return self.message->container.size(); })
      .def("snapshot", take_snapshot, StopsOnSignals())
      .def("write_to_path", write_to_path, StopsOnSignals())
      .def("write_to_stream", write_to_stream, StopsOnSignals());
}

}  // namespace ironpickle::python
