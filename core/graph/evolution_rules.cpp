// The rules of evolution that need only the two schemas.
#include <algorithm>

#include "core/graph/evolution.hpp"
#include "reflect/number.hpp"

namespace ironpickle::internal {
namespace {

using abi::Kind;

bool is_list(Kind kind) {
  return kind == Kind::sequence || kind == Kind::set || kind == Kind::array;
}

bool parts_convertible(const SchemaNode& stored, const abi::TypeRecord& record) {
  return std::equal(
      stored.parts.begin(), stored.parts.end(), record.parts.begin(), record.parts.end(),
      [](const SchemaNode* from, abi::RecordOf to) { return convertible(*from, to()); });
}

bool has_name(const abi::Declaration& declaration, const std::string& name) {
  return name == declaration.name ||
         std::count(declaration.earlier_names.begin(), declaration.earlier_names.end(), name) != 0;
}

}  // namespace

bool convertible(const SchemaNode& stored, const abi::TypeRecord& record) {
  if (record.kind == Kind::adapted) return convertible(stored, record.parts[0]());
  if (stored.kind == Kind::optional) {
    return convertible(*stored.parts[0],
                       record.kind == Kind::optional ? record.parts[0]() : record);
  }
  if (record.kind == Kind::optional) return convertible(stored, record.parts[0]());
  if (stored.kind == Kind::variant) {
    return std::any_of(stored.parts.begin(), stored.parts.end(),
                       [&](auto* part) { return convertible(*part, record); });
  }
  if (record.kind == Kind::variant) {
    return std::any_of(record.parts.begin(), record.parts.end(),
                       [&](auto part) { return convertible(stored, part()); });
  }
  // Such an enum may also have been stored by its number, before it had its cereal functions.
  if (stand_in_of(record) != nullptr && stored.kind != Kind::enumeration)
    return identical(stored, entry_of(record).schema());
  if (is_number(stored.kind)) return is_number(record.kind);
  if (is_list(stored.kind) && is_list(record.kind)) {
    const bool lengths_differ =
        stored.kind == Kind::array && record.kind == Kind::array && stored.extent != record.extent;
    return !lengths_differ && parts_convertible(stored, record);
  }
  if (stored.kind != record.kind) return false;
  switch (stored.kind) {
    case Kind::structure:
      return has_name(*record.declaration, stored.name);
    case Kind::string:
      return stored.extent == record.extent;
    case Kind::duration:
      return stored.extent == record.extent && stored.detail == record.denominator &&
             parts_convertible(stored, record);
    case Kind::time_point:
      return (stored.extent != 0) == record.has(abi::flag::system_clock) &&
             parts_convertible(stored, record);
    default:
      return record.pointer != nullptr || parts_convertible(stored, record);
  }
}

Mismatch mismatch_of(const SchemaNode& stored, const abi::TypeRecord& record) {
  return Mismatch("it was stored as " + describe(stored) + ", and is now " +
                  describe(entry_of(record).schema()));
}

}  // namespace ironpickle::internal
