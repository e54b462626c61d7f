#include "core/system/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "ironpickle/reflect/error.hpp"

namespace ironpickle::internal {

Descriptor::~Descriptor() {
  const int error = errno;
  if (number_ >= 0) close(number_);
  errno = error;
}

std::string Descriptor::path() const {
  // `getpid` would differ if /proc belongs to another namespace.
  std::error_code error;
  const std::string process = std::filesystem::read_symlink("/proc/self", error);
  return "/proc/" + (error ? "self" : process) + "/fd/" + std::to_string(number_);
}

bool Descriptor::flush() const {
  const int copy = fcntl(number_, F_DUPFD_CLOEXEC, 0);
  return copy >= 0 && (close(copy) == 0 || errno == EINTR);
}

bool Descriptor::write_all(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

bool Descriptor::write_all_at(std::size_t offset, std::string_view bytes) const {
  for (std::size_t done = 0; done != bytes.size();) {
    const ssize_t moved =
        pwrite(number_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (moved < 0 && errno != EINTR) return false;
    if (moved > 0) done += static_cast<std::size_t>(moved);
  }
  return true;
}

bool Descriptor::read_all_at(std::size_t offset, std::span<std::byte> bytes) const {
  for (std::size_t done = 0; done != bytes.size();) {
    const ssize_t moved =
        pread(number_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (moved == 0) errno = ENODATA;
    if (moved <= 0 && errno != EINTR) return false;
    if (moved > 0) done += static_cast<std::size_t>(moved);
  }
  return true;
}

std::optional<std::string> try_read_file(const std::filesystem::path& path) {
  const Descriptor file(
      open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));  // A FIFO must not block.
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return std::nullopt;
  if (!S_ISREG(status.st_mode)) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return std::nullopt;
  }
  std::string bytes(static_cast<std::size_t>(status.st_size), '\0');
  for (std::size_t done = 0; done != bytes.size();) {
    const ssize_t got = read(file.get(), &bytes[done], bytes.size() - done);
    if (got < 0 && errno != EINTR) return std::nullopt;
    if (got == 0) bytes.resize(done);
    if (got > 0) done += static_cast<std::size_t>(got);
  }
  return bytes;
}

std::string read_file(const std::filesystem::path& path) {
  if (std::optional<std::string> bytes = try_read_file(path)) return std::move(*bytes);
  fail_on<LoadError>("read", path, "Pass the path of a plugin's .so file.");
}

}  // namespace ironpickle::internal
