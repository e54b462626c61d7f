#include "core/system/atomic_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <ranges>
#include <thread>

#include "core/system/checksum.hpp"

namespace ironpickle::internal {
namespace {

namespace fs = std::filesystem;

fs::path resolve_links(fs::path path) {
  std::error_code error;
  for (int hops = 0; hops != 40 && fs::is_symlink(path, error); ++hops)
    path = path.parent_path() / fs::read_symlink(path, error);
  return path.has_parent_path() ? path : "." / path;
}

Descriptor open_folder(const fs::path& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

/// Keeps two saves from using one hidden name at once. A save holds the lock only for a moment, so
/// after five seconds this goes on without it: some other program has locked the folder.
void lock_briefly(const Descriptor& folder) {
  for (int tries = 0; tries != 5000; ++tries) {
    if (flock(folder.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

AtomicFile::NewFolders::~NewFolders() {
  for (const fs::path& path : paths) rmdir(path.c_str());
}

AtomicFile::AtomicFile(const fs::path& path, bool overwrite, mode_t mode, Use use)
    : target_(resolve_links(path)), overwrite_(overwrite), durable_(use == Use::durable) {
  const std::uint64_t tag = checksum(as_bytes(target_.filename().native()));
  hidden_ = target_.parent_path() / (".ironpickle-" + std::to_string(tag) + ".tmp");
  struct stat old{};
  const bool exists = stat(target_.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) fail();
  if (!target_.has_filename() || (exists && (!overwrite || !S_ISREG(old.st_mode)))) {
    errno = exists && S_ISREG(old.st_mode)    ? EEXIST
            : exists && !S_ISDIR(old.st_mode) ? EINVAL
                                              : EISDIR;
    fail();
  }

  if (durable_) make_parents();
  if (exists) mode = old.st_mode & ACCESSPERMS;
  file_ = Descriptor(::open(target_.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
  if (!file_ || access(file_.path().c_str(), F_OK) != 0) durable_ ? open_hidden(mode) : fail();
  if (exists) {
    [[maybe_unused]] const int as_far_as_allowed = fchown(file_.get(), old.st_uid, old.st_gid);
    fchmod(file_.get(), mode);
  }
}

AtomicFile::~AtomicFile() {
  if (has_hidden_name_) unlink(hidden_.c_str());
}

void AtomicFile::make_parents() {
  std::vector<fs::path> missing;
  for (fs::path folder = target_.parent_path();
       folder.has_relative_path() && access(folder.c_str(), F_OK) != 0;
       folder = folder.parent_path())
    missing.push_back(folder);
  for (const fs::path& folder : std::vector(missing.rbegin(), missing.rend())) {
    if (mkdir(folder.c_str(), ACCESSPERMS) == 0) {
      made_.paths.insert(made_.paths.begin(), folder);
    } else if (errno != EEXIST) {
      fail();
    }
  }
}

void AtomicFile::open_hidden(mode_t mode) {
  // A save holds a lock on its hidden file. If the file exists, wait for that lock. If it then
  // still has the name, its process has died, so remove it. Either way, try again.
  while (true) {
    const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
    file_ = Descriptor(::open(hidden_.c_str(), flags | O_CREAT | O_EXCL, mode));
    const bool is_new = static_cast<bool>(file_);
    if (!is_new && errno != EEXIST) fail();
    if (!is_new) file_ = Descriptor(::open(hidden_.c_str(), flags));
    if (!file_ && errno != ENOENT) fail();
    flock(file_.get(), LOCK_EX);
    struct stat ours{};
    struct stat named{};
    if (fstat(file_.get(), &ours) != 0 || stat(hidden_.c_str(), &named) != 0 ||
        ours.st_ino != named.st_ino)
      continue;
    if (is_new) break;
    if (unlink(hidden_.c_str()) != 0) fail();
  }
  has_hidden_name_ = true;
}

bool AtomicFile::link_as(const fs::path& name) const {
  const std::string source = has_hidden_name_ ? hidden_.string() : file_.path();
  return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void AtomicFile::commit() {
  if (!durable_) return link_as(target_) ? void() : fail();
  if (fsync(file_.get()) != 0) fail();
  const Descriptor folder = open_folder(target_.parent_path());
  if (!link_as(target_)) {
    if (errno == EEXIST && !overwrite_) fail();
    // Only a rename can replace a file, and that needs a name to start from.
    lock_briefly(folder);
    if (!has_hidden_name_) {
      unlink(hidden_.c_str());
      if (!link_as(hidden_)) fail();
      has_hidden_name_ = true;
    }
    if (rename(hidden_.c_str(), target_.c_str()) != 0) fail();
    has_hidden_name_ = false;
    flock(folder.get(), LOCK_UN);
  }
  fsync(folder.get());
  for (const fs::path& made : std::exchange(made_.paths, {})) fsync(open_folder(made / "..").get());
}

void AtomicFile::fail() const {
  const char* remedy = errno == EEXIST ? "Choose another name, or allow overwrite."
                       : errno == EISDIR || errno == EINVAL
                           ? "Pass the path of a regular file."
                           : "Any earlier file is unchanged. Save to another place.";
  fail_on<SaveError>("write", target_, remedy);
}

}  // namespace ironpickle::internal
