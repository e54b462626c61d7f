// What a load may run, and how much it may use.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "ironpickle/messages/options.hpp"
#include "ironpickle/reflect/visibility.hpp"

namespace ironpickle {

/// The carried code that may run. Code that runs is not sandboxed.
///
/// Types that are linked in, or that this process loaded with `load_plugin`, need no trust.
class IRONPICKLE_API Trust {
 public:
  /// Trusts nothing.
  Trust() = default;
  /// Trusts the plugins and files that have these digests, and the files that these keys have
  /// signed. With a key among them, nothing but such files loads, even if it has no code.
  ///
  /// Each is "blake2b:" or "ed25519:", and 64 hex digits. Case, blanks, quotes and a byte-order
  /// mark do not count. Throws Error for any other string.
  explicit Trust(std::vector<std::string> digests);
  /// The same, so that options can say `{.trust = {digest}}`.
  Trust(std::initializer_list<std::string> digests) : Trust(std::vector(digests)) {}

  /// Trusts all code.
  static Trust all();

  /// Whether this digest or public key is trusted.
  bool allows(std::string_view digest) const;
  /// Whether it trusts nothing.
  bool empty() const { return !all_ && digests_.empty(); }

  /// For the library's own use.
  const std::vector<std::string>& entries() const { return digests_; }

 private:
  std::vector<std::string> digests_;
  bool all_ = false;
};

/// What a load may run, and how much it may use. Reaching a limit is a LoadError that names it.
struct LoadOptions {
  /// Tells the library which options the caller was compiled with. Leave it as it is.
  std::uint32_t record_size = sizeof(LoadOptions);

  /// The carried code that may run. By default, none.
  Trust trust{};
  /// Loads a carried plugin's objects into the plugin of that name that `load_plugin` last loaded,
  /// through schema evolution. The carried build does not run.
  bool prefer_local_plugins = false;

  /// How deeply objects and containers may nest.
  std::uint64_t max_depth = 16'000'000;
  /// How many objects may be made for pointers.
  std::uint64_t max_objects = 1'000'000'000;
  /// How many bytes objects, containers and stack may take. Zero: 64 MiB + 1024 × the message.
  /// Any other value also bounds the size of a message that is read from a stream.
  std::uint64_t max_memory = 0;

  /// For a file: maps its tensors, and does not copy them. The file must then not change.
  alignas(8) bool mmap = false;
};
IRONPICKLE_DETAIL_LOCAL_MEMBERS("11LoadOptions");

}  // namespace ironpickle
