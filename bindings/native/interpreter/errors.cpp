#include "bindings/native/interpreter/errors.hpp"

#include "bindings/native/interpreter/upcalls.hpp"
#include "core/system/file.hpp"
#include "core/value/guest_layers.hpp"
#include "core/value/overrides.hpp"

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
    } catch (const PureCall& error) {
      py::set_error(PyExc_NotImplementedError, error.what());
    } catch (const CallError& error) {
      py::set_error(PyExc_TypeError, error.what());
    } catch (const Error& error) {
      const py::str message(error.what());
      const py::object kind = py::handle(upcalls().errors)[class_name_of(error)];
      const auto* cause = dynamic_cast<const SystemCause*>(&error);
      const py::object made =
          cause != nullptr ? upcalls().system_error(kind, cause->code, message) : kind(message);
      PyErr_SetObject(py::type::handle_of(made).ptr(), made.ptr());
    } catch (const py::builtin_exception& error) {
      // Its message may hold a declared name too. Only raising it tells its Python class.
      error.set_error();
      const py::error_already_set raised;
      py::set_error(raised.type(), printable(error.what(), layout_characters).c_str());
    } catch (const std::runtime_error&) {
      // pybind11 throws this where Python could not allocate an object.
      if (PyErr_ExceptionMatches(PyExc_MemoryError) == 0) throw;
    }
  });
}

void throw_as_load_error(const py::error_already_set& error) {
  const auto is = [&](const char* name) {
    return error.matches(py::object(py::handle(upcalls().errors)[name]));
  };
  if (error.matches(PyExc_MemoryError)) throw std::bad_alloc();
  if (is("CorruptError")) throw CorruptError(error.what());
  if (is("SchemaError")) throw SchemaError(error.what());
  if (is("IncompatibleError")) throw IncompatibleError(error.what());
  throw LoadError(error.what());
}

std::string type_name(py::handle object) { return Py_TYPE(object.ptr())->tp_name; }

}  // namespace ironpickle::python
