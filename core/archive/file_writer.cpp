#include "core/archive/file_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/archive/signature.hpp"
#include "core/archive/tensor_names.hpp"
#include "core/message/staged_sink.hpp"
#include "core/system/atomic_file.hpp"
#include "core/system/memory.hpp"
#include "core/system/user_path.hpp"
#include "core/value/whole.hpp"

namespace ironpickle::internal {
namespace {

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
  SequentialSink sink([&](ByteSpan bytes) {
    if (!file.write_all(as_text(bytes))) fail_to_write(name);
  });
  if (!sink.write_all(container, sign, progress)) {
    throw SaveError("cannot write " + quote(name.string()) +
                    ": a tensor changed during the save, and this file system takes only "
                    "sequential writes, so its checksum could not be corrected. Any earlier "
                    "file is unchanged. Pause what writes to the tensor, or save a copy.");
  }
}

/// Empty if the options name no key.
ContainerWriter::Sign signer_for(ContainerWriter& container, const SaveOptions& options) {
  if (options.sign.empty()) return {};
  const auto key = std::make_shared<SecretKey>(user_path<SaveError>(options.sign));
  return [key, &container](const Hash& storages) { key->sign(container, storages); };
}

}  // namespace

void seal_value(MessageWriter& message, const abi::TypeRecord& record, const void* value,
                const SaveOptions& options) {
  require_whole(record, value);
  message.graph.write_named_root(record, value);
  MemberGraph members;
  const std::string names =
      write_names(members, members.add(record, const_cast<void*>(value)), message.graph.tensors);
  message.seal({.names = names, .is_signed = !options.sign.empty()});
}

void copy_sealed(ContainerWriter& sealed, ContainerWriter& copy) {
  std::vector<StoragePart> parts = sealed.storages();
  Storages storages;
  for (const StoragePart& part : parts) storages.push_back(part.storage);
  storages = snapshot_storages(storages);
  for (std::size_t i = 0; i != parts.size(); ++i) parts[i].storage = storages[i];
  copy.add_sections_of(sealed);
  copy.seal(std::move(parts), false, !sealed.section(Section::signature).empty());
}

void write_file(ContainerWriter& container, const std::filesystem::path& path,
                const SaveOptions& options, const Progress& progress) {
  const std::filesystem::path target = user_path<SaveError>(path);
  const ContainerWriter::Sign sign = signer_for(container, options);
  if (std::error_code absent;
      sign && std::filesystem::equivalent(target, user_path<SaveError>(options.sign), absent))
    throw SaveError(quote(path.string()) + " is the key that signs. Save under another name.");

  std::optional<AtomicFile> file(std::in_place, target, options.overwrite);
  if (!file->is_in_place() && set_size(file->descriptor(), container.size(), path)) {
    if (write_at_offsets(container, file->descriptor(), path, sign, progress))
      return file->commit();
    file.emplace(target, options.overwrite);
  }
  write_in_order(container, file->descriptor(), path, sign, progress);
  file->commit();
}

void write_stream(ContainerWriter& container, std::function<void(ByteSpan)> append,
                  const SaveOptions& options, const Progress& progress) {
  SequentialSink sink(std::move(append));
  if (sink.write_all(container, signer_for(container, options), progress)) return;
  throw SaveError(
      "a tensor changed during the save, and this target takes only sequential writes, so its "
      "checksum could not be corrected. Pause what writes to the tensor, or save with "
      "background=True, which takes a snapshot.");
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
