#include "core/message/serialize.hpp"

#include "core/graph/copy.hpp"
#include "core/message/message.hpp"
#include "core/message/provenance.hpp"
#include "core/message/recent_types.hpp"
#include "core/message/streams.hpp"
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

void write_message(internal::MessageWriter& message, const TypeRecord& record, const void* value) {
  internal::require_whole(record, value);
  message.graph.write_root(record, value);
  message.seal();
}

}  // namespace

Bytes dump_value(const TypeRecord& record, const void* value) {
  internal::MessageWriter message;
  write_message(message, record, value);
  return message.container.take();
}

void load_value(const TypeRecord& record, std::span<const std::byte> message,
                const LoadOptions& options, Receiver receiver) {
  if (internal::is_of_another_release(options))
    return load_value(record, message, internal::upgraded(options), receiver);
  load_container(record, internal::ContainerReader(message), options, receiver);
}

void dump_to_port(const TypeRecord& record, const void* value, OutputPort out) {
  internal::MessageWriter message;
  write_message(message, record, value);
  internal::write_container(message.container, out);
}

void load_from_port(const TypeRecord& record, InputPort in, const LoadOptions& options,
                    Receiver receiver) {
  if (internal::is_of_another_release(options))
    return load_from_port(record, in, internal::upgraded(options), receiver);
  load_container(record, internal::IncomingMessage(in, options).container(), options, receiver);
}

void clone_value(const TypeRecord& record, const void* value, Receiver receiver) {
  internal::require_whole(record, value);
  const internal::Value copy = internal::deep_copy(record, value, receiver.blank);
  if (receiver.blank == nullptr) receiver.take(copy.get());
}

}  // namespace ironpickle::abi

namespace ironpickle::internal {

void load_container(const abi::TypeRecord& record, const ContainerReader& container,
                    const LoadOptions& options, abi::Receiver receiver) {
  if (names_a_key(options.trust))
    return abi::load_vouched_for(record, container.start(), options, receiver);
  if (!container.section(Section::python).empty() || !container.section(Section::plain).empty()) {
    throw IncompatibleError(
        "the data was written by Python. Load it with Python's ironpickle.loads, or open it as a "
        "file.");
  }
  if (const auto recent = RecentTypes::borrow(container))
    return read_value(container, recent->types, options, record, receiver);
  MessageReader(container, options).graph.read_whole(record, receiver);
}

}  // namespace ironpickle::internal
