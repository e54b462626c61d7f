// What the pickler must know about an object, and Python code cannot find out.
#include <boost/container/static_vector.hpp>

#include "bindings/native/interpreter/builtins.hpp"
#include "bindings/native/interpreter/versions.hpp"
#include "bindings/native/objects/half.hpp"
#include "bindings/native/pickling/bind.hpp"
#include "core/value/walk.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::python {
namespace {

/// Until torch 2.10, this metaclass gives its own slots to each class that Python makes with it.
bool replaces_slots(const PyTypeObject* metaclass) {
  for (; metaclass != nullptr; metaclass = metaclass->tp_base)
    if (std::string_view(metaclass->tp_name) == "torch._C._TensorMeta") return true;
  return false;
}

bool is_compiled(const py::type& cls) {
  // Every class that a `class` statement or a call of `type` makes has this slot.
  static const traverseproc of_python_classes =
      reinterpret_cast<PyTypeObject*>(py::module_::import("abc").attr("ABC").ptr())->tp_traverse;
  auto* type = reinterpret_cast<PyTypeObject*>(cls.ptr());
  if (type->tp_traverse == of_python_classes) return false;
  return PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) == 0 || !replaces_slots(Py_TYPE(cls.ptr()));
}

std::string native_path(py::handle from, py::handle to) {
  Half* parent = half_of(from);
  const Half* child = half_of(to);
  if (parent == nullptr || child == nullptr || !parent->object.owner || !child->object.owner)
    return "";
  return printable(
      path_to(*parent->object.type->record, parent->object.owner.get(), child->object.owner.get()));
}

/// None unless it consists of a few built-in values and functions.
py::object functions_among_built_ins(py::handle root) {
  constexpr std::size_t most_parts = 64;
  boost::container::static_vector<PyObject*, most_parts> parts{root.ptr()};
  const py::list functions;
  for (std::size_t next = 0; next != parts.size(); ++next) {
    PyObject* part = parts[next];
    const bool is_dict = PyDict_CheckExact(part);
    if (is_dict || PyTuple_CheckExact(part) || PyList_CheckExact(part)) {
      const auto size = static_cast<std::size_t>(PyObject_Size(part));
      if (size * (is_dict ? 2 : 1) > most_parts - parts.size()) return py::none();
      if (!is_dict) {
        parts.insert(parts.end(), PySequence_Fast_ITEMS(part), PySequence_Fast_ITEMS(part) + size);
        continue;
      }
      for_each_item(part, [&](const py::object& key, const py::object& value) {
        parts.insert(parts.end(), {key.ptr(), value.ptr()});
      });
    } else if (PyFunction_Check(part)) {
      append_to(functions, part);
    } else if (!(part == Py_None || PyBool_Check(part) || PyLong_CheckExact(part) ||
                 PyFloat_CheckExact(part) || PyUnicode_CheckExact(part))) {
      return py::none();
    }
  }
  return retained(functions);
}

py::object version_of_class(py::handle cls) {
  if (!PyType_Check(cls.ptr())) throw py::type_error("expected a class.");
  return py::int_(version_of(reinterpret_cast<PyTypeObject*>(cls.ptr())));
}

}  // namespace

void bind_introspection(py::module_& module) {
  module.def("is_compiled", is_compiled);
  add_function(module, "version_of", fast_call<version_of_class>);
  add_function(module, "functions_among_built_ins", fast_call<functions_among_built_ins>);
  module.def("referent", referent);
  module.def("native_path", native_path);
}

}  // namespace ironpickle::python
