#include "core/archive/archive_file.hpp"

#include "core/archive/file_writer.hpp"
#include "core/archive/foreign_file.hpp"
#include "core/system/memory.hpp"

namespace ironpickle::internal {
namespace {

Bytes read_head(const FileSource& source) {
  const std::size_t size = source.size();
  Bytes head;
  head.resize(std::min<std::size_t>(size, 64));
  source.read(0, head);
  if (!as_text(head).starts_with(std::string_view(container_magic.data(), container_magic.size())))
    throw CorruptError(quote(source.name().string()) + " is " +
                       explain_foreign_file(as_text(head)));
  ContainerHeader header{};
  std::memcpy(&header, head.data(), std::min(sizeof(header), head.size()));
  if (header.total_size == size && header.head_size > head.size() && header.head_size <= size) {
    head.resize(header.head_size);
    source.read(0, head);
  }
  return head;
}

/// Only `Trust::all()` allows the empty digest.
bool trusts_all(const LoadOptions& options) { return options.trust.allows(""); }

/// For a TrustError: a line for each piece of code that may not run. Empty if all may.
std::string untrusted_code(const FileCode& code, const LoadOptions& options) {
  std::string list = untrusted_among(code.plugins, options);
  if (code.pickle_size == 0 || trusts_all(options)) return list;
  constexpr std::size_t most_names = 12;
  list += "\n  a Python pickle, which can do anything";
  for (std::size_t i = 0; i != std::min(code.python_names.size(), most_names); ++i)
    list += (i == 0 ? ". It says that it holds " : ", ") + quote(code.python_names[i]);
  return list + (code.python_names.size() > most_names ? " and more" : "");
}

}  // namespace

ArchiveFile::ArchiveFile(FileSource source)
    : source_(std::move(source)),
      head_(read_head(source_)),
      container_(head_, source_.size()),
      signed_(check_signature(container_)) {
  ContainerReader::Table table = container_.storage_table();
  if (table.external) throw_corrupt("its tensors were sent beside it");
  places_ = std::move(table.places);
  whole_ = source_.map(0, source_.size());
  layouts_ = read_views(as_text(container_.section(Section::tensors)), storages_in(*whole_));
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

FileCode ArchiveFile::code() const {
  return {code_in(container_), container_.section(Section::python).size(), notes("python")};
}

Storages ArchiveFile::storages_in(const Storage& whole) const {
  Storages storages;
  storages.reserve(places_.size());
  for (const Place& place : places_)
    storages.push_back(
        std::make_shared<Storage>(Storage{whole.data + place.offset, place.size, whole.owner}));
  return storages;
}

Storages ArchiveFile::map_storages() const { return storages_in(*source_.map(0, source_.size())); }

const Tensor& ArchiveFile::layout_of(std::string_view name) const {
  const auto found = rows_.find(name);
  if (found == rows_.end()) {
    throw SchemaError(quote(source_.name().string()) + " has no tensor " + quote(name) +
                      ". The archive's tensors lists its names.");
  }
  return layouts_[found->second];
}

Tensor ArchiveFile::read(const Tensor& layout) const {
  const TensorView& view = layout.view();
  if (view.size == 0) return Tensor::zeros(view.shape, view.dtype);
  const auto start = static_cast<std::size_t>(view.storage->data - whole_->data);
  const Place& place = *std::prev(std::ranges::upper_bound(places_, start, {}, &Place::offset));
  const auto low = static_cast<std::size_t>(view.extent.data() - view.storage->data);
  const std::size_t begin = low / block_size * block_size;
  const std::size_t end = std::min(round_up(low + view.extent.size(), block_size), place.size);
  const Place blocks{start + begin, end - begin, 0, place.first_block + (begin / block_size),
                     false};

  // A process may have only so many mappings, and a small copy costs less than one.
  const bool copied = blocks.size < chunk_size;
  const std::shared_ptr<Storage> part =
      copied ? allocate_storages({&blocks.size, 1})[0] : source_.map(blocks.offset, blocks.size);
  if (copied) source_.read(blocks.offset, {part->data, part->size});
  verify({&blocks, 1}, {part}, false);
  const std::ptrdiff_t offset = view.data - (view.storage->data + begin);
  return make_view(part, offset, view.dtype, view.shape, view.strides)
      .value();  // NOLINT(bugprone-unchecked-optional-access)
}

Hash ArchiveFile::verify(std::span<const Place> places, const Storages& storages, bool hashed,
                         const Progress& progress) const {
  const auto tensor_in = [this](std::size_t offset, std::size_t size) {
    const std::byte* block = whole_->data + offset;
    const auto hit = std::ranges::find_if(names_, [&](const TensorName& one) {
      const std::span<std::byte> extent = layouts_[one.row].view().extent;
      return extent.data() < block + size && block < extent.data() + extent.size();
    });
    return hit != names_.end() ? quote(hit->name) : "";
  };
  return read_storages(source_, places, storages, container_.section(Section::checksums),
                       {hashed, progress, tensor_in});
}

void ArchiveFile::verify_all(const Storages& storages, const Progress& progress) const {
  const bool is_signed = !signer().empty();
  const Hash hash = verify(places_, storages, is_signed, progress);
  if (is_signed && hash != signed_.storages) throw_changed_since_signed();
}

std::string ArchiveFile::digest(const Storages& storages, const Progress& progress) const {
  return digest_text(hash_of_contents([&](Section which) { return container_.section(which); },
                                      verify(places_, storages, true, progress)));
}

void ArchiveFile::copy_to(const std::filesystem::path& path, const SaveOptions& options,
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

ArchiveFile::Admitted ArchiveFile::admit(const LoadOptions& options,
                                         const Progress& progress) const {
  Admitted admitted{map_storages(), options};
  const std::string untrusted = untrusted_code(code(), options);
  if (!signer().empty() && !trusts_all(options) && options.trust.allows(signer())) {
    verify_all(admitted.storages, progress);
  } else if (untrusted.empty()) {
    verify(places_, admitted.storages, false, progress);
  } else if (options.trust.empty() || !options.trust.allows(digest(admitted.storages, progress))) {
    throw TrustError(
        "loading " + quote(source_.name().string()) +
        " would run code that is not trusted:" + untrusted +
        (signer().empty() ? "\nIt is not signed." : "\nIt is signed by " + signer() + ".") +
        " If you trust it, pass its signer's key or its digest as trust. A plugin's digest admits "
        "that plugin alone. Its tensors can be read with no trust, through open.");
  }
  if (!untrusted.empty()) admitted.options.trust = Trust::all();
  return admitted;
}

}  // namespace ironpickle::internal
