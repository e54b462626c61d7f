// Calls a type's own cereal function, chosen by cereal's traits and by its rules.
//
// cereal's archive classes do this too, but each has four hash tables, and takes longer to build
// than a small value does to save. We build an archive for every cereal value. So our archives have
// a base of cereal's name that is empty, and this file does that base's work.
#pragma once

#include <array>
#include <cereal/cereal.hpp>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "ironpickle/reflect/visibility.hpp"

namespace ironpickle::detail {
class IRONPICKLE_API OutputArchive;
class IRONPICKLE_API InputArchive;
}  // namespace ironpickle::detail

// NOLINTBEGIN(readability-identifier-naming): these are cereal's names.
namespace cereal {

// Through these bases, a call with one of our archives finds the functions in this namespace.

template <>
class IRONPICKLE_API OutputArchive<ironpickle::detail::OutputArchive, AllowEmptyClassElision>
    : public detail::OutputArchiveBase {
 public:
  using is_loading = std::false_type;
  using is_saving = std::true_type;
};

template <>
class IRONPICKLE_API InputArchive<ironpickle::detail::InputArchive, AllowEmptyClassElision>
    : public detail::InputArchiveBase {
 public:
  using is_loading = std::true_type;
  using is_saving = std::false_type;
};

}  // namespace cereal
// NOLINTEND(readability-identifier-naming)

namespace ironpickle::detail {

/// What an archive remembers within one cereal value. Most values need no allocation for it.
class IRONPICKLE_API CerealMemory {
 public:
  /// Replaces cereal's queue for `cereal::defer`, which would write the values without our codecs.
  IRONPICKLE_LOCAL void defer(std::function<void()> work) {
    rare().deferred.push_back(std::move(work));
  }
  IRONPICKLE_LOCAL void serializeDeferments() {  // NOLINT(readability-identifier-naming)
    if (rare_) [[unlikely]]
      run_deferred();
  }

  /// A virtual base is stored once, with the first class that names it.
  template <class Base>
  IRONPICKLE_LOCAL bool is_new_base(const Base* base) {
    return rare().bases.emplace(base).second;
  }

  /// A class's version is stored before its first object. `transfer` does that, and returns it.
  template <class T, class Transfer>
  IRONPICKLE_LOCAL std::uint32_t version_of(Transfer transfer) {
    static const std::size_t type = typeid(T).hash_code();
    for (std::size_t i = 0; i != count_; ++i) {
      if (first_[i].type == type) return first_[i].number;
    }
    if (count_ == first_.size()) [[unlikely]] {
      const auto known = rare().versions.find(type);
      return known != rare_->versions.end() ? known->second : rare_->versions[type] = transfer();
    }
    const std::uint32_t number = transfer();
    first_[count_++] = {type, number};
    return number;
  }

 protected:
  struct Rare {
    std::vector<std::function<void()>> deferred;
    std::unordered_set<cereal::traits::detail::base_class_id,
                       cereal::traits::detail::base_class_id_hash>
        bases;
    std::unordered_map<std::size_t, std::uint32_t> versions;
    /// What 0.1.0 numbered within one value.
    std::unordered_map<std::uint32_t, std::shared_ptr<void>> pointers;
    /// For code that calls cereal's functions for a polymorphic pointer by itself.
    std::unordered_map<std::uint32_t, std::string> names;
  };
  IRONPICKLE_LOCAL Rare& rare() { return rare_ ? *rare_ : *(rare_ = std::make_unique<Rare>()); }

 private:
  [[gnu::noinline]] IRONPICKLE_LOCAL void run_deferred() {
    while (!rare_->deferred.empty()) {
      for (const std::function<void()>& work : std::exchange(rare_->deferred, {})) work();
    }
  }

  struct Version {
    std::size_t type;
    std::uint32_t number;
  };
  std::array<Version, 8> first_;
  std::size_t count_ = 0;
  std::unique_ptr<Rare> rare_;
};

}  // namespace ironpickle::detail

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

/// As `CEREAL_CLASS_VERSION` has given it, in any file of this program or plugin.
template <class T>
std::uint32_t class_version() {
  static const std::uint32_t version = [] {
    using Table = cereal::detail::StaticObject<cereal::detail::Versions>;
    [[maybe_unused]] const auto lock = Table::lock();
    return Table::getInstance().find(typeid(T).hash_code(), cereal::detail::Version<T>::version);
  }();
  return version;
}

template <class T>
inline constexpr bool is_virtual_base = false;
template <class T>
inline constexpr bool is_virtual_base<cereal::virtual_base_class<T>> = true;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define IRONPICKLE_DETAIL_USES(form)                            \
  (cereal::traits::has_##form<T, Archive>::value &&             \
   (cereal::traits::is_specialized_##form<T, Archive>::value || \
    !cereal::traits::is_specialized<T, Archive>::value))
// NOLINTEND(bugprone-macro-parentheses)

/// The forms that serve both directions. `version` is called only if the function takes one.
template <class Archive, class T, class Version>
void call_serialize(Archive& archive, T& value, [[maybe_unused]] Version version) {
  if constexpr (IRONPICKLE_DETAIL_USES(member_serialize)) {
    cereal::access::member_serialize(archive, value);
  } else if constexpr (IRONPICKLE_DETAIL_USES(non_member_serialize)) {
    CEREAL_SERIALIZE_FUNCTION_NAME(archive, value);
  } else if constexpr (IRONPICKLE_DETAIL_USES(member_versioned_serialize)) {
    cereal::access::member_serialize(archive, value, version());
  } else {
    static_assert(IRONPICKLE_DETAIL_USES(non_member_versioned_serialize));
    CEREAL_SERIALIZE_FUNCTION_NAME(archive, value, version());
  }
}

