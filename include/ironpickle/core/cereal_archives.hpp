// Our cereal archives, which run a type's own `serialize`, `save` and `load` over a cursor.
//
// A module builds one for each outermost cereal value, so no cereal object passes between a plugin
// and its host, and class versions cannot collide between two builds of a plugin.
#pragma once

#include <cereal/cereal.hpp>
#include <type_traits>
#include <utility>

#include "ironpickle/core/cereal_dispatch.hpp"
#include "ironpickle/core/cursor.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

/// These send one argument of `archive(...)` to our codecs if we handle its type, and otherwise to
/// cereal. cereal_codec.hpp defines them.
template <class T, class Archive>
void route_save(Archive& archive, const T& value);
template <class T, class Archive>
void route_load(Archive& archive, T& value);

template <class T>
inline constexpr bool is_size_tag = false;
template <class T>
inline constexpr bool is_size_tag<cereal::SizeTag<T>> = true;

/// What cereal puts around a part of a value, as opposed to a value of its own.
template <class T>
concept CerealWrapper = is_size_tag<T> || std::is_base_of_v<cereal::detail::NameValuePairCore, T> ||
                        std::is_base_of_v<cereal::traits::detail::BaseCastBase, T>;

/// A container like the standard ones, whose `load` begins with the count of its elements. The
/// third alternative is std::valarray.
template <class T, class Archive>
concept CountedContainer =
    requires { sizeof(typename T::value_type); } &&
    (requires(T& container, typename T::value_type&& element) {
       container.emplace_hint(container.end(), std::move(element));
     } || requires(T& container) { container.pop_back(); } ||
     requires(T& container) { container.cshift(0); } ||
     requires(T& container) { container.before_begin(); }) &&
    cereal::traits::has_non_member_load<T, Archive>::value;

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL

