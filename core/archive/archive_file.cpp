#include "core/archive/archive_file.hpp"

#include <charconv>
#include <numeric>

#include "core/archive/file_writer.hpp"
#include "core/archive/foreign_file.hpp"
#include "core/system/memory.hpp"

namespace ironpickle::internal {
namespace {

/// A layout's address is this plus its offset in the file. No process has memory there.
constexpr std::uintptr_t layout_origin = std::uintptr_t{1} << 62U;

std::size_t offset_in_file(const std::byte* address) {
  return reinterpret_cast<std::uintptr_t>(address) - layout_origin;
}

/// It is a MemoryError in Python.
struct NoRoomForTensors : std::bad_alloc {
  const char* what() const noexcept override {
    return "there is not enough memory for the file's tensors. Read only some of them, or map "
           "them with the option mmap.";
  }
};

/// For mapped storages, which are verified where they are.
class MappedPass final : public Source {
 public:
  explicit MappedPass(const ArchiveSource& file) : file_(&file) {}

  const std::byte* fetch(const Chunk& chunk, std::span<std::byte> padding) const override {
    const std::byte* start = chunk.data - padding.size();
    if (!page_in({start, padding.size() + chunk.size})) {
      file_->require_unchanged();
      errno = EIO;
      fail_on<LoadError>("read", file_->name(), "Check its disk, and open it again.");
    }
    std::copy_n(start, padding.size(), padding.data());
    return chunk.data;
  }

