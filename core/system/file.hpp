// File descriptors, and errors that include the system's reason.
#pragma once

#include <cerrno>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  /// A path that opens the same file. It names this process by its id: a debugger that reads the
  /// paths of our libraries would take /proc/self for its own, and hang on one of its pipes.
  std::string path() const;
  /// Whether the writes so far have arrived. A network mount may send them only on a close.
  bool flush() const;

  /// False, with errno set, if not every byte was moved.
  bool write_all(std::string_view bytes) const;
  bool write_all_at(std::size_t offset, std::string_view bytes) const;
  bool read_all_at(std::size_t offset, std::span<std::byte> bytes) const;

 private:
  int number_;
};

/// Whether errno says that the file system has no such operation.
inline bool is_unsupported() { return errno == EINVAL || errno == ENOTSUP || errno == ENOSYS; }

/// Lets the bindings raise the OSError that Python code expects.
struct IRONPICKLE_API SystemCause {
  int code;
};

template <class Kind>
struct SystemFailure : Kind, SystemCause {
  SystemFailure(const std::string& message, int code) : Kind(message), SystemCause{code} {}
};

/// Throws for the cause in errno.
template <class Kind>
[[noreturn]] void fail_on(std::string_view action, const std::filesystem::path& path,
                          std::string_view remedy) {
  const int code = errno;
  throw SystemFailure<Kind>("cannot " + std::string(action) + " " + quote(path.string()) + ": " +
                                std::generic_category().message(code) + ". " + std::string(remedy),
                            code);
}

/// Nothing, with errno set, unless it is a regular file that can be read.
std::optional<std::string> try_read_file(const std::filesystem::path& path);

/// Throws LoadError.
std::string read_file(const std::filesystem::path& path);

}  // namespace ironpickle::internal
