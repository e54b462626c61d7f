// Writes a record's schema. docs/format.md has the grammar.
#include <algorithm>
#include <limits>
#include <set>

#include "reflect/forgotten_bases.hpp"
#include "reflect/schema.hpp"
#include "reflect/text/byte_string.hpp"
#include "reflect/type_entry.hpp"
#include "reflect/unsaved.hpp"
#include "reflect/value.hpp"

namespace ironpickle::internal {
namespace {

using abi::Kind;

int precision_of(std::size_t size) {
  if (size == sizeof(float)) return std::numeric_limits<float>::digits;
  return size == sizeof(double) ? std::numeric_limits<double>::digits
                                : std::numeric_limits<long double>::digits;
}

class SchemaEncoder {
 public:
  explicit SchemaEncoder(bool as_stored) : as_stored_(as_stored) {}

  std::string bytes;

  void encode(const abi::TypeRecord& record) {
    if (record.kind == Kind::structure) return encode_structure(record);
    if (const TypeEntry& entry = entry_of(record); entry.seen_adapted && entry.seen_as_cereal) {
      throw SaveError("some source files store a " + entry.label() +
                      " through cereal functions, and others, which do not see those, through its "
                      "adapter. Include their header, such as <cereal/types/map.hpp>, in all of "
                      "these files or in none.");
    }
    if (record.kind == Kind::adapted) {
      if (as_stored_) require_buildable(record.parts[0]());
      return encode(record.parts[0]());
    }
    if (as_stored_ && stand_in_of(record) != nullptr) return encode(record.stand_in());
    if (as_stored_ && rule_calls(record) != nullptr) bytes.push_back(static_cast<char>(rules_tag));
    bytes.push_back(static_cast<char>(record.kind));
    switch (record.kind) {
      case Kind::signed_integer:
      case Kind::unsigned_integer:
        return append_varint(bytes, record.size);
      case Kind::floating:
        append_varint(bytes, record.size);
        return append_varint(bytes, static_cast<std::uint64_t>(precision_of(record.size)));
      case Kind::string:
        return append_varint(bytes, record.extent);
      case Kind::enumeration:
        encode_enumerators(record);
        break;
      case Kind::duration:
        append_varint(bytes, record.extent);
        append_varint(bytes, record.denominator);
        break;
      case Kind::time_point:
        append_varint(bytes, record.has(abi::flag::system_clock) ? 1 : 0);
        break;
      case Kind::array:
        append_varint(bytes, record.extent);
        break;
      case Kind::tuple:
      case Kind::variant:
        append_varint(bytes, record.parts.size);
        break;
      default:
        break;
    }
    if (record.pointer != nullptr) return;
    for (const abi::RecordOf part : record.parts) {
      if (as_stored_ && record.kind != Kind::tuple && record.kind != Kind::array)
        require_buildable(part());
      encode(part());
    }
  }

 private:
  void encode_enumerators(const abi::TypeRecord& record) {
    const auto enumerators = record.declaration != nullptr ? record.declaration->enumerators
                                                           : abi::List<abi::Enumerator>{};
    append_varint(bytes, enumerators.size);
    for (const abi::Enumerator& enumerator : enumerators) {
      append_counted(bytes, enumerator.name);
      append_varint(bytes, enumerator.value);
    }
  }

  void encode_structure(const abi::TypeRecord& record) {
    const auto earlier = std::find(structures_.begin(), structures_.end(), &record);
    if (earlier != structures_.end()) {
      bytes.push_back(static_cast<char>(earlier_structure_tag));
      return append_varint(bytes, static_cast<std::uint64_t>(earlier - structures_.begin()));
    }
    structures_.push_back(&record);

    const TypeEntry& entry = entry_of(record);
    bytes.push_back(static_cast<char>(Kind::structure));
    append_varint(bytes, entry.ancestors.size());
    for (const Ancestor& ancestor : entry.ancestors) {
      if (as_stored_) {
        require_no_forgotten_base(*ancestor.record);
        require_all_saved(*ancestor.record);
      }
      append_counted(bytes, ancestor.record->declaration->name);
    }

    std::set<std::pair<const Ancestor*, std::string_view>> names;
    append_varint(bytes, entry.stored_order.size());
    for (const Field& field : entry.stored_order) {
      if (!names.emplace(field.owner, field.name()).second) {
        throw SaveError("the declaration of " + entry.label() + " lists the field '" +
                        field.name() + "' twice. Give each field a name of its own.");
      }
      append_counted(bytes, field.name());
      append_varint(bytes, static_cast<std::uint64_t>(field.owner - entry.ancestors.data()));
      encode(field.type());
    }
  }

  bool as_stored_;
  std::vector<const abi::TypeRecord*> structures_;
};

}  // namespace

std::string encode_schema(const abi::TypeRecord& record) {
  SchemaEncoder encoder(true);
  encoder.encode(record);
  return std::move(encoder.bytes);
}

std::string encode_layout(const abi::TypeRecord& record) {
  SchemaEncoder encoder(false);
  encoder.encode(record);
  return std::move(encoder.bytes);
}

}  // namespace ironpickle::internal
