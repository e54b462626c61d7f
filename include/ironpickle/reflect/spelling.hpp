// Spells a C++ type at compile time, in the same way under g++ and clang++.
//
//   Step(int, const std::vector<Frame>&) const    (int32, const vector<{ID}>&) const -> [ID]
//
// The compilers print names differently, so only a name's last identifier is taken from them, and
// the rest is built from the type's structure. The classes and enums of the standard library and of
// ironpickle go by that identifier. Any other is a reference to its own layout: in square brackets
// where a function passes it by value, and in braces elsewhere.
#pragma once

#include <memory>
#include <string>
#include <type_traits>

#include "ironpickle/reflect/items.hpp"
#include "ironpickle/reflect/layout.hpp"

IRONPICKLE_BEGIN_LOCAL

/// It is global because g++ leaves the function's own namespaces out of the type's name.
template <class T>
constexpr const char* ironpickle_printed() {
  return __PRETTY_FUNCTION__;
}

namespace ironpickle::detail {

/// Only counts, if it has nowhere to write.
struct LayoutWriter {
  char* text = nullptr;
  abi::LayoutOf* reached = nullptr;
  std::size_t text_size = 0;
  std::size_t reached_count = 0;

  constexpr void put(char letter) {
    if (text != nullptr) text[text_size] = letter;
    ++text_size;
  }
  constexpr void put(const char* word) {
    for (; *word != '\0'; ++word) put(*word);
  }
  constexpr void put_number(std::uint64_t number, unsigned radix = 10) {
    if (number >= radix) put_number(number / radix, radix);
    put("0123456789abcdef"[number % radix]);
  }
};

struct PrintedName {
  /// From "... T = rl::Box<int>]" it takes "Box". With -fno-pretty-templates, g++ gives
  /// "...<rl::Box<int> >()".
  constexpr explicit PrintedName(const char* printed) {
    while (*printed != '=' && *printed != '<') ++printed;
    printed += *printed == '=' ? 2 : 1;
    is_library = begins(printed, "std::") || begins(printed, "ironpickle::");
    int depth = 0;
    for (const char* at = first = last = printed; at[1] != '\0' && depth >= 0; ++at) {
      id = (id ^ static_cast<unsigned char>(*at)) * 0x100000001b3U;
      depth += *at == '<' ? 1 : *at == '>' ? -1 : 0;
      if (depth != 0 || *at == '>' || *at == ' ') continue;
      if (*at == ':') first = at + 1;
      last = at + 1;
    }
  }

  static constexpr bool begins(const char* text, const char* start) {
    return *start == '\0' || (*text == *start && begins(text + 1, start + 1));
  }

  constexpr void write(LayoutWriter& out) const {
    // Each compiler has its own words for a type with no name, and none of them is an identifier.
    if (*first == '(' || (*first >= '0' && *first <= '9')) return;
    for (const char* at = first; at < last; ++at) out.put(*at);
  }

  const char* first = nullptr;
  const char* last = nullptr;
  std::uint64_t id = 0xcbf29ce484222325U;
  bool is_library = false;
};

template <class T>
inline constexpr PrintedName printed_name{ironpickle_printed<T>()};

/// One file of a module may know more of a class than another, and they must not share its layout.
enum class Sight : unsigned char { incomplete, complete, declared };

template <class T, Sight Seen>
const abi::LayoutRecord& layout_of();

template <class T>
constexpr void spell(LayoutWriter& out, bool by_value = false);

template <class T>
constexpr Sight sight_of();

/// The standard library's defaults would only make an error longer.
// clang-format off
template <class T> inline constexpr bool goes_unsaid = false;
template <class T> inline constexpr bool goes_unsaid<std::allocator<T>> = true;
template <class T> inline constexpr bool goes_unsaid<std::char_traits<T>> = true;
template <class T> inline constexpr bool goes_unsaid<std::default_delete<T>> = true;
// clang-format on

template <class... Type>
struct TypeList {
  static constexpr void write(LayoutWriter& out, [[maybe_unused]] bool by_value) {
    [[maybe_unused]] const char* separator = "";
    (write_one<Type>(out, separator, by_value), ...);
  }

  template <class T>
  static constexpr void write_one(LayoutWriter& out, const char*& separator, bool by_value) {
    if constexpr (!goes_unsaid<T>) {
      out.put(separator);
      separator = ", ";
      spell<T>(out, by_value);
    }
  }

  static constexpr bool are_complete() {
    return ((!std::is_class_v<Type> || sight_of<Type>() != Sight::incomplete) && ...);
  }
};

template <class Types, auto... Value>
struct ArgumentsAre : Types {
  static constexpr void write(LayoutWriter& out) {
    out.put('<');
    Types::write(out, false);
    [[maybe_unused]] const char* separator = std::is_same_v<Types, TypeList<>> ? "" : ", ";
    (write_value(out, separator, Value), ...);
    out.put('>');
  }

