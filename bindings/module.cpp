// ironpickle._native. `_native.pyi` describes it.
#include "bindings/archive.hpp"
#include "bindings/bound_class.hpp"
#include "bindings/collector.hpp"
#include "bindings/dump.hpp"
#include "bindings/errors.hpp"
#include "bindings/fast_calls.hpp"
#include "bindings/fingerprint.hpp"
#include "bindings/guest.hpp"
#include "bindings/instance.hpp"
#include "bindings/introspection.hpp"
#include "bindings/layer.hpp"
#include "bindings/load.hpp"
#include "bindings/members.hpp"
#include "bindings/node.hpp"
#include "bindings/plugins.hpp"
#include "bindings/registry.hpp"

PYBIND11_MODULE(_native, module) {
  using namespace ironpickle::python;  // NOLINT(google-build-using-namespace)
  translate_errors();
  module.attr("Instance") = make_instance_type();
  bind_types(module);
  bind_plugins(module);
  bind_members(module);
  bind_layer(module);
  bind_nodes(module);
  bind_fast_calls(module);
  bind_introspection(module);
  bind_fingerprint(module);
  bind_archive(module);
  bind_dump(module);
  bind_load(module);
  bind_bound_classes(module);

  become_guest();
  py::module_::import("gc").attr("callbacks").attr("append")(py::cpp_function(on_collection));
  watch_for_shutdown();
}
