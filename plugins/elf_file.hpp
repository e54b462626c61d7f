// Reads a shared library without running it. The bytes may be hostile.
#pragma once

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ironpickle::internal {

/// An entry of one of the file's tables, with its place, so that it can be rewritten.
template <class T>
struct Placed {
  std::size_t offset;
  T value;
};

struct VersionNeed {
  Placed<Elf64_Verneed> entry;
  std::string_view library;
  std::vector<std::string_view> versions;
};

class ElfFile {
 public:
  /// Checks the structure that the dynamic loader follows without checking it. Throws CorruptError
  /// or IncompatibleError, with `label` for the file. The bytes must outlive this.
  ElfFile(std::string_view bytes, std::string label);

  std::string_view bytes() const { return bytes_; }
  const std::string& label() const { return label_; }
  const std::vector<Elf64_Phdr>& segments() const { return segments_; }
  const std::vector<Placed<Elf64_Dyn>>& dynamic() const { return dynamic_; }
  std::string_view string_table() const { return strings_; }

  std::string_view string_at(std::uint64_t offset) const;
  /// The strings of every dynamic entry with this tag, such as DT_NEEDED.
  std::vector<std::string_view> strings(std::int64_t tag) const;
  std::optional<std::string_view> note(std::string_view owner, std::uint32_t type) const;
  std::vector<Placed<Elf64_Sym>> symbols() const;
  std::vector<VersionNeed> versions_needed() const;
  std::vector<std::string_view> versions_defined() const;

  template <class T>
  T read(std::uint64_t offset) const {
    require(offset <= bytes_.size() && sizeof(T) <= bytes_.size() - offset, "it is cut short");
    T value;
    std::memcpy(&value, bytes_.data() + offset, sizeof(T));
    return value;
  }

 private:
  void read_header();
  void read_dynamic();
  void check_symbols() const;
  void check_relocations(std::int64_t address_tag, std::int64_t size_tag) const;
  std::size_t count_symbols() const;

  std::optional<std::uint64_t> value_of(std::int64_t tag) const;
  /// Whether memory lies in one loaded segment that has all the flags.
  bool is_mapped(std::uint64_t address, std::uint64_t size, std::uint32_t flags) const;
  std::uint64_t offset_of(std::uint64_t address, std::uint64_t size) const;
  template <class T>
  Placed<T> at(std::uint64_t address) const {
    const std::uint64_t offset = offset_of(address, sizeof(T));
    return {offset, read<T>(offset)};
  }
  void require(bool condition, const char* fault) const;

  std::string_view bytes_;
  std::string label_;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Placed<Elf64_Dyn>> dynamic_;
  std::string_view strings_;
  std::size_t symbol_count_ = 0;
};

}  // namespace ironpickle::internal
