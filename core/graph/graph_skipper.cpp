// The part of GraphReader that skips a value by its stored schema. Objects that are defined inside
// the value still get their numbers, and their places are noted, since a later field may refer to
// one.
#include "core/graph/graph_reader.hpp"

namespace ironpickle::internal {

using abi::Kind;

void GraphReader::skip(const SchemaNode& stored) {
  const auto skip_parts = [&](std::uint64_t times) {
    detail::nested(*this, [&] {
      for (; times != 0; --times) {
        for (const SchemaNode* part : stored.parts) skip(*part);
      }
    });
  };
  switch (stored.kind) {
    case Kind::boolean:
      return void(detail::read_bool(*this));
    case Kind::signed_integer:
    case Kind::unsigned_integer:
    case Kind::floating:
      return void(detail::take(*this, stored.extent));
    case Kind::string:
    case Kind::path: {
      const std::size_t each = stored.kind == Kind::string ? stored.extent : 1;
      return void(detail::take(*this, detail::read_count(*this, each) * each));
    }
    case Kind::complex:
      return skip_parts(2);
    case Kind::sequence:
    case Kind::set:
    case Kind::map:
      skip_rules(stored);
      return skip_parts(detail::read_count(*this));
    case Kind::array:
      return stored.extent != 0 ? skip_parts(stored.extent) : void(detail::take(*this, 1));
    case Kind::optional:
      return skip_parts(detail::read_bool(*this) ? 1 : 0);
    case Kind::variant: {
      const std::uint64_t index = detail::read_varint(*this);
      if (index >= stored.parts.size()) fail(abi::Fault::bad_value);
      return skip(*stored.parts[index]);
    }
    case Kind::shared:
    case Kind::weak:
    case Kind::function:
    case Kind::unique:
      return skip_pointer(stored.kind != Kind::unique);
    case Kind::structure:
      if (stored.fields.empty()) detail::take(*this, 1);
      for (const SchemaField& field : stored.fields) skip(*field.type);
      return;
    case Kind::cereal:
      return skip_cereal();
    case Kind::tensor:
    case Kind::type:
      return void(detail::read_varint(*this));
    default:
      return stored.parts.empty() ? void(detail::take(*this, 1)) : skip_parts(1);
  }
}

void GraphReader::skip_pointer(bool shared) {
  const PointerTag tag = PointerTag::decode(detail::read_varint(*this));
  if (tag.form != PointerTag::Form::definition) return;
  if (shared) return skip_body(claim_id(tag.number), tag.number);
  detail::nested(*this, [&] { skip(schema_of(row(tag.number), nullptr)); });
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
