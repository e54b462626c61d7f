#include "core/archive/file_source.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/system/memory.hpp"

namespace ironpickle::internal {
namespace {

[[noreturn]] void fail_to_open(const std::filesystem::path& path) {
  fail_on<LoadError>("open", path, "Pass the path of a file that save wrote.");
}

Descriptor open_to_read(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) fail_to_open(path);
  return file;
}

}  // namespace

FileSource::FileSource(const std::filesystem::path& path) : FileSource(open_to_read(path), path) {}

FileSource::FileSource(Descriptor file, std::filesystem::path name)
    : name_(std::move(name)), file_(std::move(file)), size_(size_now()) {}

std::size_t FileSource::size_now() const {
  struct stat status{};
  if (fstat(file_.get(), &status) == 0) {
    if (S_ISREG(status.st_mode)) return static_cast<std::size_t>(status.st_size);
    errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
  }
  fail_to_open(name_);
}

void FileSource::read(std::size_t offset, std::span<std::byte> bytes) const {
  if (!file_.read_all_at(offset, bytes))
    fail_on<LoadError>("read", name_, "Check that nobody has cut it short, and open it again.");
}

std::shared_ptr<Storage> FileSource::map(std::size_t offset, std::size_t size) const {
  if (size_now() < size_) throw_corrupt("it has been cut short since it was opened");
  std::optional<Mapping> mapping = Mapping::of_file(file_.get(), offset, size);
  if (!mapping) fail_on<LoadError>("map", name_, "Copy it to a local disk, or free some memory.");
  const auto owner = std::make_shared<Mapping>(std::move(*mapping));
  return std::make_shared<Storage>(Storage{owner->data(), size, owner});
}

const std::byte* FileSource::fetch(const Chunk& chunk) const {
  if (!page_in({chunk.data - chunk.padding, chunk.padding + chunk.size}))
    fail_on<LoadError>("read", name_, "Check the disk, and that nobody has cut the file short.");
  return chunk.data;
}

}  // namespace ironpickle::internal
