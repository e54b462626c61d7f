#include "core/file_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/atomic_file.hpp"
#include "core/checksum.hpp"
#include "core/chunks.hpp"
#include "core/signature.hpp"

namespace ironpickle::internal {
namespace {

/// The disk begins on each stretch of this size at once, so that the last sync has little left.
constexpr std::size_t writeback_size = std::size_t{8} << 20U;

struct Target {
  const Descriptor* file;
  std::filesystem::path name;
  const char* remedy;

  [[noreturn]] void fail() const { fail_on<SaveError>("write", name, remedy); }

  void reserve(std::size_t size) const {
    const auto length = static_cast<off_t>(size);
    if (fallocate(file->get(), 0, 0, length) == 0) return;
    if (errno == ENOSPC || errno == EDQUOT || errno == ENOMEM ||
        ftruncate(file->get(), length) != 0)
      fail();
  }

  void write_at(std::size_t offset, ByteSpan bytes) const {
    if (!file->write_all_at(offset, as_text(bytes))) fail();
  }
};

void write_container(ContainerWriter& container, const Target& target, const SecretKey* key,
                     const Progress& progress) {
  target.reserve(container.size());
  const std::vector<Chunk> chunks = chunks_of(container.places());
  std::byte* checksums = container.section(Section::checksums).data();
  std::vector<Hash> hashes(key != nullptr ? chunks.size() : 0);
  const auto write_chunk = [&](std::size_t i) {
    const Chunk& chunk = chunks[i];
    // Another thread may be training. The bytes that are checksummed must be those that are
    // written.
    const Bytes copy({container.storages()[chunk.storage].storage->data + chunk.start, chunk.size});
    for_each_block(chunk, copy.data(), [&](std::size_t entry, ByteSpan block) {
      const std::uint64_t sum = checksum(block);
      std::memcpy(checksums + entry, &sum, sizeof(sum));
    });
    if (key != nullptr) hashes[i] = hash_of(copy);
    target.write_at(chunk.offset, copy);
    const std::size_t stretch = chunk.offset / writeback_size;
    if ((chunk.offset + chunk.size) / writeback_size != stretch) {
      sync_file_range(target.file->get(), static_cast<off_t>(stretch * writeback_size),
                      writeback_size, SYNC_FILE_RANGE_WRITE);
    }
  };
  in_parallel(chunks.size(), container.size(), write_chunk, progress);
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
  write_container(container, target, key.get(), progress);
  file.commit();
}

void write_to_memory(ContainerWriter& container, const Descriptor& file) {
  write_container(container, {&file, "shared memory", "Free some memory, or share less at once."},
                  nullptr, {});
}

}  // namespace ironpickle::internal
