// An open archive: a private, verified copy of its head, and the file that holds its storages.
#pragma once

#include <map>

#include "core/archive/chunks.hpp"
#include "core/archive/signature.hpp"
#include "core/archive/tensor_names.hpp"
#include "core/system/file.hpp"
#include "core/system/memory.hpp"
#include "core/system/parallel.hpp"
#include "ironpickle/core/archive.hpp"

namespace ironpickle::internal {

/// Nothing in it changes after its construction. Every function throws LoadError.
class ArchiveFile {
 public:
  explicit ArchiveFile(const std::filesystem::path& path);
  ArchiveFile(Descriptor file, const std::filesystem::path& name);

  const ContainerReader& container() const { return container_; }
  const std::string& signer() const { return signed_.signer; }
  /// The values of the notes that have this key.
  std::vector<std::string_view> notes(std::string_view key) const;

  const std::vector<TensorName>& names() const { return names_; }
  /// A view that tells a tensor's shape and place. Its values are unverified, and must not be read.
  const Tensor& layout_of(std::string_view name) const;
  /// Verified values in private memory, for a layout or for part of one.
  Tensor read(const Tensor& layout) const;

  /// Private, copy-on-write storages. Each call maps the file again.
  Storages map_storages() const;
  void verify(const Storages& storages, const Progress& progress = {}) const;
  /// The same, and checks them against the signature.
  void verify_all(const Storages& storages, const Progress& progress = {}) const;
  std::string digest(const Storages& storages, const Progress& progress = {}) const;

  /// Writes the same contents again, with the signature that the options give.
  void copy_to(const std::filesystem::path& path, const SaveOptions& options,
               const Progress& progress) const;

  struct Admitted {
    Storages storages;
    /// They trust everything if the caller trusts the file as a whole.
    LoadOptions options;
  };
  /// Verifies all that a load needs. Throws TrustError, with a list of the code that may not run.
  Admitted admit(const LoadOptions& options, const Progress& progress = {}) const;

 private:
  Storages storages_in(const std::shared_ptr<Mapping>& mapping) const;
  std::shared_ptr<Mapping> map(std::size_t offset, std::size_t size) const;
  void verify_chunk(const Chunk& chunk, const std::byte* bytes) const;
  Hash hash_storages(const Storages& storages, const Progress& progress) const;
  std::string untrusted_code(const LoadOptions& options) const;

  std::filesystem::path name_;
  Descriptor file_;
  std::size_t size_;
  Bytes head_;
  ContainerReader container_;
  Signed signed_;
  std::vector<Place> places_;
  std::shared_ptr<Mapping> whole_;
  std::vector<Tensor> layouts_;
  std::vector<TensorName> names_;
  std::map<std::string_view, std::size_t> rows_;
};

}  // namespace ironpickle::internal
