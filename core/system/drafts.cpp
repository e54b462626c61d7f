#include "core/system/drafts.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <random>
#include <tuple>

#include "core/system/checksum.hpp"
#include "core/system/target.hpp"

namespace ironpickle::internal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view draft_prefix = ".ironpickle-";
constexpr std::string_view draft_suffix = ".tmp";

/// How the drafts begin of the processes whose ids mean the same as ours.
std::string local_draft_prefix() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::error_code ignored;
  utsname system{};
  uname(&system);
  const std::string machine =
      boot + fs::read_symlink("/proc/self/ns/pid", ignored).string() + system.nodename;
  return std::string(draft_prefix) + std::to_string(checksum(as_bytes(machine))) + "-";
}

bool is_abandoned(const fs::path& draft, std::time_t now) {
  const std::string name = draft.filename();
  if (const std::string local = local_draft_prefix(); name.starts_with(local)) {
    pid_t process = 0;
    std::from_chars(name.data() + local.size(), name.data() + name.size(), process);
    if (process > 0 && kill(process, 0) != 0 && errno == ESRCH) return true;
  }
  constexpr std::time_t hour = 3600;
  struct stat status{};
  return lstat(draft.c_str(), &status) == 0 && status.st_mtime < now - hour;
}

}  // namespace

Draft::~Draft() {
  const int error = errno;
  std::error_code left_to_a_later_save;
  if (!path_.empty() && unlink(path_.c_str()) != 0 && errno != ENOENT)
    fs::remove_all(path_, left_to_a_later_save);
  errno = error;
}

const fs::path& Draft::name_in(const fs::path& folder) {
  std::random_device device;
  return path_ = folder / (local_draft_prefix() + std::to_string(getpid()) + "-" +
                           std::to_string(std::uniform_int_distribution<std::uint64_t>()(device)) +
                           std::string(draft_suffix));
}

bool Draft::rename_to(const fs::path& target, unsigned flags) {
  if (TEMP_FAILURE_RETRY(renameat2(AT_FDCWD, path_.c_str(), AT_FDCWD, target.c_str(), flags)) != 0)
    return false;
  path_.clear();
  return true;
}

bool is_rename_unsupported() {
  return is_unsupported() || errno == EPERM || errno == EACCES || errno == EXDEV;
}

std::optional<bool> can_rename_in(const fs::path& folder) {
  thread_local std::tuple<dev_t, ino_t, bool> last;
  auto& [device, inode, answer] = last;
  struct stat status{};
  if (TEMP_FAILURE_RETRY(stat(folder.c_str(), &status)) != 0) return std::nullopt;
  if (status.st_dev == device && status.st_ino == inode) return answer;

  // It is closed first, as some mounts cannot rename a new file that is open.
  Draft first;
  Draft second;
  if (!open_file(first.name_in(folder), O_CREAT | O_EXCL | O_WRONLY, S_IRUSR | S_IWUSR))
    return std::nullopt;
  const bool is_renamed = first.rename_to(second.name_in(folder));
  if (!is_renamed && !is_rename_unsupported()) return std::nullopt;
  last = {status.st_dev, status.st_ino, is_renamed};
  return is_renamed;
}

void remove_abandoned_drafts(const fs::path& folder, const Descriptor& fresh) {
  // Saving each file of a crowded folder must not take quadratic time, so it is listed less often.
  constexpr std::size_t names_per_save = 500;
  thread_local std::uint64_t last_folder = 0;
  thread_local std::size_t saves_to_skip = 0;
  const std::uint64_t this_folder = checksum(as_bytes(folder.native()));
  if (std::exchange(last_folder, this_folder) == this_folder && saves_to_skip != 0) {
    --saves_to_skip;
    return;
  }
  const std::vector<std::string> names = names_in(folder).value_or(std::vector<std::string>());
  saves_to_skip = names.size() / names_per_save;

  struct stat now{};
  if (fstat(fresh.get(), &now) != 0) return;
  for (const std::string& name : names) {
    if (!name.starts_with(draft_prefix) || !name.ends_with(draft_suffix) ||
        !is_abandoned(folder / name, now.st_mtime))
      continue;
    // A folder is taken away whole first, so that its writer cannot put what is left of it in
    // place.
    Draft taken;
    if (rename((folder / name).c_str(), taken.name_in(folder).c_str()) != 0)
      unlink((folder / name).c_str());
  }
}

}  // namespace ironpickle::internal
