// A container, through a stream that can only go forwards.
//
// The header gives the container's size, so messages need no framing. Large tensors go out a few
// MiB at a time, and come in straight to their own memory.
//
// Nothing vouches for the sizes in a header, so memory is taken as bytes arrive: the head's buffer
// doubles, and storages are made a few at a time. A large storage is only address space until it
// is filled.
#pragma once

#include <optional>

#include "core/message/container.hpp"
#include "ironpickle/messages/streams.hpp"

namespace ironpickle::internal {

/// Writes a sealed container. Throws SaveError.
void write_container(ContainerWriter& container, abi::OutputPort out);

/// The next message of a stream, read to its end and verified. Throws LoadError.
class IncomingMessage {
 public:
  IncomingMessage(abi::InputPort in, const LoadOptions& options);
  IncomingMessage(const IncomingMessage&) = delete;
  IncomingMessage& operator=(const IncomingMessage&) = delete;

  /// All of it is in memory if the options name a key, and otherwise only its head.
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): or the constructor threw.
  const ContainerReader& container() const { return *container_; }

 private:
  Bytes start_;
  std::optional<ContainerReader> container_;
};

}  // namespace ironpickle::internal
