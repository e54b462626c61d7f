// Everything that this module uses from the package's Python code.
//
// Each Python module sets its own entries as it is imported, through `_native.upcalls`. So C++
// names no Python module, and `_native.pyi` has the signatures, which mypy checks.
#pragma once

#include "bindings/native/interpreter/gil.hpp"

namespace ironpickle::python {

/// `import ironpickle` sets only a few entries. This imports the modules that set the rest.
void complete_upcalls();

/// A function, or a table, that is there whenever it is used.
struct Upcall {
  py::object object;

  operator py::handle() const {  // NOLINT(google-explicit-constructor)
    if (!object) complete_upcalls();
    if (!object) throw py::import_error("ironpickle is in use before its import has ended.");
    return object;
  }
  PyObject* ptr() const { return py::handle(*this).ptr(); }

  template <class... Argument>
  py::object operator()(Argument&&... arguments) const {
    return py::handle(*this)(std::forward<Argument>(arguments)...);
  }
};

struct Upcalls {
  Upcall errors;
  Upcall system_error;
  Upcall class_of;
  Upcall type_of;
  Upcall namespace_of;
  Upcall member_of;
  Upcall member_named;
  Upcall subclasses;
  Upcall subclass_name;
  Upcall is_overridden;
  Upcall reference;
  Upcall snapshot;
  Upcall copy_back;
  Upcall describe_method;
  Upcall prepare_bound_class;
  Upcall bound_class_added;
  Upcall from_ticks;
  Upcall to_ticks;
  Upcall guard;
  Upcall show_field;
  Upcall is_unchanged;
  Upcall unread;
  Upcall finish_reads;
  Upcall members_of;
  Upcall mode_members_of;
  Upcall set_mode;
  Upcall find_backward;
  Upcall reduce_storage;
  Upcall keep_torch_memory;
  Upcall take_notes;
  Upcall virtual_subclasses;
  Upcall cache_annotations;
  Upcall by_value_modules;
  Upcall finish_load;
  Upcall compile_again;
  Upcall import_rest;
  Upcall make;
  Upcall finish;
  Upcall array;
  Upcall rebuilders;
  Upcall reduce_function;
  Upcall reduce_code;
  Upcall reduce_array;
  Upcall users_scopes;
  Upcall words_matter;
  Upcall stock_reducers;
  Upcall recent_code;
  Upcall unpickling;
  Upcall loads;
};

Upcalls& upcalls();
void bind_upcalls(py::module_& module);

}  // namespace ironpickle::python
