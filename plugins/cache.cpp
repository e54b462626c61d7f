#include "plugins/cache.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "core/system/atomic_file.hpp"
#include "ironpickle/reflect/error.hpp"

namespace ironpickle::internal {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> absolute_from(const char* variable) {
  const char* value = secure_getenv(variable);
  return value != nullptr && *value == '/' ? std::optional<fs::path>(value) : std::nullopt;
}

/// Whether only this user, or root, can replace the folder or any folder above it.
bool is_private(const fs::path& folder) {
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
      status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return false;
  }
  for (fs::path above = folder; above != above.root_path();) {
    above = above.parent_path();
    if (lstat(above.c_str(), &status) != 0 || (status.st_uid != 0 && status.st_uid != geteuid()))
      return false;
    if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0 && (status.st_mode & S_ISVTX) == 0)
      return false;
  }
  return true;
}

[[noreturn]] void throw_no_memory_file() {
  fail_on<LoadError>("unpack a plugin to the cache or to", "memory",
                     "Set XDG_CACHE_HOME to a folder of yours from which programs can run.");
}

}  // namespace

std::optional<fs::path> cache_folder() {
  std::optional<fs::path> base = absolute_from("XDG_CACHE_HOME");
  if (const auto home = absolute_from("HOME"); !base && home) base = *home / ".cache";
  if (!base) return std::nullopt;

  fs::path made;
  for (const fs::path& step : *base / "ironpickle") mkdir((made /= step).c_str(), S_IRWXU);
  std::error_code error;
  const fs::path folder = fs::canonical(made, error);
  // The dynamic loader would expand a dollar sign in a library's path.
  const bool usable =
      !error && is_private(folder) && folder.string().find('$') == std::string::npos;
  return usable ? std::optional(folder) : std::nullopt;
}

bool store_in_cache(const fs::path& path, std::string_view bytes) {
  if (const std::optional<std::string> found = try_read_file(path)) {
    if (*found == bytes) return true;
    unlink(path.c_str());
  }
  try {
    AtomicFile file(path, false, S_IRUSR, AtomicFile::Use::cache);
    if (!file.descriptor().write_all(bytes)) return false;
    file.commit();
    return true;
  } catch (const SaveError&) {
    return try_read_file(path) == bytes;  // Another process may have stored it first.
  }
}

Descriptor make_memory_file(const std::string& name) {
  Descriptor file(memfd_create(name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  // The dynamic loader knows a library by its path. If the program has closed the descriptor of an
  // earlier plugin, this file may have that number, and so that path. Move on to an unused one.
  while (file && dlopen(file.path().c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr) {
    file = Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, file.get() + 1));
  }
  if (!file) throw_no_memory_file();
  return file;
}

void fill_and_seal(const Descriptor& file, std::string_view bytes) {
  if (!file.write_all(bytes) ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) != 0) {
    throw_no_memory_file();
  }
}

}  // namespace ironpickle::internal
