#include "ironpickle/core/serialize.hpp"

#include "core/graph/copy.hpp"
#include "core/message/message.hpp"
#include "core/message/recent_types.hpp"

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
  const internal::Value copy = internal::deep_copy(record, value, receiver.blank);
  if (receiver.blank == nullptr) receiver.take(copy.get());
}

}  // namespace ironpickle::abi
