#include "bindings/native/interpreter/upcalls.hpp"

namespace ironpickle::python {

Upcalls& upcalls() {
  static auto& all = *new Upcalls;  // Python frees objects after static destructors have run.
  return all;
}

void bind_upcalls(py::module_& module) {
  py::class_<Upcalls>(module, "Upcalls", py::module_local())
      .def_readwrite("errors", &Upcalls::errors)
      .def_readwrite("system_error", &Upcalls::system_error)
      .def_readwrite("class_of", &Upcalls::class_of)
      .def_readwrite("type_of", &Upcalls::type_of)
      .def_readwrite("namespace_of", &Upcalls::namespace_of)
      .def_readwrite("member_of", &Upcalls::member_of)
      .def_readwrite("member_named", &Upcalls::member_named)
      .def_readwrite("subclasses", &Upcalls::subclasses)
      .def_readwrite("subclass_name", &Upcalls::subclass_name)
      .def_readwrite("is_overridden", &Upcalls::is_overridden)
      .def_readwrite("reference", &Upcalls::reference)
      .def_readwrite("snapshot", &Upcalls::snapshot)
      .def_readwrite("copy_back", &Upcalls::copy_back)
      .def_readwrite("describe_method", &Upcalls::describe_method)
      .def_readwrite("prepare_bound_class", &Upcalls::prepare_bound_class)
      .def_readwrite("bound_class_added", &Upcalls::bound_class_added)
      .def_readwrite("from_ticks", &Upcalls::from_ticks)
      .def_readwrite("to_ticks", &Upcalls::to_ticks)
      .def_readwrite("guard", &Upcalls::guard)
      .def_readwrite("show_field", &Upcalls::show_field)
      .def_readwrite("is_unchanged", &Upcalls::is_unchanged)
      .def_readwrite("unread", &Upcalls::unread)
      .def_readwrite("finish_reads", &Upcalls::finish_reads)
      .def_readwrite("members_of", &Upcalls::members_of)
      .def_readwrite("mode_members_of", &Upcalls::mode_members_of)
      .def_readwrite("set_mode", &Upcalls::set_mode)
      .def_readwrite("find_backward", &Upcalls::find_backward)
      .def_readwrite("reduce_storage", &Upcalls::reduce_storage)
      .def_readwrite("keep_torch_memory", &Upcalls::keep_torch_memory)
      .def_readwrite("take_notes", &Upcalls::take_notes)
      .def_readwrite("virtual_subclasses", &Upcalls::virtual_subclasses)
      .def_readwrite("cache_annotations", &Upcalls::cache_annotations)
      .def_readwrite("by_value_modules", &Upcalls::by_value_modules)
      .def_readwrite("compile_again", &Upcalls::compile_again)
      .def_readwrite("finish_load", &Upcalls::finish_load);
  module.attr("upcalls") = py::cast(&upcalls(), py::return_value_policy::reference);
}

}  // namespace ironpickle::python
