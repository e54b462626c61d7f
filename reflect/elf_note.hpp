// Finds a note in an ELF note segment, which may be hostile.
#pragma once

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace ironpickle::internal {

/// The contents of the first note that has this owner and type.
inline std::optional<std::string_view> find_note(std::string_view notes, std::size_t alignment,
                                                 std::string_view owner, std::uint32_t type) {
  const auto padded = [unit = alignment == 8 ? 8U : 4U](std::size_t size) {
    return (size + unit - 1) / unit * unit;
  };
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    Elf64_Nhdr header;
    std::memcpy(&header, notes.data(), sizeof(header));
    const std::size_t start = padded(sizeof(header) + header.n_namesz);
    if (start + header.n_descsz > notes.size()) break;
    if (header.n_type == type && header.n_namesz == owner.size() + 1 &&
        notes.substr(sizeof(header)).starts_with(owner)) {
      return notes.substr(start, header.n_descsz);
    }
    notes.remove_prefix(std::min(notes.size(), padded(start + header.n_descsz)));
  }
  return std::nullopt;
}

}  // namespace ironpickle::internal
