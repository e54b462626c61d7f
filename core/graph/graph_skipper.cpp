// The part of GraphReader that skips a value by its stored schema. Objects that are defined inside
// the value still get their numbers, and their places are noted, since a later field may refer to
// one.
#include "core/graph/graph_reader.hpp"

namespace ironpickle::internal {

using abi::Kind;

void GraphReader::skip(const SchemaNode& stored) {
  if (is_pointer(stored.kind)) return skip_pointer(stored.kind != Kind::unique);
  if (stored.kind == Kind::cereal) return skip_cereal();
  skip_rules(stored);
  const Inside inside = skip_start(stored);
  const auto skip_inside = [&] {
    for (std::uint64_t i = inside.next; i != inside.end; ++i) skip(part_at(stored, i));
  };
  if (inside.next == inside.end) return;
  stored.kind == Kind::structure || stored.kind == Kind::variant
      ? skip_inside()
      : detail::nested(*this, skip_inside);
}

const SchemaNode& GraphReader::part_at(const SchemaNode& stored, std::uint64_t index) {
  return stored.kind == Kind::structure ? *stored.fields[index].type
                                        : *stored.parts[index % stored.parts.size()];
}

GraphReader::Inside GraphReader::skip_start(const SchemaNode& stored) {
  const auto fixed = [&](std::uint64_t count) {
    if (count == 0) detail::take(*this, 1);
    return Inside{0, count};
  };
  switch (stored.kind) {
    case Kind::boolean:
      detail::read_bool(*this);
      return {};
    case Kind::signed_integer:
    case Kind::unsigned_integer:
    case Kind::floating:
      detail::take(*this, stored.extent);
      return {};
    case Kind::string:
    case Kind::path: {
      const std::size_t each = stored.kind == Kind::string ? stored.extent : 1;
      detail::take(*this, detail::read_count(*this, each) * each);
      return {};
    }
    case Kind::tensor:
    case Kind::type:
      detail::read_varint(*this);
      return {};
    case Kind::complex:
      return fixed(2);
    case Kind::sequence:
    case Kind::set:
    case Kind::map:
      return {0, detail::read_count(*this) * stored.parts.size()};
    case Kind::array:
      return fixed(stored.extent);
    case Kind::optional:
      return {0, detail::read_bool(*this) ? 1U : 0U};
    case Kind::variant: {
      const std::uint64_t index = detail::read_varint(*this);
      if (index >= stored.parts.size()) fail(abi::Fault::bad_value);
      return {index, index + 1};
    }
    case Kind::structure:
      return fixed(stored.fields.size());
    default:
      return fixed(stored.parts.size());
  }
}

void GraphReader::skip_pointer(bool shared) {
  PointerTag tag = PointerTag::decode(detail::read_varint(*this));
  const bool is_part = tag.is_part();
  if (is_part) {
    claim_part(tag);
    tag = PointerTag::decode(detail::read_varint(*this));
  }
  if (tag.form == PointerTag::Form::definition && shared) {
    skip_body(claim_id(tag.number), tag.number);
  } else if (tag.form == PointerTag::Form::definition) {
    detail::nested(*this, [&] { skip(schema_of(row(tag.number), nullptr)); });
  }
  if (is_part) read_path();
}

void GraphReader::skip_body(std::uint64_t id, std::uint64_t row_index) {
  const std::byte* begin = position;
  if (const auto known = extents_.find(id); known != extents_.end()) {
    if (known->second.begin != begin || known->second.after.position > end)
      fail(abi::Fault::bad_value);
    return jump(known->second.after);
  }
  detail::nested(*this, [&] { skip(schema_of(row(row_index), nullptr)); });
  extents_.emplace(id, Extent{begin, mark()});
}

void GraphReader::skip_cereal() {
  const auto length = detail::read_raw<std::uint64_t>(*this);
  const std::byte* body = detail::take(*this, length);
  const std::byte* unvisited = body;
  for (std::size_t islands = detail::read_count(*this); islands != 0; --islands) {
    const std::uint64_t island = detail::read_varint(*this);
    if (island / 2 >= length || body + (island / 2) < unvisited) fail(abi::Fault::bad_value);
    const std::byte* resume = std::exchange(position, body + (island / 2));
    const std::byte* outer_end = std::exchange(end, body + length);
    detail::nested(*this, [&] { island % 2 != 0 ? skip_cereal() : skip_pointer(true); });
    unvisited = std::exchange(position, resume);
    end = outer_end;
  }
}

}  // namespace ironpickle::internal
