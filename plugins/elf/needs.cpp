#include "plugins/elf/needs.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

#include "core/system/memory.hpp"

namespace ironpickle::internal {
namespace {

/// The contents of a note of ours. A later release may add to its end.
struct FileNeeds {
  InstructionSets sets;
  std::uint8_t python, oldest_stable, is_free_threaded, unused;
  std::uint32_t flags;
};
constexpr std::uint32_t needs_note = 2;
constexpr std::uint32_t surely_runs = 1;

std::vector<FileNeeds> files_of(const ElfFile& library) {
  std::vector<FileNeeds> files;
  for (const std::string_view note : library.notes("ironpickle", needs_note)) {
    if (note.size() >= sizeof(FileNeeds))
      std::memcpy(&files.emplace_back(), note.data(), sizeof(FileNeeds));
  }
  return files;
}

/// From GNU_PROPERTY_X86_ISA_1_NEEDED, which has a bit for each level. Older headers lack the
/// names.
unsigned x86_level_of(const ElfFile& library) {
  constexpr std::uint32_t properties_note = 5;
  constexpr std::uint32_t levels_needed = 0xC0008002;
  struct Property {
    std::uint32_t type, size, value;
  } property{};
  std::string_view rest = library.note("GNU", properties_note).value_or("");
  while (rest.size() >= sizeof(property)) {
    std::memcpy(&property, rest.data(), sizeof(property));
    if (property.type == levels_needed)
      return static_cast<unsigned>(std::bit_width(property.value & 0xFU));
    rest.remove_prefix(std::min(rest.size(), 8 + round_up(std::size_t{property.size}, 8)));
  }
  return 0;
}

/// "libpython3.14t.so.1.0" gives 3.14t, and any other name no version.
PythonAbi python_named(std::string_view link) {
  constexpr std::string_view start = "libpython3.";
  PythonAbi python;
  if (!link.starts_with(start)) return python;
  link.remove_prefix(start.size());
  std::from_chars(link.data(), link.data() + link.size(), python.version);
  python.is_free_threaded = link.find("t.so") != std::string_view::npos;
  return python;
}

}  // namespace

std::string PythonAbi::text() const {
  return "Python 3." + std::to_string(version) + (is_free_threaded ? "t" : "") +
         (is_stable ? " or later" : "");
}

bool PythonAbi::runs_on(const PythonAbi& interpreter) const {
  if (!is_stable)
    return version == interpreter.version && is_free_threaded == interpreter.is_free_threaded;
  return version <= interpreter.version && (is_free_threaded || !interpreter.is_free_threaded);
}

InstructionSets sets_needed_by(const ElfFile& library) {
  const std::vector<FileNeeds> files = files_of(library);
  InstructionSets of_all = files.empty() ? 0 : ~InstructionSets{0};
  InstructionSets sure =
      library.machine() == EM_X86_64 ? sets_of_x86_level(x86_level_of(library)) : 0;
  for (const FileNeeds& file : files) {
    of_all &= file.sets;
    if ((file.flags & surely_runs) != 0) sure |= file.sets;
  }
  return of_all | sure;
}

std::vector<PythonAbi> pythons_needed_by(const ElfFile& library) {
  std::vector<PythonAbi> pythons;
  for (const FileNeeds& file : files_of(library)) {
    if (file.python == 0) continue;
    const bool is_stable = file.oldest_stable != 0;
    pythons.push_back({is_stable ? std::min(file.oldest_stable, file.python) : file.python,
                       file.is_free_threaded != 0, is_stable});
  }
  const auto is_pythons = [](std::string_view name) {
    return name.starts_with("Py") || name.starts_with("_Py");
  };
  if (!pythons.empty() && std::ranges::none_of(symbols_needed_by(library), is_pythons))
    pythons.clear();
  for (const std::string_view link : library.strings(DT_NEEDED)) {
    if (const PythonAbi linked = python_named(link); linked.version != 0) pythons.push_back(linked);
  }
  return pythons;
}

std::vector<std::string_view> symbols_needed_by(const ElfFile& library) {
  std::vector<std::string_view> names;
  for (const auto& [offset, symbol] : library.symbols()) {
    if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL)
      names.push_back(library.string_at(symbol.st_name));
  }
  return names;
}

}  // namespace ironpickle::internal
