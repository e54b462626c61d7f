#include "core/system/atomic_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "core/system/atomic_folder.hpp"
#include "ironpickle/reflect/error.hpp"

namespace ironpickle::internal {
namespace {

namespace fs = std::filesystem;

bool link_file(const fs::path& source, const fs::path& name) {
  return TEMP_FAILURE_RETRY(
             linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW)) == 0;
}

[[noreturn]] void fail_to_replace(const fs::path& target) {
  errno = ENOTSUP;
  fail_on<SaveError>(
      "replace", target,
      "Its file system cannot rename one file over another, so a save that failed "
      "would lose the earlier one, which is unchanged. Save under a new name, or remove it first.");
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& path, bool overwrite, mode_t mode, Use use)
    : target_(resolve_links(path)), overwrite_(overwrite), durable_(use == Use::durable) {
  const fs::path folder = target_.parent_path();
  if (durable_) AtomicFolder::finish_if_incoming(path);
  const std::optional<struct stat> old = replaced_file(target_, overwrite);
  if (durable_ && !made_.make_parents_of(target_)) fail_to_write(target_);

  // Nobody else may open it before it has the old file's permissions.
  if (old) mode = S_IRUSR | S_IWUSR;
  file_ = open_file(folder, O_TMPFILE | O_WRONLY, mode);
  if (!file_ || access(file_.path().c_str(), F_OK) != 0) {
    if (!durable_) fail_to_write(target_);
    open_with_a_name(old.has_value(), mode);
  }
  if (old || draft_) remove_abandoned_drafts(folder, file_);
  if (old && !copy_permissions(target_, *old, file_)) fail_to_write(target_);
}

void AtomicFile::open_with_a_name(bool replaces, mode_t mode) {
  const fs::path folder = target_.parent_path();
  const std::optional<bool> can_rename = can_rename_in(folder);
  if (!can_rename) fail_to_write(target_);
  if (!*can_rename && replaces) fail_to_replace(target_);
  file_ =
      open_file(*can_rename ? draft_.name_in(folder) : target_, O_CREAT | O_EXCL | O_WRONLY, mode);
  if (!file_ && errno == EEXIST && overwrite_) fail_to_replace(target_);
  if (!file_) fail_to_write(target_);
  if (!*can_rename) draft_.adopt(target_);
}

bool AtomicFile::take_name() {
  if (is_in_place()) {
    draft_.keep();
    return true;
  }
  if (!draft_) {
    if (link_file(file_.path(), target_)) return true;
    if (errno != EEXIST || !overwrite_) return false;
    if (!link_file(file_.path(), draft_.name_in(target_.parent_path()))) return false;
  }
  if (overwrite_) return draft_.rename_to(target_);
  // File systems have one, or the other, or neither of the two ways to take only a free name.
  if (draft_.rename_to(target_, RENAME_NOREPLACE)) return true;
  if (errno != EEXIST && link_file(draft_.path(), target_)) return true;
  return errno != EEXIST && !replaced_file(target_, false) && draft_.rename_to(target_);
}

void AtomicFile::commit() {
  if (durable_ && TEMP_FAILURE_RETRY(fsync(file_.get())) != 0 && !is_unsupported())
    fail_to_write(target_);
  if (draft_ && !file_.flush()) fail_to_write(target_);
  if (!take_name()) {
    if (overwrite_ && errno == EEXIST) fail_to_replace(target_);
    fail_to_write(target_);
  }
  if (durable_ && !(sync_folder(target_.parent_path(), file_) && made_.keep(file_)))
    fail_to_finish(target_);
}

}  // namespace ironpickle::internal
