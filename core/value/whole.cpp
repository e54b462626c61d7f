#include "core/value/whole.hpp"

#include "core/value/guest.hpp"
#include "ironpickle/reflect/error.hpp"
#include "reflect/registry.hpp"
#include "reflect/value.hpp"

namespace ironpickle::internal {

void require_whole(const abi::TypeRecord& record, const void* value) {
  const std::type_info* actual =
      record.has(abi::flag::polymorphic) ? &dynamic_type_of(value) : record.cpp_type;
  const bool is_sliced = *actual != *record.cpp_type;
  const DynamicType found = is_sliced ? find_dynamic(*actual) : DynamicType{&entry_of(record)};
  if (found.type != nullptr) {
    if (const std::string reason = guest_refusal(value, *found.type); !reason.empty())
      throw SaveError("cannot save a " + found.type->label() + ": " + reason);
  }
  if (is_sliced) {
    const std::string base = entry_of(record).label();
    throw SaveError("cannot save a " + demangle(*actual) + " through a reference to its base " +
                    base +
                    ": only that part of it would arrive. Save a shared_ptr or a unique_ptr " +
                    "to the base, or pass the object as its own type.");
  }
  require_buildable(record);
}

}  // namespace ironpickle::internal
