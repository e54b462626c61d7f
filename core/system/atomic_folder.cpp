#include "core/system/atomic_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "ironpickle/reflect/error.hpp"

namespace ironpickle::internal {
namespace {

namespace fs = std::filesystem;

constexpr const char* incoming_name = "+incoming.ipk";

bool is_missing(const fs::path& path) {
  struct stat status{};
  return TEMP_FAILURE_RETRY(lstat(path.c_str(), &status)) != 0 && errno == ENOENT;
}

[[noreturn]] void fail_to_rename(const fs::path& target) {
  // A rename opens no file, so EMFILE is a mount's limit on the files of a folder that it renames.
  if (!is_rename_unsupported() && errno != EMFILE) fail_to_write(target);
  fail_on<SaveError>("write", target,
                     "Any earlier files are unchanged. Its file system cannot rename a folder, so "
                     "separate files could not change in one step. Save one file, without "
                     "`separate`.");
}

/// Another process may be making the same moves. False, with errno set, if one fails.
bool move_incoming(const fs::path& folder) {
  const fs::path incoming = folder / incoming_name;
  const std::optional<std::vector<std::string>> names = names_in(incoming);
  if (!names) return errno == ENOENT || errno == ESTALE;
  const Descriptor opened = open_file(folder, O_RDONLY | O_DIRECTORY);
  // No move may reach the disk before the rename that decided the save.
  if (!opened || !sync_folder(folder, opened)) return false;
  std::set<fs::path> changed;
  for (const std::string& name : *names) {
    fs::path target;
    try {
      target = resolve_links(folder / name);
    } catch (const SystemFailure<SaveError>& failure) {
      errno = failure.code;
      return false;
    }
    // A source that is missing has been moved by another. The same name may be back by now, from a
    // later save, so only a missing destination is told by looking.
    if (TEMP_FAILURE_RETRY(rename((incoming / name).c_str(), target.c_str())) != 0 &&
        ((errno != ENOENT && errno != ESTALE) || is_missing(target.parent_path())))
      return false;
    changed.insert(target.parent_path());
  }
  if (!std::ranges::all_of(changed, [&](const fs::path& one) { return sync_folder(one, opened); }))
    return false;
  return TEMP_FAILURE_RETRY(rmdir(incoming.c_str())) == 0 || errno == ENOENT ||
         errno == ENOTEMPTY || errno == EEXIST;
}

/// The files that a folder reads as, at one moment.
struct Listing {
  explicit Listing(const fs::path& folder) {
    // In this order, a file that is moved out meanwhile is met in the second place.
    for (const fs::path& place : {folder / incoming_name, folder}) {
      const std::optional<std::vector<std::string>> names = names_in(place);
      if (!names && (place == folder || (errno != ENOENT && errno != ESTALE))) fail(place);
      for (const std::string& name : names.value_or(std::vector<std::string>())) {
        if (name != incoming_name && fs::path(name).extension() == ".ipk" &&
            !versions.contains(name))
          add(place / name, place != folder);
      }
    }
  }

  void add(const fs::path& file, bool may_move) {
    struct stat status{};
    if (TEMP_FAILURE_RETRY(stat(file.c_str(), &status)) != 0) {
      if (may_move && (errno == ENOENT || errno == ESTALE)) return;
      fail(file);
    }
    files.push_back(file);
    // An inode's number alone may be used again.
    versions[file.filename()] = {status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                 may_move};
  }

  [[noreturn]] static void fail(const fs::path& path) {
    fail_on<LoadError>("read", path, "Pass a folder that save_parameters wrote.");
  }

