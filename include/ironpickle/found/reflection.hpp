// IRONPICKLE_REFLECT, which takes the items of a declaration from C++26 reflection.
//
// The macro itself only marks what it names (reflection_scope.hpp). The types are described when
// the compiler instantiates `register_all`, which it does at the end of the file. So a declaration,
// an adapter or an IRONPICKLE_VIRTUALS counts whether it stands before the macro or after it.
#pragma once

#include "ironpickle/reflect/declare.hpp"

#ifndef __cpp_impl_reflection

#define IRONPICKLE_REFLECT(...)                                                                  \
  static_assert(false,                                                                           \
                "ironpickle: IRONPICKLE_REFLECT needs C++26 reflection. Compile with g++ 16 or " \
                "later and -std=c++26 -freflection, or declare the type with IRONPICKLE_TYPE")

#else

#include "ironpickle/found/reflection_loading.hpp"

/// Declares a class, a class template or an enum, or every type and function of a namespace, with
/// no list of members. It stands at global scope, after what it names.
#define IRONPICKLE_REFLECT(...) IRONPICKLE_DETAIL_REFLECT(__COUNTER__, dealias(^^__VA_ARGS__))

#define IRONPICKLE_DETAIL_REFLECT(number, ...) IRONPICKLE_DETAIL_REFLECT_AS(number, __VA_ARGS__)
#define IRONPICKLE_DETAIL_REFLECT_AS(number, ...)                                               \
  IRONPICKLE_DETAIL_AT_GLOBAL_SCOPE;                                                            \
  static_assert(::ironpickle::detail::reflection::can_reflect(__VA_ARGS__),                     \
                "ironpickle: IRONPICKLE_REFLECT takes a namespace of yours, a class template, " \
                "or a class or an enum that has been defined");                                 \
  consteval { ::ironpickle::detail::reflection::mark_with_parts(__VA_ARGS__); }                 \
  [[maybe_unused]] static const bool ironpickle_reflected_##number =                            \
      ::ironpickle::detail::reflection::register_all<__VA_ARGS__>()

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle {

/// `[[=ip::transient]]` leaves out a member, a base, a function, a type or a namespace.
inline constexpr detail::reflection::Transient transient;

/// `[[=ip::named("demo.Point")]]` is the stored name of a type, a member or an enumerator.
consteval detail::reflection::StableName named(std::string_view name) {
  return {std::define_static_string(name)};
}

}  // namespace ironpickle

