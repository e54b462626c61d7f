// What the pickler must know about an object, and Python code cannot find out.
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

}  // namespace

void bind_introspection(py::module_& module) {
  module.def("is_compiled", is_compiled);
  module.def("referent", referent);
  module.def("native_path", native_path);
}

}  // namespace ironpickle::python
