// Reads a stored schema, which may be hostile.
#include <algorithm>
#include <bit>
#include <utility>

#include "reflect/schema.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

using abi::Kind;

/// It bounds every recursion over a schema.
void require_height(std::size_t depth) {
  if (depth >= 64)
    throw SchemaLimit("a type may nest 64 levels deep", "Hold an inner part by a pointer.");
}

/// It bounds the memory of a parse, since each field holds a copy of its class's name.
void require_short(std::string_view name) {
  if (name.size() > 1024)
    throw SchemaLimit("a type's name may have 1,024 bytes", "Shorten it in IRONPICKLE_TYPE.");
}

class SchemaParser {
 public:
  SchemaParser(std::string_view bytes, std::vector<std::unique_ptr<SchemaNode>>& nodes)
      : in_(bytes, "a schema"), nodes_(&nodes) {}

  void parse_all() {
    parse(0, 0);
    in_.require(in_.done());
  }

 private:
  struct Structure {
    const SchemaNode* node;
    /// How many containers enclosed it, while its fields are still being read.
    std::size_t containers;
    bool complete = false;
    std::size_t height = 0;
  };

  const SchemaNode* parse(std::size_t depth, std::size_t containers) {
    require_height(depth);
    deepest_ = std::max(deepest_, depth);
    auto tag = static_cast<std::uint8_t>(in_.take(1)[0]);
    const bool has_rules = tag == rules_tag;
    if (has_rules) {
      tag = static_cast<std::uint8_t>(in_.take(1)[0]);
      in_.require(tag >= static_cast<std::uint8_t>(Kind::sequence) &&
                  tag <= static_cast<std::uint8_t>(Kind::map));
    }
    if (tag == earlier_structure_tag) return parse_reference(depth, containers);
    in_.require(tag >= static_cast<std::uint8_t>(Kind::boolean) &&
                tag <= static_cast<std::uint8_t>(Kind::type));

    SchemaNode& node = *nodes_->emplace_back(std::make_unique<SchemaNode>());
    node.kind = static_cast<Kind>(tag);
    node.has_rules = has_rules;
    if (node.kind == Kind::structure) parse_structure(node, depth, containers);
    if (node.kind == Kind::sequence || node.kind == Kind::set || node.kind == Kind::map)
      ++containers;
    for (std::size_t parts = parse_attributes(node); parts != 0; --parts) {
      node.parts.push_back(parse(depth + 1, containers));
    }
    check_parts(node);
    return &node;
  }

  /// Returns the number of parts that follow.
  std::size_t parse_attributes(SchemaNode& node) {
    switch (node.kind) {
      case Kind::signed_integer:
      case Kind::unsigned_integer:
      case Kind::string:
        node.extent = in_.varint();
        in_.require(std::has_single_bit(node.extent) && node.extent <= 8);
        return 0;
      case Kind::floating:
        node.extent = in_.varint();
        node.detail = in_.varint();
        in_.require(node.extent == 4 || node.extent == 8 || node.extent == 16);
        return 0;
      case Kind::enumeration:
        for (std::size_t count = in_.count(); count != 0; --count) {
          const std::string_view name = in_.counted();
          node.enumerators.push_back({std::string(name), in_.varint()});
        }
        return 1;
      case Kind::duration:
        node.extent = in_.varint();
        node.detail = in_.varint();
        return 1;
      case Kind::time_point:
      case Kind::array:
        node.extent = in_.varint();
        return 1;
      case Kind::complex:
      case Kind::sequence:
      case Kind::set:
      case Kind::optional:
        return 1;
      case Kind::map:
        return 2;
      case Kind::tuple:
      case Kind::variant:
        return in_.count();
      default:
        return 0;
    }
  }

  void check_parts(const SchemaNode& node) const {
    const auto part_is = [&](Kind first, Kind last) {
      return node.parts[0]->kind >= first && node.parts[0]->kind <= last;
    };
    if (node.kind == Kind::complex) in_.require(part_is(Kind::floating, Kind::floating));
    if (node.kind == Kind::enumeration) in_.require(part_is(Kind::boolean, Kind::unsigned_integer));
    if (node.kind == Kind::time_point) in_.require(part_is(Kind::duration, Kind::duration));
  }

  void parse_structure(SchemaNode& node, std::size_t depth, std::size_t containers) {
    const std::size_t index = structures_.size();
    structures_.push_back({&node, containers});
    std::vector<std::string_view> classes(in_.count());
    for (std::string_view& name : classes) {
      name = in_.counted();
      require_short(name);
    }
    in_.require(!classes.empty());
    node.name = classes.back();

    const std::size_t deepest_outside = std::exchange(deepest_, depth);
    for (std::size_t count = in_.count(); count != 0; --count) {
      const std::string_view name = in_.counted();
      const std::uint64_t owner = in_.varint();
      in_.require(owner < classes.size());
      node.fields.push_back(
          {std::string(name), std::string(classes[owner]), parse(depth + 1, containers)});
    }
    structures_[index].complete = true;
    structures_[index].height = deepest_ - depth;
    deepest_ = std::max(deepest_, deepest_outside);
  }

  const SchemaNode* parse_reference(std::size_t depth, std::size_t containers) {
    const std::uint64_t index = in_.varint();
    in_.require(index < structures_.size());
    const Structure& structure = structures_[index];
    // A class may hold itself only inside a container. A container's count takes a byte of input,
    // so reading such a value cannot recurse for ever.
    in_.require(structure.complete || containers > structure.containers);
    require_height(depth + structure.height);
    deepest_ = std::max(deepest_, depth + structure.height);
    return structure.node;
  }

  Parser in_;
  std::vector<std::unique_ptr<SchemaNode>>* nodes_;
  std::vector<Structure> structures_;
  std::size_t deepest_ = 0;
};

}  // namespace

Schema::Schema(std::string_view bytes) { SchemaParser(bytes, nodes_).parse_all(); }

}  // namespace ironpickle::internal
