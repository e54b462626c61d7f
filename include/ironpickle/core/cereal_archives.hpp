// Our cereal archives, which run a type's own `serialize`, `save` and `load` over a cursor.
//
// A module builds one for each outermost cereal value, so no cereal object crosses a library
// boundary, and class versions cannot collide between two builds of a plugin.
#pragma once

#include <cereal/cereal.hpp>
#include <type_traits>
#include <utility>

#include "ironpickle/core/cursor.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

/// These send one argument of `archive(...)` to our codecs if we handle its type, and otherwise to
/// cereal. cereal_codec.hpp defines them.
template <class T, class Archive>
void route_save(Archive& archive, const T& value);
template <class T, class Archive>
void route_load(Archive& archive, T& value);

/// Replaces cereal's queue for `cereal::defer`, which would write the values without our codecs.
class Deferments {
 public:
  void defer(std::function<void()> work) { queue_.push_back(std::move(work)); }
  void serializeDeferments() {  // NOLINT(readability-identifier-naming): cereal's name.
    while (!queue_.empty()) {
      for (const std::function<void()>& work : std::exchange(queue_, {})) work();
    }
  }

 private:
  std::vector<std::function<void()>> queue_;
};

class OutputArchive : public cereal::OutputArchive<OutputArchive, cereal::AllowEmptyClassElision>,
                      public Deferments {
  using Base = cereal::OutputArchive<OutputArchive, cereal::AllowEmptyClassElision>;

 public:
  explicit OutputArchive(abi::Writer& cursor) : Base(this), cursor_(&cursor) {}
  using Deferments::serializeDeferments;

  template <class... T>
  OutputArchive& operator()(T&&... values) {
    (route_save(*this, values), ...);
    return *this;
  }
  template <class T>
  OutputArchive& operator&(T&& value) {
    return (*this)(value);
  }
  template <class T>
  OutputArchive& operator<<(T&& value) {
    return (*this)(value);
  }

  template <class T>
  void through_cereal(const T& value) {
    Base::operator()(value);
  }
  abi::Writer& cursor() const { return *cursor_; }

 private:
  abi::Writer* cursor_;
};

class InputArchive : public cereal::InputArchive<InputArchive, cereal::AllowEmptyClassElision>,
                     public Deferments {
  using Base = cereal::InputArchive<InputArchive, cereal::AllowEmptyClassElision>;

 public:
  explicit InputArchive(abi::Reader& cursor) : Base(this), cursor_(&cursor) {}
  using Deferments::serializeDeferments;

  template <class... T>
  InputArchive& operator()(T&&... values) {
    (route_load(*this, values), ...);
    return *this;
  }
  template <class T>
  InputArchive& operator&(T&& value) {
    return (*this)(value);
  }
  template <class T>
  InputArchive& operator>>(T&& value) {
    return (*this)(value);
  }

  template <class T>
  void through_cereal(T& value) {
    Base::operator()(value);
  }
  abi::Reader& cursor() const { return *cursor_; }

  /// cereal passes a stored size straight to `resize`, so the archive vets it first.
  template <class Element>
  void expect_elements() {
    element_size_ = sizeof(Element);
    // A count is normally bounded by the bytes that remain. But a class may be stored as no bytes,
    // so a count of classes may exceed them by this much.
    unbacked_ = std::is_empty_v<Element> ? UINT32_MAX : std::is_class_v<Element> ? UINT16_MAX : 0;
  }
  std::uint64_t read_size() {
    const std::uint64_t count = read_varint(*cursor_);
    if (count > remaining(*cursor_) + unbacked_) fail(*cursor_, abi::Fault::truncated);
    charge(*cursor_, count, element_size_);
    expect_elements<void*>();
    return count;
  }

 private:
  abi::Reader* cursor_;
  std::size_t element_size_ = sizeof(void*);
  std::size_t unbacked_ = 0;
};

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL

CEREAL_SETUP_ARCHIVE_TRAITS(ironpickle::detail::InputArchive, ironpickle::detail::OutputArchive)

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
