// A context for saves and loads: the caller's own objects, which no message holds. It also does
// what cereal's UserDataAdapter does, since users do not construct our archives themselves.
#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <typeinfo>

#include "ironpickle/core/cereal_archives.hpp"
#include "ironpickle/reflect/error.hpp"

namespace ironpickle {

namespace abi {

/// `pointer_type` is that of a pointer to the data, so that it tells const data from other.
IRONPICKLE_API void add_user_data(const void* scope, const std::type_info& pointer_type,
                                  const void* data);
IRONPICKLE_API void remove_user_data(const void* scope) noexcept;
/// This thread's latest data of either type, or null.
IRONPICKLE_API void* find_user_data(const std::type_info& pointer_type,
                                    const std::type_info& other_pointer_type) noexcept;
IRONPICKLE_API std::string explain_missing_user_data(const std::type_info& pointer_type);

}  // namespace abi

/// A context for saves and loads. While it lives, `user_data<T>()` and
/// `cereal::get_user_data<T>(archive)` give `data` on this thread. Keep it in a local variable. The
/// latest one of each type counts.
class UserData {
 public:
  template <class T>
  [[nodiscard]] IRONPICKLE_LOCAL explicit UserData(T& data) {
    abi::add_user_data(this, typeid(T*), std::addressof(data));
  }
  UserData(const UserData&) = delete;
  UserData& operator=(const UserData&) = delete;
  IRONPICKLE_LOCAL ~UserData() { abi::remove_user_data(this); }
};

namespace detail {

template <class T, class Failure>
IRONPICKLE_LOCAL T& user_data_or_throw() {
  void* data = abi::find_user_data(typeid(T*), typeid(std::remove_const_t<T>*));
  if (data == nullptr) throw Failure(abi::explain_missing_user_data(typeid(T*)));
  return *static_cast<T*>(data);
}

}  // namespace detail

/// The object of this thread's latest UserData for a T. It is for the constructors and the hooks
/// that a load runs, in the program or in a plugin. Throws Error if there is none.
template <class T>
IRONPICKLE_LOCAL T& user_data() {
  return detail::user_data_or_throw<T, Error>();
}

}  // namespace ironpickle

namespace cereal {

template <class T>
IRONPICKLE_LOCAL T& get_user_data(ironpickle::InputArchive& /*archive*/) {
  return ironpickle::detail::user_data_or_throw<T, Exception>();
}
template <class T>
IRONPICKLE_LOCAL T& get_user_data(ironpickle::OutputArchive& /*archive*/) {
  return ironpickle::detail::user_data_or_throw<T, Exception>();
}

// A qualified call sees only the overloads that were declared before it. One that misses those
// above gets cereal's own, which names this class and could only ever throw.
template <class T, class Archive>
class UserDataAdapter;
template <class T, ironpickle::detail::OurArchive Archive>
class UserDataAdapter<T, Archive> : public Archive {
  static_assert(sizeof(T*) == 0,
                "ironpickle: include ironpickle.hpp before the code that calls "
                "cereal::get_user_data, and give the data with ironpickle::UserData");

 public:
  T& userdata;  // NOLINT(*-avoid-const-or-ref-data-members)
};

}  // namespace cereal