namespace ironpickle::detail {

// The two classes are visible, so that a library can export a function that is instantiated for
// them. Rename them if their layout ever changes.

class IRONPICKLE_API OutputArchive
    : public cereal::OutputArchive<OutputArchive, cereal::AllowEmptyClassElision>,
      public CerealMemory {
 public:
  IRONPICKLE_LOCAL explicit OutputArchive(abi::Writer& cursor) : cursor_(&cursor) {}

  template <class... T>
  IRONPICKLE_LOCAL OutputArchive& operator()(T&&... values) {
    (route_save(*this, values), ...);
    return *this;
  }
  template <class T>
  IRONPICKLE_LOCAL OutputArchive& operator&(T&& value) {
    return (*this)(value);
  }
  template <class T>
  IRONPICKLE_LOCAL OutputArchive& operator<<(T&& value) {
    return (*this)(value);
  }

  // NOLINTBEGIN(*-identifier-naming): cereal's names.
  template <class T>
  IRONPICKLE_LOCAL std::uint32_t registerClassVersion() {
    return version_of<T>([&] {
      const std::uint32_t version = class_version<T>();
      write_raw(*cursor_, version);
      return version;
    });
  }
  IRONPICKLE_LOCAL std::uint32_t registerSharedPointer(const std::shared_ptr<const void>& pointer) {
    return abi::number_cereal_pointer(*cursor_, pointer);
  }
  IRONPICKLE_LOCAL std::uint32_t registerPolymorphicType(const char* name) {
    for (const auto& [number, known] : rare().names) {
      if (known == name) return number;
    }
    const auto number = static_cast<std::uint32_t>(rare().names.size() + 1);
    rare().names[number] = name;
    return number | cereal::detail::msb_32bit;
  }
  // NOLINTEND(*-identifier-naming)

  template <class T>
  IRONPICKLE_LOCAL void through_cereal(const T& value) {
    prologue(*this, value);
    call_save(*this, value);
    epilogue(*this, value);
  }
  IRONPICKLE_LOCAL abi::Writer& cursor() const { return *cursor_; }

 private:
  abi::Writer* cursor_;
};

class IRONPICKLE_API InputArchive
    : public cereal::InputArchive<InputArchive, cereal::AllowEmptyClassElision>,
      public CerealMemory {
 public:
  IRONPICKLE_LOCAL explicit InputArchive(abi::Reader& cursor) : cursor_(&cursor) {}

  template <class... T>
  IRONPICKLE_LOCAL InputArchive& operator()(T&&... values) {
    (route_load(*this, values), ...);
    return *this;
  }
  template <class T>
  IRONPICKLE_LOCAL InputArchive& operator&(T&& value) {
    return (*this)(value);
  }
  template <class T>
  IRONPICKLE_LOCAL InputArchive& operator>>(T&& value) {
    return (*this)(value);
  }

  // NOLINTBEGIN(*-identifier-naming): cereal's names.
  template <class T>
  IRONPICKLE_LOCAL std::uint32_t loadClassVersion() {
    return version_of<T>([&] { return read_raw<std::uint32_t>(*cursor_); });
  }
  IRONPICKLE_LOCAL void registerSharedPointer(std::uint32_t number, std::shared_ptr<void> pointer) {
    if ((number & abi::message_wide_number) != 0)
      return abi::add_cereal_pointer(*cursor_, number, std::move(pointer));
    rare().pointers[number & ~cereal::detail::msb_32bit] = std::move(pointer);
  }
  IRONPICKLE_LOCAL std::shared_ptr<void> getSharedPointer(std::uint32_t number) {
    if (number == 0) return nullptr;
    if ((number & abi::message_wide_number) == 0) {
      const auto found = rare().pointers.find(number);
      if (found != rare().pointers.end()) return found->second;
    }
    return abi::find_cereal_pointer(*cursor_, number);
  }
  IRONPICKLE_LOCAL void registerPolymorphicName(std::uint32_t number, const std::string& name) {
    rare().names.emplace(number & ~cereal::detail::msb_32bit, name);
  }
  IRONPICKLE_LOCAL std::string getPolymorphicName(std::uint32_t number) {
    const auto found = rare().names.find(number);
    if (found == rare().names.end()) fail(*cursor_, abi::Fault::bad_value);
    return found->second;
  }
  // NOLINTEND(*-identifier-naming)

  template <class T>
  IRONPICKLE_LOCAL void through_cereal(T& value) {
    prologue(*this, value);
    if constexpr (CerealWrapper<T>) {
      call_load(*this, value);
    } else {
      Loading loading{reinterpret_cast<std::uintptr_t>(std::addressof(value)), sizeof(T), nullptr};
      if constexpr (CountedContainer<T, InputArchive>)
        loading.read_count = &InputArchive::read_count_of<typename T::value_type>;
      const Loading outer = std::exchange(loading_, loading);
      call_load(*this, value);
      loading_ = outer;
    }
    epilogue(*this, value);
  }
  IRONPICKLE_LOCAL abi::Reader& cursor() const { return *cursor_; }

  /// cereal passes a container's count straight to `resize`, so the archive vets it first.
  template <class Element>
  IRONPICKLE_LOCAL std::uint64_t read_count_of() {
    // A class may be stored as no bytes, so only memory bounds a count of those.
    constexpr bool takes_bytes = !std::is_class_v<Element>;
    const std::uint64_t count = read_varint(*cursor_);
    if (count > (takes_bytes ? remaining(*cursor_) : UINT32_MAX + remaining(*cursor_)))
      fail(*cursor_, abi::Fault::truncated);
    charge(*cursor_, count, sizeof(Element));
    return count;
  }

  /// Reads a size tag that is bound for `target`. Outside a container it need not count anything:
  /// the length of a sparse vector has no bytes behind it. One that goes into a member is a value
  /// like any other. One that goes into a variable is probably about to size something.
  IRONPICKLE_LOCAL std::uint64_t read_size_tag(const void* target) {
    if (loading_.read_count != nullptr)
      return (this->*std::exchange(loading_.read_count, nullptr))();
    const std::uint64_t size = read_varint(*cursor_);
    const bool is_member =
        reinterpret_cast<std::uintptr_t>(target) - loading_.begin < loading_.size;
    if (!is_member && size > cursor_->memory_left) fail(*cursor_, abi::Fault::size_tag);
    return size;
  }

 private:
  /// The value whose cereal function is running.
  struct Loading {
    std::uintptr_t begin;
    std::size_t size;
    /// Set for a container, until its count has been read.
    std::uint64_t (InputArchive::*read_count)();
  };

  abi::Reader* cursor_;
  Loading loading_{};
};

template <class T>
concept OurArchive = std::is_same_v<T, InputArchive> || std::is_same_v<T, OutputArchive>;

}  // namespace ironpickle::detail

namespace ironpickle {

/// The archives that cereal functions get. Name them to instantiate one in a source file.
using InputArchive = detail::InputArchive;
using OutputArchive = detail::OutputArchive;

}  // namespace ironpickle

CEREAL_SETUP_ARCHIVE_TRAITS(ironpickle::detail::InputArchive, ironpickle::detail::OutputArchive)

// mlpack tells a load from a save by these two templates, which list cereal's archives by name.
// NOLINTBEGIN(readability-identifier-naming)
namespace cereal {
template <class Archive>
struct is_cereal_archive;
template <class Archive>
struct is_cereal_archive_saving;

template <>
struct is_cereal_archive<ironpickle::InputArchive> : std::true_type {};
template <>
struct is_cereal_archive_saving<ironpickle::OutputArchive> : std::true_type {};
}  // namespace cereal
// NOLINTEND(readability-identifier-naming)

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class T>
concept CerealConstructed = cereal::traits::has_load_and_construct<T, InputArchive>::value;

template <class T>
concept CerealType =
    std::is_class_v<T> && cereal::traits::is_output_serializable<T, OutputArchive>::value &&
    (CerealConstructed<T> || cereal::traits::is_input_serializable<T, InputArchive>::value ||
     std::is_abstract_v<T>);

template <class T>
concept CerealBlank = !std::is_abstract_v<T> && !CerealConstructed<T> &&
                      cereal::traits::is_default_constructible<T>::value;

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
