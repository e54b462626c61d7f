// Steps through a live value by reflection. A cereal type is a leaf: its members are hidden.
#pragma once

#include <functional>
#include <string>

#include "reflect/type_entry.hpp"

namespace ironpickle::internal {

/// A value that lies directly inside another.
struct Part {
  const abi::TypeRecord* record;
  void* value;
  /// In a class.
  const Field* field = nullptr;
  /// In anything that has several parts.
  bool indexed = false;
  std::size_t index = 0;
  /// For a map's value.
  const Part* key = nullptr;

  /// A field's name, a map's key or an index. Empty for the value of an optional or a variant.
  std::string name() const;
};

/// Fields, elements, keys and values. It does not follow pointers, or enter an adapted value.
void for_each_part(const abi::TypeRecord& record, void* value,
                   const std::function<void(const Part&)>& visitor);

/// The shared and weak pointers and functions at any depth in a value, also behind its unique ones.
/// Each is the value's own, so none comes from a form that is a copy.
void for_each_link(const abi::TypeRecord& record, void* value,
                   const std::function<void(const abi::TypeRecord&, void*)>& visitor);

/// The path from a value to the object at an address, such as ".blocks[2].next". Empty if none.
std::string path_to(const abi::TypeRecord& record, void* value, const void* object);

}  // namespace ironpickle::internal
