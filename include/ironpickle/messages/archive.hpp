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

/// Options for `save` and `save_parameters`.
struct SaveOptions {
  /// Tells the library which options the caller was compiled with. Leave it as it is.
  std::uint32_t record_size = sizeof(SaveOptions);

  /// The file of a secret key, from `generate_key`. Empty for no signature.
  std::filesystem::path sign{};
  /// If false, a file that already exists is a SaveError.
  bool overwrite = true;
};
IRONPICKLE_DETAIL_LOCAL_MEMBERS("11SaveOptions");

/// Options for `open`.
struct OpenOptions {
  /// Tells the library which options the caller was compiled with. Leave it as it is.
  alignas(8) std::uint32_t record_size = sizeof(OpenOptions);

  /// Maps the tensors, and does not copy them. The file must then not change.
  bool mmap = false;
};
IRONPICKLE_DETAIL_LOCAL_MEMBERS("11OpenOptions");

/// A stored tensor's description, which is known without reading its values.
struct TensorInfo {
  std::string name;
  DType dtype;
  Tensor::Shape shape;
};

/// A C++ type that a file holds objects of.
struct TypeInfo {
  std::string name;
  /// Empty unless the objects belong to a Python subclass.
  std::string python_class;
  /// Each stored field's name, and its type.
  std::vector<std::pair<std::string, std::string>> fields;
};

/// A piece of code that loading a file would run.
struct CodeInfo {
  /// "plugin" or "python"; or "source", "extension" or "library" for code inside a pickle.
  std::string kind;
  /// For Python, the classes and functions that the writer says it holds.
  std::string name;
  /// For a plugin, what `Trust` takes. A pickle has none of its own.
  std::string digest;
  /// In bytes.
  std::uint64_t size;
};

/// An open file. Threads may share one, and what it returns outlives it.
///
/// Tensors are copied and verified as they are read, so a read gives what the file held when it was
/// opened, or throws. Writing to a tensor never changes the file, even with `mmap`. Errors are
/// LoadErrors.
class IRONPICKLE_API Archive {
 public:
  /// For the library's own use.
  explicit Archive(std::shared_ptr<const internal::ArchiveFile> file) : file_(std::move(file)) {}

  /// Lists the tensors, and reads none of them.
  std::vector<TensorInfo> tensors() const;
  /// Reads and verifies one tensor.
  Tensor tensor(std::string_view name) const;
  /// Part of the first axis. Only the blocks that hold it are read. Throws Error for a bad range.
  Tensor rows(std::string_view name, std::int64_t begin, std::int64_t end) const;

  /// The C++ types in the file, with the fields that were stored.
  std::vector<TypeInfo> types() const;
  /// What `load` would run.
  std::vector<CodeInfo> code() const;
  /// "ed25519:…", or empty if the file is not signed.
  const std::string& signer() const;
  /// "blake2b:…" of all the contents. It reads the whole file, and checks its checksums.
  std::string digest() const;
  /// Checks every checksum, and the signature over the tensors. It runs nothing.
  void verify() const;

  /// Loads the whole value. Carried code runs only if `options.trust` allows it.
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
/// The same, with options.
IRONPICKLE_API Archive open(const std::filesystem::path& path, const OpenOptions& options);

/// Loads the value in a file: `open`, and then `Archive::load`.
template <class T>
IRONPICKLE_LOCAL T restore(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return open(path).load<T>(options);
}

/// Writes a secret key to a new file that only its owner can read, and returns the public key.
IRONPICKLE_API std::string generate_key(const std::filesystem::path& path);

}  // namespace ironpickle
