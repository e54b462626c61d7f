// A Session's `reducer_override`. It follows the `Plan` of each object's class, and keeps track of
// the objects that the pickler is inside. `_reducing/plans.py` explains both.
//
// The pickler does not say when it has finished an object. But it holds the object's reduction
// until then. So `session.entered` holds each reduction too, and one that nothing else holds is
// finished.
//
// Making a plan costs more than a small message should. So plans are kept for later passes, by the
// version of each class: a number that changes with the class, and does not keep it alive. One is
// *final* if a pass need add nothing to it. A plain `dumps` follows those without asking Python.
#include <cstdint>

#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/interpreter/versions.hpp"
#include "bindings/native/messages/bind.hpp"
#include "bindings/native/messages/depth.hpp"
#include "bindings/native/messages/session.hpp"

namespace ironpickle::python {
namespace {

enum PlanField : std::uint8_t { plan_reducer, plan_fallback, plan_adds, plan_keeps, plan_is_keyed };

/// What a plan depends on beside its class: the reducers that `copyreg` and cloudpickle list for
/// that, and the modules, since a new one may own an instance.
struct Conditions {
  explicit Conditions(py::handle cls) {
    if (!PyType_Check(cls.ptr())) throw py::type_error("expected a class.");
    version = py::int_(version_of(reinterpret_cast<PyTypeObject*>(cls.ptr())));
    static const py::handle table = py::module_::import("copyreg").attr("dispatch_table").ptr();
    may_last = PyLong_AsUnsignedLong(version.ptr()) != 0 && item_of(table, cls) == nullptr;
    if (PyObject* found = item_of(upcalls().stock_reducers, cls)) listed = found;
  }

  py::object version;
  bool may_last;
  py::handle listed = Py_None;
  Py_ssize_t modules = PyDict_Size(PyImport_GetModuleDict());
};

py::object keep_plan(py::handle lasting, py::handle cls, py::handle plan, py::handle is_final) {
  constexpr Py_ssize_t most_plans = 1024;
  if (PyDict_Size(lasting.ptr()) >= most_plans) PyDict_Clear(lasting.ptr());
  if (const Conditions now(cls); now.may_last)
    set_item(lasting, now.version, tuple_of(plan, is_final, now.listed, py::int_(now.modules)));
  return py::none();
}

/// A tuple that begins with what `keep_plan` was given, or None if that no longer holds.
py::object kept_plan(py::handle lasting, py::handle cls) {
  const Conditions now(cls);
  PyObject* kept = now.may_last ? item_of(lasting, now.version) : nullptr;
  if (kept == nullptr) return py::none();
  const auto then = items_of(kept);
  const bool holds = now.listed.ptr() == then[2] && now.modules == PyLong_AsSsize_t(then[3]);
  return holds ? retained(kept) : py::none();
}

py::object plan_for(const Session& session, py::handle object) {
  static constinit const Name plans_name("plans");
  static constinit const Name plan_for_name("plan_for");
  const py::handle cls = py::type::handle_of(object);
  const py::object plans = plans_name.of(session.self());
  if (PyObject* own = item_of(plans, cls)) return retained(own);
  const py::object lasting = session.lasting_plans();
  const py::object kept = lasting.is_none() ? lasting : kept_plan(lasting, cls);
  if (kept.is_none() || items_of(kept)[1] != Py_True)
    return plan_for_name.call(session.self(), object);
  py::object plan = retained(items_of(kept)[0]);
  session.has_begun() ? set_item(plans, cls, plan) : session.open();
  return plan;
}

/// A reducer may return a tuple that it keeps, whose count of references would never fall.
py::object unshared(py::object reduced) {
  if (Py_REFCNT(reduced.ptr()) == 1) return reduced;
  return checked(PySequence_Tuple(checked(PySequence_List(reduced.ptr())).ptr()));
}

py::object route(py::handle self, py::handle object) {
  static constinit const Name override_name("override");
  static constinit const Name keyed_name("keyed");
  check_depth(self);
  const Session session(self);
  const py::object plan = plan_for(session, object);
  py::object reduced = retained(Py_NotImplemented);
  if (plan.is_none()) return reduced;

  const auto field = [&](PlanField index) { return py::handle(items_of(plan)[index]); };
  const long outer = session.scope();
  if (field(plan_is_keyed).is(py::handle(Py_True))) {
    set_item(keyed_name.of(self), checked(PyLong_FromVoidPtr(object.ptr())),
             tuple_of(object, py::int_(outer)));
  }

  if (const py::object override = override_name.of(self); !override.is_none()) {
    reduced = call(override, object);
  } else if (const py::handle reducer = field(plan_reducer); !reducer.is_none()) {
    if (!PyCFunction_Check(reducer.ptr())) session.begin();
    reduced = call(reducer, object, self);
  }
  if (reduced.is(py::handle(Py_NotImplemented)) && !field(plan_fallback).is_none())
    reduced = call(field(plan_fallback), object);

  const long scope =
      (outer & PyLong_AsLong(field(plan_keeps).ptr())) | PyLong_AsLong(field(plan_adds).ptr());
  if (scope == outer || PyTuple_Check(reduced.ptr()) == 0) return reduced;
  reduced = unshared(std::move(reduced));
  append_to(session.entered(), tuple_of(py::int_(scope), reduced));
  return reduced;
}

}  // namespace

void bind_route(py::module_& module) {
  add_method(module, "route", fast_call<route>);
  add_function(module, "kept_plan", fast_call<kept_plan>);
  add_function(module, "keep_plan", fast_call<keep_plan>);
}

}  // namespace ironpickle::python
