#include "plugins/cache.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "core/system/atomic_file.hpp"
#include "core/system/private_folder.hpp"
#include "ironpickle/reflect/error.hpp"

namespace ironpickle::internal {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> absolute_from(const char* variable) {
  const char* value = secure_getenv(variable);
  return value != nullptr && *value == '/' ? std::optional<fs::path>(value) : std::nullopt;
}

/// Everything still works without the cache, so this is no error. The library has no log, and may
/// hold the loader's lock, under which Python must not run. `fault` has the cause and any remedy.
void report_once(const std::string& fault) {
  static std::atomic<bool> has_reported = false;
  if (has_reported.exchange(true)) return;
  const std::string line =
      "ironpickle: plugins load from memory, as the cache cannot be used: " + fault +
      " XDG_CACHE_HOME to a local folder of yours, or to /dev/null for no cache.\n";
  std::fputs(line.c_str(), stderr);
}

bool allows_programs(const fs::path& folder) {
  struct statvfs status{};
  return statvfs(folder.c_str(), &status) != 0 || (status.f_flag & ST_NOEXEC) == 0;
}

[[noreturn]] void throw_no_memory_file() {
  fail_on<LoadError>("unpack a plugin to the cache or to", "memory",
                     "Set XDG_CACHE_HOME to a folder of yours from which programs can run.");
}

}  // namespace

std::optional<fs::path> cache_folder() {
  std::optional<fs::path> base = absolute_from("XDG_CACHE_HOME");
  if (const auto home = absolute_from("HOME"); !base && home) base = *home / ".cache";
  if (base == "/dev/null") return std::nullopt;
  if (!base) {
    report_once("this process has no HOME. Set");
    return std::nullopt;
  }

  fs::path made;
  int refusal = 0;
  for (const fs::path& step : *base / "ironpickle") {
    made /= step;
    if (mkdir(made.c_str(), S_IRWXU) != 0 && errno != EEXIST && refusal == 0) refusal = errno;
  }
  std::error_code error;
  fs::path folder = fs::canonical(made, error);
  if (error) {
    report_once(quote(made.string()) + " cannot be made (" +
                std::generic_category().message(refusal != 0 ? refusal : error.value()) + "). Set");
  } else if (folder.string().find('$') != std::string::npos) {
    report_once("the dynamic loader would expand the $ in " + quote(folder.string()) + ". Set");
  } else if (const std::string fault = make_private(folder); !fault.empty()) {
    report_once(fault + ", or set");
  } else {
    return folder;
  }
  return std::nullopt;
}

bool store_in_cache(const fs::path& path, std::string_view bytes) {
  const fs::path folder = path.parent_path();
  if (!allows_programs(folder)) {
    report_once(quote(folder.string()) + " is mounted noexec. Set");
    return false;
  }
  if (const std::optional<std::string> found = try_read_file(path)) {
    if (*found == bytes) return true;
    unlink(path.c_str());
  }
  try {
    AtomicFile file(path, false, S_IRUSR, AtomicFile::Use::cache);
    if (!file.descriptor().write_all(bytes)) fail_to_write(path);
    file.commit();
    return true;
  } catch (const SystemFailure<SaveError>& failure) {
    if (try_read_file(path) == bytes) return true;  // Another process has stored it first.
    report_once(
        quote(folder.string()) +
        (failure.code == EOPNOTSUPP
             ? " is on a file system without O_TMPFILE, such as NFS"
             : " cannot be written (" + std::generic_category().message(failure.code) + ")") +
        ". Set");
    return false;
  }
}

Descriptor make_memory_file(const std::string& name) {
  constexpr std::size_t longest_name = 249;
  Descriptor file(
      memfd_create(name.substr(0, longest_name).c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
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
