#include "core/archive/archive_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/archive/file_writer.hpp"
#include "core/archive/foreign_file.hpp"
#include "core/system/checksum.hpp"

namespace ironpickle::internal {
namespace {

namespace fs = std::filesystem;

constexpr const char* remedy_for_path = "Pass the path of a file that save wrote.";

Descriptor open_to_read(const fs::path& path) {
  Descriptor file(
      ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));  // A FIFO must not block.
  if (!file) fail_on<LoadError>("open", path, remedy_for_path);
  return file;
}

std::size_t size_of_file(const Descriptor& file, const fs::path& path) {
  struct stat status{};
  if (fstat(file.get(), &status) == 0) {
    if (S_ISREG(status.st_mode)) return static_cast<std::size_t>(status.st_size);
    errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
  }
  fail_on<LoadError>("open", path, remedy_for_path);
}

void read_at(const Descriptor& file, const fs::path& path, std::size_t offset,
             std::span<std::byte> bytes) {
  if (!file.read_all_at(offset, bytes))
    fail_on<LoadError>("read", path, "Check that nobody has cut it short, and open it again.");
}

Bytes read_head(const Descriptor& file, const fs::path& path, std::size_t size) {
  Bytes head;
  head.resize(std::min<std::size_t>(size, 64));
  read_at(file, path, 0, head);
  if (!as_text(head).starts_with(std::string_view(container_magic.data(), container_magic.size())))
    throw CorruptError(quote(path.string()) + " is " + explain_foreign_file(as_text(head)));
  ContainerHeader header{};
  std::memcpy(&header, head.data(), std::min(sizeof(header), head.size()));
  if (header.total_size == size && header.head_size > head.size() && header.head_size <= size) {
    head.resize(header.head_size);
    read_at(file, path, 0, head);
  }
  return head;
}

/// No list of digests has an empty one.
bool trusts_all(const LoadOptions& options) { return options.trust.allows(""); }

}  // namespace

ArchiveFile::ArchiveFile(const fs::path& path) : ArchiveFile(open_to_read(path), path) {}

ArchiveFile::ArchiveFile(Descriptor file, const fs::path& name)
    : name_(name),
      file_(std::move(file)),
      size_(size_of_file(file_, name)),
      head_(read_head(file_, name, size_)),
      container_(head_, size_),
      signed_(check_signature(container_)) {
  ContainerReader::Table table = container_.storage_table();
  if (table.external) throw_corrupt("its tensors were sent beside it");
  places_ = std::move(table.places);
  whole_ = map(0, size_);
  layouts_ = read_views(as_text(container_.section(Section::tensors)), storages_in(whole_));
  names_ = read_names(as_text(container_.section(Section::names)), layouts_.size());
  for (const TensorName& one : names_) {
    if (!rows_.emplace(one.name, one.row).second) throw_corrupt("two tensors have one name");
  }
}

std::vector<std::string_view> ArchiveFile::notes(std::string_view key) const {
  std::vector<std::string_view> values;
  for (Parser in(as_text(container_.section(Section::notes)), "the notes"); !in.done();) {
    const bool matches = in.counted() == key;
    if (const std::string_view value = in.counted(); matches) values.push_back(value);
  }
  return values;
}

std::shared_ptr<Mapping> ArchiveFile::map(std::size_t offset, std::size_t size) const {
  if (size_of_file(file_, name_) < size_)
    throw_corrupt("it has been cut short since it was opened");
  std::optional<Mapping> mapping = Mapping::of_file(file_.get(), offset, size);
  if (!mapping) fail_on<LoadError>("map", name_, "Copy it to a local disk, or free some memory.");
  return std::make_shared<Mapping>(std::move(*mapping));
}

Storages ArchiveFile::storages_in(const std::shared_ptr<Mapping>& mapping) const {
  Storages storages;
  storages.reserve(places_.size());
  for (const Place& place : places_)
    storages.push_back(
        std::make_shared<Storage>(Storage{mapping->data() + place.offset, place.size, mapping}));
  return storages;
}

Storages ArchiveFile::map_storages() const { return storages_in(map(0, size_)); }

const Tensor& ArchiveFile::layout_of(std::string_view name) const {
  const auto found = rows_.find(name);
  if (found == rows_.end()) {
    throw SchemaError(quote(name_.string()) + " has no tensor " + quote(name) +
                      ". The archive's tensors lists its names.");
  }
  return layouts_[found->second];
}

Tensor ArchiveFile::read(const Tensor& layout) const {
  const TensorView& view = layout.view();
  if (view.size == 0) return Tensor::zeros(view.shape, view.dtype);
  const auto start = static_cast<std::size_t>(view.storage->data - whole_->data());
  const auto after = std::ranges::upper_bound(places_, start, {}, &Place::offset);
  const auto storage = static_cast<std::size_t>(after - places_.begin()) - 1;
  const auto low = static_cast<std::size_t>(view.extent.data() - view.storage->data);
  const std::size_t begin = low / block_size * block_size;
  const std::size_t end =
      std::min(round_up(low + view.extent.size(), block_size), view.storage->size);

  // A process may have only so many mappings, and a small copy costs less than one.
  std::shared_ptr<Storage> part;
  if (end - begin < chunk_size) {
    part = allocate_storages(std::array{end - begin})[0];
    read_at(file_, name_, start + begin, {part->data, part->size});
  } else {
    const std::shared_ptr<Mapping> mapping = map(start + begin, end - begin);
    part = std::make_shared<Storage>(Storage{mapping->data(), end - begin, mapping});
  }
  std::vector<Chunk> chunks;
  add_chunks(places_, storage, begin, end, chunks);
  in_parallel(chunks.size(), end - begin, [&](std::size_t i) {
    verify_chunk(chunks[i], part->data + (chunks[i].start - begin));
  });
  const std::ptrdiff_t offset = view.data - (view.storage->data + begin);
  return make_view(part, offset, view.dtype, view.shape, view.strides)
      .value();  // NOLINT(bugprone-unchecked-optional-access)
}

