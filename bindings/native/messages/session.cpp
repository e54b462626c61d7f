#include "bindings/native/messages/session.hpp"

#include "bindings/native/pickling/dump.hpp"

namespace ironpickle::python {
namespace {

namespace of_session {
constinit const Name begin("begin");
constinit const Name begun("begun");
constinit const Name definitions("definitions");
constinit const Name destination("destination");
constinit const Name earlier("earlier");
constinit const Name entered("entered");
constinit const Name is_open("is_open");
constinit const Name lasting_plans("lasting_plans");
constinit const Name native("native");
constinit const Name sources("sources");
constinit const Name stand_ins("stand_ins");
}  // namespace of_session

py::object open_session(py::handle session) {
  Session(session).open();
  return py::none();
}

}  // namespace

py::object Session::destination() const { return of_session::destination.of(self_); }
py::object Session::stand_ins() const { return of_session::stand_ins.of(self_); }
py::object Session::sources() const { return of_session::sources.of(self_); }
py::object Session::definitions() const { return of_session::definitions.of(self_); }
py::object Session::entered() const { return of_session::entered.of(self_); }
py::object Session::dump_so_far() const { return of_session::native.of(self_); }
bool Session::has_begun() const { return of_session::begun.of(self_).is(py::handle(Py_True)); }

void Session::open() const {
  if (of_session::is_open.of(self_).is(py::handle(Py_True))) return;
  of_session::entered.set(self_, py::list());
  of_session::definitions.set(self_, py::list());
  of_session::sources.set(self_, py::dict());
  of_session::stand_ins.set(self_, py::dict());
  of_session::is_open.set(self_, Py_True);
}

void Session::begin() const {
  if (!has_begun()) of_session::begin.call(self_);
}

py::object Session::lasting_plans() const {
  if (!of_session::earlier.of(self_).is_none()) return py::none();
  return of_session::lasting_plans.of(destination());
}

long Session::scope() const {
  const py::object list = entered();
  for (Py_ssize_t size = PyList_Size(list.ptr()); size > 0; size = PyList_GET_SIZE(list.ptr())) {
    const auto entry = items_of(PyList_GET_ITEM(list.ptr(), size - 1));
    if (Py_REFCNT(entry[1]) > 1) return PyLong_AsLong(entry[0]);
    if (PyList_SetSlice(list.ptr(), size - 1, size, nullptr) != 0) throw py::error_already_set();
  }
  return 0;
}

py::object Session::dump() const {
  py::object found = dump_so_far();
  if (found.is_none()) of_session::native.set(self_, found = new_dump());
  return found;
}

void bind_session(py::module_& module) {
  add_method(module, "open_session", fast_call<open_session>);
}

}  // namespace ironpickle::python
