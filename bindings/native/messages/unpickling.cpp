#include "bindings/native/messages/unpickling.hpp"

#include <boost/container/small_vector.hpp>

#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/messages/python_section.hpp"

namespace ironpickle::python {
namespace {

/// The members of `Steps` in `_messages/unpickler.py`.
namespace step {
constinit const Name begin("begin");
constinit const Name give_up("give_up");
constinit const Name late_unpickler("LateUnpickler");
constinit const Name offers("offers");
constinit const Name outdated("outdated");
constinit const Name renew_main("renew_main");
constinit const Name require("require");
constinit const Name settle("settle");
constinit const Name unpickler("Unpickler");
}  // namespace step

/// One load, as its unpicklers see it. It is their file, and has the functions that they import
/// from `ironpickle._rebuild`. Those may outlive the load, and then find it empty.
struct Reading {
  PyObject_HEAD Load* load;
  const PythonSection* section;
  /// What is left of the pickles.
  const char* next;
  std::size_t left;
  /// Null until something needs it.
  PyObject* loading;

  py::handle self() { return reinterpret_cast<PyObject*>(this); }
  std::string_view rest() const { return {next, left}; }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest().substr(0, count);
    next += taken.size();
    left -= taken.size();
    return taken;
  }

  Load& open_load() const {
    if (load == nullptr) throw LoadError("this function belongs to a load that has ended.");
    return *load;
  }

  /// `given` may be None.
  py::object begin(py::handle given = Py_None) {
    if (loading != nullptr) return retained(loading);
    py::object made = step::begin.call(
        upcalls().unpickling, given, py::bytes(section != nullptr ? section->sources : ""),
        py::str(section != nullptr ? section->other_python : std::string()));
    if (load != nullptr) loading = made.inc_ref().ptr();
    return made;
  }

  bool has(const Name& option) const { return loading != nullptr && py::bool_(option.of(loading)); }
};

PyTypeObject* reading_type = nullptr;

Reading& as_reading(py::handle self) {
  if (Py_TYPE(self.ptr()) != reading_type) throw py::type_error("expected a load.");
  return *reinterpret_cast<Reading*>(self.ptr());
}

using Arguments = std::span<PyObject* const>;

template <py::object (*method)(Reading&, Arguments), std::size_t fewest>
PyObject* as_method(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  return in_slot<PyObject*>(nullptr, [&] {
    const Arguments given(arguments, static_cast<std::size_t>(count));
    if (given.size() < fewest) throw py::type_error("an argument is missing.");
    return method(as_reading(self), given).release().ptr();
  });
}

std::size_t as_size(py::handle number) {
  const std::size_t size = PyLong_AsSize_t(number.ptr());
  if (size == SIZE_MAX && PyErr_Occurred() != nullptr) throw py::error_already_set();
  return size;
}

// The file.

py::object peek(Reading& reading, Arguments given) {
  return py::bytes(reading.rest().substr(0, as_size(given[0])));
}

py::object read(Reading& reading, Arguments given) {
  return py::bytes(reading.take(as_size(given[0])));
}

py::object read_line(Reading& reading, Arguments /*given*/) {
  return py::bytes(reading.take(std::min(reading.rest().find('\n'), reading.left) + 1));
}

py::object read_into(Reading& reading, Arguments given) {
  const py::buffer_info target = py::reinterpret_borrow<py::buffer>(given[0]).request(true);
  const std::string_view taken = reading.take(static_cast<std::size_t>(target.view()->len));
  return py::int_(taken.copy(static_cast<char*>(target.ptr), taken.size()));
}

// The stored names.

/// Null unless the same bytecode has come lately, and its text is still where tracebacks look.
py::object recent_code(py::handle marshalled) {
  static const py::handle linecache = py::module_::import("linecache").release();
  static constinit const Name cache("cache");
  PyObject* found = item_of(upcalls().recent_code, marshalled);
  if (found == nullptr) return {};
  const py::object entry = retained(found);
  const py::handle file = items_of(entry)[1];
  const bool is_whole = file.is_none() || item_of(cache.of(linecache), file) != nullptr;
  return is_whole ? retained(items_of(entry)[0]) : py::object();
}

py::object make(Reading& reading, Arguments given) {
  static constinit const Name make_name("make");
  if (ascii_of(given[0]) == "bytecode" && given.size() > 1 && reading.section != nullptr &&
      reading.section->other_python.empty()) {
    if (py::object code = recent_code(given[1])) return code;
  }
  PyObject* rebuilder = item_of(upcalls().rebuilders, given[0]);
  if (rebuilder != nullptr && PyCFunction_Check(rebuilder))
    return checked(PyObject_Vectorcall(rebuilder, given.data() + 1, given.size() - 1, nullptr));
  const py::object general = make_name.of(reading.begin());
  return checked(PyObject_Vectorcall(general.ptr(), given.data(), given.size(), nullptr));
}

py::object finish(Reading& reading, Arguments given) {
  const Arguments state = items_of(given[1]);
  if (state.empty()) throw py::type_error("a state begins with its rebuilder's name.");
  boost::container::small_vector<PyObject*, 8> all{state[0], given[0]};
  all.insert(all.end(), state.begin() + 1, state.end());
  make(reading, {all.data(), all.size()});
  return py::none();
}

py::object shell(Reading& reading, Arguments given) {
  return reading.open_load().shell(as_size(given[0]), given[1]);
}

py::object array(Reading& reading, Arguments given) {
  return reading.open_load().array(as_size(given[0]), py::bool_(retained(given[1])));
}

py::object loading_of(Reading& reading, Arguments /*given*/) { return reading.begin(); }

/// Null if it takes an import, a dotted name or an error message. Even an import that has nothing
/// to do takes a tenth of a small message's time.
py::object already_imported(py::handle module, py::handle name) {
  const auto home = py::reinterpret_steal<py::object>(PyImport_GetModule(module.ptr()));
  if (PyErr_Occurred() != nullptr) throw py::error_already_set();
  if (!home || !PyModule_CheckExact(home.ptr())) return {};
  py::object found = retained(item_of(PyModule_GetDict(home.ptr()), name));
  if (found && PySys_Audit("pickle.find_class", "OO", module.ptr(), name.ptr()) != 0)
    throw py::error_already_set();
  return found;
}

constinit const Name reading_name("reading");

/// Answers for the names above, and for others that nothing can stand in for. `find` does the rest.
py::object find_class(py::handle unpickler, py::handle module, py::handle name) {
  static constinit const std::array own{Name("make"), Name("finish"), Name("array"), Name("shell")};
  static constinit const Name replacements("replacements");
  static constinit const Name find("find");
  const py::object held = reading_name.of(unpickler);
  const Reading& reading = as_reading(held);
  if (ascii_of(module) == "ironpickle._rebuild") {
    for (const Name& method : own) {
      if (ascii_of(method.ptr()) == ascii_of(name)) return method.of(held);
    }
  } else if (!reading.has(replacements) && !py::bool_(step::offers.of(upcalls().unpickling))) {
    if (py::object found = already_imported(module, name)) return found;
  }
  return find.call(unpickler, module, name);
}

py::object new_unpickler(const Name& kind, Reading& reading, py::handle buffers) {
  const py::object cls = kind.of(upcalls().unpickling);
  py::object unpickler = buffers && !items_of(buffers).empty()
                             ? cls(reading.self(), py::arg("buffers") = buffers)
                             : call(cls, reading.self());
  reading_name.set(unpickler, reading.self());
  return unpickler;
}

py::object run_steps(Reading& reading, const UnpicklingOptions& options) {
  static constinit const Name load("load");
  static constinit const Name has_late_keys("has_late_keys");
  static constinit const Name prefer_local_plugins("prefer_local_plugins");
  const py::handle steps = upcalls().unpickling;
  const PythonSection& section = *reading.section;
  if (!options.loading.is_none() || !section.other_python.empty()) reading.begin(options.loading);
  if (!section.requirements.empty()) step::require.call(steps, py::bytes(section.requirements));
  if (reading.rest().starts_with(empty_prelude)) {
    reading.take(empty_prelude.size());
  } else {
    load.call(new_unpickler(step::unpickler, reading, {}));  // In a worker it may call `install`.
  }
  if (py::bool_(step::outdated.of(steps))) step::renew_main.call(steps);
  reading.load->load_native(options.storages ? items_of(options.storages) : Arguments(),
                            reading.has(prefer_local_plugins), options.zero_copy);
  const py::object unpickler =
      new_unpickler(reading.has(has_late_keys) ? step::late_unpickler : step::unpickler, reading,
                    options.own_buffers);
  py::object value = load.call(unpickler);
  if (reading.loading != nullptr) step::settle.call(steps, py::handle(reading.loading), unpickler);
  reading.load->finish();
  return value;
}

}  // namespace

