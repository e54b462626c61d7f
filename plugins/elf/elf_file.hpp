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

/// The header of the library that this code is in.
const Elf64_Ehdr& own_elf_header();
/// Whether a file with this header was built for that architecture, by ELF's number for it.
bool is_for(const Elf64_Ehdr& header, unsigned machine);
std::string architecture_name(unsigned machine);

class ElfFile {
 public:
  /// Checks the structure that the dynamic loader follows without checking it. Throws CorruptError
  /// or IncompatibleError, with `label` for the file. The bytes must outlive this. They may be for
  /// another 64-bit, little-endian architecture.
  ElfFile(std::string_view bytes, std::string label);

  std::string_view bytes() const { return bytes_; }
  const std::string& label() const { return label_; }
  unsigned machine() const { return read<Elf64_Ehdr>(0).e_machine; }
  bool is_for_us() const { return machine() == own_elf_header().e_machine; }
  const std::vector<Elf64_Phdr>& segments() const { return segments_; }
  const std::vector<Placed<Elf64_Dyn>>& dynamic() const { return dynamic_; }
  std::string_view string_table() const { return strings_; }

  std::string_view string_at(std::uint64_t offset) const;
  /// The strings of every dynamic entry with this tag, such as DT_NEEDED.
  std::vector<std::string_view> strings(std::int64_t tag) const;
  /// The string of the entry that counts, such as DT_SONAME's. Empty if there is none.
  std::string_view string(std::int64_t tag) const;
  /// DT_RUNPATH if it has one, and otherwise DT_RPATH.
  std::int64_t run_path_tag() const { return string(DT_RUNPATH).empty() ? DT_RPATH : DT_RUNPATH; }
  /// Whether its thread-local variables take from the small space that every thread reserves.
  bool has_static_tls() const;
  bool calls_dlopen() const;
  std::vector<std::string_view> notes(std::string_view owner, std::uint32_t type) const;
  /// The first of those.
  std::optional<std::string_view> note(std::string_view owner, std::uint32_t type) const;
  /// Empty if there is none. A library loads without its table of sections, so no damage throws.
  std::string_view section(std::string_view name) const;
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
  /// Returns the number of symbols up to the last that they use.
  std::size_t check_relocations(std::int64_t address_tag, std::int64_t size_tag);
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
  bool has_thread_offsets_ = false;
};

}  // namespace ironpickle::internal
