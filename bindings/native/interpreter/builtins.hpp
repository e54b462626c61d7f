// Calls from and to Python without pybind11's dispatch, for paths where that would show.
#pragma once

#include <array>
#include <span>

#include "bindings/native/interpreter/errors.hpp"

namespace ironpickle::python {

template <class Function>
PyCFunction as_c_function(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

template <class Function>
py::object as_builtin(const char* name, Function* function, int flags, const char* doc,
                      py::handle module) {
  auto* definition = new PyMethodDef{name, as_c_function(function), flags, doc};
  return checked(PyCFunction_NewEx(definition, module.ptr(), module.attr("__name__").ptr()));
}

using FastCall = PyObject*(PyObject*, PyObject* const*, Py_ssize_t);

inline void add_function(py::module_& module, const char* name, FastCall* function) {
  module.attr(name) = as_builtin(name, function, METH_FASTCALL, nullptr, module);
}

/// As an attribute of a class, the function gets the instance as its first argument.
inline void add_method(py::module_& module, const char* name, FastCall* function) {
  module.attr(name) = checked(
      PyInstanceMethod_New(as_builtin(name, function, METH_FASTCALL, nullptr, module).ptr()));
}

/// The `FastCall` for a function that takes handles, and returns a `py::object`.
template <auto function>
PyObject* fast_call(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  return in_slot<PyObject*>(nullptr, [&] {
    return [&]<class... Handle>(py::object (* /*signature*/)(Handle...)) {
      if (count != sizeof...(Handle))
        throw py::type_error("expected " + std::to_string(sizeof...(Handle)) + " arguments.");
      return [&]<std::size_t... index>(std::index_sequence<index...> /*all*/) {
        return function(arguments[index]...).release().ptr();
      }(std::index_sequence_for<Handle...>());
    }(function);
  });
}

/// A text that is made on first use and kept, for the name of an attribute or a key.
class Name {
 public:
  explicit constexpr Name(const char* text) : text_(text) {}

  PyObject* ptr() const {
    if (object_ == nullptr) object_ = checked(PyUnicode_InternFromString(text_)).release().ptr();
    return object_;
  }

  py::object of(py::handle owner) const { return checked(PyObject_GetAttr(owner.ptr(), ptr())); }
  void set(py::handle owner, py::handle value) const {
    if (PyObject_SetAttr(owner.ptr(), ptr(), value.ptr()) != 0) throw py::error_already_set();
  }

  template <class... Handle>
  py::object call(py::handle owner, const Handle&... arguments) const {
    const std::array all{owner.ptr(), arguments.ptr()...};
    return checked(PyObject_VectorcallMethod(ptr(), all.data(), all.size(), nullptr));
  }

 private:
  const char* text_;
  mutable PyObject* object_ = nullptr;
};

template <class... Handle>
py::object call(py::handle function, const Handle&... arguments) {
  const std::array<PyObject*, sizeof...(Handle)> all{arguments.ptr()...};
  return checked(PyObject_Vectorcall(function.ptr(), all.data(), all.size(), nullptr));
}

template <class... Handle>
py::object tuple_of(const Handle&... items) {
  return checked(PyTuple_Pack(sizeof...(Handle), items.ptr()...));
}

inline py::object retained(py::handle object) { return py::reinterpret_borrow<py::object>(object); }

inline std::span<PyObject* const> items_of(py::handle tuple) {
  if (!PyTuple_Check(tuple.ptr())) throw py::type_error("expected a tuple.");
  return {PySequence_Fast_ITEMS(tuple.ptr()),
          static_cast<std::size_t>(PyTuple_GET_SIZE(tuple.ptr()))};
}

/// Null if there is none. `PyDict_GetItem` is slower, as it saves and restores the error state.
inline PyObject* item_of(py::handle dict, py::handle key) {
  PyObject* item = PyDict_GetItemWithError(dict.ptr(), key.ptr());
  if (item == nullptr && PyErr_Occurred() != nullptr) throw py::error_already_set();
  return item;
}

inline void set_item(py::handle dict, py::handle key, py::handle value) {
  if (PyDict_SetItem(dict.ptr(), key.ptr(), value.ptr()) != 0) throw py::error_already_set();
}

inline void append_to(py::handle list, py::handle item) {
  if (PyList_Append(list.ptr(), item.ptr()) != 0) throw py::error_already_set();
}

template <class Visitor>
void for_each_item(py::handle dict, Visitor visitor) {
  if (!PyDict_Check(dict.ptr())) throw py::type_error("expected a dict.");
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t place = 0; PyDict_Next(dict.ptr(), &place, &key, &value) != 0;)
    visitor(retained(key), retained(value));
}

/// Empty unless it is a `str` of ASCII.
inline std::string_view ascii_of(py::handle text) {
  PyObject* object = text.ptr();
  if (object == nullptr || !PyUnicode_CheckExact(object) || !PyUnicode_IS_ASCII(object)) return {};
  return {static_cast<const char*>(PyUnicode_DATA(object)),
          static_cast<std::size_t>(PyUnicode_GET_LENGTH(object))};
}

inline std::string_view contents_of(py::handle bytes) {
  if (!PyBytes_Check(bytes.ptr())) throw py::type_error("expected bytes.");
  return {PyBytes_AS_STRING(bytes.ptr()), static_cast<std::size_t>(PyBytes_GET_SIZE(bytes.ptr()))};
}

}  // namespace ironpickle::python
