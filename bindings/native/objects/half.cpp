#include "bindings/native/objects/half.hpp"

#include <algorithm>
#include <unordered_map>

#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/objects/bound_class.hpp"
#include "bindings/native/objects/collector.hpp"
#include "bindings/native/objects/instance.hpp"
#include "bindings/native/objects/loans.hpp"
#include "core/value/guest.hpp"
#include "ironpickle/core/function.hpp"
#include "ironpickle/reflect/type.hpp"
#include "reflect/cast.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::python {
namespace {

/// Never destroyed, like every table here: Python frees objects after static destructors have run.
std::unordered_multimap<const void*, Half*>& halves() {
  static auto& table = *new std::unordered_multimap<const void*, Half*>;
  return table;
}

std::vector<Half*>& pinned_halves() {
  static auto& list = *new std::vector<Half*>;
  return list;
}

std::vector<Half*>& young_halves() {
  static auto& list = *new std::vector<Half*>;
  return list;
}

void make_old(Half& half) {
  if (std::exchange(half.generation, oldest_generation) == oldest_generation) return;
  std::vector<Half*>& young = young_halves();
  (young[half.young_index] = young.back())->young_index = half.young_index;
  young.pop_back();
}

/// Null for a pybind11 trampoline, and for a layer of a plugin that was built against 0.1.0.
abi::Extension* extension_in(const Object& object) {
  const abi::CallRecords& calls = calls_of(*object.type->record);
  if (!object.extended || calls.extended == nullptr ||
      dynamic_type_of(object.owner.get()) != *calls.extended->cpp_type)
    return nullptr;
  return calls.extension_of(object.owner.get());
}

void forget(Half& half) {
  leave_to_arrays(half);
  if (abi::Extension* extension = std::exchange(half.extension, nullptr)) {
    extension->class_version = nullptr;
    extension->half = nullptr;
  }
  make_old(half);
  const auto [first, last] = halves().equal_range(half.object.owner.get());
  const auto own =
      std::find_if(first, last, [&](const auto& entry) { return entry.second == &half; });
  if (own != last) halves().erase(own);
}

std::unordered_map<const TypeEntry*, py::object>& known_classes() {
  static auto& classes = *new std::unordered_map<const TypeEntry*, py::object>;
  return classes;
}

/// A type has a second class of its own if its base was bound after the first was made.
bool is_subclass(py::handle cls, const TypeEntry& type) {
  return !cls.is(class_of(type)) && !cls.attr("__dict__").contains("__native_type__");
}

Object resolve_view(Half& view) {
  const Object parent = native_of(*half_of(view.parent));
  void* address = view.field->locate(parent.owner.get());
  const abi::TypeRecord& record = view.field->type();
  if (record.kind == abi::Kind::unique) {
    const Object held = pointee_of(record, address);
    if (held.type != view.object.type) {
      py::set_error(PyExc_ReferenceError,
                    ("C++ has replaced the object in the field '" +
                     std::string(view.field->name()) + "'. Read the field again.")
                        .c_str());
      throw py::error_already_set();
    }
    address = held.owner.get();
  }
  return {std::shared_ptr<void>(parent.owner, address), view.object.type};
}

}  // namespace

void Half::attach(Object native) {
  if (object.owner) leave_to_arrays(*this);
  object = std::move(native);
  halves().emplace(object.owner.get(), this);
  make_old(*this);
  young_index = young_halves().size();
  young_halves().push_back(this);
  generation = 0;
  extension = extension_in(object);
  if (extension != nullptr) {
    extension->half = this;
    extension->class_version = &version_of(Py_TYPE(self));
  }
  if (pinned) mark_guest_state(object.owner.get());
}

void Half::pin() {
  if (pinned) return;
  pin_index = pinned_halves().size();
  pinned_halves().push_back(this);
  pinned = true;
  if (object.owner) mark_guest_state(object.owner.get());
  Py_INCREF(self);
}

