#include "core/archive/file_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/archive/signature.hpp"
#include "core/system/atomic_file.hpp"
#include "core/system/memory.hpp"
#include "core/system/user_path.hpp"

namespace ironpickle::internal {
namespace {

/// Gathers chunks in a buffer, and writes them as whole huge pages of the file. The kernel can then
/// cache the file in huge pages, which makes it faster to map.
class FileSink final : public Sink {
 public:
  FileSink(const Descriptor& file, std::filesystem::path name, const char* remedy)
      : file_(&file), name_(std::move(name)), remedy_(remedy) {}

  std::size_t batch_size() const override { return 16 * huge_page_size; }

  void write(std::span<const Chunk> batch, Fill fill) override {
    Bytes stage;
    stage.resize(huge_page_size + chunk_size + storage_alignment);
    // The part of the file that the stage holds.
    std::size_t begin = batch[0].offset - batch[0].padding;
    std::size_t end = begin;
    const auto flush_to = [&](std::size_t limit) {
      const std::size_t size = limit - begin;
      write_at(begin, {stage.data(), size});
      // The disk starts on it now, which leaves little for the final fsync.
      sync_file_range(file_->get(), static_cast<off_t>(begin), static_cast<off_t>(size),
                      SYNC_FILE_RANGE_WRITE);
      std::memmove(stage.data(), stage.data() + size, end - limit);
      begin = limit;
    };
    for (const Chunk& chunk : batch) {
      if (const std::size_t page_end = round_up(begin + 1, huge_page_size); end >= page_end)
        flush_to(page_end);
      fill(chunk, stage.data() + (chunk.offset - begin));
      end = chunk.offset + chunk.size;
    }
    flush_to(end);
  }

  void write_head(ByteSpan head) override { write_at(0, head); }

  [[noreturn]] void fail() const { fail_on<SaveError>("write", name_, remedy_); }

 private:
  void write_at(std::size_t offset, ByteSpan bytes) const {
    if (!file_->write_all_at(offset, as_text(bytes))) fail();
  }

  const Descriptor* file_;
  std::filesystem::path name_;
  const char* remedy_;
};

}  // namespace

void write_file(ContainerWriter& container, const std::filesystem::path& path,
                const SaveOptions& options, const Progress& progress) {
  const std::filesystem::path target = user_path<SaveError>(path);
  const std::filesystem::path key_file = user_path<SaveError>(options.sign);
  const auto key = key_file.empty() ? nullptr : std::make_unique<SecretKey>(key_file);
  if (std::error_code absent; key && std::filesystem::equivalent(target, key_file, absent))
    throw SaveError(quote(path.string()) + " is the key that signs. Save under another name.");
  AtomicFile file(target, options.overwrite);
  FileSink sink(file.descriptor(), path,
                "Any earlier file is unchanged. Free some space, or save to another place.");
  const int descriptor = file.descriptor().get();
  const auto size = static_cast<off_t>(container.size());
  // Reserving the space finds a full disk before the work. Not every file system can do it.
  if (fallocate(descriptor, 0, 0, size) != 0 &&
      (errno == ENOSPC || errno == EDQUOT || TEMP_FAILURE_RETRY(ftruncate(descriptor, size)) != 0))
    sink.fail();
  ContainerWriter::Sign sign;
  if (key) sign = [&](const Hash& storages) { key->sign(container, storages); };
  container.write_to(sink, sign, progress);
  file.commit();
}

void write_to_memory(ContainerWriter& container, const Descriptor& file) {
  FileSink sink(file, "shared memory", "Free some memory, or share less at once.");
  if (ftruncate(file.get(), static_cast<off_t>(container.size())) != 0) sink.fail();
  const Descriptor read_only(::open(file.path().c_str(), O_RDONLY | O_CLOEXEC));
  in_parallel(container.size() / huge_page_size, container.size(), [&](std::size_t page) {
    back_with_huge_page(file.get(), read_only.get(), page * huge_page_size);
  });
  container.write_to(sink);
}

}  // namespace ironpickle::internal
