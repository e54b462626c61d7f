#include "bindings/errors.hpp"

#include "ironpickle/reflect/error.hpp"

namespace ironpickle::python {
namespace {

const char* class_name_of(const Error& error) {
  if (dynamic_cast<const SaveError*>(&error) != nullptr) return "SaveError";
  if (dynamic_cast<const CorruptError*>(&error) != nullptr) return "CorruptError";
  if (dynamic_cast<const SchemaError*>(&error) != nullptr) return "SchemaError";
  if (dynamic_cast<const TrustError*>(&error) != nullptr) return "TrustError";
  if (dynamic_cast<const IncompatibleError*>(&error) != nullptr) return "IncompatibleError";
  return dynamic_cast<const LoadError*>(&error) != nullptr ? "LoadError" : "Error";
}

}  // namespace

void translate_errors() {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Error& error) {
      const std::string text = error.what();
      const auto message = py::reinterpret_steal<py::object>(
          PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
      PyErr_SetObject(from_package("_errors", class_name_of(error)).ptr(), message.ptr());
    }
  });
}

py::object from_package(const char* module, const char* name) {
  const py::str full_name(std::string("ironpickle.") + module);
  const auto imported = py::reinterpret_steal<py::object>(PyImport_GetModule(full_name.ptr()));
  return (imported ? imported : py::module_::import(std::string(full_name).c_str())).attr(name);
}

std::string type_name(py::handle object) { return Py_TYPE(object.ptr())->tp_name; }

}  // namespace ironpickle::python
