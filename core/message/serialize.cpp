#include "ironpickle/core/serialize.hpp"

#include "core/graph/copy.hpp"
#include "core/message/message.hpp"
#include "core/message/provenance.hpp"
#include "core/message/recent_types.hpp"
#include "core/system/options.hpp"
#include "core/value/whole.hpp"

namespace ironpickle::abi {
namespace {

/// For a caller who names a key. The bytes of a signed file are a message too.
[[gnu::noinline]] void load_vouched_for(const TypeRecord& record,
                                        std::span<const std::byte> message, LoadOptions options,
                                        Receiver receiver) {
  const Bytes copy(message);  // Another process may be able to change the original.
  const internal::ContainerReader container(copy);
  const internal::Signed signature = check_signature(container);
  const auto hash_storages = [&] {
    const internal::ContainerReader::Table table = container.storage_table();
    if (table.external) internal::throw_corrupt("its tensors were sent beside it");
    return read_storages(internal::MemorySource(copy.data()), table.places, {},
                         container.section(internal::Section::checksums), {.hashed = true});
  };
  if (!is_vouched_for(container, signature, options.trust, hash_storages))
    throw_not_vouched_for("this message", signature);
  options.trust = Trust::all();
  load_value(record, copy, options, receiver);
}

}  // namespace

Bytes dump_value(const TypeRecord& record, const void* value) {
  internal::require_whole(record, value);
  internal::MessageWriter message;
  message.graph.write_root(record, value);
  message.seal();
  return message.container.take();
}

void load_value(const TypeRecord& record, std::span<const std::byte> message,
                const LoadOptions& options, Receiver receiver) {
  if (internal::is_of_another_release(options))
    return load_value(record, message, internal::upgraded(options), receiver);
  if (internal::names_a_key(options.trust))
    return load_vouched_for(record, message, options, receiver);
  const internal::ContainerReader container(message);
  if (!container.section(internal::Section::python).empty() ||
      !container.section(internal::Section::plain).empty()) {
    throw IncompatibleError(
        "the data was written by Python. Load it with Python's ironpickle.loads, or open it as a "
        "file.");
  }
  if (const auto recent = internal::RecentTypes::borrow(container))
    return read_value(container, recent->types, options, record, receiver);
  internal::MessageReader(container, options).graph.read_whole(record, receiver);
}

void clone_value(const TypeRecord& record, const void* value, Receiver receiver) {
  internal::require_whole(record, value);
  const internal::Value copy = internal::deep_copy(record, value, receiver.blank);
  if (receiver.blank == nullptr) receiver.take(copy.get());
}

}  // namespace ironpickle::abi
