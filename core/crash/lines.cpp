#include "core/crash/lines.hpp"

#include <link.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <span>

namespace ironpickle::internal {
namespace {

/// The table of one library. They form a list that only grows, so a handler needs no lock.
struct CrashLines {
  std::string path;
  std::string table;
  const CrashLines* earlier;

  std::uint32_t word(std::size_t index) const {
    std::uint32_t value = 0;
    if (index < table.size() / sizeof(value))
      std::memcpy(&value, &table[index * sizeof(value)], sizeof(value));
    return value;
  }

  std::string_view text_at(std::uintptr_t address) const {
    const std::size_t rows = std::min<std::size_t>(word(0), table.size() / 8);
    std::size_t start = 0;
    for (std::size_t row = 0; row != rows && word(1 + (2 * row)) <= address; ++row)
      start = word(2 + (2 * row));
    return start != 0 && start < table.size() ? &table[start] : "";
  }
};
std::atomic<const CrashLines*> latest_lines = nullptr;

}  // namespace

void add_crash_lines(std::string_view table, const std::string& path) {
  if (table.empty()) return;
  auto* added = new CrashLines{path, std::string(table), latest_lines};
  while (!latest_lines.compare_exchange_weak(added->earlier, added)) {
  }
}

bool has_crash_lines() { return latest_lines.load(std::memory_order_relaxed) != nullptr; }

std::string_view lines_at(std::uintptr_t address) {
  std::pair<std::uintptr_t, std::string_view> search{address, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* context) {
        auto& [wanted, text] = *static_cast<decltype(search)*>(context);
        const std::uintptr_t inside = wanted - library->dlpi_addr;
        const auto holds_it = [&](const Elf64_Phdr& segment) {
          return segment.p_type == PT_LOAD && inside - segment.p_vaddr < segment.p_memsz;
        };
        if (std::ranges::none_of(std::span(library->dlpi_phdr, library->dlpi_phnum), holds_it))
          return 0;
        for (const CrashLines* one = latest_lines; one != nullptr; one = one->earlier) {
          if (one->path == library->dlpi_name) text = one->text_at(inside);
        }
        return 1;
      },
      &search);
  return search.second;
}

}  // namespace ironpickle::internal
