// Reads the form of an adapted value or of a property: see ironpickle/reflect/conversion.hpp.
#pragma once

#include <memory>

#include "reflect/type_entry.hpp"

namespace ironpickle::internal {

/// It is valid while the subject stays as it is. Throws SaveError if the user's function throws.
struct LiveForm {
  LiveForm(const abi::TypeRecord& adapted, const void* subject);

  /// Whether it was made for this call, as opposed to being a part of the subject.
  bool is_copy() const { return value.use_count() != 0; }

  const abi::TypeRecord* record;
  std::shared_ptr<void> value;
};

/// Names the adapter or the property, for messages.
std::string describe_conversion(const abi::TypeRecord& adapted);

}  // namespace ironpickle::internal
