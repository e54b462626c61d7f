// The two calls that plain data passes through, which must cost next to nothing.
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/pickling/bind.hpp"

namespace ironpickle::python {
namespace {

/// A `reducer_override` that calls `self.reduce` unless the object's class is in `self.ordinary`.
PyObject* route(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  static PyObject* const ordinary_name = PyUnicode_InternFromString("ordinary");
  static PyObject* const reduce_name = PyUnicode_InternFromString("reduce");
  if (count != 2) return PyErr_Format(PyExc_TypeError, "reducer_override takes one object.");
  const auto ordinary =
      py::reinterpret_steal<py::object>(PyObject_GetAttr(arguments[0], ordinary_name));
  if (!ordinary) return nullptr;
  const int found = PySet_Contains(ordinary.ptr(), py::type::handle_of(arguments[1]).ptr());
  if (found != 0) return found > 0 ? Py_NewRef(Py_NotImplemented) : nullptr;
  return PyObject_CallMethodOneArg(arguments[0], reduce_name, arguments[1]);
}

struct Loaders {
  py::object general;
  py::object bare;
  py::object explain;
  std::string call;
};
Loaders* loaders = nullptr;

/// Gives a bare pickle straight to `pickle.loads`: for a tiny one, a Python frame would cost as
/// much.
PyObject* loads(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count,
                PyObject* keywords) {
  constexpr std::size_t protocol_size = 2;
  const bool is_bytes = count == 1 && keywords == nullptr && PyBytes_CheckExact(arguments[0]) &&
                        static_cast<std::size_t>(PyBytes_GET_SIZE(arguments[0])) > protocol_size;
  if (!is_bytes || std::string_view(PyBytes_AS_STRING(arguments[0]),
                                    static_cast<std::size_t>(PyBytes_GET_SIZE(arguments[0])))
                       .substr(protocol_size)
                       .starts_with(loaders->call))
    return PyObject_Vectorcall(loaders->general.ptr(), arguments, static_cast<std::size_t>(count),
                               keywords);
  if (PyObject* value = PyObject_CallOneArg(loaders->bare.ptr(), arguments[0])) return value;
  return in_slot<PyObject*>(nullptr, [&]() -> PyObject* {
    py::error_already_set error;
    loaders->explain(error.value(), py::handle(arguments[0]));
    error.restore();
    return nullptr;
  });
}

template <class Function>
py::object as_builtin(const char* name, Function* function, int flags, const char* doc,
                      py::handle module) {
  auto* definition = new PyMethodDef{
      name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)), flags, doc};
  return checked(PyCFunction_NewEx(definition, module.ptr(), module.attr("__name__").ptr()));
}

}  // namespace

void bind_fast_calls(py::module_& module) {
  module.attr("route") = checked(
      PyInstanceMethod_New(as_builtin("route", route, METH_FASTCALL, nullptr, module).ptr()));
  module.def("fast_loads", [self = py::handle(module)](const py::object& general,
                                                       const py::object& explain,
                                                       const std::string& call) {
    static std::string doc;
    doc = "loads(data, /, *, prefer_local_plugins=False, device=None, **options)\n--\n\n" +
          std::string(py::str(general.attr("__doc__")));
    loaders = new Loaders{general, py::module_::import("pickle").attr("loads"), explain, call};
    self.attr("loads") =
        as_builtin("loads", loads, METH_FASTCALL | METH_KEYWORDS, doc.c_str(), self);
    return py::object(self.attr("loads"));
  });
}

}  // namespace ironpickle::python
