#include "core/archive/file_source.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/system/memory.hpp"
#include "core/system/user_path.hpp"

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

class FilePass final : public Source {
 public:
  explicit FilePass(const FileSource& file) : file_(&file) {}

  const std::byte* fetch(const Chunk& chunk, std::span<std::byte> padding) const override {
    file_->read(chunk.offset - padding.size(), padding);
    prefault({chunk.data, chunk.size});
    file_->read(chunk.offset, {chunk.data, chunk.size});
    return chunk.data;
  }

 private:
  const FileSource* file_;
};

}  // namespace

FileSource::FileSource(const std::filesystem::path& path)
    : FileSource(open_to_read(user_path<LoadError>(path)), path) {}

FileSource::FileSource(Descriptor file, std::filesystem::path name)
    : name_(std::move(name)), file_(std::move(file)), opened_(state()) {}

FileSource::State FileSource::state() const {
  struct stat status{};
  if (fstat(file_.get(), &status) == 0) {
    if (S_ISREG(status.st_mode)) {
      return {static_cast<std::size_t>(status.st_size),
              {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}};
    }
    errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
  }
  fail_to_open(name_);
}

void FileSource::require_unchanged() const {
  if (state() != opened_) throw_changed();
}

void FileSource::read(std::size_t offset, std::span<std::byte> bytes) const {
  if (file_.read_all_at(offset, bytes)) return;
  if (errno == ENODATA) throw_changed();
  fail_on<LoadError>("read", name_, "Check its disk, and open it again.");
}

std::unique_ptr<Source> FileSource::begin_pass(std::span<const Place> /*places*/) const {
  return std::make_unique<FilePass>(*this);
}

Storages FileSource::map(std::span<const Place> places) const {
  if (places.empty()) return {};
  if (state().size < size()) throw_changed();
  // A mapping cannot be empty, so it begins a byte early. That byte is in the head at the least.
  const std::size_t begin = places.front().offset - places.front().padding - 1;
  std::optional<Mapping> mapping =
      Mapping::of_file(file_.get(), begin, places.back().offset + places.back().size - begin);
  if (!mapping) fail_on<LoadError>("map", name_, "Free some memory, or read it without mmap.");
  const auto owner = std::make_shared<Mapping>(std::move(*mapping));
  Storages storages;
  storages.reserve(places.size());
  for (const Place& place : places) {
    storages.push_back(std::make_shared<Storage>(
        Storage{owner->data() + (place.offset - begin), place.size, owner}));
  }
  return storages;
}

}  // namespace ironpickle::internal
