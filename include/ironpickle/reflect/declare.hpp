// The macros that declare a type to ironpickle.
#pragma once

#include "ironpickle/reflect/access.hpp"
#include "ironpickle/reflect/items.hpp"
#include "ironpickle/reflect/record.hpp"

namespace ironpickle::abi {
/// Registers an instance of a class template: its declared name, and its arguments as C++ has them.
IRONPICKLE_API bool register_instance(const TypeRecord& record) noexcept;
}  // namespace ironpickle::abi

/// Declares a class or an enum under a stable name, with the items of reflect/items.hpp.
///
/// It stands at global scope, after the type and after the declarations of its bases. Put it in
/// the header that defines the type, if there is one.
#define IRONPICKLE_TYPE(Type, name, ...)                                                        \
  IRONPICKLE_DETAIL_AT_GLOBAL_SCOPE;                                                            \
  template <>                                                                                   \
  struct IRONPICKLE_LOCAL IronpickleDescription<Type> : ::ironpickle::detail::IronpickleWords { \
    static constexpr const char* type_name = name;                                              \
    static constexpr auto items() { return ::std::make_tuple(__VA_ARGS__); }                    \
    static inline const bool registered = ::ironpickle::abi::register_type(                     \
        ::ironpickle::detail::record_of<Type>(), ::ironpickle::abi::Naming::declared, name);    \
  }

/// The short form for a plain struct: the type and up to 64 fields keep their C++ names.
#define IRONPICKLE_FIELDS(Type, ...) \
  IRONPICKLE_TYPE(Type, #Type,       \
                  __VA_OPT__(IRONPICKLE_DETAIL_SCAN(IRONPICKLE_DETAIL_FIELDS(Type, __VA_ARGS__))))

/// Declares every instance of a class template. Its items call the instance `Self`:
///
///   IRONPICKLE_TEMPLATE((class T, int N), (Grid<T, N>), "demo.Grid", field("cells",
///   &Self::cells));
///
/// A module registers each instance that it saves or loads, as "demo.Grid<float, 3>". An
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
      return ::std::make_tuple(__VA_ARGS__);                                           \
    }                                                                                  \
  }

/// Registers an instance of such a template that is only ever saved or loaded through a pointer to
/// its base, or that only Python or `create` makes.
#define IRONPICKLE_INSTANCE(...)                             \
  static_assert(::ironpickle::detail::Declared<__VA_ARGS__>, \
                "ironpickle: declare the template with IRONPICKLE_TEMPLATE first")

/// Inside a class: lets its declaration name private members and use private constructors.
#define IRONPICKLE_FRIEND                \
  template <class>                       \
  friend struct ::IronpickleDescription; \
  template <class>                       \
  friend struct ::IronpickleVirtuals;    \
  friend struct ::ironpickle::detail::Access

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