template <class Archive, class T>
void call_save(Archive& archive, const T& value) {
  namespace traits = cereal::traits;
  [[maybe_unused]] const auto version = [&] { return archive.template registerClassVersion<T>(); };
  if constexpr (std::is_base_of_v<traits::detail::BaseCastBase, T>) {
    if (!is_virtual_base<T> || archive.is_new_base(value.base_ptr))
      call_save(archive, *value.base_ptr);
  } else if constexpr (!traits::is_output_serializable<T, Archive>::value ||
                       traits::has_invalid_output_versioning<T, Archive>::value) {
    static_assert(std::is_empty_v<T> && !traits::has_invalid_output_versioning<T, Archive>::value,
                  "ironpickle: cereal finds no function that saves this type, or more than one. "
                  "Include its header from cereal/types, or give it one serialize or save");
  } else if constexpr (IRONPICKLE_DETAIL_USES(member_save)) {
    cereal::access::member_save(archive, value);
  } else if constexpr (IRONPICKLE_DETAIL_USES(non_member_save)) {
    CEREAL_SAVE_FUNCTION_NAME(archive, value);
  } else if constexpr (IRONPICKLE_DETAIL_USES(member_versioned_save)) {
    cereal::access::member_save(archive, value, version());
  } else if constexpr (IRONPICKLE_DETAIL_USES(non_member_versioned_save)) {
    CEREAL_SAVE_FUNCTION_NAME(archive, value, version());
  } else if constexpr (IRONPICKLE_DETAIL_USES(member_save_minimal)) {
    archive(cereal::access::member_save_minimal(archive, value));
  } else if constexpr (IRONPICKLE_DETAIL_USES(non_member_save_minimal)) {
    archive(CEREAL_SAVE_MINIMAL_FUNCTION_NAME(archive, value));
  } else if constexpr (IRONPICKLE_DETAIL_USES(member_versioned_save_minimal)) {
    archive(cereal::access::member_save_minimal(archive, value, version()));
  } else if constexpr (IRONPICKLE_DETAIL_USES(non_member_versioned_save_minimal)) {
    archive(CEREAL_SAVE_MINIMAL_FUNCTION_NAME(archive, value, version()));
  } else {
    call_serialize(archive, const_cast<T&>(value), version);
  }
}

/// Reads what the `save_minimal` that this trait describes has returned.
template <template <class, class> class Saver, class T, class Archive>
auto read_minimal(Archive& archive) {
  typename Saver<T, OutputArchive>::type minimal{};
  archive(minimal);
  return minimal;
}

template <class Archive, class T>
void call_load(Archive& archive, T& value) {
  namespace traits = cereal::traits;
  [[maybe_unused]] const auto version = [&] { return archive.template loadClassVersion<T>(); };
  if constexpr (std::is_base_of_v<traits::detail::BaseCastBase, T>) {
    if (!is_virtual_base<T> || archive.is_new_base(value.base_ptr))
      call_load(archive, *value.base_ptr);
  } else if constexpr (!traits::is_input_serializable<T, Archive>::value ||
                       traits::has_invalid_input_versioning<T, Archive>::value) {
    static_assert(std::is_empty_v<T> && !traits::has_invalid_input_versioning<T, Archive>::value,
                  "ironpickle: cereal finds no function that loads this type, or more than one. "
                  "Include its header from cereal/types, or give it one serialize or load");
  } else if constexpr (IRONPICKLE_DETAIL_USES(member_load)) {
    cereal::access::member_load(archive, value);
  } else if constexpr (IRONPICKLE_DETAIL_USES(non_member_load)) {
    CEREAL_LOAD_FUNCTION_NAME(archive, value);
  } else if constexpr (IRONPICKLE_DETAIL_USES(member_versioned_load)) {
    cereal::access::member_load(archive, value, version());
  } else if constexpr (IRONPICKLE_DETAIL_USES(non_member_versioned_load)) {
    CEREAL_LOAD_FUNCTION_NAME(archive, value, version());
  } else if constexpr (IRONPICKLE_DETAIL_USES(member_load_minimal)) {
    auto minimal = read_minimal<traits::has_member_save_minimal, T>(archive);
    cereal::access::member_load_minimal(archive, value, minimal);
  } else if constexpr (IRONPICKLE_DETAIL_USES(non_member_load_minimal)) {
    auto minimal = read_minimal<traits::has_non_member_save_minimal, T>(archive);
    CEREAL_LOAD_MINIMAL_FUNCTION_NAME(archive, value, minimal);
  } else if constexpr (IRONPICKLE_DETAIL_USES(member_versioned_load_minimal)) {
    const std::uint32_t stored = version();
    auto minimal = read_minimal<traits::has_member_versioned_save_minimal, T>(archive);
    cereal::access::member_load_minimal(archive, value, minimal, stored);
  } else if constexpr (IRONPICKLE_DETAIL_USES(non_member_versioned_load_minimal)) {
    const std::uint32_t stored = version();
    auto minimal = read_minimal<traits::has_non_member_versioned_save_minimal, T>(archive);
    CEREAL_LOAD_MINIMAL_FUNCTION_NAME(archive, value, minimal, stored);
  } else {
    call_serialize(archive, value, version);
  }
}

#undef IRONPICKLE_DETAIL_USES

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