 private:
  const ArchiveSource* file_;
};

Bytes read_head(const ArchiveSource& source) {
  const std::size_t size = source.size();
  Bytes head;
  head.resize(std::min<std::size_t>(size, 64));
  source.read(0, head);
  if (!as_text(head).starts_with(
          std::string_view(container_magic.data(), container_magic.size()))) {
    const std::string what = holds_secret_key(as_text(head))
                                 ? "a secret key, not an ironpickle archive. Pass it only to sign."
                                 : explain_foreign_file(as_text(head));
    if (!head.empty()) explicit_bzero(head.data(), head.size());
    throw CorruptError(quote(source.name().string()) + " is " + what);
  }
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
  if (code.python_names.size() > most_names) list += " and more";
  constexpr std::size_t longest_list = 8192;
  for (const CodeInfo& one : code.parcels) {
    if (list.size() > longest_list) return list + "\n  and more";
    list += "\n  in that pickle, the " + one.kind + " " + quote(one.name) + " of " +
            std::to_string(one.size) + " bytes, digest " + quote(one.digest);
  }
  return list;
}

/// A note of the form "KIND SIZE DIGEST NAME". It must not pass for a plugin, whose digest means
/// more.
std::optional<CodeInfo> parcel_in(std::string_view note) {
  std::array<std::string_view, 3> words;
  for (std::string_view& word : words) {
    const std::size_t end = note.find(' ');
    if (end == 0 || end == std::string_view::npos) return std::nullopt;
    word = note.substr(0, end);
    note.remove_prefix(end + 1);
  }
  const auto [kind, digits, digest] = words;
  std::uint64_t size = 0;
  const char* last = std::to_address(digits.end());
  const auto [stop, error] = std::from_chars(std::to_address(digits.begin()), last, size);
  const bool is_word = std::ranges::all_of(kind, [](char it) { return it >= 'a' && it <= 'z'; });
  if (error != std::errc() || stop != last || !is_word || kind == "plugin" || kind == "python")
    return std::nullopt;
  return CodeInfo{std::string(kind), std::string(note), std::string(digest), size};
}

}  // namespace

ArchiveFile::ArchiveFile(std::unique_ptr<const ArchiveSource> source, const OpenOptions& options)
    : source_(std::move(source)),
      may_map_(options.mmap),
      head_(read_head(*source_)),
      container_(head_, source_->size()),
      signed_(check_signature(container_)) {
  ContainerReader::Table table = container_.storage_table();
  if (table.external) throw_corrupt("its tensors were sent beside it");
  places_ = std::move(table.places);
  layouts_ = read_views(as_text(container_.section(Section::tensors)), unread_storages());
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
  FileCode code{
      code_in(container_), container_.section(Section::python).size(), notes("python"), {}};
  for (const std::string_view note : notes("carries")) {
    if (std::optional<CodeInfo> parcel = parcel_in(note); parcel && code.pickle_size != 0)
      code.parcels.push_back(std::move(*parcel));
  }
  return code;
}

Storages ArchiveFile::unread_storages() const {
  Storages storages;
  storages.reserve(places_.size());
  for (const Place& place : places_) {
    auto* address = reinterpret_cast<std::byte*>(layout_origin + place.offset);
    storages.push_back(std::make_shared<Storage>(Storage{address, place.size, nullptr}));
  }
  return storages;
}

const Tensor& ArchiveFile::layout_of(std::string_view name) const {
  const auto found = rows_.find(name);
  if (found == rows_.end()) {
    throw SchemaError(quote(source_->name().string()) + " has no tensor " + quote(name) +
                      ". The archive's tensors lists its names.");
  }
  return layouts_[found->second];
}

const Tensor& ArchiveFile::layout_at(std::uint64_t row) const {
  if (row >= layouts_.size()) throw_corrupt("it refers to a tensor that it lacks");
  return layouts_[row];
}

Place ArchiveFile::blocks_of(const TensorView& layout) const {
  const std::size_t start = offset_in_file(layout.storage->data);
  const Place& place = *std::prev(std::ranges::upper_bound(places_, start, {}, &Place::offset));
  const std::size_t low = offset_in_file(layout.extent.data()) - start;
  const std::size_t begin = low / block_size * block_size;
  const std::size_t end = std::min(round_up(low + layout.extent.size(), block_size), place.size);
  return {start + begin, end - begin, 0, place.first_block + (begin / block_size), false};
}

std::vector<Tensor> ArchiveFile::read(std::span<const Tensor> layouts,
                                      const Progress& progress) const {
  std::vector<Place> wanted;
  for (const Tensor& layout : layouts) {
    if (layout.size() != 0) wanted.push_back(blocks_of(layout.view()));
  }
  // Runs that overlap are joined, so that many views of one storage take its memory only once.
  std::ranges::sort(wanted, {}, &Place::offset);
  std::vector<Place> runs;
  for (const Place& next : wanted) {
    if (runs.empty() || next.offset >= runs.back().offset + runs.back().size) runs.push_back(next);
    runs.back().size = std::max(runs.back().size, next.offset + next.size - runs.back().offset);
  }
  const Storages storages = fetch(runs, may_map_, false, progress).storages;

  std::vector<Tensor> tensors;
  tensors.reserve(layouts.size());
  for (const Tensor& layout : layouts) {
    const TensorView& view = layout.view();
    if (view.size == 0) {
      tensors.push_back(Tensor::zeros(view.shape, view.dtype));
      continue;
    }
    const std::size_t first = offset_in_file(view.data);
    const auto run = std::prev(std::ranges::upper_bound(runs, first, {}, &Place::offset));
    std::optional<Tensor> tensor = make_view(storages[static_cast<std::size_t>(run - runs.begin())],
                                             static_cast<std::int64_t>(first - run->offset),
                                             view.dtype, view.shape, view.strides);
    tensors.push_back(std::move(tensor).value());  // NOLINT(bugprone-unchecked-optional-access)
  }
  return tensors;
}

ArchiveFile::Fetched ArchiveFile::fetch(std::span<const Place> places, bool may_map, bool hashed,
                                        const Progress& progress) const {
  const std::size_t bytes = std::transform_reduce(places.begin(), places.end(), std::size_t{0},
                                                  std::plus(), std::mem_fn(&Place::size));
  Fetched fetched{};
  // A process may have only so many mappings, and a small copy costs less than one.
  if (may_map && bytes >= chunk_size) {
    fetched.storages = source_->map(places);
    fetched.hash = transfer(places, fetched.storages, hashed, progress, true);
    return fetched;
  }
  try {
    fetched.storages = allocate_for(places);
  } catch (const std::bad_alloc&) {
    throw NoRoomForTensors();
  }
  fetched.hash = transfer(places, fetched.storages, hashed, progress);
  return fetched;
}

Hash ArchiveFile::transfer(std::span<const Place> places, const Storages& storages, bool hashed,
                           const Progress& progress, bool are_mapped) const {
  const auto tensor_in = [this](std::size_t offset, std::size_t size) {
    const auto hit = std::ranges::find_if(names_, [&](const TensorName& one) {
      const std::span<std::byte> extent = layouts_[one.row].view().extent;
      const std::size_t start = offset_in_file(extent.data());
      return start < offset + size && offset < start + extent.size();
    });
    return hit != names_.end() ? quote(hit->name) : "";
  };
  const std::unique_ptr<Source> pass =
      are_mapped ? std::make_unique<MappedPass>(*source_) : source_->begin_pass(places);
  try {
    return read_storages(*pass, places, storages, container_.section(Section::checksums),
                         {hashed, progress, tensor_in});
  } catch (const CorruptError&) {
    source_->require_unchanged();
    throw;
  }
}

void ArchiveFile::verify(const Progress& progress) const {
  const bool is_signed = !signer().empty();
  const Hash hash = transfer(places_, {}, is_signed, progress);
  if (is_signed) signed_.require(hash);
}

std::string ArchiveFile::digest(const Progress& progress) const {
  return digest_of(container_, transfer(places_, {}, true, progress));
}

void ArchiveFile::copy_to(const std::filesystem::path& path, const SaveOptions& options,
                          const Progress& progress) const {
  verify(progress);
  MessageWriter message;
  message.container.add_sections_of(container_);
  const Storages storages = unread_storages();
  std::vector<StoragePart> parts;
  parts.reserve(storages.size());
  for (std::size_t i = 0; i != storages.size(); ++i)
    parts.push_back({storages[i], places_[i].needs_writing});
  message.container.seal(std::move(parts), false, !options.sign.empty());
  // The file may have changed since it was verified, so each chunk is checked again as it passes.
  const Supply supply = [this](const Chunk& chunk, std::byte* to) {
    const Place stored{offset_in_file(chunk.data), chunk.size, 0, chunk.first_block, false};
    transfer({&stored, 1}, {std::make_shared<Storage>(Storage{to, chunk.size, nullptr})}, false);
  };
  message.container.read_storages_with(supply);
  write_file(message.container, path, options, progress);
}

void ArchiveFile::require_provenance(const Trust& trust) const {
  const auto hash_storages = [this] { return transfer(places_, {}, true); };
  if (names_a_key(trust) && !is_vouched_for(container_, signed_, trust, hash_storages))
    throw_not_vouched_for(quote(name().string()), signed_);
}

ArchiveFile::Admitted ArchiveFile::admit(const LoadOptions& options,
                                         const Progress& progress) const {
  Admitted admitted{{}, options};
  const auto fetch_all = [&](bool hashed) {
    Fetched fetched = fetch(places_, may_map_ || options.mmap, hashed, progress);
    admitted.storages = std::move(fetched.storages);
    return fetched.hash;
  };
  const std::string untrusted = untrusted_code(code(), options);
  if (untrusted.empty() && !names_a_key(options.trust)) {
    fetch_all(false);
    return admitted;
  }
  // What is hashed is the very memory that the load goes on to use.
  if (is_vouched_for(container_, signed_, options.trust, [&] { return fetch_all(true); })) {
    admitted.options.trust = Trust::all();
    return admitted;
  }
  const std::string name = quote(source_->name().string());
  if (names_a_key(options.trust)) throw_not_vouched_for(name, signed_, untrusted);
  throw TrustError(
      "loading " + name + " would run code that is not trusted:" + untrusted + "\n" +
      signed_.describe() +
      " If you trust it, pass its signer's key or its digest as trust. A plugin's digest admits "
      "that plugin alone. Its tensors can be read with no trust, through open.");
}

}  // namespace ironpickle::internal
