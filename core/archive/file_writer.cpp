#include "core/archive/file_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/archive/chunks.hpp"
#include "core/archive/signature.hpp"
#include "core/system/atomic_file.hpp"
#include "core/system/checksum.hpp"
#include "core/system/memory.hpp"

namespace ironpickle::internal {
namespace {

/// One thread writes the chunks that begin in each stretch of this size.
constexpr std::size_t batch_size = std::size_t{32} << 20U;

struct Target {
  const Descriptor* file;
  std::filesystem::path name;
  const char* remedy;

  [[noreturn]] void fail() const { fail_on<SaveError>("write", name, remedy); }

  void write_at(std::size_t offset, ByteSpan bytes) const {
    if (!file->write_all_at(offset, as_text(bytes))) fail();
  }
};

/// Gathers chunks into whole huge pages of the file, which the kernel then caches and maps as such.
///
/// Another thread may be training, so the bytes that are checksummed must be this copy of them.
class Stage {
 public:
  Stage(const Target& target, std::size_t offset) : target_(&target), offset_(offset) {
    bytes_.resize(huge_page_size + chunk_size + storage_alignment);
  }

  /// The copy is valid until the next call.
  ByteSpan add(const Chunk& chunk, const std::byte* source) {
    const std::size_t page_left = huge_page_size - (offset_ % huge_page_size);
    if (used_ >= page_left) flush(page_left);
    std::byte* place = bytes_.data() + (chunk.offset - offset_);
    std::fill(bytes_.data() + used_, place, std::byte{0});
    std::memcpy(place, source, chunk.size);
    used_ = chunk.offset - offset_ + chunk.size;
    return {place, chunk.size};
  }

  void finish() { flush(used_); }

 private:
  /// The disk begins on it at once, so that the last sync has little left.
  void flush(std::size_t size) {
    target_->write_at(offset_, {bytes_.data(), size});
    sync_file_range(target_->file->get(), static_cast<off_t>(offset_), static_cast<off_t>(size),
                    SYNC_FILE_RANGE_WRITE);
    std::memmove(bytes_.data(), bytes_.data() + size, used_ - size);
    offset_ += size;
    used_ -= size;
  }

  const Target* target_;
  Bytes bytes_;
  std::size_t offset_;
  std::size_t used_ = 0;
};

void write_container(ContainerWriter& container, const Target& target, const SecretKey* key,
                     const Progress& progress) {
  const std::vector<Chunk> chunks = chunks_of(container.places());
  std::byte* checksums = container.section(Section::checksums).data();
  std::vector<Hash> hashes(key != nullptr ? chunks.size() : 0);
  const auto write_batch = [&](std::size_t batch) {
    const auto first = std::ranges::lower_bound(chunks, batch * batch_size, {}, &Chunk::offset);
    const auto last =
        std::ranges::lower_bound(chunks, (batch + 1) * batch_size, {}, &Chunk::offset);
    if (first == last) return;
    Stage stage(target, first->offset);
    for (auto chunk = first; chunk != last; ++chunk) {
      const ByteSpan copy =
          stage.add(*chunk, container.storages()[chunk->storage].storage->data + chunk->start);
      for_each_block(*chunk, copy.data(), [&](std::size_t entry, ByteSpan block) {
        const std::uint64_t sum = checksum(block);
        std::memcpy(checksums + entry, &sum, sizeof(sum));
      });
      if (key != nullptr) hashes[static_cast<std::size_t>(chunk - chunks.begin())] = hash_of(copy);
    }
    stage.finish();
  };
  in_parallel((container.size() / batch_size) + 1, container.size(), write_batch, progress);
  if (key != nullptr) key->sign(container, hash_of(std::as_bytes(std::span(hashes))));
  target.write_at(0, container.finished_head());
}

}  // namespace

void write_file(ContainerWriter& container, const std::filesystem::path& path,
                const SaveOptions& options, const Progress& progress) {
  const auto key = options.sign.empty() ? nullptr : std::make_unique<SecretKey>(options.sign);
  AtomicFile file(path, options.overwrite);
  const Target target{&file.descriptor(), path,
                      "Any earlier file is unchanged. Free some space, or save to another place."};
  const int descriptor = file.descriptor().get();
  const auto size = static_cast<off_t>(container.size());
  // A full disk is better found before the work. Not every file system can reserve space.
  if (fallocate(descriptor, 0, 0, size) != 0 &&
      (errno == ENOSPC || errno == EDQUOT || ftruncate(descriptor, size) != 0))
    target.fail();
  write_container(container, target, key.get(), progress);
  file.commit();
}

void write_to_memory(ContainerWriter& container, const Descriptor& file) {
  const Target target{&file, "shared memory", "Free some memory, or share less at once."};
  if (ftruncate(file.get(), static_cast<off_t>(container.size())) != 0) target.fail();
  const Descriptor read_only(::open(file.path().c_str(), O_RDONLY | O_CLOEXEC));
  in_parallel(container.size() / huge_page_size, container.size(), [&](std::size_t page) {
    back_with_huge_page(file.get(), read_only.get(), page * huge_page_size);
  });
  write_container(container, target, nullptr, {});
}

}  // namespace ironpickle::internal
