#include "core/message/port.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <istream>
#include <ostream>

#include "core/system/file.hpp"

namespace ironpickle::internal {
namespace {

/// A `write` that gives EPIPE in place of SIGPIPE, and leaves the process's handlers as they are.
ssize_t write_without_sigpipe(int descriptor, ByteSpan bytes) {
  sigset_t only_sigpipe;
  sigemptyset(&only_sigpipe);
  sigaddset(&only_sigpipe, SIGPIPE);
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, &only_sigpipe, &blocked);
  sigset_t pending;
  sigpending(&pending);

  const ssize_t written = write(descriptor, bytes.data(), bytes.size());
  const int error = errno;
  // A reader that leaves during the write raises the signal too, and the count is then short.
  if (written != std::ssize(bytes) && sigismember(&pending, SIGPIPE) == 0) {
    const timespec no_wait{};
    sigtimedwait(&only_sigpipe, nullptr, &no_wait);
  }
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  errno = error;
  return written;
}

ssize_t write_once(int descriptor, ByteSpan bytes) {
  const ssize_t sent = send(descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  return sent < 0 && errno == ENOTSOCK ? write_without_sigpipe(descriptor, bytes) : sent;
}

ssize_t read_once(int descriptor, std::span<std::byte> bytes) {
  iovec room{bytes.data(), bytes.size()};
  msghdr packet{};
  packet.msg_iov = &room;
  packet.msg_iovlen = 1;
  const ssize_t got = recvmsg(descriptor, &packet, 0);
  if (got < 0 && errno == ENOTSOCK) return read(descriptor, bytes.data(), bytes.size());
  if ((packet.msg_flags & MSG_TRUNC) != 0) {
    throw LoadError(
        "cannot load from a datagram socket, which drops what one read does not take. Use "
        "SOCK_STREAM, or receive each datagram whole and pass it to loads.");
  }
  return got;
}

/// After a call has failed: whether to make it again. Otherwise errno has the cause.
bool wait_to_retry(int descriptor, short event) {
  if (errno != EAGAIN) return errno == EINTR;
  if ((fcntl(descriptor, F_GETFL) & O_NONBLOCK) == 0) {
    errno = ETIMEDOUT;
    return false;
  }
  pollfd wanted{descriptor, event, 0};
  return poll(&wanted, 1, -1) >= 0 || errno == EINTR;
}

template <class Kind>
[[noreturn]] void fail_on_descriptor(const char* action, int descriptor, const char* remedy) {
  const int code = errno;
  throw SystemFailure<Kind>(std::string("cannot ") + action + " descriptor " +
                                std::to_string(descriptor) + ": " +
                                std::generic_category().message(code) + ". " +
                                (code == EBADF ? "Pass one that is open for that." : remedy),
                            code);
}

/// A stream may be set to throw at its end or at a failure. Its state tells us the same.
template <class Work>
void ignoring_stream_exceptions(Work work) {
  try {
    work();
  } catch (const std::ios_base::failure&) {  // NOLINT(bugprone-empty-catch)
  }
}

void write_stream(std::ostream& out, ByteSpan bytes) {
  ignoring_stream_exceptions(
      [&] { out.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)).flush(); });
  if (out.fail()) {
    throw SaveError(
        "cannot write to the stream, which may now end with part of a message. Check that it is "
        "open, and that there is room where it leads.");
  }
}

std::size_t read_stream(std::istream& in, std::span<std::byte> bytes) {
  ignoring_stream_exceptions(
      [&] { in.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)); });
  if (in.bad() || (in.fail() && !in.eof())) {
    throw LoadError(
        "cannot read from the stream. Check that it is open, and that no earlier read has failed.");
  }
  return static_cast<std::size_t>(in.gcount());
}

}  // namespace

void write_port(abi::OutputPort out, ByteSpan bytes) {
  if (out.stream != nullptr) return write_stream(*out.stream, bytes);
  while (!bytes.empty()) {
    if (const ssize_t written = write_once(out.descriptor, bytes); written >= 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(written));
    } else if (!wait_to_retry(out.descriptor, POLLOUT)) {
      fail_on_descriptor<SaveError>(
          "write to", out.descriptor,
          "It may now end with part of a message, so close it, and send the value over a new one.");
    }
  }
}

std::size_t read_port(abi::InputPort in, std::span<std::byte> bytes, bool has_begun) {
  if (in.stream != nullptr) return read_stream(*in.stream, bytes);
  do {
    if (const ssize_t got = read_once(in.descriptor, bytes); got >= 0)
      return static_cast<std::size_t>(got);
  } while (wait_to_retry(in.descriptor, POLLIN));
  fail_on_descriptor<LoadError>("read from", in.descriptor,
                                has_begun ? "Part of a message has been read, so close it."
                                          : "No part of a message has been read. If it is still "
                                            "connected, try again.");
}

}  // namespace ironpickle::internal
