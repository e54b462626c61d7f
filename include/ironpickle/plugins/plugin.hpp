// Plugins: shared libraries whose types, and whose code, travel with their objects.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ironpickle/messages/options.hpp"
#include "ironpickle/reflect/build_flags.hpp"
#include "ironpickle/reflect/needs.hpp"
#include "ironpickle/reflect/type.hpp"

/// Names a plugin. It stands once in the library, at global scope.
///
/// The manifest is an ELF note, so it survives stripping, and is read without running any code.
#define IRONPICKLE_PLUGIN(name)                                                                   \
  IRONPICKLE_DETAIL_NEEDS(ironpickle_needs, true, IRONPICKLE_DETAIL_SETS);                        \
  IRONPICKLE_DETAIL_NOTE alignas(4) static constexpr ::ironpickle::detail::Manifest<sizeof(name)> \
      ironpickle_manifest("" name)

// The sanitizer of clang++ would put padding around the note. That of g++ leaves it alone.
#if defined(__clang__)
#define IRONPICKLE_DETAIL_NOTE \
  [[gnu::section(".note.ironpickle"), gnu::used, clang::no_sanitize("address")]]
#else
#define IRONPICKLE_DETAIL_NOTE [[gnu::section(".note.ironpickle"), gnu::used]]
#endif

namespace ironpickle {

namespace internal {
struct Module;
}

namespace detail {

/// The bytes of the note, which docs/format.md describes.
template <std::size_t Size>
struct Manifest {
  // NOLINTNEXTLINE(*-avoid-c-arrays): a string literal is one.
  consteval explicit Manifest(const char (&text)[Size]) {
    for (std::size_t i = 0; i != Size; ++i) name[i] = text[i];
  }

  std::uint32_t owner_size = sizeof("ironpickle");
  std::uint32_t content_size = (2 * sizeof(std::uint32_t)) + Size;
  std::uint32_t note_type = 1;
  std::array<char, 12> owner{"ironpickle"};
  std::uint32_t abi_version = IRONPICKLE_ABI_VERSION;
  std::uint32_t standard_library = IRONPICKLE_DETAIL_STANDARD_LIBRARY;
  std::array<char, (Size + 3) / 4 * 4> name{};
};

}  // namespace detail

/// One build of a plugin. It is never unloaded, and is safe to use from any thread.
class IRONPICKLE_API Plugin {
 public:
  /// For the library's own use.
  explicit Plugin(const internal::Module& module) : module_(&module) {}

  /// The name that it gave to IRONPICKLE_PLUGIN.
  const std::string& name() const;
  /// "blake2b:…", of the library together with its private libraries. `Trust` takes it.
  const std::string& digest() const;
  /// The file names of the private libraries that travel with it.
  std::vector<std::string> libraries() const;

  /// The types that this build declares.
  std::vector<Type> types() const;
  /// This build's type of that name. Throws Error if it has none.
  Type type(std::string_view name) const;

  /// Makes an object of this build's type of that name, as `Type::create` does.
  template <class Base, class... Args>
  IRONPICKLE_LOCAL std::shared_ptr<Base> create(std::string_view name, Args&&... args) const {
    return type(name).create<Base>(std::forward<Args>(args)...);
  }

  bool operator==(const Plugin&) const = default;

  /// For the library's own use.
  const internal::Module& module() const { return *module_; }

 private:
  const internal::Module* module_;
};

/// Options for `load_plugin`.
struct PluginOptions {
  /// Tells the library which options the caller was compiled with. Leave it as it is.
  std::uint32_t record_size = sizeof(PluginOptions);

  /// If false, messages hold only the plugin's digest, and the receiver uses its own copy.
  bool by_value = true;
  /// Libraries that travel although they are the system's, by the names that the plugin links.
  std::vector<std::string> carry{};
  /// Libraries that stay behind although they are private. The receiver must have them.
  std::vector<std::string> leave{};
  /// Private libraries, such as a BLAS, that are loaded once for all the builds that have the same
  /// copy, here and on each receiver. Those builds then share the library's statics.
  alignas(8) std::vector<std::string> share{};
  /// Other builds of the same plugin, for other instruction sets or architectures. They all travel
  /// under one digest, and each process runs the best that it can.
  std::vector<std::filesystem::path> builds{};
};
IRONPICKLE_DETAIL_LOCAL_MEMBERS("13PluginOptions");

/// Loads a plugin from a private copy of the file, so the file may then be changed or removed.
///
/// Loading an identical build again gives the same plugin. Throws LoadError.
IRONPICKLE_API Plugin load_plugin(const std::filesystem::path& path,
                                  const PluginOptions& options = {});

}  // namespace ironpickle
