#include "bindings/native/messages/functions.hpp"

#include "bindings/native/interpreter/upcalls.hpp"

namespace ironpickle::python {
namespace {

namespace of_function {
constinit const Name annotations("__annotations__");
constinit const Name builtins("__builtins__");
constinit const Name closure("__closure__");
constinit const Name defaults("__defaults__");
constinit const Name dict("__dict__");
constinit const Name doc("__doc__");
constinit const Name keyword_defaults("__kwdefaults__");
constinit const Name module("__module__");
constinit const Name name("__name__");
constinit const Name package("__package__");
constinit const Name path("__path__");
constinit const Name qualname("__qualname__");
}  // namespace of_function

PyFunctionObject& as_function(py::handle function) {
  if (!PyFunction_Check(function.ptr())) throw py::type_error("expected a function.");
  return *reinterpret_cast<PyFunctionObject*>(function.ptr());
}

/// A copy is never in the memo, so the bytes do not depend on which strings are one object.
py::object copied(py::handle text) {
  PyObject* object = text.ptr();
  if (!PyUnicode_CheckExact(object)) return retained(text);
  return checked(PyUnicode_FromKindAndData(static_cast<int>(PyUnicode_KIND(object)),
                                           PyUnicode_DATA(object), PyUnicode_GET_LENGTH(object)));
}

template <class Maker>
py::object stand_in_for(py::handle stand_ins, py::handle original, Maker make) {
  const py::object key = checked(PyLong_FromVoidPtr(original.ptr()));
  PyObject* known = item_of(stand_ins, key);
  if (known != nullptr && known != Py_None) return retained(items_of(known)[1]);
  py::object made = make();
  set_item(stand_ins, key, tuple_of(original, made));
  set_item(stand_ins, checked(PyLong_FromVoidPtr(made.ptr())), Py_None);
  return made;
}

/// It is empty until a function's state fills it.
py::object cell_for(py::handle stand_ins, py::handle cell) {
  return stand_in_for(stand_ins, cell, [] { return checked(PyCell_New(nullptr)); });
}

py::object blank_cells(py::handle stand_ins, py::handle closure) {
  if (!closure) return py::none();
  const auto own = items_of(closure);
  const py::tuple cells(own.size());
  for (std::size_t i = 0; i != own.size(); ++i)
    PyTuple_SET_ITEM(cells.ptr(), i, cell_for(stand_ins, own[i]).release().ptr());
  return retained(cells);
}

PyObject* make_cell(PyObject* /*module*/, PyObject* const* contents, Py_ssize_t count) {
  return PyCell_New(count != 0 ? contents[0] : nullptr);
}

void give_builtins(py::handle scope) {
  static PyObject* const builtins =
      PyModule_GetDict(py::module_::import("builtins").release().ptr());
  set_item(scope, of_function::builtins.ptr(), builtins);
}

py::object make_function(py::handle code, py::handle scope, py::handle cells, py::handle name,
                         py::handle qualname, py::handle module) {
  give_builtins(scope);
  const py::handle type(reinterpret_cast<PyObject*>(&PyFunction_Type));
  py::object function = call(type, code, scope, name, py::none(), cells);
  of_function::qualname.set(function, qualname);
  Py_XSETREF(as_function(function).func_module, module.inc_ref().ptr());
  Py_XSETREF(as_function(function).func_doc, py::none().release().ptr());
  return function;
}

void fill_cells(py::handle closure, py::handle filled) {
  const auto own = closure ? items_of(closure) : std::span<PyObject* const>();
  const auto given = items_of(filled);
  if (own.size() != given.size()) throw py::value_error("the function has another closure.");
  for (std::size_t i = 0; i != own.size(); ++i) {
    if (!PyCell_Check(given[i])) throw py::type_error("expected a cell.");
    if (PyObject* contents = PyCell_GET(given[i])) PyCell_Set(own[i], contents);
  }
}

py::object fill_function(py::handle function, py::handle attributes, py::handle slots) {
  const PyFunctionObject& own = as_function(function);
  for_each_item(attributes, [&](const py::object& key, const py::object& value) {
    set_item(of_function::dict.of(function), key, value);
  });
  for_each_item(slots, [&](const py::object& key, const py::object& value) {
    const std::string_view name = ascii_of(key);
    if (name == "__globals__") {
      if (PyDict_Update(own.func_globals, value.ptr()) != 0) throw py::error_already_set();
      give_builtins(own.func_globals);
    } else if (name == "__closure__") {
      if (!value.is_none()) fill_cells(own.func_closure, value);
    } else if (name == "__annotate__" && !py::hasattr(function, key)) {
      of_function::annotations.set(function, call(value));  // Python 3.13 or earlier.
    } else if (name != "_cloudpickle_submodules") {         // Those only had to be loaded.
      py::setattr(function, key, value);
    }
  });
  return py::none();
}

}  // namespace

py::object scope_for(py::handle stand_ins, py::handle globals) {
  return stand_in_for(stand_ins, globals, [&] {
    const py::dict scope;
    const py::handle name = item_of(globals, of_function::name.ptr());
    py::handle package = item_of(globals, of_function::package.ptr());
    if ((!package || package.is_none()) && item_of(globals, of_function::path.ptr()) != nullptr)
      package = name ? name : py::handle(Py_None);
    if (package) set_item(scope, of_function::package.ptr(), copied(package));
    if (name) set_item(scope, of_function::name.ptr(), copied(name));
    return py::object(scope);
  });
}

py::object reduce_function(py::handle stand_ins, py::handle function, py::handle scope,
                           py::handle slots, py::handle cells) {
  static constinit const Name blank_name("function");
  static constinit const Name state_name("function.state");
  const PyFunctionObject& own = as_function(function);
  const auto add = [&](const Name& name, py::handle value) {
    if (value && !value.is_none() && item_of(slots, name.ptr()) == nullptr)
      set_item(slots, name.ptr(), value);
  };
  add(of_function::keyword_defaults, own.func_kwdefaults);
  add(of_function::defaults, own.func_defaults);
  add(of_function::doc, own.func_doc);
  add(of_function::closure, own.func_closure);
  const bool has_usual_module = own.func_module != nullptr && PyUnicode_CheckExact(own.func_module);
  if (!has_usual_module) add(of_function::module, own.func_module);

  const py::object blank =
      tuple_of(blank_name, py::handle(own.func_code), scope,
               cells.is_none() ? blank_cells(stand_ins, own.func_closure) : retained(cells),
               copied(own.func_name), copied(own.func_qualname),
               has_usual_module ? copied(own.func_module) : py::none());
  const py::dict attributes;
  if (own.func_dict != nullptr) {
    for_each_item(own.func_dict, [&](const py::object& key, const py::object& value) {
      set_item(attributes, copied(key), value);
    });
  }
  if (attributes.empty() && PyDict_Size(slots.ptr()) == 0) return tuple_of(upcalls().make, blank);
  const py::none none;
  return tuple_of(upcalls().make, blank, tuple_of(state_name, attributes, slots), none, none,
                  upcalls().finish);
}

py::object reduce_cell(py::handle cell, py::handle /*session*/) {
  static constinit const Name name("cell");
  const py::object contents = py::reinterpret_steal<py::object>(PyCell_Get(cell.ptr()));
  if (PyErr_Occurred() != nullptr) throw py::error_already_set();
  return tuple_of(upcalls().make, contents ? tuple_of(name, contents) : tuple_of(name));
}

void bind_functions(py::module_& module) {
  add_function(module, "scope_for", fast_call<scope_for>);
  add_function(module, "cell_for", fast_call<cell_for>);
  add_function(module, "reduce_function", fast_call<reduce_function>);
  add_function(module, "reduce_cell", fast_call<reduce_cell>);
  add_function(module, "make_cell", make_cell);
  add_function(module, "make_function", fast_call<make_function>);
  add_function(module, "fill_function", fast_call<fill_function>);
}

}  // namespace ironpickle::python
