// Everything that this module uses from the package's Python code.
//
// Each Python module sets its own entries as it is imported, through `_native.upcalls`. So C++
// names no Python module, and `_native.pyi` has the signatures, which mypy checks.
#pragma once

#include "bindings/native/interpreter/gil.hpp"

namespace ironpickle::python {

struct Upcalls {
  py::object errors;
  py::object system_error;
  py::object class_of;
  py::object type_of;
  py::object namespace_of;
  py::object member_of;
  py::object member_named;
  py::object subclasses;
  py::object subclass_name;
  py::object is_overridden;
  py::object reference;
  py::object snapshot;
  py::object copy_back;
  py::object describe_method;
  py::object prepare_bound_class;
  py::object bound_class_added;
  py::object from_ticks;
  py::object to_ticks;
  py::object guard;
  py::object show_field;
  py::object is_unchanged;
  py::object unread;
  py::object finish_reads;
  py::object members_of;
  py::object mode_members_of;
  py::object set_mode;
  py::object find_backward;
  py::object reduce_storage;
  py::object keep_torch_memory;
  py::object take_notes;
  py::object virtual_subclasses;
  py::object cache_annotations;
  py::object by_value_modules;
  py::object finish_load;
  py::object compile_again;
};

Upcalls& upcalls();
void bind_upcalls(py::module_& module);

}  // namespace ironpickle::python
