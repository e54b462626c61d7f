// The keyword arguments of a layer's call. Their layout is plugin ABI.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "ironpickle/reflect/record.hpp"

namespace ironpickle {

namespace abi {

/// A name, and a copy of a value of any type that a field can have.
struct Keyword {
  template <class T>
  IRONPICKLE_LOCAL Keyword(std::string its_name, T its_value) : name(std::move(its_name)) {
    if constexpr (std::is_null_pointer_v<T> || std::is_same_v<T, std::nullopt_t>) {
      return;
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      type = &detail::record_of<std::string>();
      value = std::make_shared<std::string>(std::move(its_value));
    } else {
      type = &detail::record_of<T>();
      value = std::make_shared<T>(std::move(its_value));
    }
  }

  std::string name;
  /// Null for a Python object, which is converted only when C++ reads it.
  const TypeRecord* type = nullptr;
  /// Null for C++'s `nullopt`.
  std::shared_ptr<const void> value;
};

}  // namespace abi

/// The keyword arguments of a layer's call, in order: `{{"scale", 2}, {"mask", tensor}}`.
/// `std::nullopt` is Python's None.
///
/// A value that came from Python, and that C++ only passes on, reaches Python as the same object.
class IRONPICKLE_API Keywords {
 public:
  Keywords() = default;
  /// Throws Error if a name comes twice.
  Keywords(std::initializer_list<abi::Keyword> keywords);

  bool empty() const { return all_.empty(); }
  bool contains(std::string_view name) const;

  /// The value of a keyword. Throws if it is missing or is not a T. A number converts if it fits,
  /// and a fraction is never cut off. None is an empty optional or pointer, or an undefined tensor.
  template <class T>
  IRONPICKLE_LOCAL T get(std::string_view name) const {
    return *static_cast<const T*>(read(name, detail::record_of<T>()).get());
  }
  /// The same, but with a value for when it is missing.
  template <class T>
  IRONPICKLE_LOCAL T get(std::string_view name, std::type_identity_t<T> fallback) const {
    return contains(name) ? get<T>(name) : std::move(fallback);
  }

  /// Adds a keyword, or replaces its value.
  template <class T>
  IRONPICKLE_LOCAL void set(std::string name, T value) {
    put({std::move(name), std::move(value)});
  }
  /// Removes a keyword. Does nothing if it is missing.
  void erase(std::string_view name);

  /// For the library's own use.
  void put(abi::Keyword keyword);
  /// For the library's own use.
  const std::vector<abi::Keyword>& all() const { return all_; }

 private:
  std::shared_ptr<const void> read(std::string_view name, const abi::TypeRecord& wanted) const;

  std::vector<abi::Keyword> all_;
};

}  // namespace ironpickle
