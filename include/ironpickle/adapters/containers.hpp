// Adapters for the containers of Boost and Abseil. Only their users need those libraries' headers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include "ironpickle/adapters/class_name.hpp"
#include "ironpickle/reflect/adapter.hpp"
#include "ironpickle/reflect/error.hpp"

namespace ironpickle {
namespace detail {

/// It spares most classes a look at their names.
template <class T>
concept HasSize = requires(const T& container) { container.size(); };

template <class T>
concept LibrarySequence =
    HasSize<T> &&
    (is_called<T>("boost::container::", {"vector", "small_vector", "static_vector", "stable_vector",
                                         "deque", "devector", "list", "slist"}) ||
     is_called<T>("absl::", {"InlinedVector"}));

template <class T>
concept LibrarySet =
    HasSize<T> &&
    (is_called<T>("boost::container::", {"set", "multiset", "flat_set", "flat_multiset"}) ||
     is_called<T>("boost::unordered::", {"unordered_set", "unordered_multiset",
                                         "unordered_flat_set", "unordered_node_set"}) ||
     is_called<T>("absl::", {"flat_hash_set", "node_hash_set", "btree_set", "btree_multiset"}));

template <class T>
concept LibraryMap =
    HasSize<T> &&
    (is_called<T>("boost::container::", {"map", "multimap", "flat_map", "flat_multimap"}) ||
     is_called<T>("boost::unordered::", {"unordered_map", "unordered_multimap",
                                         "unordered_flat_map", "unordered_node_map"}) ||
     is_called<T>("absl::", {"flat_hash_map", "node_hash_map", "btree_map", "btree_multimap"}));

namespace boost_probe {
struct Archive {};

/// Boost's unordered containers have a `serialize` for Boost's archives from 1.84 on. It looks like
/// a cereal function, and does not compile as one.
template <class T>
concept HasSerialize =
    (qualified_name<T>().starts_with("boost::unordered::")) &&
    requires(Archive& archive, T& container) { serialize(archive, container, 0U); };
}  // namespace boost_probe

}  // namespace detail

template <detail::LibrarySequence T>
struct Adapter<T> : AsSequence {};
template <detail::LibrarySet T>
struct Adapter<T> : AsSet {
  static constexpr bool has_boost_serialize = detail::boost_probe::HasSerialize<T>;
};
template <detail::LibraryMap T>
struct Adapter<T> : AsMap {
  static constexpr bool has_boost_serialize = detail::boost_probe::HasSerialize<T>;
};

template <detail::HasSize T>
  requires(detail::is_called<T>("boost::container::", {"basic_string"}))
struct IRONPICKLE_LOCAL Adapter<T> {
  using Form = std::basic_string<typename T::value_type>;
  static Form save(const T& text) { return {text.data(), text.size()}; }
  static void load(T& text, const Form& form) { text.assign(form.data(), form.size()); }
};

template <detail::HasSize T>
  requires(detail::is_called<T>("boost::", {"array"}))
struct IRONPICKLE_LOCAL Adapter<T> {
  using Form = std::array<typename T::value_type, T::static_size>;
  static const Form& save(const T& array) { return reinterpret_cast<const Form&>(array); }
  static void load(T& array, Form form) { std::move(form.begin(), form.end(), array.begin()); }
};

/// The capacity, and the elements from the oldest on.
template <detail::HasSize T>
  requires(detail::is_called<T>("boost::", {"circular_buffer"}))
struct IRONPICKLE_LOCAL Adapter<T> {
  using Element = typename T::value_type;
  using Form = std::pair<std::uint64_t, std::vector<Element>>;
  static Form save(const T& buffer) { return {buffer.capacity(), {buffer.begin(), buffer.end()}}; }
  static std::uint64_t memory_for(const Form& form) {
    return std::min<std::uint64_t>(form.first, UINT64_MAX / sizeof(Element)) * sizeof(Element);
  }
  static void load(T& buffer, Form form) {
    if (form.second.size() > form.first) throw Error("it has more elements than its capacity");
    buffer.assign(form.first, std::make_move_iterator(form.second.begin()),
                  std::make_move_iterator(form.second.end()));
  }
};

/// The highest bit comes first, as for a std::bitset.
template <detail::HasSize T>
  requires(detail::is_called<T>("boost::", {"dynamic_bitset"}))
struct IRONPICKLE_LOCAL Adapter<T> {
  static std::string save(const T& bits) {
    std::string digits;
    to_string(bits, digits);
    return digits;
  }
  static T load(const std::string& digits) {
    if (digits.find_first_not_of("01") != std::string::npos) throw Error("expected binary digits");
    return T(digits);
  }
};

template <detail::HasSize T>
  requires(detail::is_called<T>("absl::", {"FixedArray"}))
struct IRONPICKLE_LOCAL Adapter<T> {
  using Form = std::vector<typename T::value_type>;
  static Form save(const T& array) { return Form(array.begin(), array.end()); }
  static T load(Form form) {
    return T(std::make_move_iterator(form.begin()), std::make_move_iterator(form.end()));
  }
};

}  // namespace ironpickle
