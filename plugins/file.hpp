// Whole files in and out of memory.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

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
  /// A path that opens the same file, in this process.
  std::string path() const { return "/proc/self/fd/" + std::to_string(number_); }

  /// False, with errno set, if not everything was written.
  bool write_all(std::string_view bytes) const;

 private:
  int number_;
};

/// Nothing, with errno set, unless it is a regular file that can be read.
std::optional<std::string> try_read_file(const std::filesystem::path& path);

/// Throws LoadError.
std::string read_file(const std::filesystem::path& path);

}  // namespace ironpickle::internal
