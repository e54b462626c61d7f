#include "bindings/native/objects/bound_class.hpp"

#include <unordered_set>

#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "ironpickle/bindings/bound_calls.hpp"
#include "ironpickle/reflect/type.hpp"
#include "reflect/cast.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::python {
namespace {

struct Bound {
  const abi::BoundCalls* calls;
  /// The slots that the class had before.
  PyTypeObject* cls;
  newfunc create;
  destructor deallocate;
  traverseproc traverse;
  inquiry clear;
};

struct Tables {
  std::unordered_map<const PyTypeObject*, Bound> by_class;
  std::unordered_map<const TypeEntry*, const Bound*> by_type;
  std::unordered_map<const PyObject*, Half> halves;
  std::unordered_set<Half*> unadopted;
};

Tables& tables() {
  static auto& all = *new Tables;
  return all;
}

const Bound* nearest_bound(const PyTypeObject* cls) {
  for (; cls != nullptr; cls = cls->tp_base) {
    if (const auto found = tables().by_class.find(cls); found != tables().by_class.end())
      return &found->second;
  }
  return nullptr;
}

const Bound& bound_of(PyObject* self) { return *nearest_bound(Py_TYPE(self)); }

const Bound* bound_of(const TypeEntry& type) {
  if (tables().by_type.empty() || type.record->kind != abi::Kind::structure) return nullptr;
  const auto found = tables().by_type.find(&canonical(type));
  return found != tables().by_type.end() ? found->second : nullptr;
}

/// Of the type's bound bases, the one that has the most bases itself. None unless Python can give
/// an instance of that class an object.
py::object nearest_bound_base(const Type& type) {
  const Bound* nearest = nullptr;
  std::size_t depth = 0;
  for (const Ancestor& ancestor : type.entry().ancestors) {
    const TypeEntry& base = entry_of(*ancestor.record);
    const Bound* bound = bound_of(base);
    if (bound == nullptr || base.ancestors.size() <= depth ||
        bound->calls->record_size <= offsetof(abi::BoundCalls, hold) ||
        !is_a(*type.entry().record, bound->calls->type()))
      continue;
    nearest = bound;
    depth = base.ancestors.size();
  }
  return py::reinterpret_borrow<py::object>(
      nearest != nullptr ? reinterpret_cast<PyObject*>(nearest->cls) : Py_None);
}

/// The part of the object that pybind11 knows.
std::shared_ptr<void> bound_part(const Bound& bound, const Object& object) {
  void* part = upcast(*object.type->record, object.owner.get(), bound.calls->type());
  if (part == nullptr)
    throw SchemaError(explain_not_a(*object.type->record, bound.calls->type()) + ".");
  return {object.owner, part};
}

Half& track(PyObject* self) {
  const auto [place, added] = tables().halves.try_emplace(self, Half{.self = self, .own_count = 2});
  if (added) tables().unadopted.insert(&place->second);
  return place->second;
}

/// Returns false while the instance is still waiting for its native object.
bool adopt(Half& half) {
  const abi::BoundCalls& calls = *bound_of(half.self).calls;
  std::shared_ptr<void> owner;
  abi::Pointee pointee;
  if (!calls.get(half.self, owner, pointee)) return false;
  const DynamicType found = pointee.dynamic_type != nullptr
                                ? find_dynamic(*pointee.dynamic_type)
                                : DynamicType{&entry_of(calls.type()), false};
  // One that only refers to an object, or whose class is not declared, has no half: saving it
  // fails.
  if (owner && found.type != nullptr)
    half.attach(
        {std::shared_ptr<void>(std::move(owner), pointee.address), found.type, found.extended});
  return true;
}

PyObject* allocate(PyTypeObject* cls, Py_ssize_t items) {
  PyObject* self = PyType_GenericAlloc(cls, items);
  if (self != nullptr) track(self);
  return self;
}

/// Python subclasses inherit this slot, but not `allocate`.
PyObject* create(PyTypeObject* cls, PyObject* args, PyObject* keywords) {
  free_unused_halves();
  PyObject* self = nearest_bound(cls)->create(cls, args, keywords);
  if (self != nullptr && cls->tp_alloc != allocate) track(self).pin();
  return self;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  if (const auto found = tables().halves.find(self); found != tables().halves.end()) {
    const Half& half = found->second;
    std::shared_ptr<void> owner;
    abi::Pointee pointee;
    const bool unknown_owners =
        !half.object.owner && half.pinned && bound_of(self).calls->get(self, owner, pointee);
    if (const int stop = unknown_owners ? 0 : half.traverse(visit, arg); stop != 0) return stop;
  }
  // A subclass with an offset of its own has reported the dictionary, and twice would keep it
  // alive.
  const Bound& bound = bound_of(self);
  if (bound.traverse != nullptr && Py_TYPE(self)->tp_dictoffset == bound.cls->tp_dictoffset)
    return bound.traverse(self, visit, arg);
  Py_VISIT(Py_TYPE(self));
  return 0;
}

int clear(PyObject* self) {
  if (const auto found = tables().halves.find(self); found != tables().halves.end())
    found->second.clear();
  const inquiry earlier = bound_of(self).clear;
  return earlier != nullptr ? earlier(self) : 0;
}

void deallocate(PyObject* self) {
  PyObject_GC_UnTrack(self);
  if (auto entry = tables().halves.extract(self)) {
    tables().unadopted.erase(&entry.mapped());
    entry.mapped().release();
  }
  bound_of(self).deallocate(self);
}

void wrap_slots(PyTypeObject* cls, Bound& bound) {
  const Bound* base = nearest_bound(cls->tp_base);
  const auto own = [&](auto slot, auto ours, auto Bound::* inherited) {
    return slot == ours ? base->*inherited : slot;
  };
  bound.create = own(std::exchange(cls->tp_new, create), create, &Bound::create);
  bound.deallocate =
      own(std::exchange(cls->tp_dealloc, deallocate), deallocate, &Bound::deallocate);
  bound.traverse = own(std::exchange(cls->tp_traverse, traverse), traverse, &Bound::traverse);
  bound.clear = own(std::exchange(cls->tp_clear, clear), clear, &Bound::clear);
  // The class has no instance yet, so it can still join the collector.
  cls->tp_flags |= Py_TPFLAGS_HAVE_GC;
  cls->tp_alloc = allocate;
  cls->tp_free = PyObject_GC_Del;
}

/// Python gives a subclass the `tp_new` of the class whose dictionary has `__new__`.
void publish_new(py::handle cls) {
  const PyCFunctionObject* inherited =
      reinterpret_cast<PyCFunctionObject*>(cls.attr("__new__").ptr());
  if (PyCFunction_Check(inherited) == 0) return;
  const auto own =
      py::reinterpret_steal<py::object>(PyCFunction_NewEx(inherited->m_ml, cls.ptr(), nullptr));
  py::reinterpret_borrow<py::dict>(reinterpret_cast<PyTypeObject*>(cls.ptr())->tp_dict)["__new__"] =
      own;
  PyType_Modified(reinterpret_cast<PyTypeObject*>(cls.ptr()));
}

void bind_class(py::handle cls, const py::capsule& capsule) {
  const auto* calls = capsule.get_pointer<const abi::BoundCalls>();
  auto* type = reinterpret_cast<PyTypeObject*>(cls.ptr());
  if (tables().by_class.contains(type)) return;
  complete_upcalls();
  if (py::len(cls.attr("__subclasses__")()) != 0) {
    throw Error("ip::pickling() must come before any class derives from " +
                std::string(type->tp_name) + ". Put it in the class's own definition.");
  }
  const TypeEntry& entry = canonical(entry_of(calls->type()));
  if (calls->trampoline != nullptr)
    register_trampoline(calls->type(), *calls->trampoline, calls->make_trampoline);
  Bound bound{calls, type, nullptr, nullptr, nullptr, nullptr};
  wrap_slots(type, bound);
  tables().by_type[&entry] = &tables().by_class.emplace(type, bound).first->second;
  cls.inc_ref();
  publish_new(cls);

  const auto metaclass = upcalls().prepare_bound_class(cls, Type(&entry));
  Py_SET_TYPE(cls.ptr(), reinterpret_cast<PyTypeObject*>(metaclass.inc_ref().ptr()));
  forget_classes();
  upcalls().bound_class_added(cls);
}

}  // namespace