void Half::unpin() {
  forget(*this);  // Its attributes are going, so a racing call must not find it.
  std::vector<Half*>& all = pinned_halves();
  (all[pin_index] = all.back())->pin_index = pin_index;
  all.pop_back();
  pinned = false;
  if (object.owner) unmark_guest_state(object.owner.get());
  Py_DECREF(self);
}

int Half::traverse(visitproc visit, void* arg) const {
  Py_VISIT(parent.ptr());
  Py_VISIT(stand_in);
  Py_VISIT(kept.ptr());
  if (pinned && (stand_in != nullptr || object.owner.use_count() <= own_count)) Py_VISIT(self);
  return 0;
}

void Half::clear() {
  Py_CLEAR(stand_in);
  const py::object dropped = std::move(kept);
  if (pinned) unpin();
}

void Half::release() {
  Py_CLEAR(stand_in);
  if (parent) std::erase(half_of(parent)->views, this);
  if (object.owner) forget(*this);
}

std::string python_state_of(const Half& half) {
  const py::handle cls = py::type::handle_of(half.self);
  if (is_subclass(cls, type_of_class(cls)))
    return "it is an instance of the Python class " + type_name(half.self);
  // Reading `__dict__` would pin it.
  const py::handle attributes = attributes_of(half.self);
  if (!attributes) return "";
  const py::object name = py::reinterpret_borrow<py::object>(*attributes.begin());
  return "it has the Python attribute " + std::string(py::repr(name));
}

void free_unused_halves(std::size_t effort) {
  constexpr std::size_t newest = 16;
  constexpr int most_rounds = 32;
  static std::size_t cursor = 0;
  collect_if_due();
  adopt_bound_instances();
  const std::vector<Half*>& all = pinned_halves();
  // A finaliser must be able to use the object, so one that has any is left to the collector.
  const auto free_if_unused = [](Half& half) {
    const bool unused = Py_REFCNT(half.self) == 1 &&
                        half.object.owner.use_count() == half.own_count &&
                        Py_TYPE(half.self)->tp_finalize == nullptr;
    if (unused) half.unpin();
    return unused;
  };
  // Freeing a parent leaves its children unused, and may run code that changes the list.
  bool freed = true;
  for (int round = 0; freed && round != most_rounds; ++round) {
    freed = false;
    for (std::size_t i = 0; i < std::min(newest, all.size()); ++i)
      freed |= free_if_unused(*all[all.size() - 1 - i]);
    for (std::size_t i = 0; i < std::min(effort, all.size()); ++i)
      freed |= free_if_unused(*all[cursor++ % all.size()]);
  }
}

std::size_t count_pinned_halves() { return pinned_halves().size(); }

Half* half_of(py::handle object) {
  Half* generated = generated_half(object);
  return generated != nullptr ? generated : bound_half(object);
}

Half& required_half(py::handle self) {
  Half* half = half_of(self);
  if (half == nullptr)
    throw py::type_error("expected a native object, and got " + type_name(self) + ".");
  return *half;
}

Half* find_half(const void* address, const TypeEntry* type) {
  adopt_bound_instances();
  Half* found = nullptr;
  for (auto [entry, last] = halves().equal_range(address); entry != last; ++entry) {
    Half* half = entry->second;
    // One whose count is zero is being freed, and a destructor has called back.
    const bool fits =
        Py_REFCNT(half->self) > 0 &&
        (type != nullptr ? same_type(*half->object.type->record, *type->record) : half->pinned);
    if (fits && (found == nullptr || half->pinned)) found = half;
  }
  return found;
}

std::vector<Half*> halves_up_to(int generation) {
  adopt_bound_instances();
  std::vector<Half*> found;
  if (generation == oldest_generation) {
    for (const auto& [address, half] : halves()) found.push_back(half);
  } else {
    std::copy_if(young_halves().begin(), young_halves().end(), std::back_inserter(found),
                 [&](const Half* half) { return half->generation <= generation; });
  }
  return found;
}

