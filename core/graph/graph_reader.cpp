#include "core/graph/graph_reader.hpp"

#include "core/graph/evolution.hpp"
#include "core/system/file.hpp"
#include "core/system/stack.hpp"
#include "core/value/settle.hpp"
#include "core/value/walk.hpp"
#include "reflect/calls.hpp"
#include "reflect/cast.hpp"

namespace ironpickle::internal {
namespace {

/// The stack to allow for each object, since freeing a linked list recurses through its
/// destructors.
constexpr std::size_t destructor_frame = 1024;

GraphReader& self(abi::Reader& cursor) { return static_cast<GraphReader&>(cursor); }

std::uint64_t memory_limit(const LoadOptions& options, std::size_t message_size) {
  return options.max_memory != 0 ? options.max_memory
                                 : (std::uint64_t{64} << 20U) + (1024 * message_size);
}

}  // namespace

const abi::ReaderCalls GraphReader::table{
    .record_size = sizeof(abi::ReaderCalls),
    .fail = [](abi::Reader& in, abi::Fault fault) { self(in).fail(fault); },
    .on_new_stack =
        [](abi::Reader& in, abi::Callback<> work) {
          if (self(in).unprobed_.position != nullptr) self(in).refuse_if_too_deep();
          detail::charge(in, 1, stack_segment_size);
          move_to_new_stack(in, work);
          in.memory_left += stack_segment_size;
        },
    .value =
        [](abi::Reader& in, const abi::TypeRecord& record, void* value) {
          if (record.kind == abi::Kind::unique) return self(in).read_unique(record, value);
          load_into(self(in), entry_of(record).schema(), record, value);
        },
    .tagged = [](abi::Reader& in, const abi::TypeRecord& record,
                 void* value) { self(in).read_tagged(record, value); },
    .shared = [](abi::Reader& in, const abi::TypeRecord& record,
                 void* pointer) { self(in).read_shared(record, pointer); },
};

GraphReader::GraphReader(ByteSpan graph, TypeTable& types, const LoadOptions& options,
                         std::size_t message_size)
    : abi::Reader{
          graph.data(),      graph.data() + graph.size(),         &table, internal::stack_limit(),
          options.max_depth, memory_limit(options, message_size), false},
      types(types),
      limits_{options.max_depth, options.max_objects, memory_left},
      graph_begin_(position),
      graph_end_(end),
      objects_left_(options.max_objects) {}

GraphReader::~GraphReader() {
  constexpr std::size_t too_few_to_overflow = 16;
  if (finished_ && limits_.max_objects - objects_left_ < too_few_to_overflow) return;
  const auto release = [&] {
    if (!finished_ && cyclic_) {
      for (const Slot& slot : objects_) {
        if (!slot.owner || slot.state == State::part) continue;
        for_each_link(*slot.type->record, slot.owner.get(),
                      [](const abi::TypeRecord& link, void* pointer) {
                        link.pointer->set(pointer, nullptr, nullptr);
                      });
      }
    }
    if (!finished_ && owns_root_ && root_.get() == nullptr && root_record_ != nullptr &&
        root_record_->move_into != nullptr) {
      root_record_->move_into(root_address_, Value::blank(*root_record_).get());
    }
    root_ = Value();
    objects_.clear();
    cereal_pointers.clear();
  };
  try {
    with_enough_stack(release, (limits_.max_objects - objects_left_) * destructor_frame);
  } catch (const std::bad_alloc&) {
    release();
  }
}

void GraphReader::fail(abi::Fault fault) const {
  const auto over = [](const char* what, const char* option, std::uint64_t limit) {
    return LoadError(std::string("the data ") + what + " than " + option + " allows (" +
                     std::to_string(limit) + "). If it is genuine, raise LoadOptions::" + option +
                     ", or in Python pass trust=True.");
  };
  if (fault == abi::Fault::too_deep)
    throw over("nests more deeply", "max_depth", limits_.max_depth);
  if (fault == abi::Fault::too_large)
    throw over("needs more memory", "max_memory", limits_.max_memory);
  if (fault == abi::Fault::equal_pointees) {
    throw LoadError(
        "two keys of a set or a map are equal while the objects that they point to are still "
        "loading. "
        "Declare the field that orders them before the container, or make it hold no pointer.");
  }
  if (fault == abi::Fault::size_tag) {
    throw CorruptError("a cereal size tag is larger than max_memory allows (" +
                       std::to_string(limits_.max_memory) +
                       "). If it is a dimension, and not a count, load it straight into a member, "
                       "or raise LoadOptions::max_memory.");
  }
  if (fault == abi::Fault::equal_keys) throw_corrupt("a set or a map has two equal keys");
  throw_corrupt(
      std::string(fault == abi::Fault::truncated ? "a value runs past its end"
                                                 : "a value is not valid for its type") +
      (end != graph_end_ ? ", or a cereal function has changed without a new class version" : ""));
}

StoredType& GraphReader::row(std::uint64_t index) {
  if (index >= types.size()) throw_corrupt("a value has a type that the type table lacks");
  return types[index];
}

const SchemaNode& GraphReader::schema_of(StoredType& stored, const TypeEntry* local) {
  if (local != nullptr && local->schema_bytes() == stored.schema_bytes) return local->schema();
  if (!stored.parsed) stored.parsed = std::make_shared<Schema>(stored.schema_bytes);
  return stored.parsed->root();
}

const TypeEntry& GraphReader::class_in_row(std::uint64_t index) {
  StoredType& stored = row(index);
  if (stored.named == nullptr)
    stored.named = find_stored(stored.name, stored.module, stored.schema_bytes);
  if (stored.named != nullptr) {
    require_unambiguous(*stored.named);
    return *stored.named;
  }
  if (is_closure_name(stored.name))
    throw SchemaError(explain_missing_closure(stored.name, stored.module != nullptr));
  throw SchemaError("the type " + quote(stored.name) +
                    (stored.module != nullptr
                         ? " is not in the plugin " + quote(stored.module->name)
                         : " is not registered here") +
                    ". Link or load the code that declares it; if it was renamed, add "
                    "was(\"earlier name\") to its declaration." +
                    static_library_hint);
}

const TypeEntry& GraphReader::type_for(StoredType& stored, const abi::TypeRecord* target) {
  if (!stored.guest_class.empty() && !accepts_guests) {
    throw IncompatibleError(
        "the data holds a " + quote(stored.guest_class) +
        ", which is defined in Python. Load it with Python's ironpickle.loads.");
  }
  if (target != nullptr && !target->has(abi::flag::polymorphic)) return entry_of(*target);
  const TypeEntry& type = class_in_row(static_cast<std::uint64_t>(&stored - types.data()));
  if (target != nullptr && !is_a(*type.record, *target))
    throw Mismatch(explain_not_a(*type.record, *target));
  return type;
}

void GraphReader::read_root(const abi::TypeRecord& record, bool extended) {
  begin_root({position, false, 0});
  const SchemaNode& stored = schema_of(row(detail::read_varint(*this)), &entry_of(record));
  root_ = Value(memory_of(record, extended));
  root_record_ = &record;
  root_address_ = root_.get();
  auto constructed = [&] { root_.mark_constructed(); };
  explain_mismatch(record, [&] {
    build(*this, stored, record, root_.get(), abi::Callback<>::to(constructed), extended);
  });
}

void GraphReader::read_root_into(const abi::TypeRecord& record, void* existing) {
  begin_root({position, false, 1});
  root_record_ = &record;
  root_address_ = existing;
  explain_mismatch(record, [&] { read_tagged(record, existing); });
}

void GraphReader::read_whole(const abi::TypeRecord& record, abi::Receiver receiver) {
  owns_root_ = !receiver.is_callers_own();
  receiver.blank != nullptr ? read_root_into(record, receiver.blank) : read_root(record);
  finish();
  if (receiver.blank == nullptr) receiver.take(take_root().get());
}

const Tensor& GraphReader::tensor(std::uint64_t index) const {
  if (index >= tensors.size()) throw_corrupt("a reference names a tensor that is not there");
  return tensors[index];
}

void GraphReader::read_object_root() {
  begin_root({position, true, 0});
  read_object(PointerTag::decode(detail::read_varint(*this)), nullptr);
}

void GraphReader::finish() {
  if (!at_end()) throw_corrupt("there are bytes after the last value");
  if (rare_) rare_->expiring.clear();
  if (unsettled) {
    Settler settler;
    for (const Slot& slot : objects_) {
      if (slot.state != State::part) settler.expect(slot.owner.get(), slot.type);
    }
    settler.run(root_record_, root_address_);
    if (rare_) require_parts_unmoved();
  }
  finished_ = true;
}

template <class Load>
[[gnu::always_inline]] inline void GraphReader::read_framed(const abi::TypeRecord& record,
                                                            Load load) {
  const auto length = detail::read_raw<std::uint64_t>(*this);
  if (length >= detail::remaining(*this)) fail(abi::Fault::truncated);
  const std::byte* outer_end = std::exchange(end, position + length);
  const bool nested_in_cereal = std::exchange(inside_cereal_, true);
  try {
    load();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw SystemFailure<LoadError>("memory ran out in the cereal function of " +
                                       entry_of(record).label() +
                                       ". Free some, or check the lengths that it reads.",
                                   ENOMEM);
  } catch (const std::exception& error) {
    abi::fail_in_cereal(record, error);
  }
  if (position != end) {
    throw SchemaError(
        entry_of(record).label() +
        " read less than was stored for it. After a change to a cereal "
        "function, raise its CEREAL_CLASS_VERSION and keep reading the earlier form.");
  }
  end = outer_end;
  inside_cereal_ = nested_in_cereal;
  for (std::size_t islands = detail::read_count(*this); islands != 0; --islands)
    detail::read_varint(*this);
}

void GraphReader::read_cereal(const abi::TypeRecord& record, abi::Callback<> load) {
  read_framed(record, load);
}

void GraphReader::read_cereal_into(const abi::TypeRecord& record, void* first, std::size_t count) {
  for (auto* value = static_cast<std::byte*>(first); count != 0; --count, value += record.size)
    read_framed(record, [&] { record.load(*this, value); });
}

}  // namespace ironpickle::internal

namespace ironpickle::abi {

void load_cereal_values(Reader& in, const TypeRecord& record, void* first, std::size_t count) {
  if (record.load != nullptr)
    return static_cast<internal::GraphReader&>(in).read_cereal_into(record, first, count);
  for (std::size_t i = 0; i != count; ++i)
    in.calls->value(in, record, static_cast<std::byte*>(first) + (i * record.size));
}

void fail_in_cereal(const TypeRecord& record, const std::exception& error) {
  throw LoadError("the cereal function of " + internal::entry_of(record).label() +
                  " refused the data: " + error.what());
}

}  // namespace ironpickle::abi
