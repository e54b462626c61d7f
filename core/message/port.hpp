// Moves bytes through a caller's C++ stream or file descriptor: a file, a pipe or a socket.
//
// A descriptor may move fewer bytes than were asked for, be interrupted by a signal, or not block.
// These functions go on through all three. A socket's own timeout still ends the wait.
#pragma once

#include "ironpickle/messages/streams.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {

/// Writes all the bytes, and flushes a stream. Throws SaveError.
void write_port(abi::OutputPort out, ByteSpan bytes);

/// Reads up to the size of `bytes`, which is not zero. Returns the count, which is zero only at the
/// end of the input. Throws LoadError. `has_begun` says whether part of a message has been read.
std::size_t read_port(abi::InputPort in, std::span<std::byte> bytes, bool has_begun);

}  // namespace ironpickle::internal