py::object unpickle(Load& load, const UnpicklingOptions& options) {
  const PythonSection section(load.python_section());
  const py::object self = checked(PyType_GenericAlloc(reading_type, 0));
  Reading& reading = as_reading(self);
  reading.load = &load;
  reading.section = &section;
  reading.next = section.pickles.data();
  reading.left = section.pickles.size();
  const std::unique_ptr<Reading, void (*)(Reading*)> closer(&reading, [](Reading* ended) {
    ended->section = nullptr;
    ended->left = 0;
    std::exchange(ended->load, nullptr)->close();
    Py_CLEAR(ended->loading);
  });
  if (PyObject* value =
          in_slot<PyObject*>(nullptr, [&] { return run_steps(reading, options).release().ptr(); }))
    return checked(value);
  py::error_already_set error;
  step::give_up.call(upcalls().unpickling, error.value(),
                     py::handle(reading.loading != nullptr ? reading.loading : Py_None),
                     py::bytes(section.requirements));
  error.restore();
  throw py::error_already_set();
}

void bind_unpickling(py::module_& module) {
  const auto method = [](const char* name, FastCall* function) {
    return PyMethodDef{name, as_c_function(function), METH_FASTCALL, nullptr};
  };
  static std::array methods{
      method("peek", as_method<peek, 1>),          method("read", as_method<read, 1>),
      method("readline", as_method<read_line, 0>), method("readinto", as_method<read_into, 1>),
      method("make", as_method<make, 1>),          method("finish", as_method<finish, 2>),
      method("shell", as_method<shell, 2>),        method("array", as_method<array, 2>),
      method("loading", as_method<loading_of, 0>), PyMethodDef{}};
  std::array slots{PyType_Slot{Py_tp_methods, methods.data()}, PyType_Slot{}};
  PyType_Spec spec{"ironpickle._native.Reading", sizeof(Reading), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  reading_type = reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
  add_method(module, "find_class", fast_call<find_class>);
  module.def("unpickle", [](Load& load, py::handle loading, const py::tuple& own_buffers,
                            const py::tuple& storages, bool zero_copy) {
    return unpickle(load, {loading, own_buffers, storages, zero_copy});
  });
}

}  // namespace ironpickle::python