namespace ironpickle::detail::reflection {

template <const auto&... Item>
inline constexpr auto item_list = list_items(Item...);

inline constexpr auto sealed_item = IronpickleWords::sealed();

consteval info items_of_type(info type) {
  Entities items = part_items(type);
  if (is_class_type(type)) {
    if (satisfies(^^Declared, type)) items.append_range(loading_items(type));
    if (has_final_override(type)) items.push_back(^^sealed_item);
    if (shows_functions(type)) {
      items.append_range(constructor_items(type));
      items.append_range(method_items(type));
    }
  }
  return substitute(^^item_list, items);
}

/// A member that another file can save may be one that this file cannot, as when it points to a
/// class that is not defined here. The linker would keep some code of each, so this file tells.
template <class T>
struct UnsavedReport {
  static constexpr abi::Unsaved first =
      item_at<Items<T>::template positions<Role::unsaved>[0]>(Items<T>::all).part;
  static inline const bool sent = abi::report_unsaved(record_of<T>(), first);
};

template <class T>
bool register_reflected() {
  if constexpr (Declared<T> && Items<T>::template has<Role::unsaved>)
    static_cast<void>(&UnsavedReport<T>::sent);
  return add_to_registry<T>();
}

template <class T>
inline const bool registration = register_reflected<T>();

/// All the overloads of a name in a namespace, as in core/free_function.hpp.
template <info Namespace, FunctionName Name>
struct Overloads {};

/// It leaves out a cell's own, for each of which the cell has a class.
consteval Entities list_functions(info space) {
  constexpr std::string_view prefix = "IronpickleFunction_";
  Entities functions;
  std::vector<std::string_view> in_cell;
  for (const info member : members_of(space, all_access)) {
    if (!has_identifier(member)) continue;
    if (is_function(member)) functions.push_back(member);
    if (identifier_of(member).starts_with(prefix))
      in_cell.push_back(identifier_of(member).substr(prefix.size()));
  }
  std::erase_if(functions,
                [&](info one) { return std::ranges::contains(in_cell, identifier_of(one)); });
  return functions;
}

template <info Namespace>
inline constexpr std::span<const info> functions_in =
    std::define_static_array(list_functions(Namespace));

consteval info function_name(info space, info function) {
  return std::meta::reflect_constant_string(qualified_name(space, identifier_of(function)));
}

template <info Namespace>
consteval info items_of_function(std::string_view name) {
  const std::string_view last = name.substr(name.rfind(':') + 1);
  Entities items;
  for (const info function : functions_in<Namespace>) {
    if (identifier_of(function) == last) items.append_range(call_items(^^void, name, function));
  }
  return substitute(^^item_list, items);
}

template <info Namespace, FunctionName Name>
bool register_overloads() {
  if constexpr (Declared<FreeFunction<Name>>) {
    return false;
  } else {
    using Holder = Overloads<Namespace, Name>;
    return Items<Holder>::template has<Role::static_method> &&
           abi::register_type(record_of<Holder>(), abi::Naming::declared,
                              Description<Holder>::type_name);
  }
}

/// It is static, since each file may see other members of a namespace. Each is looked at in a
/// constant expression of its own, as one for all would exceed the compiler's limits.
template <info Entity>
static bool register_all() {
#ifdef IRONPICKLE_REGISTER_ON_USE
  constexpr bool on_use = true;  // The first question about a type then registers it.
#else
  constexpr bool on_use = false;
#endif
  template for (constexpr info inner : std::define_static_array(contents_of(Entity))) {
    if constexpr (is_namespace(inner)) {
      template for (constexpr info function : functions_in<inner>) {
        register_overloads<inner, ([:function_name(inner, function):])>();
      }
    } else if constexpr (!on_use || (is_complete_type(inner) && is_polymorphic_type(inner))) {
      if constexpr (Reflected<typename[:inner:]>) register_reflected<typename[:inner:]>();
    }
  }
  return true;
}

}  // namespace ironpickle::detail::reflection

template <ironpickle::detail::reflection::Reflectable T>
struct IronpickleDescription<T> {
  static constexpr bool is_reflected = true;
  static constexpr bool is_stored_by_cereal =
      ironpickle::detail::reflection::has_own_cereal_functions<T>();
  static constexpr bool is_found =
      (static_cast<void>(&ironpickle::detail::reflection::registration<T>), true);
  static constexpr const char* type_name =
      ironpickle::detail::reflection::stored_name(dealias(^^T));

  static constexpr auto items() {
    return [:ironpickle::detail::reflection::items_of_type(dealias(^^T)):];
  }

  static ironpickle::detail::reflection::EmptyBraces<T> blank()
    requires(ironpickle::detail::reflection::MadeByBraces<T> && !is_stored_by_cereal)
  {
    return {};
  }
};

template <std::meta::info Namespace, ironpickle::detail::FunctionName Name>
struct IronpickleDescription<ironpickle::detail::reflection::Overloads<Namespace, Name>> {
  static constexpr const char* type_name =
      std::define_static_string(std::string(IRONPICKLE_DETAIL_FUNCTION_PREFIX) + Name.text.data());

  static constexpr auto items() {
    return [:ironpickle::detail::reflection::items_of_function<Namespace>(Name.text.data()):];
  }
};
IRONPICKLE_END_LOCAL

#endif
