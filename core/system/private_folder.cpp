#include "core/system/private_folder.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <memory>
#include <vector>

#include "core/system/target.hpp"

namespace ironpickle::internal {
namespace {

namespace fs = std::filesystem;

constexpr mode_t others_write = S_IWGRP | S_IWOTH;
/// A group whose entry needs more has many members.
constexpr std::size_t entry_size = std::size_t{16} << 10U;

/// A group does not list the users whose primary group it is. A directory service cannot be asked
/// for those at a fair cost, so there the name must do.
bool is_primary_for_another(gid_t id) {
  std::FILE* opened = std::fopen("/etc/passwd", "re");
  if (opened == nullptr) return true;
  const std::shared_ptr<std::FILE> users(opened, [](std::FILE* file) { std::fclose(file); });
  std::vector<char> text(entry_size);
  passwd user{};
  for (passwd* found = nullptr;
       fgetpwent_r(users.get(), &user, text.data(), text.size(), &found) == 0;) {
    if (user.pw_gid == id && user.pw_uid != geteuid() && user.pw_uid != 0) return true;
  }
  return false;
}

bool is_private_group(gid_t id) {
  std::vector<char> text(2 * entry_size);
  passwd user{};
  passwd* found_user = nullptr;
  getpwuid_r(geteuid(), &user, text.data(), entry_size, &found_user);
  group members{};
  group* found_group = nullptr;
  getgrgid_r(id, &members, text.data() + entry_size, entry_size, &found_group);
  if (found_user == nullptr || found_group == nullptr || user.pw_gid != id) return false;
  const std::string_view name = user.pw_name;
  for (char* const* member = members.gr_mem; *member != nullptr; ++member) {
    if (*member != name) return false;
  }
  return members.gr_name == name && !is_primary_for_another(id);
}

/// The `umask` function would change it for a moment, under other threads.
mode_t current_umask() {
  std::ifstream status("/proc/self/status");
  mode_t mask = 0;
  for (std::string word; status >> word;) {
    if (word == "Umask:" && status >> std::oct >> mask) return mask;
  }
  return others_write;
}

/// Whether a user other than the owner has one of the rights, given as bits for everybody.
bool others_may(mode_t rights, const fs::path& path, const struct stat& status) {
  if ((status.st_mode & rights) != 0) return true;
  if ((status.st_mode & (rights << 3U)) == 0) return false;
  // With an access list, the group's bits apply to each user and group on it.
  return lgetxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0 ||
         !is_private_group(status.st_gid);
}

bool is_opened_by_umask(const struct stat& status) {
  return status.st_gid == getegid() && (status.st_mode & others_write & current_umask()) == 0;
}

bool holds_open_file(const fs::path& folder) {
  const std::vector<std::string> names = names_in(folder).value_or(std::vector<std::string>());
  return std::ranges::any_of(names, [&](const std::string& name) {
    struct stat status{};
    return lstat((folder / name).c_str(), &status) == 0 &&
           (status.st_uid != geteuid() || others_may(S_IWOTH, folder / name, status));
  });
}

}  // namespace

std::string make_private(const fs::path& folder) {
  fs::path step;
  struct stat status{};
  std::vector<std::pair<fs::path, struct stat>> above;
  const auto is_closed = [](const auto& one) {
    return !others_may(S_IXOTH, one.first, one.second);
  };
  for (const fs::path& name : folder) {
    step /= name;
    const bool is_last = step == folder;
    if (lstat(step.c_str(), &status) != 0 || !S_ISDIR(status.st_mode))
      return quote(step.string()) + " is not a folder. Remove it";
    if (status.st_uid != geteuid() && (is_last || status.st_uid != 0))
      return quote(step.string()) + " belongs to another user. Have it given to you";
    if ((is_last || (status.st_mode & S_ISVTX) == 0) && others_may(S_IWOTH, step, status) &&
        !(is_opened_by_umask(status) && std::ranges::any_of(above, is_closed)))
      return "other users can write to " + quote(step.string()) + ". Run chmod go-w on it";
    above.emplace_back(step, status);
  }
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) == 0) return "";
  if (std::ranges::none_of(above, is_closed) && holds_open_file(folder))
    return "other users may have changed the files in " + quote(folder.string()) + ". Delete it";
  if (chmod(folder.c_str(), S_IRWXU) != 0 || lstat(folder.c_str(), &status) != 0 ||
      (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    return quote(folder.string()) + " cannot be closed to other users. Give it the mode 700";
  return "";
}

}  // namespace ironpickle::internal
