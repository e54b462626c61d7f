// The registry as users see it: classes as values, and their factories.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "ironpickle/reflect/call_records.hpp"

namespace ironpickle {

namespace internal {
class TypeEntry;
}

namespace detail {
/// The definition is in core/passing.hpp.
template <class Held>
IRONPICKLE_LOCAL abi::Given as_given(std::remove_reference_t<Held>& value);
}  // namespace detail

/// A registered class. It can be saved like any value, and then travels with its plugin.
///
/// A Type stays valid for the life of the process, and is safe to use from any thread.
class IRONPICKLE_API Type {
 public:
  /// No type. Using one throws Error.
  Type() = default;
  /// For the library's own use.
  explicit Type(const internal::TypeEntry* entry) : entry_(entry) {}

  /// The name in its declaration.
  const std::string& name() const;
  /// Where the class is defined: "host", "plugin NAME" or "python".
  std::string origin() const;
  /// Its declared bases.
  std::vector<Type> bases() const;
  /// The names of the saved fields, those of the bases first.
  std::vector<std::string> fields() const;

  /// Calls the declared constructor that takes these arguments, converting numbers as C++ would.
  /// A reference or a pointer parameter gets the caller's own object.
  template <class Base, class... Args>
  IRONPICKLE_LOCAL std::shared_ptr<Base> create(Args&&... args) const {
    std::tuple<Held<Args>...> values(std::forward<Args>(args)...);
    const auto arguments = std::apply(
        [](auto&... value) {
          return std::array<abi::Given, sizeof...(Args)>{detail::as_given<Held<Args>>(value)...};
        },
        values);
    return std::static_pointer_cast<Base>(
        create_from(detail::record_of<Base>(), {arguments.data(), arguments.size()}));
  }

  /// False for a default-constructed Type.
  explicit operator bool() const { return entry_ != nullptr; }
  bool operator==(const Type&) const = default;

  /// For the library's own use.
  const internal::TypeEntry& entry() const;

 private:
  /// Text becomes a string. Any other lvalue stays the caller's, unless it decays.
  template <class A, class T = std::decay_t<A>>
  using Held = std::conditional_t<
      std::is_convertible_v<T, std::string_view> && !std::is_null_pointer_v<T> &&
          !std::is_same_v<T, std::string>,
      std::string,
      std::conditional_t<std::is_lvalue_reference_v<A> && std::is_same_v<T, std::remove_cvref_t<A>>,
                         A, T>>;

  std::shared_ptr<void> create_from(const abi::TypeRecord& base,
                                    abi::List<abi::Given> arguments) const;
  /// What the plugins of 0.1.0 call.
  std::shared_ptr<void> create_as(const abi::TypeRecord& base,
                                  abi::List<abi::Argument> arguments) const;

  const internal::TypeEntry* entry_ = nullptr;
};

/// Every declared type in the process: the host's, each plugin's, and Python's subclasses.
IRONPICKLE_API std::vector<Type> types();

/// The type of that name; of several builds, the one that was loaded last. Throws Error if none.
IRONPICKLE_API Type find_type(std::string_view name);

/// Makes an object of the type that `find_type(name)` gives, as `Type::create` does.
template <class Base, class... Args>
IRONPICKLE_LOCAL std::shared_ptr<Base> create(std::string_view name, Args&&... args) {
  return find_type(name).create<Base>(std::forward<Args>(args)...);
}

}  // namespace ironpickle
