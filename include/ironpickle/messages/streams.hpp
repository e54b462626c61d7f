// Values to a C++ stream or a file descriptor, and back. Each is one message, with the bytes that
// `dumps` gives, and a load reads nothing past its end. So messages can follow each other.
//
// One thread at a time may write to a stream, and one may read from it.
#pragma once

#include <iosfwd>

#include "ironpickle/messages/serialize.hpp"

namespace ironpickle {

namespace abi {

/// What `dump` and `load` take: a stream, or else a descriptor. It owns neither.
template <class Stream>
struct Port {
  IRONPICKLE_LOCAL Port(int descriptor) : descriptor(descriptor) {}
  IRONPICKLE_LOCAL Port(Stream& stream) : stream(&stream) {}
  IRONPICKLE_LOCAL Port(Stream&& stream) : stream(&stream) {}

  Stream* stream = nullptr;
  int descriptor = -1;
};
using OutputPort = Port<std::ostream>;
using InputPort = Port<std::istream>;

IRONPICKLE_API void dump_to_port(const TypeRecord& record, const void* value, OutputPort out);
IRONPICKLE_API void load_from_port(const TypeRecord& record, InputPort in,
                                   const LoadOptions& options, Receiver receiver);

}  // namespace abi

/// Writes the value to a std::ostream, which it flushes, or to a descriptor. It waits until all is
/// written, also if the descriptor does not block.
///
/// Throws SaveError. If the value is the cause, nothing has been written. A pipe or a socket whose
/// reader has gone is such an error too, and its descriptor raises no SIGPIPE.
template <class T>
IRONPICKLE_LOCAL void dump(const T& value, abi::OutputPort out) {
  abi::dump_to_port(detail::checked_record<T>(), std::addressof(value), out);
}

/// Reads the next message from a std::istream or a descriptor, and waits for all of it.
///
/// Throws EndOfStream if the stream ends before the message begins, CorruptError if it ends inside
/// it, and otherwise what `loads` does. A message that is refused has been read whole, so the next
/// one can follow, unless it is larger than `max_memory` or is damaged outside its tensors.
template <class T>
IRONPICKLE_LOCAL T load(abi::InputPort in, const LoadOptions& options = {}) {
  return detail::receive<T>([&](abi::Receiver receiver) {
    abi::load_from_port(detail::checked_record<T>(), in, options, receiver);
  });
}

/// Like the `load_into` that takes bytes, for the next message of a stream.
template <class T>
IRONPICKLE_LOCAL void load_into(T& target, abi::InputPort in, const LoadOptions& options = {}) {
  abi::load_from_port(detail::checked_record<T>(), in, options, detail::receive_into(target));
}

}  // namespace ironpickle
