// ironpickle._native. `_native.pyi` describes it.
#include "bindings/native/classes/bind.hpp"
#include "bindings/native/classes/members.hpp"
#include "bindings/native/guest.hpp"
#include "bindings/native/interpreter/c_output.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/interpreter/versions.hpp"
#include "bindings/native/messages/bind.hpp"
#include "bindings/native/messages/checksum_line.hpp"
#include "bindings/native/messages/functions.hpp"
#include "bindings/native/messages/python_section.hpp"
#include "bindings/native/messages/session.hpp"
#include "bindings/native/messages/unpickling.hpp"
#include "bindings/native/objects/bound_class.hpp"
#include "bindings/native/objects/collector.hpp"
#include "bindings/native/objects/instance.hpp"
#include "bindings/native/pickling/archive.hpp"
#include "bindings/native/pickling/bind.hpp"
#include "bindings/native/pickling/dump.hpp"
#include "bindings/native/pickling/load.hpp"
#include "bindings/native/pickling/parameters.hpp"
#include "bindings/native/pickling/sealed_file.hpp"

PYBIND11_MODULE(_native, module) {
  using namespace ironpickle::python;  // NOLINT(google-build-using-namespace)
  require_gil();
  bind_upcalls(module);
  translate_errors();
  module.attr("Instance") = make_instance_type(initialise_instance);
  module.def("initialise", [](py::handle self, const py::tuple& args, const py::dict& keywords) {
    if (initialise_instance(self.ptr(), args.ptr(), keywords.ptr()) != 0)
      throw py::error_already_set();
  });
  bind_types(module);
  bind_plugins(module);
  bind_c_output(module);
  bind_members(module);
  bind_methods(module);
  bind_layer(module);
  bind_training(module);
  bind_nodes(module);
  bind_checksum_line(module);
  bind_fast_calls(module);
  bind_python_section(module);
  bind_session(module);
  bind_functions(module);
  bind_usual_reducers(module);
  bind_route(module);
  bind_unpickling(module);
  bind_depth(module);
  bind_key_cycles(module);
  bind_introspection(module);
  bind_change_hash(module);
  bind_outline(module);
  bind_archive(module);
  bind_sealed_file(module);
  bind_parameters(module);
  bind_entries(module);
  bind_updates(module);
  bind_dump(module);
  bind_load(module);
  bind_reload(module);
  bind_bound_classes(module);

  become_guest();
  py::module_::import("gc").attr("callbacks").attr("append")(py::cpp_function(on_collection));
  follow_stack_changes();
  watch_for_shutdown();
}
