#include "core/graph/graph_writer.hpp"

#include "core/graph/pointer_tag.hpp"
#include "core/graph/slicing.hpp"
#include "core/system/stack.hpp"
#include "core/value/form.hpp"
#include "core/value/guest.hpp"
#include "core/value/walk.hpp"
#include "ironpickle/reflect/type.hpp"
#include "reflect/cast.hpp"
#include "reflect/factory.hpp"
#include "reflect/image.hpp"

namespace ironpickle::internal {
namespace {

using abi::Kind;
using Form = PointerTag::Form;

GraphWriter& self(abi::Writer& cursor) { return static_cast<GraphWriter&>(cursor); }

/// A save is bound by cache misses. Objects that were allocated one after another lie together, and
/// are usually reached in about that order, so this prefetches the memory a little further on.
void prefetch_neighbours(const void* object) {
  constexpr std::size_t ahead = 1536;
  constexpr std::size_t line = 64;
  const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(object) + ahead;
  for (std::size_t offset = 0; offset != 3 * line; offset += line)
    __builtin_prefetch(
        reinterpret_cast<const void*>(start + offset));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

/// Thrown for an object that cannot be saved. `as_root` catches it and only then searches for the
/// path to the object, so a save that succeeds tracks no path.
struct GraphWriter::Refusal : SaveError {
  Refusal(const void* object, const std::string& subject, const std::string& reason)
      : SaveError("cannot save " + subject + ": " + reason),
        object(object),
        subject_end(12 + subject.size()) {}

  const void* object;
  std::size_t subject_end;
};

const abi::WriterCalls GraphWriter::table{
    .record_size = sizeof(abi::WriterCalls),
    .grow = Output::grow,
    .on_new_stack = move_to_new_stack<abi::Writer>,
    .value = [](abi::Writer& out, const abi::TypeRecord& record,
                const void* value) { self(out).write(record, value); },
    .tagged = [](abi::Writer& out, const abi::TypeRecord& record,
                 const void* value) { self(out).write_tagged(record, value); },
    .shared = [](abi::Writer& out, const abi::TypeRecord& record, const void* pointer,
                 abi::Pointee pointee,
                 bool sole) { self(out).write_shared(record, pointer, pointee, sole); },
};

GraphWriter::GraphWriter() : Output(table) {}

template <class Work>
void GraphWriter::as_root(const abi::TypeRecord& record, const void* value, Work work) {
  stack_limit = internal::stack_limit();
  keeping_ |= observer != nullptr || externals != nullptr || ownership != nullptr;
  try {
    work();
  } catch (const Refusal& refusal) {
    const std::string path = path_to(record, const_cast<void*>(value), refusal.object);
    std::string message = refusal.what();
    if (!path.empty()) message.insert(refusal.subject_end, " at value" + path);
    throw SaveError(message);
  }
}

template <class Work>
void GraphWriter::as_whole_graph(const abi::TypeRecord& record, const void* value, Work work) {
  const std::size_t start = size();
  // No object of an earlier pass may give its address to a new one.
  std::vector<std::pair<decltype(kept_), decltype(notes_)>> earlier;
  for (as_root(record, value, work); needs_another_pass(); as_root(record, value, work)) {
    earlier.emplace_back(std::move(kept_), std::move(notes_));
    forget_pass();
    position = data() + start;
  }
}

bool GraphWriter::needs_another_pass() {
  const bool has_doubts = notes_ && (notes_->followed_weak || !notes_->left_out.empty());
  if (!has_doubts && !identities_.may_share_control_blocks()) [[likely]]
    return false;
  const std::shared_ptr<Ownership> known = ownership ? ownership : std::make_shared<Ownership>();
  const bool was_wrong = known->learn(identities_, notes());
  if (was_wrong) ownership = known;
  return was_wrong;
}

void GraphWriter::write_root(const abi::TypeRecord& record, const void* value) {
  as_whole_graph(record, value, [&] { write_tagged(record, value); });
}

void GraphWriter::write_named_root(const abi::TypeRecord& record, const void* value) {
  if (record.kind != Kind::structure) return write_root(record, value);
  as_whole_graph(record, value, [&] {
    varint(row_of(entry_of(record), true));
    write(record, value);
  });
}

void GraphWriter::forget_objects() {
  forget_pass();
  ownership.reset();
}

void GraphWriter::forget_pass() {
  identities_.clear();
  notes_.reset();
  open_wholes_.clear();
  tensors.clear();
  if (!cereal_pointers.empty()) cereal_pointers.clear();
  kept_.reset();
  islands_.clear();
  keeping_ = inside_cereal_ = has_met_cereal_ = converting_ = false;
}

std::uint64_t GraphWriter::write_root(const Object& object) {
  std::uint64_t id = 0;
  as_root(*object.type->record, object.owner.get(), [&] {
    id =
        write_kept(object, row_of_object(*object.type, object.extended, object.owner.get()), false);
  });
  return id;
}

std::uint64_t GraphWriter::add_class(const TypeEntry& type) {
  if (type.guest_of != nullptr) {
    throw SaveError("cannot save the Python class " + type.name +
                    " as a C++ Type. Keep it in a Python attribute.");
  }
  return row_of(type.record->has(abi::flag::builtin) ? canonical(type) : type, true);
}

void GraphWriter::write(const abi::TypeRecord& record, const void* value) {
  if (record.kind == Kind::cereal) {
    write_cereal(record, value);
  } else if (record.kind == Kind::variant && record.save != nullptr) {
    auto alternative = [&](std::size_t index, void* held) {
      varint(index);
      write(record.parts[index](), held);
    };
    const std::size_t before = size();
    record.visit(value, abi::Callback<std::size_t, void*>::to(alternative));
    if (size() == before)
      throw SaveError("cannot save a variant that an exception left empty. Assign to it first.");
  } else if (record.save != nullptr) {
    record.save(*this, value);
  } else if (record.pointer != nullptr) {
    write_pointer(record, value);
  } else if (record.kind == Kind::tensor) {
    const Tensor& tensor = *static_cast<const Tensor*>(value);
    varint(tensor ? add_tensor(tensor) + 1 : 0);
  } else if (record.kind == Kind::adapted) {
    write_adapted(record, value);
  } else if (record.kind == Kind::type) {
    const Type& type = *static_cast<const Type*>(value);
    varint(type ? add_class(type.entry()) + 1 : 0);
  } else {
    const std::vector<Field>& fields = entry_of(record).stored_order;
    if (fields.empty()) varint(0);
    for (const Field& field : fields) write(field.type(), field.locate(const_cast<void*>(value)));
  }
}

void GraphWriter::write_tagged(const abi::TypeRecord& record, const void* value) {
  if (held != nullptr) held->emplace_back(&record, value);
  varint(row_of(entry_of(record), false));
  detail::nested(*this, [&] { write(record, value); });
}

void GraphWriter::write_cereal(const abi::TypeRecord& record, const void* first,
                               std::size_t values) {
  keeping_ = has_met_cereal_ = true;
  const bool nested_in_cereal = std::exchange(inside_cereal_, true);
  for (const auto* value = static_cast<const std::byte*>(first); values != 0; --values) {
    const std::size_t first_island = islands_.size();
    const std::size_t start = size();
    extend(sizeof(std::uint64_t));
    record.save(*this, std::exchange(value, value + record.size));

    const std::size_t body = start + sizeof(std::uint64_t);
    const std::uint64_t length = size() - body;
    std::memcpy(data() + start, &length, sizeof(length));
    varint(islands_.size() - first_island);
    if (islands_.size() == first_island) continue;
    for (std::size_t i = first_island; i != islands_.size(); ++i) varint(islands_[i] - (2 * body));
    islands_.resize(first_island);
    if (nested_in_cereal) islands_.push_back((2 * start) + 1);
  }
  inside_cereal_ = nested_in_cereal;
}

void GraphWriter::write_adapted(const abi::TypeRecord& record, const void* value) {
  const LiveForm form(record, value);
  keeping_ |= !record.has(abi::flag::pointer_free);
  const std::size_t tensors_before = tensors.size();
  const bool was_converting = std::exchange(converting_, true);
  detail::nested(*this, [&] { write(*form.record, form.value.get()); });
  converting_ = was_converting;
  if (form.is_copy() && (tensors.size() != tensors_before || !record.has(abi::flag::pointer_free)))
    keep() = form.value;
}

std::uint64_t GraphWriter::add_tensor(const Tensor& tensor) {
  // Python may change the value before it is done with the message, and a cereal function may be
  // saving one of its local variables.
  const bool may_dangle = observer != nullptr || externals != nullptr || has_met_cereal_;
  return converting_ && may_dangle && is_borrowed(tensor) ? tensors.add_copy(tensor)
                                                          : tensors.add(tensor, true);
}

void GraphWriter::write_pointer(const abi::TypeRecord& record, const void* pointer) {
  std::shared_ptr<void> locked;
  const abi::Pointee pointee = record.pointer->get(pointer, &locked);
  if (record.kind == Kind::weak && externals == nullptr) {
    if (pointee.address == nullptr) return write_expired(pointer);
    if (!identities_.has(pointee.address) && !(ownership && ownership->is_owned(pointee.address))) {
      notes().left_out.push_back(pointee_of(record, pointer));
      return write_expired(pointer);
    }
  }
  if (pointee.address == nullptr || is_unknown_member(record, pointer)) return varint(0);
  if (record.kind != Kind::unique) return write_shared(record, pointer, pointee, false);

  const Resolved resolved = resolve(record, pointee);
  if (held != nullptr) held->emplace_back(resolved.type->record, pointee.address);
  varint(PointerTag{Form::definition, resolved.row}.encode());
  detail::nested(*this, [&] { write(*resolved.type->record, pointee.address); });
}

void GraphWriter::write_expired(const void* weak_pointer) {
  const void* block = control_block_of(weak_pointer);
  if (block == nullptr) return varint(0);
  auto& numbers = notes().expired;
  varint(PointerTag{Form::external, numbers.try_emplace(block, numbers.size()).first->second}
             .encode());
}

bool GraphWriter::is_unknown_member(const abi::TypeRecord& record, const void* pointer) const {
  return only_members && pointee_of(record, pointer).type == nullptr;
}

void GraphWriter::write_shared(const abi::TypeRecord& record, const void* pointer,
                               abi::Pointee pointee, bool sole) {
  sole = sole && !converting_;  // A conversion may have made this owner of an older object.
  const Resolved& resolved = cached(record, pointee);
  // A weak pointer takes the slow path, which holds a reference to the object, because another
  // thread could drop its last owner during the save.
  const bool is_bare =
      !keeping_ || ((sole || observer == nullptr) && externals == nullptr && !ownership);
  if (resolved.type == nullptr || !is_bare || record.kind == Kind::weak) [[unlikely]] {
    [&]() __attribute__((noinline)) {
      if (only_members && (record.kind != Kind::shared || is_unknown_member(record, pointer)))
        return varint(0);
      const Resolved found = resolve(record, pointee);
      Object object{nullptr, found.type, found.extended};
      record.pointer->get(pointer, &object.owner);
      const std::uint64_t before = identities_.size();
      if (record.kind == Kind::weak && is_external(pointee.address))
        weak_externals.push_back(externals->size());
      write_kept(object, found.row, sole);
      if (record.kind == Kind::weak && identities_.size() != before) notes().followed_weak = true;
    }();
    return;
  }
  const void* block = record.kind == Kind::shared ? control_block_of(pointer) : nullptr;
  const auto [id, is_new] = identities_.intern(pointee.address, resolved.type, block, sole);
  if (!is_new) return varint(PointerTag{Form::reference, id}.encode());
  if (keeping_) record.pointer->get(pointer, &keep());
  if (!sole && guest_marks != 0) refuse_guest_state(pointee.address, *resolved.type);
  prefetch_neighbours(pointee.address);
  const bool was_inside_cereal = std::exchange(inside_cereal_, false);
  if (was_inside_cereal) islands_.push_back(2 * size());
  varint(PointerTag{Form::definition, resolved.row}.encode());
  const abi::TypeRecord& type = *resolved.type->record;
  detail::nested(*this, [&] {
    if (type.kind == Kind::structure && type.save != nullptr)
      return type.save(*this, pointee.address);
    type.kind == Kind::cereal ? write_cereal(type, pointee.address) : write(type, pointee.address);
  });
  inside_cereal_ = was_inside_cereal;
}

std::uint64_t GraphWriter::write_kept(const Object& object, std::uint64_t row, bool sole) {
  if (is_external(object.owner.get())) {
    externals->push_back(object);
    varint(PointerTag{Form::external, externals->size() - 1}.encode());
    return externals->size() - 1;
  }
  const void* address = object.owner.get();
  if (const Ownership::Place* place = ownership ? ownership->place_of(object) : nullptr)
    return write_part(object, row, *place);
  const IdentityMap::Found found =
      identities_.intern(address, object.type, control_block_of(&object.owner), sole);
  if (!found.is_new) {
    varint(PointerTag{Form::reference, found.id}.encode());
    return found.id;
  }
  keep() = object.owner;
  if (const TypeEntry* whole = object.type->may_be_sliced ? derived_class_of(object) : nullptr) {
    const std::string base = object.type->label();
    throw Refusal(address, "a " + whole->label(),
                  "a pointer to its base " + base +
                      " holds it, and only that part would arrive. Give " + base +
                      " a virtual destructor.");
  }
  if (!sole) refuse_guest_state(object.owner.get(), *object.type);
  const bool was_inside_cereal = std::exchange(inside_cereal_, false);
  if (was_inside_cereal) islands_.push_back(2 * size());
  varint(PointerTag{Form::definition, row}.encode());
  if (object.extended) notes().extended.insert(address);
  const bool has_parts = ownership && ownership->has_parts(address);
  if (has_parts) open_wholes_.insert(address);
  detail::nested(*this, [&] { write(*object.type->record, address); });
  if (has_parts) open_wholes_.extract(address);
  inside_cereal_ = was_inside_cereal;
  if (observer != nullptr && !sole) observer->written(found.id, object);
  return found.id;
}

[[gnu::noinline]] std::uint64_t GraphWriter::write_part(const Object& part, std::uint64_t row,
                                                        const Ownership::Place& place) {
  const Object whole{{part.owner, place.whole.address}, place.whole.type, place.whole.extended};
  const auto refusal = [&](const std::string& reason) {
    return Refusal(part.owner.get(), "a pointer to a " + describe(*part.type->record),
                   "it points into a " + describe(*whole.type->record) + reason +
                       ". Give the part a shared_ptr of its own, or point at the whole.");
  };
  if (!place.path) {
    throw refusal(
        ", where a load could not find it again: in a set, a queue, a string, a cereal type, or a "
        "map without unique integer or text keys");
  }
  const PartPath& path = *place.path;
  const Located located{whole.type->record, whole.owner.get()};
  if (open_wholes_.contains(located.value) &&
      PartFinder().find(located, path, true).record == nullptr)
    throw refusal(" that leads to this pointer, and its containers will not have loaded by then");

  const IdentityMap::Found found =
      identities_.intern(part.owner.get(), part.type, control_block_of(&part.owner), false);
  if (found.is_new) keep() = part.owner;
  refuse_guest_state(part.owner.get(), *part.type);
  const bool was_inside_cereal = std::exchange(inside_cereal_, false);
  if (was_inside_cereal) islands_.push_back(2 * size());
  varint(PointerTag{Form::part, row + 1}.encode());
  varint(found.id);
  write_kept(whole, row_of_object(*whole.type, whole.extended, located.value), false);
  varint(path.size());
  for (const std::string& step : path) counted(step);
  inside_cereal_ = was_inside_cereal;
  if (observer != nullptr && found.is_new) observer->written(found.id, part);
  return found.id;
}

void GraphWriter::refuse_guest_state(const void* object, const TypeEntry& type) const {
  if (observer != nullptr) return;
  if (const std::string reason = guest_refusal(object, type); !reason.empty())
    throw Refusal(object, "a " + type.label(), reason);
}

GraphWriter::Resolved& GraphWriter::cached(const abi::TypeRecord& record, abi::Pointee pointee) {
  const std::size_t mask = resolved_.size() - 1;
  std::size_t i =
      (reinterpret_cast<std::uintptr_t>(pointee.dynamic_type) * 0x9E3779B97F4A7C15U) >> 40U;
  for (;; ++i) {
    Resolved& slot = resolved_[i & mask];
    if (slot.type == nullptr ||
        (slot.dynamic_type == pointee.dynamic_type && slot.target == record.parts[0]))
      return slot;
  }
}

GraphWriter::Resolved GraphWriter::resolve(const abi::TypeRecord& record, abi::Pointee pointee) {
  if (const Resolved& known = cached(record, pointee); known.type != nullptr) return known;

  const abi::TypeRecord& target = record.parts[0]();
  DynamicType found{&entry_of(target), false};
  if (pointee.dynamic_type != nullptr) found = find_dynamic(*pointee.dynamic_type);
  if (found.type == nullptr) {
    const Module* home = module_at(pointee.dynamic_type);
    const std::string origin =
        home != nullptr ? "the plugin " + quote(home->name) : image_path(pointee.dynamic_type);
    throw Refusal(
        pointee.address, "a " + demangle(*pointee.dynamic_type) + " from " + origin,
        "its type is not registered. Declare it with IRONPICKLE_TYPE, or with CEREAL_REGISTER_TYPE "
        "after including ironpickle." +
            std::string(static_library_hint));
  }
  if (!is_a(*found.type->record, target)) {
    throw Refusal(pointee.address, "a " + found.type->label(),
                  explain_not_a(*found.type->record, target) +
                      ". Declare that base with IRONPICKLE_TYPE, and name it in base<...>().");
  }
  const bool written_here = !is_external(pointee.address) || record.kind == Kind::unique;
  const Resolved resolved{
      pointee.dynamic_type, record.parts[0], found.type,
      written_here ? row_of_object(*found.type, found.extended, pointee.address) : 0,
      found.extended};
  // The row, or a refusal, depends on the object.
  if (externals != nullptr || found.extended || found.type->may_be_sliced) return resolved;

  if (2 * ++resolved_count_ > resolved_.size()) {
    resolved_.assign(16 * resolved_.size(), Resolved{});
    resolved_count_ = 1;
  }
  return cached(record, pointee) = resolved;
}

std::uint64_t GraphWriter::row_of_object(const TypeEntry& type, bool extended,
                                         const void* address) {
  if (!extended || type.make_trampoline == nullptr) require_buildable(*type.record);
  if (!extended && &type != &guest_callable_type()) return row_of(type, true);
  std::string guest_class = guest() != nullptr ? guest()->class_name(address) : "?";
  if (observer == nullptr) {
    throw Refusal(address, "a " + guest_class,
                  "it is defined in Python. Save the model with Python's ironpickle.dumps.");
  }
  return row_of(type, true, std::move(guest_class));
}

std::uint64_t GraphWriter::row_of(const TypeEntry& type, bool named, std::string guest_class) {
  constexpr std::size_t searched_in_order = 16;
  for (std::size_t row = 0; row != std::min(types.size(), searched_in_order); ++row) {
    if (types[row].type == &type && types[row].named == named &&
        types[row].guest_class == guest_class)
      return row;
  }
  if (types.size() >= searched_in_order) {
    const auto [place, added] = rows_.try_emplace({&type, named, guest_class}, types.size());
    if (!added) return place->second;
  }
  if (named && type.conflicted && type.naming == abi::Naming::declared) {
    throw SaveError("cannot save a " + demangle(*type.record->cpp_type) +
                    ": another type is also declared as '" + type.name +
                    "'. Give each its own name in IRONPICKLE_TYPE.");
  }
  types.push_back({&type, named, std::move(guest_class)});
  return types.size() - 1;
}

}  // namespace ironpickle::internal

void ironpickle::abi::save_cereal_values(Writer& out, const TypeRecord& record, const void* first,
                                         std::size_t count) {
  if (count != 0) static_cast<internal::GraphWriter&>(out).write_cereal(record, first, count);
}
