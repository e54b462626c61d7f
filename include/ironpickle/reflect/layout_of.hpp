// Writes the layout of a class (layout.hpp), and so of each class and enum that it mentions.
//
// The compiler tells no offset and no vtable slot at compile time. But a constant pointer to a
// member is stored as just that, so the layout holds such pointers, and the library reads their
// bytes. The slot of a virtual function that a subclass adds is the length of the vtable, which
// also counts the functions that no declaration names.
#pragma once

#include "ironpickle/reflect/spelling.hpp"
#include "ironpickle/reflect/virtuals.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class T>
struct VtableEnd : T {
  ~VtableEnd();  // NOLINT(modernize-use-override): T's need not be virtual.
  virtual void ironpickle_end() = 0;
};

template <std::size_t>
struct AnyMember {
  template <class M>
  operator M() && {
    __builtin_unreachable();
  }
};

/// Finds the longest list that initialises an aggregate, since a member that is added in its
/// padding leaves its size as it was. The result is zero unless it is sure that no member is left
/// over.
template <class T, std::size_t... I>
constexpr std::uint16_t count_members() {
  constexpr std::size_t most = 24;
  constexpr bool fits = requires { T{AnyMember<I>{}...}; };
  if constexpr (sizeof...(I) == most) {
    return 0;
  } else if constexpr (fits && !requires { T{AnyMember<I>{}..., AnyMember<most>{}}; }) {
    return requires { T{AnyMember<I>{}..., {}}; } ? 0 : sizeof...(I);
  } else {
    return count_members<T, I..., sizeof...(I)>();
  }
}

template <std::size_t I, class Pointer>
struct alignas(abi::layout_place_size) Place {
  Pointer pointer;
};

template <std::size_t Size>
struct alignas(abi::layout_place_size) LayoutText {
  std::array<char, Size> text{};
};

template <std::size_t Size, class... Places>
struct LayoutBytes : abi::LayoutHeader, Places..., LayoutText<Size> {};

template <class T, Sight Seen>
struct ClassLayoutOf {
  static constexpr bool is_declared = Seen == Sight::declared;
  static constexpr bool is_class = Seen != Sight::incomplete && std::is_class_v<T>;

  static constexpr auto vtable_end() {
    if constexpr (!is_class) {
      return nullptr;
    } else if constexpr (std::is_polymorphic_v<T> && !std::is_final_v<T>) {
      return &VtableEnd<T>::ironpickle_end;
    } else {
      return nullptr;
    }
  }

  static constexpr bool has_virtuals() {
    if constexpr (is_declared) {
      return !std::is_same_v<decltype(::IronpickleVirtuals<T>::items()), std::tuple<>>;
    } else {
      return false;
    }
  }

  /// Calls `visit` with the virtuals and then the declaration's items.
  template <class Visit>
  static constexpr auto with_items(Visit visit) {
    if constexpr (!is_declared) {
      return visit();
    } else if constexpr (has_virtuals()) {
      return std::apply(
          [&](const auto&... virtuals) {
            return apply_items([&](const auto&... item) { return visit(virtuals..., item...); },
                               Items<T>::all);
          },
          ::IronpickleVirtuals<T>::items());
    } else {
      return apply_items(visit, Items<T>::all);
    }
  }

  /// Each item has a place, which is empty unless it is a field or may be a virtual function.
  template <class Item>
  static constexpr auto place_of([[maybe_unused]] const Item& item) {
    if constexpr (!requires { item.name; }) {
      return nullptr;
    } else if constexpr (requires { Item::pointer; }) {
      return Item::pointer;
    } else if constexpr (requires { requires std::is_member_pointer_v<decltype(item.member)>; }) {
      return item.member;
    } else if constexpr (requires {
                           requires std::is_polymorphic_v<T>;
                           requires std::is_member_function_pointer_v<decltype(item.function)>;
                         }) {
      return item.function;
    } else {
      return nullptr;
    }
  }