void ArchiveFile::verify_chunk(const Chunk& chunk, const std::byte* bytes) const {
  if (!page_in({bytes, chunk.size}))
    fail_on<LoadError>("read", name_, "Check the disk, and that nobody has cut the file short.");
  const std::byte* stored = container_.section(Section::checksums).data();
  for_each_block(chunk, bytes, [&](std::size_t entry, ByteSpan block) {
    const std::uint64_t sum = checksum(block);
    if (std::memcmp(&sum, stored + entry, sizeof(sum)) == 0) return;
    const std::byte* place = whole_->data() + chunk.offset + (block.data() - bytes);
    const auto hit = std::ranges::find_if(names_, [&](const TensorName& one) {
      const std::span<std::byte> extent = layouts_[one.row].view().extent;
      return extent.data() < place + block.size() && place < extent.data() + extent.size();
    });
    throw_corrupt("the checksum of " +
                  (hit != names_.end() ? "the tensor " + quote(hit->name) : "a tensor") +
                  " does not match");
  });
}

void ArchiveFile::verify(const Storages& storages, const Progress& progress) const {
  const std::vector<Chunk> chunks = chunks_of(places_);
  const auto check = [&](std::size_t i) {
    verify_chunk(chunks[i], storages[chunks[i].storage]->data + chunks[i].start);
  };
  in_parallel(chunks.size(), size_, check, progress);
  for (std::size_t i = 0; i != places_.size(); ++i)
    check_padding(storages[i]->data - places_[i].offset, places_[i]);
}

Hash ArchiveFile::hash_storages(const Storages& storages, const Progress& progress) const {
  const std::vector<Chunk> chunks = chunks_of(places_);
  std::vector<Hash> hashes(chunks.size());
  const auto hash = [&](std::size_t i) {
    hashes[i] = hash_of({storages[chunks[i].storage]->data + chunks[i].start, chunks[i].size});
  };
  in_parallel(chunks.size(), size_, hash, progress);
  return hash_of(std::as_bytes(std::span(hashes)));
}

void ArchiveFile::verify_all(const Storages& storages, const Progress& progress) const {
  verify(storages, progress);
  if (!signer().empty() && hash_storages(storages, progress) != signed_.storages)
    throw_changed_since_signed();
}

std::string ArchiveFile::digest(const Storages& storages, const Progress& progress) const {
  return digest_text(hash_of_contents([&](Section which) { return container_.section(which); },
                                      hash_storages(storages, progress)));
}

void ArchiveFile::copy_to(const fs::path& path, const SaveOptions& options,
                          const Progress& progress) const {
  const Storages storages = map_storages();
  verify_all(storages, progress);
  MessageWriter message;
  for (std::size_t i = 0; i != static_cast<std::size_t>(Section::storages); ++i) {
    const auto section = static_cast<Section>(i);
    message.container.add_section(section, as_text(container_.section(section)));
  }
  std::vector<StoragePart> parts;
  parts.reserve(storages.size());
  for (std::size_t i = 0; i != storages.size(); ++i)
    parts.push_back({storages[i], places_[i].needs_writing});
  message.container.seal(std::move(parts), false, !options.sign.empty());
  write_file(message.container, path, options, progress);
}

std::string ArchiveFile::untrusted_code(const LoadOptions& options) const {
  std::string list = untrusted_among(code_in(container_), options);
  if (container_.section(Section::python).empty() || trusts_all(options)) return list;
  constexpr std::size_t most_names = 12;
  list += "\n  a Python pickle, which can do anything";
  const std::vector<std::string_view> used = notes("python");
  for (std::size_t i = 0; i != std::min(used.size(), most_names); ++i)
    list += (i == 0 ? ". It says that it holds " : ", ") + quote(used[i]);
  return list + (used.size() > most_names ? " and more" : "");
}

ArchiveFile::Admitted ArchiveFile::admit(const LoadOptions& options,
                                         const Progress& progress) const {
  Admitted admitted{map_storages(), options};
  const std::string untrusted = untrusted_code(options);
  const bool by_key = !signer().empty() && !trusts_all(options) && options.trust.allows(signer());
  if (!untrusted.empty() && !by_key &&
      (options.trust.empty() || !options.trust.allows(digest(admitted.storages, progress)))) {
    throw TrustError(
        "loading " + quote(name_.string()) + " would run code that is not trusted:" + untrusted +
        (signer().empty() ? "\nIt is not signed." : "\nIt is signed by " + signer() + ".") +
        " If you trust it, pass its signer's key or its digest as trust. A plugin's digest admits "
        "that plugin alone. Its tensors can be read with no trust, through open.");
  }
  by_key ? verify_all(admitted.storages, progress) : verify(admitted.storages, progress);
  if (!untrusted.empty()) admitted.options.trust = Trust::all();
  return admitted;
}

}  // namespace ironpickle::internal
