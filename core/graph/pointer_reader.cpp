// The part of GraphReader that makes objects, and points pointers at them.
//
// Each shared object has a slot, which passes through four states:
//
// - skipped: it has a number, and has not been made.
// - constructing: its constructor's arguments are loading. A reference to it is an error, since
//   there is no object to point at yet. Only under cereal's `load_and_construct` does it get the
//   address that the object will have, as it does with cereal.
// - loading: it exists, and its fields are loading. A reference to it closes a cycle.
// - whole.
//
// A part of another object is not made, but found there. Its slot goes from skipped to `part`.
//
// An object can stay skipped. Say that `first` and `second` shared one when they were saved, and
// the class has since lost `first`. The definition is in the bytes of `first`, which the reader
// skips, noting where they are. At the reference in `second` it goes back, and makes the object
// then.
//
// `read_shared` is the hot loop of a load. The first object of a type takes the slow path, which
// caches what it finds in the type's row. Later ones need no lookup and no cast.
#include "core/graph/evolution.hpp"
#include "core/graph/graph_reader.hpp"
#include "core/value/guest.hpp"
#include "core/value/settle.hpp"
#include "reflect/calls.hpp"
#include "reflect/cast.hpp"

namespace ironpickle::internal {
namespace {

using abi::Kind;
using Form = PointerTag::Form;

bool is_extended(const StoredType& stored, const TypeEntry& type) {
  return !stored.guest_class.empty() && &type != &guest_callable_type();
}

void check_function(const abi::TypeRecord& record, const Object& object) {
  const void* base = upcast(*object.type->record, object.owner.get(), record.parts[0]());
  const abi::TypeRecord* made_for =
      base != nullptr ? static_cast<const abi::Callable*>(base)->function_type() : nullptr;
  if (made_for != nullptr && !same_type(*made_for, record)) {
    throw Mismatch("it was stored as " + demangle(*made_for->cpp_type) + ", and is now " +
                   demangle(*record.cpp_type));
  }
}

}  // namespace

Object GraphReader::object(std::uint64_t id) {
  if (id >= objects_.size() || !objects_[id].owner)
    throw_corrupt("a reference names an object that is not there");
  const Slot& slot = objects_[id];
  return {slot.owner, slot.type,
          slot.state != State::part && is_extended(types[slot.row], *slot.type)};
}

void GraphReader::read_tagged(const abi::TypeRecord& record, void* value) {
  const SchemaNode& stored = schema_of(row(detail::read_varint(*this)), &entry_of(record));
  read_hidden(record, value, [&] { load_into(*this, stored, record, value); });
}

template <class Work>
void GraphReader::read_hidden(const abi::TypeRecord& record, void* value, Work work) {
  const bool hidden = std::exchange(inside_cereal_, false);
  const bool was_unsettled = hidden && std::exchange(unsettled, false);
  detail::nested(*this, work);
  inside_cereal_ = hidden;
  if (hidden && unsettled && record.kind != Kind::cereal) {
    if (!awaited_.empty()) {
      throw LoadError("a " + entry_of(record).label() + " must be finished while the " +
                      objects_[*awaited_.begin()].type->label() +
                      " that a cycle leads back to is not constructed yet. Hold it by a "
                      "shared_ptr, or load it after the call of construct.");
    }
    Settler().run(&record, value);
  }
  unsettled |= was_unsettled;
}

void GraphReader::read_pointer(const abi::TypeRecord& record, void* pointer) {
  if (record.kind == Kind::unique) return read_unique(record, pointer);
  read_shared(record, pointer);
}

void GraphReader::read_shared(const abi::TypeRecord& record, void* pointer) {
  const PointerTag tag = PointerTag::decode(detail::read_varint(*this));
  if (tag.form == Form::definition && tag.number < types.size() && next_id_ == objects_.size())
      [[likely]] {
    const StoredType& stored = types[tag.number];
    if (stored.fast && stored.target == record.parts[0] && objects_left_ != 0) [[likely]] {
      const abi::TypeRecord& type = *stored.type->record;
      detail::charge(*this, 1, type.size + object_overhead);
      std::shared_ptr<void> owner = type.heap->make_shared();
      void* object = owner.get();
      const std::uint64_t id = next_id_++;
      --objects_left_;
      if (objects_.size() == objects_.capacity()) [[unlikely]]
        reserve_slots();
      objects_.emplace_back(owner, stored.type, static_cast<std::uint32_t>(tag.number),
                            State::loading);
      record.pointer->set(pointer, std::move(owner),
                          static_cast<std::byte*>(object) + stored.target_offset);
      const bool was_inside_cereal = std::exchange(inside_cereal_, false);
      detail::nested(*this, [&] { read_blank(type, object); });
      inside_cereal_ = was_inside_cereal;
      objects_[id].state = State::whole;
      return;
    }
  } else if (tag.form == Form::reference && tag.number < objects_.size() &&
             objects_[tag.number].state == State::whole) {
    const Slot& slot = objects_[tag.number];
    const StoredType& stored = types[slot.row];
    if (stored.fast && stored.target == record.parts[0] && stored.type == slot.type) {
      return record.pointer->set(pointer, std::shared_ptr(slot.owner),
                                 static_cast<std::byte*>(slot.owner.get()) + stored.target_offset);
    }
  }
  read_shared_slowly(record, pointer, tag);
}

[[gnu::noinline]] void GraphReader::read_shared_slowly(const abi::TypeRecord& record, void* pointer,
                                                       PointerTag tag) {
  if (tag.encode() == 0) return record.pointer->set(pointer, nullptr, nullptr);
  if (tag.form == Form::external && externals.empty()) {
    if (record.kind != Kind::weak) return record.pointer->set(pointer, nullptr, nullptr);
    std::shared_ptr<void>& owner = rare().expiring[tag.number];
    if (!owner) {
      count_object(object_overhead);
      owner = std::make_shared<char>();
    }
    return record.pointer->set(pointer, std::shared_ptr(owner), nullptr);
  }
  const abi::TypeRecord& target = record.parts[0]();
  if (tag.form == Form::external && tag.number >= externals.size()) fail(abi::Fault::bad_value);
  const Object found = tag.form == Form::external ? externals[tag.number]
                                                  : object(read_object(tag, record.parts[0]));
  if (record.kind == Kind::function) check_function(record, found);
  if (!point_at(record, pointer, found)) {
    if (tag.is_part())
      throw Mismatch("it points at a part of an object that is now " +
                     describe(*found.type->record));
    throw_corrupt("a pointer to " + entry_of(target).label() + " refers back to a " +
                  found.type->label());
  }
}

void GraphReader::reserve_slots() {
  // Assumes that the rest of the input holds objects as densely as the part that has been read.
  constexpr std::size_t most_growth = 64;
  const auto read = static_cast<std::size_t>(position - graph_begin_) + 1;
  const std::size_t growth = (static_cast<std::size_t>(graph_end_ - graph_begin_) / read) + 2;
  objects_.reserve(objects_.size() * std::min(growth, most_growth));
}

std::uint64_t GraphReader::claim_id(std::uint64_t row_index) {
  row(row_index);
  if (next_id_ == objects_.size()) {
    detail::charge(*this, 1, object_overhead);
    objects_.emplace_back(nullptr, nullptr, static_cast<std::uint32_t>(row_index), State::skipped);
  }
  if (objects_[next_id_].row != row_index) fail(abi::Fault::bad_value);
  return next_id_++;
}

std::uint64_t GraphReader::read_object(PointerTag tag, abi::RecordOf target) {
  if (tag.is_part()) return read_part(tag);
  std::uint64_t id = tag.number;
  if (tag.form == Form::definition) {
    id = claim_id(tag.number);
    if (objects_[id].state == State::skipped) {
      build_object(id, target);
    } else {
      skip_body(id, tag.number);
    }
  } else if (tag.form != Form::reference || id >= objects_.size()) {
    throw_corrupt("a reference names an object that is not there");
  } else if (objects_[id].state == State::skipped) {
    // It was defined in a field that the class no longer has, and this field still shares it.
    const auto extent = extents_.find(id);
    if (extent == extents_.end()) fail(abi::Fault::bad_value);
    read_at({extent->second.begin, id + 1}, [&] { build_object(id, target); });
  }
  cyclic_ |= objects_[id].state == State::loading;
  if (objects_[id].state == State::constructing) refer_to_unconstructed(id, target);
  return id;
}

std::uint64_t GraphReader::claim_part(PointerTag tag) {
  const std::uint64_t id = detail::read_varint(*this);
  if (id > next_id_) fail(abi::Fault::bad_value);
  return id == next_id_ ? claim_id(tag.number - 1) : id;
}

PartPath GraphReader::read_path() {
  const std::size_t count = detail::read_count(*this);
  detail::charge(*this, count, sizeof(std::string));
  PartPath path(count);
  for (std::string& step : path) {
    const std::size_t size = detail::read_count(*this);
    step = as_text({detail::take(*this, size), size});
  }
  return path;
}

std::uint64_t GraphReader::read_part(PointerTag tag) {
  const std::uint64_t id = claim_part(tag);
  const PointerTag whole_tag = PointerTag::decode(detail::read_varint(*this));
  if (whole_tag.is_part()) fail(abi::Fault::bad_value);
  const std::uint64_t whole_id = read_object(whole_tag, nullptr);
  const PartPath path = read_path();
  const Slot& whole = objects_[whole_id];
  Slot& part = objects_[id];
  if (part.state == State::part) return id;
  if (part.state != State::skipped || whole.state == State::part || extents_.contains(id))
    fail(abi::Fault::bad_value);

  const Located found = rare().part_finder.find({whole.type->record, whole.owner.get()}, path,
                                                whole.state != State::whole);
  if (found.record == nullptr) {
    std::string steps;
    for (const std::string& step : path) steps += step.empty() ? "" : "." + step;
    throw SchemaError("a pointer leads to " + quote(steps) + " in a " + whole.type->label() +
                      ", which has no such part here. Restore that field, or add was(...) to it.");
  }
  rare().parts.push_back({id, whole_id, path});
  part = {{whole.owner, found.value}, &entry_of(*found.record), part.row, State::part};
  return id;
}

void GraphReader::require_parts_unmoved() const {
  PartFinder finder;
  for (const auto& [id, whole_id, path] : rare_->parts) {
    const Slot& whole = objects_[whole_id];
    const Located found = finder.find({whole.type->record, whole.owner.get()}, path, false);
    if (found.value == objects_[id].owner.get() && found.record == objects_[id].type->record)
      continue;
    throw LoadError("an after_load hook has moved or removed a part of a " + whole.type->label() +
                    " that a pointer leads to. Have the hook leave that container as it is.");
  }
}

void GraphReader::refer_to_unconstructed(std::uint64_t id, abi::RecordOf target_of) {
  const Slot& slot = objects_[id];
  if (!slot.owner || target_of == nullptr || upcast_reads_object(*slot.type->record, target_of())) {
    throw LoadError("a cycle leads back to a " + slot.type->label() +
                    " through what its constructor takes. "
                    "Load that pointer after the construction, as an ordinary field.");
  }
  cyclic_ = true;
  awaited_.insert(id);
}

void GraphReader::build_object(std::uint64_t id, abi::RecordOf target_of) {
  const abi::TypeRecord* target = target_of != nullptr ? &target_of() : nullptr;
  StoredType& stored = types[objects_[id].row];
  const TypeEntry& type = type_for(stored, target);
  const abi::TypeRecord& record = *type.record;
  const SchemaNode& schema = schema_of(stored, &type);
  count_object(record.size);
  objects_[id].type = &type;
  objects_[id].state = State::constructing;

  const bool has_codec =
      record.kind == Kind::structure || (record.kind == Kind::cereal && record.load_new == nullptr);
  const bool fast = &schema == &type.schema() && has_codec && record.load != nullptr &&
                    record.heap != nullptr && record.heap->make_shared != nullptr &&
                    stored.guest_class.empty();
  const auto adopt = [&](std::shared_ptr<void> owner) {
    if (fast && target != nullptr && *target->cpp_type != typeid(abi::Callable)) {
      stored.fast = true;
      stored.type = &type;
      stored.target = target_of;
      stored.target_offset = static_cast<std::byte*>(upcast(record, owner.get(), *target)) -
                             static_cast<std::byte*>(owner.get());
    }
    objects_[id].owner = std::move(owner);
    objects_[id].state = State::loading;
  };
  const bool was_inside_cereal = std::exchange(inside_cereal_, false);
  detail::nested(*this, [&] {
    if (fast) {
      adopt(record.heap->make_shared());
      return read_blank(record, objects_[id].owner.get());
    }
    if (auto* make_trampoline = type.make_trampoline.load();
        make_trampoline != nullptr && is_extended(stored, type)) {
      adopt(make_trampoline());
      return load_into(*this, schema, record, objects_[id].owner.get());
    }
    if (record.load_new != nullptr && SharedEarly::can_hold(record)) {
      const SharedEarly early(record);
      objects_[id].owner = early.owner();
      auto constructed = [&] {
        early.mark_constructed();
        awaited_.erase(id);
        adopt(early.owner());
      };
      return build(*this, schema, record, early.owner().get(), abi::Callback<>::to(constructed),
                   is_extended(stored, type));
    }
    Value value(memory_of(record, is_extended(stored, type)));
    auto constructed = [&] {
      value.mark_constructed();
      adopt(std::move(value).share());
    };
    build(*this, schema, record, value.get(), abi::Callback<>::to(constructed),
          is_extended(stored, type));
  });
  inside_cereal_ = was_inside_cereal;
  objects_[id].state = State::whole;
}

/// A chain has this frame on the stack for each link, so all other work is in `begin_unique`.
void GraphReader::read_unique(const abi::TypeRecord& record, void* pointer) {
  const Located blank = begin_unique(record, pointer);
  if (blank.record != nullptr)
    detail::nested(*this, [this, blank] { blank.record->load(*this, blank.value); });
}

/// Returns a blank object, if its compiled codec can load it. Otherwise it does all the reading.
[[gnu::noinline]] Located GraphReader::begin_unique(const abi::TypeRecord& record, void* pointer) {
  const PointerTag tag = PointerTag::decode(detail::read_varint(*this));
  record.pointer->set(pointer, nullptr, nullptr);
  if (tag.encode() == 0) return {};
  if (tag.form != Form::definition || !row(tag.number).guest_class.empty())
    fail(abi::Fault::bad_value);

  const abi::TypeRecord& target = record.parts[0]();
  const TypeEntry& type = type_for(row(tag.number), &target);
  const SchemaNode& schema = schema_of(types[tag.number], &type);
  const abi::TypeRecord& made = *type.record;
  count_object(made.size);
  Value value(made);
  void* object = value.get();
  auto constructed = [&] {
    record.pointer->set(pointer, nullptr, upcast(made, value.release(), target));
  };
  if (&schema == &type.schema() && made.kind == Kind::structure && made.load != nullptr &&
      made.construct != nullptr && !inside_cereal_) {
    made.construct(object);
    constructed();
    return {&made, object};
  }
  read_hidden(made, object,
              [&] { build(*this, schema, made, object, abi::Callback<>::to(constructed), false); });
  return {};
}

void GraphReader::count_object(std::size_t size) {
  if (objects_left_ == 0) {
    throw LoadError(
        "the data has more objects than max_objects allows (" +
        std::to_string(limits_.max_objects) +
        "). If it is genuine, raise LoadOptions::max_objects, or in Python pass trust=True.");
  }
  --objects_left_;
  detail::charge(*this, 1, size);
}

}  // namespace ironpickle::internal
