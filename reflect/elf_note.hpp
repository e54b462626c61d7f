// Finds a note in an ELF note segment, which may be hostile.
#pragma once

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace ironpickle::internal {

/// The contents of the next note that has this owner and type. `notes` is left at the one after it.
inline std::optional<std::string_view> take_note(std::string_view& notes, std::size_t alignment,
                                                 std::string_view owner, std::uint32_t type) {
  const auto padded = [unit = alignment == 8 ? 8U : 4U](std::size_t size) {
    return (size + unit - 1) / unit * unit;
  };
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    Elf64_Nhdr header;
    std::memcpy(&header, notes.data(), sizeof(header));
    const std::size_t start = padded(sizeof(header) + header.n_namesz);
    if (start + header.n_descsz > notes.size()) break;
    const std::string_view note = notes;
    notes.remove_prefix(std::min(notes.size(), padded(start + header.n_descsz)));
    if (header.n_type == type && header.n_namesz == owner.size() + 1 &&
        note.substr(sizeof(header)).starts_with(owner)) {
      return note.substr(start, header.n_descsz);
    }
  }
  return std::nullopt;
}

/// The first such note.
inline std::optional<std::string_view> find_note(std::string_view notes, std::size_t alignment,
                                                 std::string_view owner, std::uint32_t type) {
  return take_note(notes, alignment, owner, type);
}

}  // namespace ironpickle::internal
