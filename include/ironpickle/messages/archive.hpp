// Files: whole objects, whose tensors can also be read one by one, with no code run.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ironpickle/messages/serialize.hpp"

namespace ironpickle {

namespace internal {
class ArchiveFile;
}

struct SaveOptions {
  /// Tells the library which options the caller was compiled with. Leave it as it is.
  std::uint32_t record_size = sizeof(SaveOptions);

  /// The file of a secret key, from `generate_key`. Empty for no signature.
  std::filesystem::path sign{};
  bool overwrite = true;
};
IRONPICKLE_DETAIL_LOCAL_MEMBERS("11SaveOptions");

struct OpenOptions {
  /// Tells the library which options the caller was compiled with. Leave it as it is.
  alignas(8) std::uint32_t record_size = sizeof(OpenOptions);

  /// Maps the tensors, and does not copy them. The file must then not change.
  bool mmap = false;
};
IRONPICKLE_DETAIL_LOCAL_MEMBERS("11OpenOptions");

struct TensorInfo {
  std::string name;
  DType dtype;
  Tensor::Shape shape;
};

struct TypeInfo {
  std::string name;
  /// Empty unless the objects belong to a Python subclass.
  std::string python_class;
  /// Each stored field's name, and its type.
  std::vector<std::pair<std::string, std::string>> fields;
};

struct CodeInfo {
  /// "plugin" or "python"; or "source", "extension" or "library" for code inside a pickle.
  std::string kind;
  /// For Python, the classes and functions that the writer says it holds.
  std::string name;
  /// For a plugin, what `Trust` takes. A pickle has none of its own.
  std::string digest;
  std::uint64_t size;
};

/// An open file. Threads may share one, and what it returns outlives it.
///
/// Tensors are copied and verified as they are read, so a read gives what the file held when it was
/// opened, or throws. Writing to a tensor never changes the file, even with `mmap`. Errors are
/// LoadErrors.
class IRONPICKLE_API Archive {
 public:
  explicit Archive(std::shared_ptr<const internal::ArchiveFile> file) : file_(std::move(file)) {}

  std::vector<TensorInfo> tensors() const;
  Tensor tensor(std::string_view name) const;
  /// Part of the first axis. Only the blocks that hold it are read. Throws Error for a bad range.
  Tensor rows(std::string_view name, std::int64_t begin, std::int64_t end) const;

  std::vector<TypeInfo> types() const;
  std::vector<CodeInfo> code() const;
  /// "ed25519:…", or empty if the file is not signed.
  const std::string& signer() const;
  /// "blake2b:…" of all the contents. It reads the whole file, and checks its checksums.
  std::string digest() const;
  /// Checks every checksum, and the signature over the tensors. It runs nothing.
  void verify() const;

  template <class T>
  IRONPICKLE_LOCAL T load(const LoadOptions& options = {}) const {
    return load<T>(std::string_view(), options);
  }

  /// One entry of a dict that Python saved.
  template <class T>
  IRONPICKLE_LOCAL T load(std::string_view key, const LoadOptions& options) const {
    return detail::receive<T>([&](abi::Receiver receiver) {
      load_value(detail::checked_record<T>(), key, options, receiver);
    });
  }

 private:
  void load_value(const abi::TypeRecord& record, std::string_view key, const LoadOptions& options,
                  abi::Receiver receiver) const;

  std::shared_ptr<const internal::ArchiveFile> file_;
};

namespace abi {
IRONPICKLE_API void save_file(const TypeRecord& record, const void* value,
                              const std::filesystem::path& path, const SaveOptions& options);
}

/// Writes the value as `dumps` would, and then replaces the file in one step. After a SaveError, or
/// a crash, the earlier file is whole.
template <class T>
IRONPICKLE_LOCAL void save(const T& value, const std::filesystem::path& path,
                           const SaveOptions& options = {}) {
  abi::save_file(detail::checked_record<T>(), std::addressof(value), path, options);
}

/// Reads and checks all of the file but its tensors, and runs nothing.
IRONPICKLE_API Archive open(const std::filesystem::path& path);
IRONPICKLE_API Archive open(const std::filesystem::path& path, const OpenOptions& options);

template <class T>
IRONPICKLE_LOCAL T restore(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return open(path).load<T>(options);
}

/// Writes a secret key to a new file that only its owner can read, and returns the public key.
IRONPICKLE_API std::string generate_key(const std::filesystem::path& path);

}  // namespace ironpickle
