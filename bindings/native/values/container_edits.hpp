// Edits a C++ container whose type is known only by its record. Elements that stay are left where
// they are, or moved by C++: none passes through Python, which would see only its declared fields.
#pragma once

#include <span>
#include <variant>

#include "bindings/native/interpreter/gil.hpp"
#include "reflect/value.hpp"

namespace ironpickle::python {

/// The address of an element; for a map, those of a key and its value.
using Element = std::array<void*, 2>;

class Container {
 public:
  /// An element that is there now, by its position, or a new one, which is moved from.
  using Source = std::variant<std::size_t, Element>;

  /// Without `calls`, every change builds the container again.
  Container(const abi::TypeRecord& record, void* address, const abi::EditCalls* calls)
      : record_(&record), address_(address), calls_(calls) {}

  const abi::TypeRecord& record() const { return *record_; }
  const void* address() const { return address_; }
  bool has_unique_keys() const;
  /// Whether `find` and `erase` may be called.
  bool can_search() const { return calls_ != nullptr && has_unique_keys(); }

  std::size_t size() const;
  std::vector<Element> elements() const;
  Element at(std::size_t index) const;
  /// Null addresses if there is none.
  Element find(void* key) const;

  // `parts` are as `add_element` gives them.
  void splice(std::size_t first, std::size_t removed, const std::vector<Value>& parts) const;
  /// Each replaces the entry that has its key.
  void put(const std::vector<Value>& parts) const;
  void erase(void* key) const { calls_->erase_key(address_, key); }
  /// Gives it these elements. No position may occur twice.
  void rearrange(const std::vector<Source>& sources) const;

  std::vector<Source> sources_of(const std::vector<Value>& parts) const;

 private:
  std::size_t width() const { return record_->kind == abi::Kind::map ? 2 : 1; }
  template <class Visit>
  std::vector<Element> collect(Visit visit) const;
  /// Of equal keys it keeps the first, and then returns false.
  bool rebuild(const std::vector<Source>& sources) const;
  void rearrange_array(const std::vector<Source>& sources) const;

  const abi::TypeRecord* record_;
  void* address_;
  const abi::EditCalls* calls_;
};

}  // namespace ironpickle::python