  std::vector<fs::path> files;
  std::map<std::string, std::tuple<ino_t, std::time_t, long, bool>> versions;
};

}  // namespace

AtomicFolder::AtomicFolder(const fs::path& path, bool overwrite)
    : target_(resolve_links(path.has_filename() ? path : path.parent_path())),
      overwrite_(overwrite) {
  if (!target_.has_filename()) target_ = target_.parent_path();
  is_new_ = is_missing(target_);
  if (is_new_ ? !made_.make_parents_of(target_) : !move_incoming(target_)) {
    if (errno != ENOTDIR) fail_to_write(target_);
    fail_on<SaveError>("write", target_, "Separate files need the path of a folder.");
  }
  const fs::path place = is_new_ ? target_.parent_path() : target_;
  const mode_t mode = is_new_ ? ACCESSPERMS : S_IRWXU;
  if (TEMP_FAILURE_RETRY(mkdir(draft_.name_in(place).c_str(), mode)) != 0) fail_to_write(target_);
  // A mount that cannot rename a folder is found before the work. None of those has O_TMPFILE.
  if (!open_file(place, O_TMPFILE | O_WRONLY)) {
    Draft empty;
    empty.adopt(draft_.path());
    if (!empty.rename_to(draft_.name_in(place))) fail_to_rename(target_);
  }
  opened_draft_ = open_file(draft_.path(), O_RDONLY | O_DIRECTORY);
  if (!opened_draft_) fail_to_write(target_);
  remove_abandoned_drafts(place, opened_draft_);
}

void AtomicFolder::add(const std::string& name, const std::function<void(const fs::path&)>& write) {
  const fs::path target = resolve_links(target_ / name);
  const std::optional<struct stat> old = replaced_file(target, overwrite_);
  if (target != target_ / name) {
    // Once the save is decided, nothing must stand in the way of its moves.
    struct stat here{};
    struct stat there{};
    if (fstat(opened_draft_.get(), &here) != 0 || stat(target.parent_path().c_str(), &there) != 0 ||
        access(target.parent_path().c_str(), W_OK) != 0)
      fail_to_write(target);
    errno = EXDEV;
    if (here.st_dev != there.st_dev)
      fail_on<SaveError>("write", target_ / name, "Remove that link, or save to another folder.");
  }
  const fs::path written = draft_.path() / name;
  try {
    write(written);
  } catch (const SystemFailure<SaveError>& failure) {
    errno = failure.code;
    fail_to_write(target);
  }
  if (old) {
    const Descriptor file = open_file(written, O_RDONLY);
    if (!file || !copy_permissions(target, *old, file)) fail_to_write(target);
  }
  names_.push_back(name);
}

void AtomicFolder::become_incoming() {
  struct stat folder{};
  if (TEMP_FAILURE_RETRY(stat(target_.c_str(), &folder)) != 0 ||
      !copy_permissions(target_, folder, opened_draft_))
    fail_to_write(target_);
  // Each failure means that another save has got through.
  constexpr int most_tries = 10000;
  for (int tries = 0; tries != most_tries; ++tries) {
    if (!overwrite_) {
      for (const std::string& name : names_) replaced_file(target_ / name, false);
    }
    if (draft_.rename_to(target_ / incoming_name)) return;
    if (errno != ENOTEMPTY && errno != EEXIST) fail_to_rename(target_);
    if (!move_incoming(target_)) fail_to_write(target_);
  }
  errno = EBUSY;
  fail_to_write(target_);
}

void AtomicFolder::commit() {
  // If the draft was taken for abandoned, a later file has made its folder again.
  if (!names_.empty() && is_missing(draft_.path() / names_.front())) fail_to_write(target_);
  if (is_new_) {
    if (draft_.rename_to(target_)) {
      if (sync_folder(target_.parent_path(), opened_draft_) && made_.keep(opened_draft_)) return;
      fail_to_finish(target_);
    }
    if (errno != ENOTEMPTY && errno != EEXIST) fail_to_rename(target_);
  }
  become_incoming();
  // Another save may have made the moves, and not synced them yet.
  if (!move_incoming(target_) || !sync_folder(target_, opened_draft_)) fail_to_finish(target_);
}

void AtomicFolder::finish_if_incoming(const fs::path& file) {
  const fs::path folder = file.has_parent_path() ? file.parent_path() : ".";
  if (access((folder / incoming_name / file.filename()).c_str(), F_OK) == 0 &&
      !move_incoming(folder))
    fail_to_write(file);
}

void AtomicFolder::read(const fs::path& folder,
                        const std::function<void(std::span<const fs::path>)>& read) {
  constexpr int most_tries = 100;
  for (int tries = 0; tries != most_tries; ++tries) {
    const Listing before(folder);
    const auto is_unchanged = [&] { return Listing(folder).versions == before.versions; };
    try {
      read(before.files);
    } catch (const LoadError&) {
      if (is_unchanged()) throw;
      continue;
    }
    if (is_unchanged()) return;
  }
  throw LoadError("cannot read " + quote(folder.string()) +
                  ": it is saved again faster than it can be read. Save it less often, or as one "
                  "file.");
}

}  // namespace ironpickle::internal
