// For an existing pybind11 module: `.def(ip::pickling())` on the py::class_ of a declared type.
#pragma once

// It comes first, so that a wrong flag gives one error.
#include "ironpickle/reflect/build_flags.hpp"

// The rest may come in any order.
#include <pybind11/pybind11.h>

#include "ironpickle/bindings/bound_calls.hpp"
#include "ironpickle/ironpickle.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle {
namespace detail {

template <class Class>
struct BoundCallsOf {
  using T = typename Class::type;
  using Holder = std::shared_ptr<T>;

  static bool get(void* self, std::shared_ptr<void>& owner, abi::Pointee& pointee) {
    auto* instance = static_cast<pybind11::detail::instance*>(self);
    if (!instance->simple_layout && instance->nonsimple.values_and_holders == nullptr) return false;
    pybind11::detail::values_and_holders bases(instance);
    const pybind11::detail::value_and_holder held = *bases.begin();
    if (!held.instance_registered()) return false;
    // A derived class that was bound without `ip::pickling()` has a holder of its own type, which
    // must not be read as a Holder.
    if (bases.size() == 1 && held.holder_constructed() && *held.type->cpptype == typeid(T))
      owner = held.holder<Holder>();
    if (owner) pointee = pointee_of(held.value_ptr<T>());
    return true;
  }

  static void hold(void* self, const std::shared_ptr<void>& object) {
    auto* instance = static_cast<pybind11::detail::instance*>(self);
    pybind11::detail::value_and_holder held =
        *pybind11::detail::values_and_holders(instance).begin();
    const Holder holder = std::static_pointer_cast<T>(object);
    held.value_ptr() = holder.get();
    held.type->init_instance(instance, &holder);
  }

  static void* make(void* cls, const std::shared_ptr<void>& object) {
    PyObject* self = pybind11::detail::make_new_instance(static_cast<PyTypeObject*>(cls));
    hold(self, object);
    return self;
  }

  static std::shared_ptr<void> make_trampoline() {
    auto made = std::make_shared<typename Class::type_alias>();
    if (static_cast<void*>(static_cast<T*>(made.get())) != made.get()) {
      throw Error("the trampoline of " + std::string(Description<T>::type_name) +
                  " must have that class as its first base.");
    }
    return made;
  }

  static constexpr abi::BoundCalls describe() {
    abi::BoundCalls made{.type = record_of<T>, .get = get, .make = make, .hold = hold};
    if constexpr (Class::has_alias) {
      static_assert(std::is_default_constructible_v<typename Class::type_alias>,
                    "ironpickle: give the trampoline a default constructor, which a load calls "
                    "before it sets the fields");
      made.trampoline = &typeid(typename Class::type_alias);
      made.make_trampoline = make_trampoline;
    }
    return made;
  }

  static constexpr abi::BoundCalls calls = describe();
};

struct Pickling {
  /// Makes `py::class_::def` call `execute`.
  static constexpr bool op_enable_if_hook = true;

  template <class Class>
  void execute(Class& cls) const {
    static_assert(Declared<typename Class::type>,
                  "ironpickle: declare the class with IRONPICKLE_TYPE first");
    static_assert(
        std::is_same_v<typename Class::holder_type, std::shared_ptr<typename Class::type>>,
        "ironpickle: objects in a graph are shared, so the py::class_ needs the holder "
        "std::shared_ptr<T>");
    pybind11::module_::import("ironpickle._native")
        .attr("bind_class")(cls, pybind11::capsule(&BoundCallsOf<Class>::calls));
  }
};

}  // namespace detail

/// Gives a bound class, and its Python subclasses, pickling and copying with identity and cycles,
/// and keeps a subclass's instance alive while C++ holds it. Each bound class needs the line.
inline detail::Pickling pickling() { return {}; }

}  // namespace ironpickle
IRONPICKLE_END_LOCAL
