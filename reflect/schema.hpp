// A schema describes a stored type: its kind, and the names and types of its parts. Every message
// holds the schemas of its values, so a reader can tell what has changed without a version number.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ironpickle/reflect/error.hpp"
#include "ironpickle/reflect/record.hpp"

namespace ironpickle::internal {

struct SchemaNode;

struct SchemaField {
  std::string name;
  /// The class that declares it. It tells apart the fields of one name in different bases.
  std::string owner;
  const SchemaNode* type;
};

struct SchemaEnumerator {
  std::string name;
  std::uint64_t value;
};

/// One stored type. Pointers are leaves, since each object has a schema of its own.
struct SchemaNode {
  abi::Kind kind = abi::Kind::none;
  /// A number's or character's size, an array's length, a period's numerator, or a clock.
  std::uint64_t extent = 0;
  /// A period's denominator, or a floating type's precision in bits.
  std::uint64_t detail = 0;
  /// A container whose comparator or hash is described before its elements.
  bool has_rules = false;
  std::vector<const SchemaNode*> parts;
  std::string name;
  std::vector<SchemaField> fields;
  std::vector<SchemaEnumerator> enumerators;
};

/// No such schema is ever written, so one that is read is damaged.
struct SchemaLimit : CorruptError {
  SchemaLimit(const char* limit, const char* remedy)
      : CorruptError(std::string("the data is damaged: ") + limit +
                     ", and one goes beyond that. Get it again from where it was saved."),
        limit(limit),
        remedy(remedy) {}

  const char* limit;
  const char* remedy;
};

class Schema {
 public:
  Schema() = default;
  /// Throws CorruptError. In a schema that parses, every value takes at least one byte.
  explicit Schema(std::string_view bytes);

  const SchemaNode& root() const { return *nodes_.front(); }

 private:
  std::vector<std::unique_ptr<SchemaNode>> nodes_;
};

/// Equal types give equal bytes in every module. Throws Error if the declaration is unusable.
std::string encode_schema(const abi::TypeRecord& record);

/// The same for the type as it is in memory: with no stand-ins for enums, and no rules.
std::string encode_layout(const abi::TypeRecord& record);

/// Whether two nodes describe the same stored bytes, with the same names.
bool identical(const SchemaNode& first, const SchemaNode& second);

/// For messages: "list<float32>".
std::string describe(const SchemaNode& node);

/// The tag that refers to a structure defined earlier in the same schema.
inline constexpr std::uint8_t earlier_structure_tag = 26;
/// The tag before the schema of a container that has rules.
inline constexpr std::uint8_t rules_tag = 27;

}  // namespace ironpickle::internal
