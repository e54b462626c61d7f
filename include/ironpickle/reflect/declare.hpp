// The macros that declare a type to ironpickle.
#pragma once

#include "ironpickle/reflect/access.hpp"
#include "ironpickle/reflect/items.hpp"
#include "ironpickle/reflect/record.hpp"

/// Declares a class or an enum under a stable name, with the items of reflect/items.hpp.
///
/// It stands at global scope, after the type and after the declarations of its bases. Put it in
/// the header that defines the type, if there is one.
#define IRONPICKLE_TYPE(Type, name, ...)                                                      \
  template <>                                                                                 \
  struct IRONPICKLE_LOCAL IronpickleDescription<Type> : ironpickle::detail::IronpickleWords { \
    static constexpr const char* type_name = name;                                            \
    static constexpr auto items() { return std::make_tuple(__VA_ARGS__); }                    \
    static inline const bool registered = ::ironpickle::abi::register_type(                   \
        ::ironpickle::detail::record_of<Type>(), ::ironpickle::abi::Naming::declared, name);  \
  }

/// The short form for a plain struct: the type and up to 64 fields keep their C++ names.
#define IRONPICKLE_FIELDS(Type, ...) \
  IRONPICKLE_TYPE(Type, #Type, IRONPICKLE_DETAIL_SCAN(IRONPICKLE_DETAIL_FIELDS(Type, __VA_ARGS__)))

/// Inside a class: lets its declaration name private members and use private constructors.
#define IRONPICKLE_FRIEND                \
  template <class>                       \
  friend struct ::IronpickleDescription; \
  friend struct ::ironpickle::detail::Access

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