void age_halves(int generation) {
  std::vector<Half*>& young = young_halves();
  for (Half* half : young) half->generation = std::min(generation + 1, oldest_generation);
  if (generation > 0) young.clear();
}

// Any polymorphic class has its vtable first, so one class can stand for all.
void* whole_of(const void* polymorphic) {
  return const_cast<void*>(
      dynamic_cast<const void*>(static_cast<const abi::Callable*>(polymorphic)));
}

Object native_of(Half& half) {
  if (half.parent) return resolve_view(half);
  if (half.lent && !half.object.owner) {
    py::set_error(PyExc_ReferenceError,
                  ("C++ lent this " + type_name(half.self) +
                   " for one call, which has returned. Keep the values that you need from it.")
                      .c_str());
    throw py::error_already_set();
  }
  if (!half.object.owner) build_by_default(half);
  watch_loans(half.object.owner.get());
  return half.object;
}

Object mutable_native_of(Half& half) {
  for (const Half* level = &half; level != nullptr;
       level = level->parent ? half_of(level->parent) : nullptr) {
    if (!level->frozen) continue;
    throw py::type_error("this " + type_name(half.self) +
                         " is a copy of something inside a C++ object, so a change to it "
                         "would be lost. Change a copy.copy() of it, and assign that.");
  }
  return native_of(half);
}

void require_assignable(Half& half, const Field& field) {
  if (field.record->is_const)
    throw py::attribute_error("the C++ field '" + std::string(field.name()) +
                              (field.is_property() ? "' has no setter." : "' is const."));
  mutable_native_of(half);
}

py::object wrap(const Object& object) {
  if (const Half* half = find_half(object.owner.get(), object.type))
    return py::reinterpret_borrow<py::object>(half->self);
  if (object.extended)
    throw Error("the Python half of this " + object.type->label() +
                " has been freed, or is still being loaded.");
  return wrap_as(class_of(*object.type), object);
}

py::object wrap_as(py::handle cls, const Object& object) {
  const TypeEntry& type = type_of_class(cls);
  const bool subclass = is_subclass(cls, type);
  // As pybind11 does, a bound class also stands for the derived ones that nobody has bound.
  const bool fits = same_type(*type.record, *object.type->record) ||
                    (is_bound(type) && !object.extended && !(subclass && is_bound(*object.type)) &&
                     is_a(*object.type->record, *type.record));
  if (!fits || (needs_extension(cls) && !object.extended)) {
    throw SchemaError("the class " + std::string(py::str(cls)) + " no longer derives from " +
                      object.type->label() + ", as it did when it was saved.");
  }
  py::object instance =
      has_bound_layout(cls) ? make_bound(cls, object) : make_generated(cls, object);
  if (subclass) half_of(instance)->pin();
  return instance;
}

py::object class_of(const TypeEntry& type) {
  auto& classes = known_classes();
  if (py::object bound = bound_class(type)) return bound;
  if (const auto known = classes.find(&type); known != classes.end()) return known->second;
  py::object cls = upcalls().class_of(Type(&canonical(type)));
  return classes.emplace(&type, std::move(cls)).first->second;
}

void forget_classes() { known_classes().clear(); }

const TypeEntry& type_of_class(py::handle cls) {
  const py::object native =
      PyType_Check(cls.ptr()) != 0 ? py::getattr(cls, "__native_type__", py::none()) : py::none();
  if (!py::isinstance<Type>(native))
    throw py::type_error(std::string(py::repr(cls)) +
                         " is not a native class, or a subclass of one.");
  return native.cast<Type>().entry();
}

bool needs_extension(py::handle cls) {
  const TypeEntry& type = type_of_class(cls);
  const abi::Declaration* declaration = type.record->declaration;
  const bool extensible = is_bound(type)
                              ? type.make_trampoline != nullptr
                              : declaration != nullptr && declaration->extended_type != nullptr;
  return extensible && is_subclass(cls, type);
}

}  // namespace ironpickle::python
