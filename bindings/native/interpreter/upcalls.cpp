#include "bindings/native/interpreter/upcalls.hpp"

namespace ironpickle::python {

Upcalls& upcalls() {
  static auto& all = *new Upcalls;  // Python frees objects after static destructors have run.
  return all;
}

void complete_upcalls() {
  static bool is_complete = false;
  if (!is_complete && upcalls().import_rest.object) upcalls().import_rest.object();
  is_complete = true;
}

void bind_upcalls(py::module_& module) {
  py::class_<Upcalls> cls(module, "Upcalls", py::module_local());
  const auto add = [&](const char* name, Upcall Upcalls::* entry) {
    cls.def_property(
        name, [entry](const Upcalls& all) { return py::handle(all.*entry); },
        [entry](Upcalls& all, py::object given) { (all.*entry).object = std::move(given); });
  };
  add("errors", &Upcalls::errors);
  add("system_error", &Upcalls::system_error);
  add("class_of", &Upcalls::class_of);
  add("type_of", &Upcalls::type_of);
  add("namespace_of", &Upcalls::namespace_of);
  add("member_of", &Upcalls::member_of);
  add("member_named", &Upcalls::member_named);
  add("subclasses", &Upcalls::subclasses);
  add("subclass_name", &Upcalls::subclass_name);
  add("is_overridden", &Upcalls::is_overridden);
  add("reference", &Upcalls::reference);
  add("snapshot", &Upcalls::snapshot);
  add("copy_back", &Upcalls::copy_back);
  add("describe_method", &Upcalls::describe_method);
  add("prepare_bound_class", &Upcalls::prepare_bound_class);
  add("bound_class_added", &Upcalls::bound_class_added);
  add("from_ticks", &Upcalls::from_ticks);
  add("to_ticks", &Upcalls::to_ticks);
  add("guard", &Upcalls::guard);
  add("show_field", &Upcalls::show_field);
  add("is_unchanged", &Upcalls::is_unchanged);
  add("unread", &Upcalls::unread);
  add("finish_reads", &Upcalls::finish_reads);
  add("members_of", &Upcalls::members_of);
  add("mode_members_of", &Upcalls::mode_members_of);
  add("set_mode", &Upcalls::set_mode);
  add("find_backward", &Upcalls::find_backward);
  add("reduce_storage", &Upcalls::reduce_storage);
  add("keep_torch_memory", &Upcalls::keep_torch_memory);
  add("take_notes", &Upcalls::take_notes);
  add("virtual_subclasses", &Upcalls::virtual_subclasses);
  add("cache_annotations", &Upcalls::cache_annotations);
  add("by_value_modules", &Upcalls::by_value_modules);
  add("finish_load", &Upcalls::finish_load);
  add("compile_again", &Upcalls::compile_again);
  add("import_rest", &Upcalls::import_rest);
  add("make", &Upcalls::make);
  add("finish", &Upcalls::finish);
  add("array", &Upcalls::array);
  add("rebuilders", &Upcalls::rebuilders);
  add("reduce_function", &Upcalls::reduce_function);
  add("reduce_code", &Upcalls::reduce_code);
  add("reduce_array", &Upcalls::reduce_array);
  add("users_scopes", &Upcalls::users_scopes);
  add("words_matter", &Upcalls::words_matter);
  add("stock_reducers", &Upcalls::stock_reducers);
  add("recent_code", &Upcalls::recent_code);
  add("unpickling", &Upcalls::unpickling);
  add("loads", &Upcalls::loads);
  module.attr("upcalls") = py::cast(&upcalls(), py::return_value_policy::reference);
}

}  // namespace ironpickle::python
