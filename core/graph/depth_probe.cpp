// The part of GraphReader that refuses a graph which is too deep, before it has recursed that far.
//
// Reaching the default `max_depth` takes gigabytes of stack, and an exception then needs a minute
// to unwind it. So a load that is about to leave its first stack looks ahead, once, with a loop
// that builds nothing. It may count less depth than the load will, and never more: it does not look
// inside cereal values, for one.
#include <deque>

#include "core/graph/graph_reader.hpp"

namespace ironpickle::internal {

void GraphReader::refuse_if_too_deep() {
  using abi::Kind;
  // A container of plain values is no level to a load, and a type nests at most this deep.
  constexpr std::uint64_t uncounted = 64;
  struct Level {
    const SchemaNode* stored;
    Inside left;
    std::uint64_t depth;
  };
  std::deque<Level> levels;
  const SchemaNode* next = nullptr;
  std::uint64_t depth = 0;

  const auto follow = [&](std::uint64_t row_index) {
    if (++depth > limits_.max_depth) fail(abi::Fault::too_deep);
    next = &schema_of(row(row_index), nullptr);
  };
  const auto pass = [&](const SchemaNode& stored) {
    if (stored.kind == Kind::cereal) {
      detail::take(*this, detail::read_raw<std::uint64_t>(*this));
      for (std::size_t islands = detail::read_count(*this); islands != 0; --islands)
        detail::read_varint(*this);
    } else if (is_pointer(stored.kind)) {
      const PointerTag tag = PointerTag::decode(detail::read_varint(*this));
      if (tag.form == PointerTag::Form::definition) follow(tag.number);
      return !tag.is_part();
    } else if (stored.has_rules) {
      return false;
    } else if (const Inside inside = skip_start(stored); inside.next != inside.end) {
      depth += stored.kind >= Kind::sequence && stored.kind <= Kind::map ? 1 : 0;
      if (depth > uncounted && depth - uncounted > limits_.max_depth) fail(abi::Fault::too_deep);
      if (levels.size() * sizeof(Level) > limits_.max_memory) fail(abi::Fault::too_large);
      levels.push_back({&stored, inside, depth});
    }
    return true;
  };

  read_at({std::exchange(unprobed_.position, nullptr), 0}, [&] {
    SchemaNode pointer;
    pointer.kind = Kind::shared;
    next = unprobed_.is_pointer ? &pointer : &schema_of(row(detail::read_varint(*this)), nullptr);
    depth = unprobed_.depth;
    while (next != nullptr || !levels.empty()) {
      if (next == nullptr) {
        Level& level = levels.back();
        next = &part_at(*level.stored, level.left.next++);
        depth = level.depth;
        if (level.left.next == level.left.end) levels.pop_back();
      }
      if (!pass(*std::exchange(next, nullptr))) return;
    }
  });
}

}  // namespace ironpickle::internal
