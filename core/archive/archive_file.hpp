// An open archive. Opening copies the file's head to private memory and verifies it there, so a
// later change to the file cannot alter what was checked. The storages stay in the file, and are
// verified when they are asked for.
#pragma once

#include <map>

#include "core/archive/file_source.hpp"
#include "core/archive/signature.hpp"
#include "core/archive/tensor_names.hpp"
#include "core/message/message.hpp"
#include "ironpickle/core/archive.hpp"

namespace ironpickle::internal {

/// All the code that a load of a file would run.
struct FileCode {
  std::vector<CarriedCode> plugins;
  /// Zero if the file holds no Python pickle.
  std::size_t pickle_size;
  /// The classes and functions in the pickle. These are only the writer's word.
  std::vector<std::string_view> python_names;
};

/// Nothing in it changes after its construction. Every function throws LoadError.
class ArchiveFile {
 public:
  explicit ArchiveFile(FileSource source);
  explicit ArchiveFile(const std::filesystem::path& path) : ArchiveFile(FileSource(path)) {}
  ArchiveFile(Descriptor file, const std::filesystem::path& name)
      : ArchiveFile(FileSource(std::move(file), name)) {}

  const ContainerReader& container() const { return container_; }
  const std::string& signer() const { return signed_.signer; }
  /// The values of the notes that have this key.
  std::vector<std::string_view> notes(std::string_view key) const;
  FileCode code() const;

  const std::vector<TensorName>& names() const { return names_; }
  /// A view that only tells a tensor's dtype, shape and place. Its values are unverified, and must
  /// not be read.
  const Tensor& layout_of(std::string_view name) const;
  /// The verified values of such a view, or of a slice of one, in private memory.
  Tensor read(const Tensor& layout) const;

  /// Private, copy-on-write storages. Each call maps the file again.
  Storages map_storages() const;
  /// Checks the storages against their checksums, and against the signature if there is one.
  void verify_all(const Storages& storages, const Progress& progress = {}) const;
  /// It checks their checksums in the same pass.
  std::string digest(const Storages& storages, const Progress& progress = {}) const;

  /// Writes the same contents again, with the signature that the options give.
  void copy_to(const std::filesystem::path& path, const SaveOptions& options,
               const Progress& progress) const;

  struct Admitted {
    Storages storages;
    /// The options for the rest of the load. They trust all code if the caller trusts the whole
    /// file.
    LoadOptions options;
  };
  /// Verifies all that a load needs. Throws TrustError, with a list of the code that may not run.
  Admitted admit(const LoadOptions& options, const Progress& progress = {}) const;

 private:
  Storages storages_in(const Storage& whole) const;
  /// Returns the hash of the storages if `hashed` is set.
  Hash verify(std::span<const Place> places, const Storages& storages, bool hashed,
              const Progress& progress = {}) const;

  FileSource source_;
  Bytes head_;
  ContainerReader container_;
  Signed signed_;
  std::vector<Place> places_;
  /// What `layouts_` are views of. Its pages are never read.
  std::shared_ptr<Storage> whole_;
  std::vector<Tensor> layouts_;
  std::vector<TensorName> names_;
  std::map<std::string_view, std::size_t> rows_;
};

}  // namespace ironpickle::internal
