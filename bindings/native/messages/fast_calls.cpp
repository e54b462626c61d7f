// The ends of `dumps` and `loads` that a small message passes through, which must cost next to
// nothing. `_base/envelope.py` has the bytes around a container.
#include <boost/container/small_vector.hpp>

#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/messages/bind.hpp"
#include "bindings/native/messages/checksum_line.hpp"
#include "bindings/native/messages/python_section.hpp"
#include "bindings/native/messages/session.hpp"
#include "bindings/native/messages/unpickling.hpp"
#include "bindings/native/pickling/dump.hpp"

namespace ironpickle::python {
namespace {

struct Loaders {
  py::object general;
  py::object bare;
  std::string prefix;
  std::string suffix;
};
Loaders* loaders = nullptr;

/// For a tiny pickle, a copy costs less than the unpickler would spend on the checksum's line.
py::object without_line(PyObject* whole, std::string_view part) {
  constexpr std::size_t largest = 2048;
  if (part.data() == PyBytes_AS_STRING(whole) || part.size() > largest)
    return py::reinterpret_borrow<py::object>(whole);
  return py::bytes(part);
}

py::object load_bare(py::handle message) {
  static constinit const Name require("require");
  static constinit const Name explain("explain");
  const std::string_view verified = verified_pickle(contents_of(message));
  if (const std::string_view text = requirements_of(verified); !text.empty())
    require.call(upcalls().unpickling, py::bytes(text));
  const py::object pickle = without_line(message.ptr(), verified);
  if (PyObject* value = PyObject_CallOneArg(loaders->bare.ptr(), pickle.ptr()))
    return checked(value);
  py::error_already_set error;
  explain.call(upcalls().unpickling, error.value(), message);
  error.restore();
  throw py::error_already_set();
}

/// Null unless the message is exactly what a plain `dumps` puts around a container.
py::object load_enclosed(std::string_view data) {
  const std::size_t start = loaders->prefix.size() + sizeof(std::uint64_t);
  if (data.size() < start + loaders->suffix.size() || !data.starts_with(loaders->prefix) ||
      !data.ends_with(loaders->suffix))
    return {};
  std::uint64_t size = 0;
  std::memcpy(&size, &data[loaders->prefix.size()], sizeof(size));
  if (size != data.size() - start - loaders->suffix.size()) return {};
  complete_upcalls();
  Load load(as_bytes(data.substr(start, size)), nullptr);
  return unpickle(load);
}

PyObject* loads(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count,
                PyObject* keywords) {
  constexpr std::size_t protocol_size = 2;
  return in_slot<PyObject*>(nullptr, [&] {
    const bool is_usual = count == 1 && keywords == nullptr && PyBytes_CheckExact(arguments[0]);
    if (const auto data = is_usual ? contents_of(arguments[0]) : ""; data.size() > protocol_size) {
      const auto call = std::string_view(loaders->prefix).substr(protocol_size);
      if (!data.substr(protocol_size).starts_with(call))
        return load_bare(arguments[0]).release().ptr();
      if (py::object value = load_enclosed(data)) return value.release().ptr();
    }
    return PyObject_Vectorcall(loaders->general.ptr(), arguments, static_cast<std::size_t>(count),
                               keywords);
  });
}

/// The message of a pass that has not begun, and so has no requirements and no prelude.
py::object finish_usual(py::handle self, py::handle output) {
  static constinit const Name parts_name("parts");
  const Session session(self);
  const std::string start = section_start("", session.sources());
  boost::container::small_vector<std::string_view, 4> section{start, empty_prelude};
  const bool is_one_piece =
      PyList_Size(output.ptr()) == 1 && PyBytes_Check(PyList_GET_ITEM(output.ptr(), 0));
  const py::list parts = is_one_piece ? retained(output) : parts_name.call(output);
  for (const py::handle part : parts) section.push_back(contents_of(part));
  return finish_dump(session.dump_so_far(), {section.data(), section.size()}, loaders->prefix,
                     loaders->suffix);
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
  add_function(module, "finish_usual", fast_call<finish_usual>);
  module.def("fast_loads", [self = py::handle(module)](const py::object& general,
                                                       const std::string& prefix,
                                                       const std::string& suffix) {
    static std::string doc;
    doc = "loads(data, /, *, prefer_local_plugins=False, device=None, **options)\n--\n\n" +
          std::string(py::str(general.attr("__doc__")));
    loaders = new Loaders{general, py::module_::import("pickle").attr("loads"), prefix, suffix};
    self.attr("loads") =
        as_builtin("loads", loads, METH_FASTCALL | METH_KEYWORDS, doc.c_str(), self);
    return py::object(self.attr("loads"));
  });
}

}  // namespace ironpickle::python
