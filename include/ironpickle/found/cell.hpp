// What a cell is compiled with, so that its types need no declaration. Only generated code uses it.
//
// `compile_plugin` parses the source, and writes a description into each class, before its closing
// brace. There it can name private members and types, its words mean what they do in the class, and
// it is complete as soon as the class is. For `struct Scale { float factor; }` it is, in short:
//
//   using IronpickleSelf = Scale;
//   static constexpr const char* ironpickle_name = "Scale";
//   template <class IpFound>
//   static constexpr auto ironpickle_items() {
//     return IpFound::list(IpFound::member("factor", "float", &IronpickleSelf::factor));
//   }
//
// `IpFound` is `Finder`. As a template parameter, it leaves all that uncompiled until it is needed.
// An enum has a function beside it instead, and a free function gets a class of its own.
#pragma once

#include "ironpickle/found/blank.hpp"
#include "ironpickle/found/calls.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class Items>
struct FoundEnum {
  const char* name;
  Items items;
};

struct Finder : FoundCalls {
  template <class... Item>
  static constexpr auto list(Item... items) {
    return list_items(items...);
  }

  template <class T, class B>
  static constexpr auto base(const char* name, const char* type) {
    return found_base<T, B>(name, type);
  }

  template <class Member>
  static constexpr auto member(const char* name, const char* type, Member pointer) {
    return found_member(name, type, pointer);
  }

  template <class Member>
  static constexpr auto transient(Member pointer) {
    return IronpickleWords::transient(pointer);
  }

  template <class Hook>
  static constexpr auto after_load(Hook hook) {
    return IronpickleWords::after_load(hook);
  }

  /// Initialises a member again. `make` takes a std::type_identity, and returns that type.
  template <class M, class Make>
  static void remake(M& member, Make make) {
    using Value = std::remove_const_t<M>;
    auto* place = const_cast<Value*>(std::addressof(member));
    if constexpr (requires { member.joinable(); }) {
      if (member.joinable()) return;  // A thread cannot be replaced while it runs.
    }
    if constexpr (std::is_move_constructible_v<Value>) {
      Value made = make(std::type_identity<Value>());
      move_into<Value>(place, std::addressof(made));
    } else {
      [&]() noexcept {
        std::destroy_at(place);
        ::new (place) Value(make(std::type_identity<Value>()));
      }();
    }
  }

  template <class T, class Get, class Set>
  static constexpr auto bit_field(const char* name, Get get, Set set) {
    return found_bit_field<T>(name, get, set);
  }

  static constexpr UnsavedItem unsaved(abi::Unsaved::What what, const char* name,
                                       const char* type = nullptr) {
    return {{what, name, type}};
  }

  /// A subclass cannot override a `final` function, which may be a base's.
  template <bool HasFinal, class... Base>
  static constexpr auto sealed() {
    if constexpr (HasFinal || (is_sealed<Base>() || ...)) {
      return IronpickleWords::sealed();
    } else {
      return NoItem{};
    }
  }

  /// A function that gives the class which `using name = Template<...>` stands for.
  template <class T>
  static constexpr auto alias(const char* name) {
    if constexpr (Found<T>) {
      return CallWords::method(name, type_of<T>);
    } else {
      return NoItem{};
    }
  }

  template <class E>
  static constexpr auto value(const char* name, E enumerator) {
    return IronpickleWords::value(name, enumerator);
  }

  template <class... Item>
  static constexpr auto enumeration(const char* name, Item... items) {
    return FoundEnum<decltype(list(items...))>{name, list(items...)};
  }

 private:
  template <class T>
  static Type type_of() {
    return Type(static_cast<const internal::TypeEntry*>(record_of<T>().entry));
  }

  template <class Base>
  static constexpr bool is_sealed() {
    if constexpr (Declared<Base>) {
      return Items<Base>::template has<Role::sealed>;
    } else {
      return false;
    }
  }
};

/// A derived class inherits the description, which is not its own.
template <class T>
concept DescribesItself = std::is_same_v<typename T::IronpickleSelf, T>;

template <class... Base>
constexpr bool any_has_cereal_functions(Pack<Base...> /*bases*/) {
  return (CerealType<Base> || ...);
}

/// Functions that it only inherits would leave its own members out, and so do not count.
template <class T>
concept StoredByCereal = T::ironpickle_may_use_cereal && CerealType<T> &&
                         (!T::ironpickle_adds_unserialized_members ||
                          !any_has_cereal_functions(typename T::IronpickleBases{}));

template <class T>
concept CellClass = DescribesItself<T> && !HasAdapter<T>;

template <class T>
concept CellEnum = std::is_enum_v<T> && requires { ironpickle_enum(Pack<T>{}, Finder{}); } &&
                   !SpecializedEnum<T> && !minimal_probe::HasOwn<T>;

template <class T>
struct CellDescription {
  static constexpr bool is_found = true;
  static constexpr bool is_stored_by_cereal = StoredByCereal<T>;

  static constexpr const char* name() {
    if constexpr (std::is_enum_v<T>) {
      return ironpickle_enum(Pack<T>{}, Finder{}).name;
    } else {
      return T::ironpickle_name;
    }
  }
  static constexpr const char* type_name = name();

  static inline const bool registered = add_to_registry<T>();

  static constexpr auto items() {
    static_cast<void>(&registered);
    if constexpr (std::is_enum_v<T>) {
      return ironpickle_enum(Pack<T>{}, Finder{}).items;
    } else {
      return T::template ironpickle_items<Finder>();
    }
  }

  static constexpr auto blank() {
    if constexpr (std::is_class_v<T>) return blank_argument<T>();
  }
};

template <class T>
bool register_found() {
  if constexpr (Found<T>) static_cast<void>(&Description<T>::registered);
  return true;
}

/// Its explicit instantiation registers a type. Such a line may name a private one.
template <class T, int Line>
struct FoundInCell {
  static inline const bool registered = register_found<T>();
};

template <class T>
bool register_if_virtual() {
  if constexpr (std::is_polymorphic_v<T>) register_found<T>();
  return true;
}

/// An instance of a template may be saved through a pointer to its base, by code that never names
/// it. So the template has `Uses<&FoundInstance<Self>::registered>`.
template <class T>
struct FoundInstance {
  static inline const bool registered = register_if_virtual<T>();
};
template <const bool*>
struct Uses {};

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL

/// Stands before a cell in which something was found. An explicit declaration is more specialised.
#define IRONPICKLE_DETAIL_FIND                                                                    \
  template <class T>                                                                              \
    requires ::ironpickle::detail::CellClass<T> || ::ironpickle::detail::CellEnum<T>              \
  struct IRONPICKLE_LOCAL IronpickleDescription<T> : ::ironpickle::detail::CellDescription<T> {}; \
  template <::ironpickle::detail::CellClass T>                                                    \
    requires ::ironpickle::detail::Found<T>                                                       \
  struct IRONPICKLE_LOCAL IronpickleVirtuals<T> {                                                 \
    static constexpr auto items() {                                                               \
      return T::template ironpickle_virtuals<::ironpickle::detail::Finder>();                     \
    }                                                                                             \
  }
