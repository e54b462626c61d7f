// Weight updates, as `_workers/connection.py` sees them.
#include <pybind11/stl.h>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/signals.hpp"
#include "bindings/native/pickling/bind.hpp"
#include "bindings/native/pickling/parameters.hpp"
#include "bindings/native/values/convert.hpp"
#include "core/update/update_reader.hpp"
#include "core/update/update_writer.hpp"

namespace ironpickle::python {
namespace {

/// With the memory that it points into.
struct ParsedUpdate {
  explicit ParsedUpdate(py::handle message) : bytes(storage_of_buffer(message)) {
    without_gil([&] { update = Update::parse({bytes->data, bytes->size}); });
  }

  py::set changed_names() const {
    py::set names;
    for (const UpdatedTensor& tensor : update.tensors) {
      if (tensor.blocks.empty()) continue;
      for (const std::string& name : tensor.names) names.add(to_text(name));
    }
    return names;
  }

  std::shared_ptr<Storage> bytes;
  Update update;
};

py::object write_update(UpdateWriter& writer, const py::dict& parameters,
                        const std::vector<std::string>& only) {
  const StateDict tensors = state_dict_of(parameters);
  py::object message;
  const Allocate allocate = [&](std::size_t size) {
    const WithGil gil;
    message = checked(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
    return reinterpret_cast<std::byte*>(PyBytes_AS_STRING(message.ptr()));
  };
  without_gil([&] { writer.write(tensors, only, allocate); });
  return message;
}

/// Ctrl-C waits for its end, or it would leave half of the model old.
void apply_update(UpdateReader& reader, const ParsedUpdate& parsed, const py::dict& parameters) {
  const py::set changed = parsed.changed_names();
  const StateDict tensors =
      state_dict_of(parameters, [&](py::handle name) { return changed.contains(name); });
  without_gil([&] { reader.apply(parsed.update, tensors); });
}

}  // namespace

void bind_updates(py::module_& module) {
  py::class_<ParsedUpdate>(module, "Update", py::module_local())
      .def(py::init<py::handle>())
      .def("only", [](const ParsedUpdate& self) { return as_texts(self.update.only); })
      .def("changed_names", &ParsedUpdate::changed_names);
  py::class_<UpdateWriter>(module, "UpdateWriter", py::module_local())
      .def(py::init())
      .def("write", write_update, StopsOnSignals())
      .def("reset", &UpdateWriter::reset);
  py::class_<UpdateReader>(module, "UpdateReader", py::module_local())
      .def(py::init())
      .def("apply", apply_update);
}

}  // namespace ironpickle::python
