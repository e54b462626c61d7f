// The macros that declare a type to ironpickle.
#pragma once

#include "ironpickle/reflect/access.hpp"
#include "ironpickle/reflect/items.hpp"
#include "ironpickle/reflect/needs.hpp"
#include "ironpickle/reflect/record.hpp"

namespace ironpickle::abi {
/// Registers an instance of a class template: its declared name, and its arguments as C++ has them.
IRONPICKLE_API bool register_instance(const TypeRecord& record) noexcept;
}  // namespace ironpickle::abi

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class T>
struct Registration {
  static inline const bool done = surely_runs(
      abi::register_type(record_of<T>(), abi::Naming::declared, Description<T>::type_name));

  /// It depends on T, so a call is not compiled before it is needed.
  template <class... Item>
  static constexpr auto list(Item... items) {
    return list_items(items...);
  }
};

/// Such a type may be saved through a pointer to its base, by code that never names it.
template <class T>
bool register_if_polymorphic() {
  if constexpr (std::is_polymorphic_v<T>) static_cast<void>(&Registration<T>::done);
  return true;
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL

/// Declares a class or an enum under a stable name. The other arguments are items, such as `base`,
/// `field` and `init`, which reflect/items.hpp defines:
///
///   IRONPICKLE_TYPE(Scale, "demo.Scale", base<ip::Layer>(),
///                   field("factor", &Scale::factor));
///
/// It stands at global scope, after the type and after the declarations of its bases. Put it in the
/// header that defines the type, if there is one.
#define IRONPICKLE_TYPE(Type, name, ...)                                                        \
  IRONPICKLE_DETAIL_AT_GLOBAL_SCOPE;                                                            \
  template <>                                                                                   \
  struct IRONPICKLE_LOCAL IronpickleDescription<Type> : ::ironpickle::detail::IronpickleWords { \
    static constexpr const char* type_name = name;                                              \
    IRONPICKLE_DETAIL_ITEMS(Type, __VA_ARGS__);                                                 \
  }

/// The short form for a plain struct: the type and up to 64 fields keep their C++ names.
#define IRONPICKLE_FIELDS(Type, ...) \
  IRONPICKLE_TYPE(Type, #Type,       \
                  __VA_OPT__(IRONPICKLE_DETAIL_SCAN(IRONPICKLE_DETAIL_FIELDS(Type, __VA_ARGS__))))

/// Declares every instance of a class template. Its items call the instance `Self`:
///
///   IRONPICKLE_TEMPLATE((class T, int N), (Grid<T, N>), "demo.Grid",
///                       field("cells", &Self::cells));
///
/// A module registers each instance that it saves or loads, as `demo.Grid<float, 3>`. An
/// IRONPICKLE_TYPE for one instance takes the place of this.
#define IRONPICKLE_TEMPLATE(parameters, instance, name, ...)                           \
  IRONPICKLE_DETAIL_AT_GLOBAL_SCOPE;                                                   \
  template <IRONPICKLE_DETAIL_SCAN0 parameters>                                        \
  struct IRONPICKLE_LOCAL IronpickleDescription<IRONPICKLE_DETAIL_SCAN0 instance>      \
      : ::ironpickle::detail::IronpickleWords {                                        \
    using Self = IRONPICKLE_DETAIL_SCAN0 instance;                                     \
    static constexpr const char* type_name = name;                                     \
    static inline const bool registered =                                              \
        ::ironpickle::abi::register_instance(::ironpickle::detail::record_of<Self>()); \
    static constexpr auto items() {                                                    \
      static_cast<void>(&registered);                                                  \
      return ::ironpickle::detail::list_items(__VA_ARGS__);                            \
    }                                                                                  \
  }

/// Registers a declared type that no C++ code saves or loads by its own type. An instance of a
/// template needs it then, and under IRONPICKLE_REGISTER_ON_USE so does a type with no virtuals.
#define IRONPICKLE_REGISTER(...)                             \
  static_assert(::ironpickle::detail::Declared<__VA_ARGS__>, \
                "ironpickle: declare the type, or its template, before you register it")

/// Inside a class: lets its declaration name private members and use private constructors.
#define IRONPICKLE_FRIEND                \
  template <class>                       \
  friend struct ::IronpickleDescription; \
  template <class>                       \
  friend struct ::IronpickleVirtuals;    \
  friend struct ::ironpickle::detail::Access

// Registering a type compiles its record and its codecs, which is nearly all that a declaration
// costs. IRONPICKLE_REGISTER_ON_USE puts that off: `items` is then a template, which is
// instantiated when the file first asks whether the type is declared.
#ifdef IRONPICKLE_REGISTER_ON_USE
#define IRONPICKLE_DETAIL_ITEMS(Type, ...)                                        \
  template <class IronpickleSelf = Type>                                          \
  static constexpr auto items() {                                                 \
    static_cast<void>(&::ironpickle::detail::Registration<IronpickleSelf>::done); \
    return ::ironpickle::detail::Registration<IronpickleSelf>::list(__VA_ARGS__); \
  }                                                                               \
  static inline const bool registered_if_polymorphic =                            \
      ::ironpickle::detail::register_if_polymorphic<Type>()
#else
#define IRONPICKLE_DETAIL_ITEMS(Type, ...)                                                \
  static constexpr auto items() { return ::ironpickle::detail::list_items(__VA_ARGS__); } \
  static inline const bool registered = ::ironpickle::detail::surely_runs(                \
      ::ironpickle::abi::register_type(::ironpickle::detail::record_of<Type>(),           \
                                       ::ironpickle::abi::Naming::declared, type_name))
#endif

// In a namespace this declares another template, which the rest of the macro can specialise. So the
// assertion is the only error.
#define IRONPICKLE_DETAIL_AT_GLOBAL_SCOPE                                                       \
  template <class>                                                                              \
  struct IronpickleDescription;                                                                 \
  static_assert(::std::is_same_v<IronpickleDescription<void>, ::IronpickleDescription<void>>,   \
                "ironpickle: move this declaration out of the namespace, to global scope, and " \
                "qualify the type's name, as in IRONPICKLE_FIELDS(app::Order, id)")

// Each rescan of the list expands one more field.
#define IRONPICKLE_DETAIL_FIELDS(Type, first, ...) \
  field(#first, &Type::first)                      \
      __VA_OPT__(, IRONPICKLE_DETAIL_AGAIN IRONPICKLE_DETAIL_CALL(Type, __VA_ARGS__))
#define IRONPICKLE_DETAIL_CALL ()
#define IRONPICKLE_DETAIL_AGAIN() IRONPICKLE_DETAIL_FIELDS
#define IRONPICKLE_DETAIL_SCAN(...) \
  IRONPICKLE_DETAIL_SCAN2(          \
      IRONPICKLE_DETAIL_SCAN2(IRONPICKLE_DETAIL_SCAN2(IRONPICKLE_DETAIL_SCAN2(__VA_ARGS__))))
#define IRONPICKLE_DETAIL_SCAN2(...) \
  IRONPICKLE_DETAIL_SCAN1(           \
      IRONPICKLE_DETAIL_SCAN1(IRONPICKLE_DETAIL_SCAN1(IRONPICKLE_DETAIL_SCAN1(__VA_ARGS__))))
#define IRONPICKLE_DETAIL_SCAN1(...) \
  IRONPICKLE_DETAIL_SCAN0(IRONPICKLE_DETAIL_SCAN0(IRONPICKLE_DETAIL_SCAN0(__VA_ARGS__)))
#define IRONPICKLE_DETAIL_SCAN0(...) __VA_ARGS__
