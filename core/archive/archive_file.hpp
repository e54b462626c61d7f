// An open archive. Opening copies the file's head to private memory and verifies it there, so a
// later change to the file cannot alter what was checked. The storages stay in the file until they
// are asked for. They are then copied too, and each copy is checked against the checksums in the
// head. So whatever happens to the file, a read gives what it held when it was opened, or throws.
#pragma once

#include <map>

#include "core/archive/file_source.hpp"
#include "core/archive/tensor_names.hpp"
#include "core/message/message.hpp"
#include "core/message/provenance.hpp"
#include "ironpickle/messages/archive.hpp"

namespace ironpickle::internal {

/// All the code that a load of a file would run.
struct FileCode {
  std::vector<CarriedCode> plugins;
  /// Zero if the file holds no Python pickle.
  std::size_t pickle_size;
  /// The classes and functions in the pickle. These are only the writer's word.
  std::vector<std::string_view> python_names;
  /// The sources, modules and libraries in the pickle. They too are only the writer's word.
  std::vector<CodeInfo> parcels;
};

/// Nothing in it changes after its construction. Every function throws LoadError.
class ArchiveFile {
 public:
  explicit ArchiveFile(std::unique_ptr<const ArchiveSource> source,
                       const OpenOptions& options = {});
  explicit ArchiveFile(const std::filesystem::path& path, const OpenOptions& options = {})
      : ArchiveFile(std::make_unique<FileSource>(path), options) {}
  ArchiveFile(Descriptor file, const std::filesystem::path& name)
      : ArchiveFile(std::make_unique<FileSource>(std::move(file), name)) {}

  const std::filesystem::path& name() const { return source_->name(); }
  const ContainerReader& container() const { return container_; }
  const std::string& signer() const { return signed_.signer; }
  /// The values of the notes that have this key.
  std::vector<std::string_view> notes(std::string_view key) const;
  FileCode code() const;

  const std::vector<TensorName>& names() const { return names_; }
  /// A view that only tells a tensor's dtype, shape and place. It has no memory to read.
  const Tensor& layout_of(std::string_view name) const;
  /// The same for a row of the tensor table.
  const Tensor& layout_at(std::uint64_t row) const;
  /// The verified values of such views, or of slices of them, read in one pass. Those that share
  /// memory in the file share it again.
  std::vector<Tensor> read(std::span<const Tensor> layouts, const Progress& progress = {}) const;
  Tensor read(const Tensor& layout) const { return read({&layout, 1})[0]; }

  /// Checks the storages against their checksums, and against the signature if there is one.
  void verify(const Progress& progress = {}) const;
  /// It checks their checksums in the same pass.
  std::string digest(const Progress& progress = {}) const;

  /// Writes the same contents again, with the signature that the options give.
  void copy_to(const std::filesystem::path& path, const SaveOptions& options,
               const Progress& progress) const;

  /// Throws TrustError if `trust` has a key, and does not cover the whole file.
  void require_provenance(const Trust& trust) const;

  struct Admitted {
    Storages storages;
    /// The options for the rest of the load. They trust all code if the caller trusts the whole
    /// file.
    LoadOptions options;
  };
  /// Reads and verifies all that a load needs. Throws TrustError, with a list of the code that may
  /// not run.
  Admitted admit(const LoadOptions& options, const Progress& progress = {}) const;
  /// For a file that cannot change, and so needs no second look.
  Storages map_unverified() const { return source_->map(places_); }

 private:
  struct Fetched {
    Storages storages;
    /// Of the storages, if it was asked for.
    Hash hash;
  };
  /// Verified storages for the places, which are in the order of the file.
  Fetched fetch(std::span<const Place> places, bool may_map, bool hashed = false,
                const Progress& progress = {}) const;
  /// `read_storages`, with errors that name the tensor or say that the file has changed.
  Hash transfer(std::span<const Place> places, const Storages& storages, bool hashed,
                const Progress& progress = {}, bool are_mapped = false) const;
  /// The run of blocks that holds a layout.
  Place blocks_of(const TensorView& layout) const;
  Storages unread_storages() const;

  std::unique_ptr<const ArchiveSource> source_;
  bool may_map_;
  Bytes head_;
  ContainerReader container_;
  Signed signed_;
  std::vector<Place> places_;
  std::vector<Tensor> layouts_;
  std::vector<TensorName> names_;
  std::map<std::string_view, std::size_t> rows_;
};

}  // namespace ironpickle::internal