  /// Three words: a letter with a name, a type or a value, and the names that it had.
  template <class Item>
  static constexpr void write_item(LayoutWriter& out, [[maybe_unused]] const Item& item) {
    using Pointer = decltype(place_of(item));
    if constexpr (!std::is_null_pointer_v<Pointer>) {
      constexpr bool is_virtual = requires { Item::pointer; };
      out.put(is_virtual ? 'v' : std::is_member_function_pointer_v<Pointer> ? 'm' : 'f');
      out.put(item.name);
      out.put('\0');
      detail::spell_member(out, Pointer{});
    } else if constexpr (requires { requires Item::role == Role::base; }) {
      out.put('b');
      out.put('\0');
      spell<typename Item::Base>(out);
    } else if constexpr (requires { requires Item::role == Role::enumerator; }) {
      out.put('e');
      out.put(item.name);
      out.put('\0');
      out.put_number(static_cast<std::uint64_t>(item.value));
    } else {
      out.put('\0');
    }
    out.put('\0');
    if constexpr (requires { item.earlier_names; }) {
      for (const char* earlier : item.earlier_names) {
        out.put(earlier);
        out.put('\n');
      }
    }
    out.put('\0');
  }

  static constexpr LayoutWriter write(LayoutWriter out) {
    printed_name<T>.write(out);
    out.put('\0');
    if constexpr (is_declared) out.put(Description<T>::type_name);
    out.put('\0');
    with_items([&](const auto&... item) { (write_item(out, item), ...); });
    return out;
  }

  static constexpr LayoutWriter counted = write({});

  static constexpr abi::LayoutHeader header(std::uint32_t place_count) {
    abi::LayoutHeader made{.id = printed_name<T>.id,
                           .place_count = place_count,
                           .text_size = static_cast<std::uint32_t>(counted.text_size)};
    if constexpr (Seen != Sight::incomplete) {
      made.size = sizeof(T);
      made.alignment = alignof(T);
      made.is_trivial = std::is_trivially_move_constructible_v<T>;
      made.is_interface = std::is_abstract_v<T> || has_virtuals();
    }
    if constexpr (is_class) {
      // One that cannot be moved may have a member whose destructor does not compile here.
      if constexpr (std::conjunction_v<std::is_aggregate<T>, std::is_nothrow_move_constructible<T>>)
        made.members = count_members<T>();
    }
    return made;
  }

  template <std::size_t... I, class... Pointer>
  static constexpr auto bytes(std::index_sequence<I...> /*places*/, Pointer... pointer) {
    LayoutBytes<counted.text_size, Place<I, Pointer>...> made{
        header(sizeof...(I)), {pointer}..., {}};
    write({.text = made.text.data()});
    return made;
  }

  static constexpr auto bytes() {
    return with_items([](const auto&... item) {
      return bytes(std::make_index_sequence<1 + sizeof...(item)>{}, vtable_end(),
                   place_of(item)...);
    });
  }

  static constexpr auto reached() {
    std::array<abi::LayoutOf, counted.reached_count> found{};
    if constexpr (counted.reached_count != 0) write({.reached = found.data()});
    return found;
  }

  static constexpr const std::type_info* cpp_type() {
    if constexpr (is_declared) {
      return &typeid(T);
    } else {
      return nullptr;
    }
  }
};

template <class T, Sight Seen>
const abi::LayoutRecord& layout_of() {
  using Of = ClassLayoutOf<T, Seen>;
  static constexpr auto bytes = Of::bytes();
  static constexpr auto reached = Of::reached();
  static constexpr abi::LayoutRecord record{
      std::addressof(bytes), Of::cpp_type(), {reached.data(), reached.size()}};
  return record;
}

/// For a declared type. Only one with a vtable can be an interface, and ours never change.
template <class T>
constexpr abi::LayoutOf layout_if_polymorphic() {
  if constexpr (std::is_polymorphic_v<T>) {
    if constexpr (!printed_name<T>.is_library) return layout_of<T, Sight::declared>;
  }
  return nullptr;
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