bool is_bound(const TypeEntry& type) { return bound_of(type) != nullptr; }

bool has_bound_layout(py::handle cls) {
  return !tables().by_class.empty() &&
         nearest_bound(reinterpret_cast<PyTypeObject*>(cls.ptr())) != nullptr;
}

py::object bound_class(const TypeEntry& type) {
  const Bound* bound = bound_of(type);
  return py::reinterpret_borrow<py::object>(
      bound != nullptr ? reinterpret_cast<PyObject*>(bound->cls) : nullptr);
}

py::list bound_classes_in(const decltype(GraphWriter::types)& types) {
  py::list classes;
  for (const UsedType& used : types) {
    // A class that is not bound itself is still declared in the module that binds its base.
    for (const Ancestor& ancestor : used.type->ancestors) {
      if (const py::object cls = bound_class(entry_of(*ancestor.record))) classes.append(cls);
    }
  }
  return classes;
}

Half* bound_half(py::handle object) {
  const auto found = tables().halves.find(object.ptr());
  if (found == tables().halves.end()) return nullptr;
  adopt_bound_instances();
  return &found->second;
}

py::object make_bound(py::handle cls, const Object& object) {
  const Bound& bound = *nearest_bound(reinterpret_cast<PyTypeObject*>(cls.ptr()));
  auto self = py::reinterpret_steal<py::object>(
      static_cast<PyObject*>(bound.calls->make(cls.ptr(), bound_part(bound, object))));
  Half& half = track(self.ptr());
  tables().unadopted.erase(&half);
  half.attach(object);
  return self;
}

void hold_in_bound(Half& half, const Object& object) {
  const Bound& bound = bound_of(half.self);
  if (bound.calls->record_size <= offsetof(abi::BoundCalls, hold) ||
      tables().unadopted.erase(&half) == 0)
    throw py::type_error("this " + type_name(half.self) + " cannot get a C++ object here.");
  bound.calls->hold(half.self, bound_part(bound, object));
}

void adopt_bound_instances() {
  if (!tables().unadopted.empty())
    std::erase_if(tables().unadopted, [](Half* half) { return adopt(*half); });
}

void bind_bound_classes(py::module_& module) {
  module.def("bind_class", bind_class);
  module.def("nearest_bound_base", nearest_bound_base);
}

}  // namespace ironpickle::python