  template <class V>
  static constexpr void write_value(LayoutWriter& out, const char*& separator, const V& value) {
    if constexpr (std::is_integral_v<V> || std::is_enum_v<V>) {
      const auto bits = static_cast<std::uint64_t>(value);
      const bool is_negative = static_cast<std::int64_t>(bits) < 0;
      out.put(separator);
      separator = ", ";
      out.put(is_negative ? "-" : "");
      out.put_number(is_negative ? -bits : bits);
    }
  }
};

/// A template's arguments, if they are all types, or are values after at most one type.
template <class T>
struct TemplateArguments : TypeList<> {
  static constexpr void write(LayoutWriter& /*out*/) {}
};
template <template <class...> class C, class... A>
struct TemplateArguments<C<A...>> : ArgumentsAre<TypeList<A...>> {};
template <template <class, auto, auto...> class C, class A, auto First, auto... Rest>
struct TemplateArguments<C<A, First, Rest...>> : ArgumentsAre<TypeList<A>, First, Rest...> {};
template <template <auto, auto...> class C, auto First, auto... Rest>
struct TemplateArguments<C<First, Rest...>> : ArgumentsAre<TypeList<>, First, Rest...> {};

/// Asking for the size of a Box<Incomplete> would instantiate it, which need not compile.
template <class T>
constexpr Sight sight_of() {
  if constexpr (Declared<T>) {
    return Sight::declared;
  } else if constexpr (!TemplateArguments<T>::are_complete()) {
    return Sight::incomplete;
  } else if constexpr (printed_name<T>.is_library) {
    return Sight::complete;
  } else {
    return requires { sizeof(T); } ? Sight::complete : Sight::incomplete;
  }
}

template <class R, class... A>
struct CallIs {
  static constexpr void write(LayoutWriter& out, const char* qualifiers, bool is_noexcept) {
    out.put('(');
    TypeList<A...>::write(out, true);
    out.put(')');
    out.put(qualifiers);
    out.put(is_noexcept ? " noexcept -> " : " -> ");
    spell<R>(out, true);
  }
};

// clang-format off
template <class F> struct FunctionSpelling { static constexpr void write(LayoutWriter& out) { out.put("(...)"); } };
#define IRONPICKLE_DETAIL_SPELL(qualifiers)                                                        \
  template <class R, class... A, bool N> struct FunctionSpelling<R(A...) qualifiers noexcept(N)> { \
    static constexpr void write(LayoutWriter& out) { CallIs<R, A...>::write(out, sizeof(#qualifiers) > 1 ? " " #qualifiers : "", N); } \
  }
IRONPICKLE_DETAIL_SPELL();
IRONPICKLE_DETAIL_SPELL(const);
IRONPICKLE_DETAIL_SPELL(&);
IRONPICKLE_DETAIL_SPELL(const&);
IRONPICKLE_DETAIL_SPELL(&&);
#undef IRONPICKLE_DETAIL_SPELL
// clang-format on

template <class M, class Owner>
constexpr void spell_member(LayoutWriter& out, M Owner::* /*member*/) {
  spell<M>(out);
}

template <class T>
constexpr void spell_class(LayoutWriter& out, bool by_value) {
  if constexpr (printed_name<T>.is_library) {
    printed_name<T>.write(out);
  } else {
    out.put(by_value ? '[' : '{');
    out.put_number(printed_name<T>.id, 16);
    out.put(by_value ? ']' : '}');
    if (out.reached != nullptr) out.reached[out.reached_count] = layout_of<T, sight_of<T>()>;
    ++out.reached_count;
  }
  TemplateArguments<T>::write(out);
}

template <class T>
constexpr void spell(LayoutWriter& out, [[maybe_unused]] bool by_value) {
  if constexpr (std::is_const_v<T> || std::is_volatile_v<T>) {
    out.put(std::is_const_v<T> ? "const " : "");
    spell<std::remove_cv_t<T>>(out, by_value);
  } else if constexpr (std::is_class_v<T> || std::is_union_v<T> || std::is_enum_v<T>) {
    spell_class<T>(out, by_value);
  } else if constexpr (std::is_reference_v<T>) {
    spell<std::remove_reference_t<T>>(out);
    out.put(std::is_lvalue_reference_v<T> ? "&" : "&&");
  } else if constexpr (std::is_pointer_v<T>) {
    spell<std::remove_pointer_t<T>>(out);
    out.put('*');
  } else if constexpr (std::is_array_v<T>) {
    out.put("array");
    ArgumentsAre<TypeList<std::remove_extent_t<T>>, std::extent_v<T>>::write(out);
  } else if constexpr (std::is_function_v<T>) {
    FunctionSpelling<T>::write(out);
  } else if constexpr (std::is_member_pointer_v<T>) {
    out.put("member ");
    detail::spell_member(out, T{});
  } else if constexpr (std::is_void_v<T> || std::is_same_v<T, bool> || std::is_same_v<T, char>) {
    out.put(std::is_void_v<T> ? "void" : std::is_same_v<T, bool> ? "bool" : "char");
  } else {
    // Whether a 128-bit integer is integral depends on the flags.
    constexpr bool is_integer = std::is_integral_v<T> && sizeof(T) <= 8;
    out.put(std::is_floating_point_v<T> ? "float"
            : !is_integer               ? "bits"
            : std::is_signed_v<T>       ? "int"
                                        : "uint");
    out.put_number(8 * sizeof(T));
  }
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
