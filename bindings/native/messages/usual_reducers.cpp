// Reducers for what most messages consist of: the user's functions, their code, arrays, and
// instances that leave their pickling to `object`.
//
// Each takes only an object that it can tell at a glance needs no more. It gives any other to the
// reducer in Python, which has the rules, and which would reduce these to the same.
#include <pybind11/numpy.h>

#include "bindings/native/messages/bind.hpp"
#include "bindings/native/messages/functions.hpp"
#include "bindings/native/messages/session.hpp"
#include "bindings/native/pickling/dump.hpp"
#include "bindings/native/pickling/notes.hpp"

namespace ironpickle::python {
namespace {

py::object reduce_in_python(py::handle reducer, py::handle object, const Session& session) {
  session.begin();
  return call(reducer, object, session.self());
}

/// No module has it under its name, or else it is in a `__main__` that the receiver lacks.
bool goes_by_value(const PyFunctionObject& function, const Session& session) {
  static constinit const Name host_name("host");
  static constinit const Name shared_main("shared_main");
  const std::string_view qualname = ascii_of(function.func_qualname);
  if (qualname == "<lambda>" || qualname.find("<locals>") != std::string_view::npos) return true;
  if (qualname.empty() || ascii_of(function.func_module) != "__main__") return false;
  const py::object host = host_name.of(session.destination());
  return host.is_none() || !shared_main.of(host).contains(qualname.substr(0, qualname.find('.')));
}

bool is_users_scope(py::handle globals) {
  static constinit const Name name_key("__name__");
  static constinit const Name spec_key("__spec__");
  PyObject* name = item_of(globals, name_key.ptr());
  if (name == nullptr || !PyUnicode_CheckExact(name)) return false;
  const PyObject* spec = item_of(globals, spec_key.ptr());
  return item_of(upcalls().users_scopes, name) == (spec != nullptr ? spec : Py_None);
}

/// Whether a word in the code may bring a module or a library along. A pass asks once.
bool words_matter(const Session& session) {
  static constinit const Name name("words_matter");
  py::object answer = name.of(session.self());
  if (answer.is_none()) name.set(session.self(), answer = call(upcalls().words_matter));
  return answer.is(py::handle(Py_True));
}

/// Through a package, or an import that is still lazy, a function may reach more modules.
bool may_lead_to_modules(py::handle value) {
  static constinit const Name package_key("__package__");
  if (!value) return false;
  if (!PyModule_Check(value.ptr())) return is_lazy_import(value);
  if (!PyModule_CheckExact(value.ptr())) return true;
  PyObject* package = item_of(PyModule_GetDict(value.ptr()), package_key.ptr());
  return package == nullptr || (package != Py_None && PyObject_IsTrue(package) != 0);
}

bool holds_packages(const PyFunctionObject& function, py::handle read) {
  bool found = false;
  for (const py::handle table : {read, py::handle(function.func_kwdefaults)}) {
    if (!table) continue;
    for_each_item(table, [&](const py::object& /*name*/, const py::object& value) {
      found |= may_lead_to_modules(value);
    });
  }
  if (function.func_defaults != nullptr)
    found |= std::ranges::any_of(items_of(function.func_defaults), may_lead_to_modules);
  if (function.func_closure != nullptr) {
    for (PyObject* cell : items_of(function.func_closure))
      found |= may_lead_to_modules(PyCell_GET(cell));
  }
  return found;
}

/// Null unless it is usual.
py::object usual_reduction_of(py::handle object, const Session& session) {
  static constinit const Name annotations_key("__annotations__");
  static constinit const Name globals_key("__globals__");
  auto& function = *reinterpret_cast<PyFunctionObject*>(object.ptr());
  if (!is_users_scope(function.func_globals) || !goes_by_value(function, session)) return {};
  const py::object code = retained(function.func_code);
  if (!note_of(code, Note::is_simple).is(py::handle(Py_True)) || words_matter(session)) return {};

  const py::dict read;
  for (PyObject* name : items_of(note_of(code, Note::globals))) {
    if (PyObject* value = item_of(function.func_globals, name)) set_item(read, name, value);
  }
  const Declarations declared = declarations_of(function);
  if (declared.annotate != nullptr || declared.type_parameters != nullptr ||
      holds_packages(function, read))
    return {};

  const py::dict slots;
  if (declared.annotations != nullptr && PyDict_Size(declared.annotations) != 0)
    set_item(slots, annotations_key.ptr(), declared.annotations);
  if (!read.empty()) set_item(slots, globals_key.ptr(), read);
  append_to(session.definitions(), object);
  const py::object stand_ins = session.stand_ins();
  return reduce_function(stand_ins, object, scope_for(stand_ins, function.func_globals), slots,
                         Py_None);
}

py::object reduce_usual_function(py::handle function, py::handle self) {
  const Upcalls& known = upcalls();
  if (function.is(known.make.object) || function.is(known.finish.object) ||
      function.is(known.array.object))
    return retained(Py_NotImplemented);
  if (!PyFunction_Check(function.ptr())) throw py::type_error("expected a function.");
  const Session session(self);
  if (py::object reduced = usual_reduction_of(function, session)) return reduced;
  return reduce_in_python(known.reduce_function, function, session);
}

py::object reduce_usual_code(py::handle code, py::handle self) {
  static constinit const Name connection("connection");
  static constinit const Name key("key");
  if (!PyCode_Check(code.ptr())) throw py::type_error("expected a code object.");
  const Session session(self);
  const py::handle reduction = note_of(code, Note::reduction);
  if (reduction.is_none() || !connection.of(session.destination()).is_none())
    return reduce_in_python(upcalls().reduce_code, code, session);
  const py::handle row = note_of(code, Note::row);
  set_item(session.sources(), key.of(row), row);
  return retained(reduction);
}

py::object reduce_usual_array(py::handle array, py::handle self) {
  if (!py::isinstance<py::array>(array)) throw py::type_error("expected an array.");
  const Session session(self);
  const int flags = py::reinterpret_borrow<py::array>(array).flags();
  const bool is_contiguous = (flags & (py::array::c_style | py::array::f_style)) != 0;
  // Only the destination of a plain `dumps` has lasting plans.
  if (is_contiguous && !session.lasting_plans().is_none()) {
    const long scope = session.scope();
    const bool writeable = py::reinterpret_borrow<py::array>(array).writeable();
    if ((scope & (scope_flag::handed_over | scope_flag::in_library)) == 0) {
      if (const auto row =
              add_array_to(session.dump(), array, writeable && (scope & scope_flag::held) != 0))
        return tuple_of(upcalls().array, tuple_of(py::int_(*row), py::bool_(writeable)));
    }
  }
  return reduce_in_python(upcalls().reduce_array, array, session);
}

/// What `object.__reduce_ex__` gives from protocol 2 on, for a class that has only a `__dict__`.
py::object reduce_usual_instance(py::handle instance) {
  static constinit const std::array overrides{Name("__reduce_ex__"), Name("__reduce__"),
                                              Name("__getstate__")};
  static const py::handle make_new = py::module_::import("copyreg").attr("__newobj__").ptr();
  const py::object state = checked(PyObject_GenericGetDict(instance.ptr(), nullptr));
  const auto is_in_state = [&](const Name& name) { return item_of(state, name.ptr()) != nullptr; };
  if (!PyDict_CheckExact(state.ptr()) || std::ranges::any_of(overrides, is_in_state))
    return retained(Py_NotImplemented);
  const py::object arguments = tuple_of(py::type::handle_of(instance));
  return PyDict_GET_SIZE(state.ptr()) == 0 ? tuple_of(make_new, arguments)
                                           : tuple_of(make_new, arguments, state);
}

}  // namespace

void bind_usual_reducers(py::module_& module) {
  add_function(module, "reduce_usual_function", fast_call<reduce_usual_function>);
  add_function(module, "reduce_usual_code", fast_call<reduce_usual_code>);
  add_function(module, "reduce_usual_array", fast_call<reduce_usual_array>);
  add_function(module, "reduce_usual_instance", fast_call<reduce_usual_instance>);
}

}  // namespace ironpickle::python
