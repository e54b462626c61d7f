#include "ironpickle/core/serialize.hpp"

#include "core/copy.hpp"
#include "core/message.hpp"

namespace ironpickle::abi {

Bytes dump_value(const TypeRecord& record, const void* value) {
  internal::require_buildable(record);
  internal::MessageWriter message;
  message.graph.write_root(record, value);
  message.seal();
  return message.container.take();
}

void load_value(const TypeRecord& record, std::span<const std::byte> message,
                const LoadOptions& options, Receiver receiver) {
  const internal::ContainerReader container(message);
  if (!container.section(internal::Section::pickle).empty()) {
    throw IncompatibleError(
        "the data holds a Python pickle. Load it with Python's ironpickle.loads.");
  }
  internal::MessageReader reader(container, options);
  reader.graph.owns_root = true;
  receiver.blank != nullptr ? reader.graph.read_root_into(record, receiver.blank)
                            : reader.graph.read_root(record);
  reader.graph.finish();
  if (receiver.blank == nullptr) receiver.take(reader.graph.take_root().get());
}

void clone_value(const TypeRecord& record, const void* value, Receiver receiver) {
  const internal::Value copy = internal::deep_copy(record, value, receiver.blank);
  if (receiver.blank == nullptr) receiver.take(copy.get());
}

}  // namespace ironpickle::abi
