#include "bindings/native/objects/instance.hpp"

#include <structmember.h>

#include <array>

#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/objects/bound_class.hpp"
#include "reflect/factory.hpp"

namespace ironpickle::python {
namespace {

struct Instance {
  PyObject base;
  PyObject* dict;
  PyObject* weak_references;
  alignas(Half) std::array<std::byte, sizeof(Half)> half;
};

PyTypeObject* instance_type = nullptr;
thread_local const PyObject* being_called = nullptr;

Instance& instance(PyObject* self) { return *reinterpret_cast<Instance*>(self); }
Half& half_in(PyObject* self) {
  return *std::launder(reinterpret_cast<Half*>(instance(self).half.data()));
}

py::object allocate_instance(PyTypeObject* type) {
  auto self = py::reinterpret_steal<py::object>(type->tp_alloc(type, 0));
  if (!self) throw py::error_already_set();
  ::new (instance(self.ptr()).half.data()) Half{.self = self.ptr()};
  return self;
}

PyObject* create_instance(PyTypeObject* type, PyObject* /*args*/, PyObject* /*keywords*/) {
  return in_slot<PyObject*>(nullptr, [&] {
    const py::handle cls(reinterpret_cast<PyObject*>(type));
    type_of_class(cls);
    if (PyType_HasFeature(type, Py_TPFLAGS_IS_ABSTRACT) != 0) {
      const py::object names = py::str(", ").attr("join")(
          py::module_::import("builtins").attr("sorted")(cls.attr("__abstractmethods__")));
      throw py::type_error(std::string("cannot instantiate the abstract class ") + type->tp_name +
                           ". Override " + std::string(py::str(names)) + ".");
    }
    const bool was_called = std::exchange(being_called, nullptr) == cls.ptr();
    free_unused_halves();
    py::object self = allocate_instance(type);
    half_in(self.ptr()).was_called = was_called;
    return self.release().ptr();
  });
}

int traverse_instance(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(instance(self).dict);
  return half_in(self).traverse(visit, arg);
}

int clear_instance(PyObject* self) {
  half_in(self).clear();
  Py_CLEAR(instance(self).dict);
  return 0;
}

/// Whether its destructor may wait for a thread that is calling Python. That takes code to start
/// one, and an undeclared member to hold it. To release the GIL for every object would make the
/// freeing of many slow beside a busy thread.
bool may_join_a_thread(const TypeEntry& type) {
  bool has_code = false;
  for (const Ancestor& ancestor : type.ancestors) {
    const abi::Declaration& declaration = *ancestor.record->declaration;
    has_code |= declaration.methods.size + declaration.constructors.size != 0 ||
                ancestor.record->has(abi::flag::polymorphic);
  }
  std::size_t declared = 0;
  for (const Field& field : type.fields) declared += field.is_property() ? 0 : field.type().size;
  const std::size_t vtable = type.record->has(abi::flag::polymorphic) ? sizeof(void*) : 0;
  return has_code && type.record->size >= declared + vtable + sizeof(void*);
}

void drop_native(Half& half) {
  if (half.object.owner.use_count() == 1 && !half.lent && count_pinned_halves() != 0 &&
      may_join_a_thread(*half.object.type))
    without_gil([owner = std::move(half.object.owner)]() mutable { owner.reset(); });
}

void deallocate_instance(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  half_in(self).release();
  if (instance(self).weak_references != nullptr) PyObject_ClearWeakRefs(self);
  Py_CLEAR(instance(self).dict);
  drop_native(half_in(self));
  std::destroy_at(&half_in(self));
  type->tp_free(self);
  Py_DECREF(type);
}

/// Whoever has the dictionary can give the object attributes.
PyObject* get_dict(PyObject* self, void* closure) {
  if (Half& half = half_in(self); !half.is_dependent()) half.pin();
  return PyObject_GenericGetDict(self, closure);
}

int set_dict(PyObject* self, PyObject* value, void* closure) {
  half_in(self).pin();
  return PyObject_GenericSetDict(self, value, closure);
}

template <class F>
PyType_Slot slot(int id, F* pointer) {
  return {id, reinterpret_cast<void*>(pointer)};
}

}  // namespace

void attach_built(Half& half, Object object) {
  const bool has_state = !py::type::handle_of(half.self).is(class_of(*object.type));
  if (generated_half(half.self) == nullptr) hold_in_bound(half, object);
  half.attach(std::move(object));
  if (has_state) half.pin();
}

py::object make_instance_type(initproc initialise) {
  static std::array members{
      PyMemberDef{"__dictoffset__", T_PYSSIZET, offsetof(Instance, dict), READONLY, nullptr},
      PyMemberDef{"__weaklistoffset__", T_PYSSIZET, offsetof(Instance, weak_references), READONLY,
                  nullptr},
      PyMemberDef{}};
  static std::array properties{PyGetSetDef{"__dict__", get_dict, set_dict, nullptr, nullptr},
                               PyGetSetDef{}};
  std::array slots{slot(Py_tp_new, create_instance),         slot(Py_tp_init, initialise),
                   slot(Py_tp_traverse, traverse_instance),  slot(Py_tp_clear, clear_instance),
                   slot(Py_tp_dealloc, deallocate_instance), slot(Py_tp_members, members.data()),
                   slot(Py_tp_getset, properties.data()),    PyType_Slot{}};
  PyType_Spec spec{"ironpickle._native.Instance", sizeof(Instance), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots.data()};
  instance_type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
  if (instance_type == nullptr) throw py::error_already_set();
  return py::reinterpret_borrow<py::object>(reinterpret_cast<PyObject*>(instance_type));
}

Half* generated_half(py::handle object) {
  return PyObject_TypeCheck(object.ptr(), instance_type) != 0 ? &half_in(object.ptr()) : nullptr;
}

py::object make_generated(py::handle cls, const Object& object) {
  auto* type = reinterpret_cast<PyTypeObject*>(cls.ptr());
  if (PyType_IsSubtype(type, instance_type) == 0)
    throw py::type_error(std::string(py::repr(cls)) + " is not a native class.");
  py::object self = allocate_instance(type);
  half_in(self.ptr()).attach(object);
  return self;
}

py::object make_lent(const TypeEntry& type, void* address, bool is_const) {
  auto* cls = reinterpret_cast<PyTypeObject*>(class_of(type).ptr());
  if (PyType_IsSubtype(cls, instance_type) == 0) return {};
  py::object self = allocate_instance(cls);
  Half& half = half_in(self.ptr());
  half.object = {std::shared_ptr<void>(address, [](void* /*lent*/) {}), &type};
  half.lent = true;
  half.frozen = is_const;
  return self;
}

py::object view_of(Half& parent, const Field& field, const TypeEntry& type) {
  for (const Half* view : parent.views) {
    // One whose count is zero waits for Python to free it.
    if (view->field == &field && view->object.type == &type && Py_REFCNT(view->self) > 0)
      return py::reinterpret_borrow<py::object>(view->self);
  }
  py::object self = allocate_instance(reinterpret_cast<PyTypeObject*>(class_of(type).ptr()));
  Half& view = half_in(self.ptr());
  view.object.type = &type;
  view.parent = py::reinterpret_borrow<py::object>(parent.self);
  view.field = &field;
  view.frozen = field.record->is_const;
  parent.views.push_back(&view);
  return self;
}

bool has_blank(py::handle cls) {
  const TypeEntry& type = type_of_class(cls);
  if (!needs_extension(cls)) return type.record->construct != nullptr;
  const abi::ConstructorRecord* rebuild = type.record->declaration->rebuild;
  return is_bound(type) || (rebuild != nullptr && rebuild->parameters.size == 0);
}

Object blank_for(py::handle cls) {
  const TypeEntry& type = type_of_class(cls);
  if (!needs_extension(cls)) return {Value::blank(*type.record).share(), &type};
  if (is_bound(type)) return {type.make_trampoline.load()(), &type, true};
  return construct(type, *type.record->declaration->rebuild, nullptr, true);
}

py::object instantiate(py::handle cls, py::handle call, const py::args& args,
                       const py::kwargs& keywords) {
  being_called = cls.ptr();
  py::object self = call(*args, **keywords);
  if (Half* half = generated_half(self)) native_of(*half);
  return self;
}

void build_by_default(Half& half) {
  if (!half.was_called) {
    throw py::type_error("this " + type_name(half.self) +
                         " has no C++ half, because its __init__ has not run. Call the class, "
                         "or start from copy.copy(), and not from __new__.");
  }
  const py::handle cls = py::type::handle_of(half.self);
  if (!has_blank(cls) || rebuild_is_unfinished(*type_of_class(cls).record)) {
    throw py::type_error(
        "this " + type_name(half.self) +
        " has no C++ half, and its C++ class is abstract or has no default constructor. "
        "Call super().__init__(...) in its __init__.");
  }
  attach_built(half, blank_for(cls));
}

}  // namespace ironpickle::python
