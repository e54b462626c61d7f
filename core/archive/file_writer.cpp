#include "core/archive/file_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/archive/signature.hpp"
#include "core/system/atomic_file.hpp"
#include "core/system/checksum.hpp"
#include "core/system/memory.hpp"
#include "core/system/user_path.hpp"

namespace ironpickle::internal {
namespace {

/// Gathers chunks in a buffer, and puts them out as whole huge pages of the file. The kernel can
/// then cache the file in huge pages, which makes it faster to map.
class StagedSink : public Sink {
 public:
  std::size_t batch_size() const final { return 16 * huge_page_size; }

  void write(std::span<const Chunk> batch, Fill fill) final {
    Bytes stage;
    stage.resize(huge_page_size + chunk_size + storage_alignment);
    // The part of the file that the stage holds.
    std::size_t begin = batch[0].offset - batch[0].padding;
    std::size_t end = begin;
    const auto flush_to = [&](std::size_t limit) {
      const std::size_t size = limit - begin;
      put(begin, {stage.data(), size});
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

 private:
  virtual void put(std::size_t offset, ByteSpan bytes) = 0;
};

/// Writes each part at its offset. `fail` throws for the cause in errno.
class FileSink final : public StagedSink {
 public:
  FileSink(const Descriptor& file, std::function<void()> fail)
      : file_(&file), fail_(std::move(fail)) {}

  void write_head(ByteSpan head) override {
    if (!file_->write_all_at(0, as_text(head))) fail_();
  }

 private:
  void put(std::size_t offset, ByteSpan bytes) override {
    if (!file_->write_all_at(offset, as_text(bytes))) fail_();
    // The disk starts on it now, which leaves little for the final fsync.
    sync_file_range(file_->get(), static_cast<off_t>(offset), static_cast<off_t>(bytes.size()),
                    SYNC_FILE_RANGE_WRITE);
  }

  const Descriptor* file_;
  std::function<void()> fail_;
};

/// For a file that takes its bytes only from the first to the last. The head comes first and holds
/// the tensors' checksums, so the container is given to this twice. The first pass writes nothing
/// but its result, the head. The second writes the tensors, and must find the same head.
class SequentialSink final : public StagedSink {
 public:
  SequentialSink(const Descriptor& file, std::filesystem::path name)
      : file_(&file), name_(std::move(name)) {}

  bool needs_order() const override { return head_.has_value(); }

  void write_head(ByteSpan head) override {
    if (!head_) {
      head_ = checksum(head);
      put(0, head);
    } else if (head_ != checksum(head)) {
      throw SaveError("cannot write " + quote(name_.string()) +
                      ": a tensor changed during the save, and this file system takes only "
                      "sequential writes, so its checksum could not be corrected. Any earlier "
                      "file is unchanged. Pause what writes to the tensor, or save a copy.");
    }
  }

 private:
  void put(std::size_t /*offset*/, ByteSpan bytes) override {
    if (head_ && !file_->write_all(as_text(bytes))) fail_to_write(name_);
  }

  const Descriptor* file_;
  std::filesystem::path name_;
  /// The checksum of the head, once that is written.
  std::optional<std::uint64_t> head_;
};

bool is_random_access_refused() { return is_unsupported() || errno == ESPIPE || errno == EPERM; }

/// False if the file can only grow by being written. Reserving the space finds a full disk before
/// the work, but not every file system can do it.
bool set_size(const Descriptor& file, std::size_t bytes, const std::filesystem::path& name) {
  const auto size = static_cast<off_t>(bytes);
  if (fallocate(file.get(), 0, 0, size) == 0) return true;
  if (errno != ENOSPC && errno != EDQUOT && TEMP_FAILURE_RETRY(ftruncate(file.get(), size)) == 0)
    return true;
  if (!is_random_access_refused()) fail_to_write(name);
  return false;
}

/// False if the file system refuses that, after which the file is of no use.
bool write_at_offsets(ContainerWriter& container, const Descriptor& file,
                      const std::filesystem::path& name, const ContainerWriter::Sign& sign,
                      const Progress& progress) {
  struct Refused : std::exception {};
  FileSink sink(file, [&] {
    if (is_random_access_refused()) throw Refused();
    fail_to_write(name);
  });
  try {
    container.write_to(sink, sign, progress);
    return true;
  } catch (const Refused&) {
    return false;
  }
}

void write_in_order(ContainerWriter& container, const Descriptor& file,
                    const std::filesystem::path& name, const ContainerWriter::Sign& sign,
                    const Progress& progress) {
  SequentialSink sink(file, name);
  // The first pass only reads, and is taken for a tenth of the work.
  const auto scaled = [&](double start, double share) -> Progress {
    if (!progress) return {};
    return [=, &progress](double done) { progress(start + (share * done)); };
  };
  container.write_to(sink, sign, scaled(0, 0.1));
  container.write_to(sink, {}, scaled(0.1, 0.9));
}

}  // namespace

void write_file(ContainerWriter& container, const std::filesystem::path& path,
                const SaveOptions& options, const Progress& progress) {
  const std::filesystem::path target = user_path<SaveError>(path);
  const std::filesystem::path key_file = user_path<SaveError>(options.sign);
  const auto key = key_file.empty() ? nullptr : std::make_unique<SecretKey>(key_file);
  if (std::error_code absent; key && std::filesystem::equivalent(target, key_file, absent))
    throw SaveError(quote(path.string()) + " is the key that signs. Save under another name.");
  ContainerWriter::Sign sign;
  if (key) sign = [&](const Hash& storages) { key->sign(container, storages); };

  std::optional<AtomicFile> file(std::in_place, target, options.overwrite);
  if (!file->is_in_place() && set_size(file->descriptor(), container.size(), path)) {
    if (write_at_offsets(container, file->descriptor(), path, sign, progress))
      return file->commit();
    file.emplace(target, options.overwrite);
  }
  write_in_order(container, file->descriptor(), path, sign, progress);
  file->commit();
}

void write_to_memory(ContainerWriter& container, const Descriptor& file) {
  const auto fail = [] {
    fail_on<SaveError>("write", "shared memory", "Free some memory, or share less at once.");
  };
  FileSink sink(file, fail);
  if (ftruncate(file.get(), static_cast<off_t>(container.size())) != 0) fail();
  const Descriptor read_only(::open(file.path().c_str(), O_RDONLY | O_CLOEXEC));
  in_parallel(container.size() / huge_page_size, container.size(), [&](std::size_t page) {
    back_with_huge_page(file.get(), read_only.get(), page * huge_page_size);
  });
  container.write_to(sink);
}

}  // namespace ironpickle::internal
