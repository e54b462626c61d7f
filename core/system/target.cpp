#include "core/system/target.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <memory>

#include "ironpickle/reflect/error.hpp"

namespace ironpickle::internal {
namespace {

namespace fs = std::filesystem;

bool is_not_allowed() { return errno == EPERM || errno == EACCES || is_unsupported(); }

/// With such a list, the mode's bits for the group are only a limit on the list's entries. So the
/// mode alone would give the group more than it had.
bool copy_access_list(const fs::path& from, const Descriptor& to, mode_t& mode) {
  constexpr const char* name = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = TEMP_FAILURE_RETRY(getxattr(from.c_str(), name, list.data(), list.size()));
  if (size < 0) {
    // Some mounts that have no such lists answer EIO, for any file.
    if (errno == EIO) {
      const bool is_for_any = fgetxattr(to.get(), name, nullptr, 0) < 0 && errno == EIO;
      errno = EIO;
      return is_for_any;
    }
    if (errno != ENODATA) return errno == ENOENT || is_not_allowed();
    // The new file may have inherited one from its folder.
    return TEMP_FAILURE_RETRY(fremovexattr(to.get(), name)) == 0 || errno == ENODATA ||
           is_not_allowed();
  }
  const auto length = static_cast<std::size_t>(size);
  if (TEMP_FAILURE_RETRY(fsetxattr(to.get(), name, list.data(), length, 0)) == 0) return true;
  mode &= ~S_IRWXG | (mode << 3U);
  return is_not_allowed();
}

}  // namespace

fs::path resolve_links(fs::path path) {
  constexpr int most_hops = 40;
  for (int hops = 0; hops != most_hops; ++hops) {
    std::string next(PATH_MAX, '\0');
    const ssize_t size = TEMP_FAILURE_RETRY(readlink(path.c_str(), next.data(), next.size()));
    if (size < 0 && errno != EINVAL && errno != ENOENT) fail_to_write(path);
    if (size < 0) break;
    path = path.parent_path() / next.substr(0, static_cast<std::size_t>(size));
  }
  return path.has_parent_path() ? path : "." / path;
}

std::optional<struct stat> replaced_file(const fs::path& target, bool overwrite) {
  struct stat old{};
  if (TEMP_FAILURE_RETRY(stat(target.c_str(), &old)) != 0) {
    if (errno == ENOENT && target.has_filename()) return std::nullopt;
    if (errno == ENOENT) errno = EISDIR;
  } else if (S_ISREG(old.st_mode) && overwrite) {
    return old;
  } else {
    errno = S_ISREG(old.st_mode) ? EEXIST : S_ISDIR(old.st_mode) ? EISDIR : EINVAL;
  }
  if (errno != EISDIR && errno != EINVAL) fail_to_write(target);
  fail_on<SaveError>("write", target, "Pass the path of a regular file.");
}

bool copy_permissions(const fs::path& from, const struct stat& status, const Descriptor& to) {
  const auto give_to = [&](uid_t owner) {
    return TEMP_FAILURE_RETRY(fchown(to.get(), owner, status.st_gid)) == 0;
  };
  // Only root can give a file away, but any member of a group can give it to that group.
  if (!give_to(status.st_uid) && !(is_not_allowed() && give_to(static_cast<uid_t>(-1))) &&
      !is_not_allowed())
    return false;
  struct stat now{};
  if (TEMP_FAILURE_RETRY(fstat(to.get(), &now)) != 0) return false;
  mode_t mode = status.st_mode & (S_ISDIR(status.st_mode) ? ALLPERMS : ACCESSPERMS);
  if (now.st_gid != status.st_gid) mode &= ~S_IRWXG | (mode << 3U);
  return copy_access_list(from, to, mode) &&
         (TEMP_FAILURE_RETRY(fchmod(to.get(), mode)) == 0 || is_not_allowed());
}

Descriptor open_file(const fs::path& path, int flags, mode_t mode) {
  return Descriptor(
      static_cast<int>(TEMP_FAILURE_RETRY(::open(path.c_str(), flags | O_CLOEXEC, mode))));
}

std::optional<std::vector<std::string>> names_in(const fs::path& folder) {
  DIR* stream = nullptr;
  do {
    stream = opendir(folder.c_str());
  } while (stream == nullptr && errno == EINTR);
  if (stream == nullptr) return std::nullopt;
  const std::shared_ptr<DIR> closer(stream, closedir);
  std::vector<std::string> names;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(stream);  // NOLINT(concurrency-mt-unsafe): the stream is ours.
    if (entry == nullptr && errno == EINTR) continue;
    if (entry == nullptr) return errno == 0 ? std::optional(std::move(names)) : std::nullopt;
    if (const std::string_view name = entry->d_name; name != "." && name != "..")
      names.emplace_back(name);
  }
}

bool sync_folder(const fs::path& folder, const Descriptor& neighbour) {
  const Descriptor opened = open_file(folder, O_RDONLY | O_DIRECTORY);
  // A folder that may be written and not read can be synced only with its whole file system.
  if (!opened) return errno == EACCES && TEMP_FAILURE_RETRY(syncfs(neighbour.get())) == 0;
  return TEMP_FAILURE_RETRY(fsync(opened.get())) == 0 || is_unsupported();
}

NewFolders::~NewFolders() {
  for (const fs::path& path : paths_) rmdir(path.c_str());
}

bool NewFolders::make_parents_of(const fs::path& target) {
  std::vector<fs::path> missing;
  for (fs::path folder = target.parent_path();
       folder.has_relative_path() && access(folder.c_str(), F_OK) != 0;
       folder = folder.parent_path())
    missing.insert(missing.begin(), folder);
  for (const fs::path& folder : missing) {
    if (TEMP_FAILURE_RETRY(mkdir(folder.c_str(), ACCESSPERMS)) == 0) {
      paths_.insert(paths_.begin(), folder);
    } else if (errno != EEXIST) {
      return false;
    }
  }
  return true;
}

bool NewFolders::keep(const Descriptor& neighbour) {
  for (const fs::path& made : std::exchange(paths_, {})) {
    if (!sync_folder(made / "..", neighbour)) return false;
  }
  return true;
}

void fail_to_write(const fs::path& target) {
  if (errno == EEXIST)
    fail_on<SaveError>("write", target, "Choose another name, or allow overwrite.");
  fail_on<SaveError>(
      "write", target,
      errno == ENOSPC || errno == EDQUOT
          ? "Any earlier file is unchanged. Free some space, or save to another place."
      : is_unsupported()
          ? "Any earlier file is unchanged. Its file system lacks an operation that a safe save "
            "needs. Save to a local disk, and copy the file."
          : "Any earlier file is unchanged. Save to another place.");
}

void fail_to_finish(const fs::path& target) {
  fail_on<SaveError>("finish writing", target,
                     "The new contents are there, but may not survive a power cut. Check the "
                     "disk, and save again.");
}

}  // namespace ironpickle::internal
