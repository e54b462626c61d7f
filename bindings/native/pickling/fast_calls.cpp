// Calls that plain data passes through, which must cost next to nothing.
#include "bindings/native/interpreter/builtins.hpp"
#include "bindings/native/pickling/bind.hpp"
#include "bindings/native/pickling/checksum_line.hpp"

namespace ironpickle::python {
namespace {

struct Loaders {
  py::object general;
  py::object bare;
  py::object require;
  py::object explain;
  std::string call;
};
Loaders* loaders = nullptr;

/// For a tiny pickle, a copy costs less than the unpickler would spend on the checksum's line.
py::object without_line(PyObject* whole, std::string_view part) {
  constexpr std::size_t largest = 2048;
  if (part.data() == PyBytes_AS_STRING(whole) || part.size() > largest)
    return py::reinterpret_borrow<py::object>(whole);
  return py::bytes(part);
}

/// Gives a bare pickle straight to `pickle.loads`: for a tiny one, a Python frame would cost as
/// much.
PyObject* loads(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count,
                PyObject* keywords) {
  constexpr std::size_t protocol_size = 2;
  std::string_view data;
  if (count == 1 && keywords == nullptr && PyBytes_CheckExact(arguments[0]))
    data = {PyBytes_AS_STRING(arguments[0]),
            static_cast<std::size_t>(PyBytes_GET_SIZE(arguments[0]))};
  if (data.size() <= protocol_size || data.substr(protocol_size).starts_with(loaders->call))
    return PyObject_Vectorcall(loaders->general.ptr(), arguments, static_cast<std::size_t>(count),
                               keywords);
  return in_slot<PyObject*>(nullptr, [&]() -> PyObject* {
    const std::string_view verified = verified_pickle(data);
    if (const std::string_view text = requirements_of(verified); !text.empty())
      checked(PyObject_CallOneArg(loaders->require.ptr(), py::bytes(text).ptr()));
    const py::object pickle = without_line(arguments[0], verified);
    if (PyObject* value = PyObject_CallOneArg(loaders->bare.ptr(), pickle.ptr())) return value;
    py::error_already_set error;
    loaders->explain(error.value(), py::handle(arguments[0]));
    error.restore();
    return nullptr;
  });
}

/// The `write` of `_reducing/output.py`: an empty list keeps a `bytes`, and `write_more` does the
/// rest.
PyObject* keep_first(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  static PyObject* const more_name = PyUnicode_InternFromString("write_more");
  if (count != 2 || !PyList_Check(arguments[0]))
    return PyErr_Format(PyExc_TypeError, "write takes one buffer.");
  if (PyList_GET_SIZE(arguments[0]) != 0 || !PyBytes_CheckExact(arguments[1]))
    return PyObject_VectorcallMethod(more_name, arguments, 2, nullptr);
  return PyList_Append(arguments[0], arguments[1]) == 0 ? Py_NewRef(Py_None) : nullptr;
}

}  // namespace

void bind_fast_calls(py::module_& module) {
  add_method(module, "keep_first", keep_first);
  module.def("fast_loads", [self = py::handle(module)](
                               const py::object& general, const py::object& require,
                               const py::object& explain, const std::string& call) {
    static std::string doc;
    doc = "loads(data, /, *, prefer_local_plugins=False, device=None, **options)\n--\n\n" +
          std::string(py::str(general.attr("__doc__")));
    loaders =
        new Loaders{general, py::module_::import("pickle").attr("loads"), require, explain, call};
    self.attr("loads") =
        as_builtin("loads", loads, METH_FASTCALL | METH_KEYWORDS, doc.c_str(), self);
    return py::object(self.attr("loads"));
  });
}

}  // namespace ironpickle::python
