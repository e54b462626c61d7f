#include "plugins/compiler_flags.hpp"

#include <dlfcn.h>
#include <fcntl.h>

#include <algorithm>
#include <array>

#include "core/system/memory.hpp"
#include "core/system/target.hpp"
#include "ironpickle/reflect/build_flags.hpp"
#include "plugins/probe.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

std::string describe_standard_library(std::uint32_t number) {
  constexpr std::array names{"-stdlib=libc++", "plain libstdc++", "_GLIBCXX_USE_CXX11_ABI=0",
                             "_GLIBCXX_DEBUG"};
  return number < names.size() ? names[number] : "one that is not known here";
}

struct Sanitizer {
  /// As in libasan.so and __asan_init.
  std::string_view stem;
  std::string_view flag;
};

/// UBSan is not among them: its runtime can be loaded at any time.
constexpr std::array sanitizers{Sanitizer{"asan", "address"}, Sanitizer{"hwasan", "hwaddress"},
                                Sanitizer{"tsan", "thread"}, Sanitizer{"msan", "memory"},
                                Sanitizer{"lsan", "leak"}};

/// The name by which the library links the sanitizer's runtime, or an empty one.
std::string linked_runtime(const ElfFile& library, const std::string& stem) {
  for (const std::string_view needed : library.strings(DT_NEEDED)) {
    const std::string file = std::filesystem::path(needed).filename();
    if (file.starts_with("lib" + stem + ".so") || file.starts_with("libclang_rt." + stem))
      return std::string(needed);
  }
  return "";
}

/// A weak reference is how ordinary code asks whether a sanitizer is there.
bool requires_symbol(const ElfFile& library, const std::string& name) {
  if (library.string_table().find('\0' + name + '\0') == std::string_view::npos) return false;
  return std::ranges::none_of(library.symbols(), [&](const Placed<Elf64_Sym>& symbol) {
    return ELF64_ST_BIND(symbol.value.st_info) == STB_WEAK &&
           library.string_at(symbol.value.st_name) == name;
  });
}

void check_sanitizer(const ElfFile& library, const Sanitizer& sanitizer) {
  const std::string stem(sanitizer.stem);
  const std::string entry = "__" + stem + "_init";
  const bool is_running = dlsym(RTLD_DEFAULT, entry.c_str()) != nullptr;
  const std::string runtime = linked_runtime(library, stem);
  if (runtime.empty() ? is_running || !requires_symbol(library, entry) : is_loaded(runtime)) return;
  std::string message = library.label() + " was built with -fsanitize=";
  message += sanitizer.flag;
  message += is_running ? ", and this process has another runtime of that sanitizer"
                        : ", and this process was not started with that sanitizer";
  message += ". Build it without that flag, or build the program with the same flag and compiler";
  if (!runtime.empty() && !is_running)
    message += ", or start the program with " + quote(runtime) + " in LD_PRELOAD";
  throw IncompatibleError(message + ".");
}

}  // namespace

void check_standard_library(const ElfFile& library, std::uint32_t standard_library) {
  if (standard_library == IRONPICKLE_DETAIL_STANDARD_LIBRARY) return;
  throw IncompatibleError(library.label() + " was built for another C++ standard library: " +
                          describe_standard_library(standard_library) +
                          ", where this ironpickle has " +
                          describe_standard_library(IRONPICKLE_DETAIL_STANDARD_LIBRARY) +
                          ". Build the plugin with ironpickle's setting, or the reverse.");
}

void check_sanitizers(const ElfFile& library) {
  for (const Sanitizer& sanitizer : sanitizers) check_sanitizer(library, sanitizer);
}

void check_sanitizers(const std::filesystem::path& file) {
  // Such a library is often too large to read whole.
  const Descriptor opened = open_file(file, O_RDONLY);
  struct stat status{};
  if (!opened || fstat(opened.get(), &status) != 0) return;
  const auto mapped = Mapping::of_file(opened.get(), 0, static_cast<std::size_t>(status.st_size));
  if (!mapped) return;
  std::optional<ElfFile> library;
  try {
    library.emplace(as_text({mapped->data(), mapped->size()}), file.string());
  } catch (const LoadError&) {
    return;
  }
  check_sanitizers(*library);
}

}  // namespace ironpickle::internal
