// A library with the private libraries that it needs, as one string of bytes with one digest.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ironpickle::internal {

inline constexpr std::ptrdiff_t most_builds = 64;

/// A view of a package's bytes.
struct Package {
  struct Library {
    /// The name by which others link it. The main library has none: its file's name is not in the
    /// digest.
    std::string_view name;
    std::string_view bytes;
    /// Where the dynamic loader would look for this build, if it is for some CPUs only:
    /// "glibc-hwcaps/x86-64-v3". Other rows may have the same name.
    std::string_view subfolder{};
    /// The `share` option has named it.
    bool shared = false;
  };
  struct Dependency {
    std::string_view name;
    std::string_view digest;
  };

  /// The plugins that it links.
  std::vector<Dependency> dependencies;
  /// The main library is the first. One that is linked by several names has a row for each. A
  /// further row with no name begins another build, which has its own private libraries.
  std::vector<Library> libraries;

  /// Throws CorruptError.
  static Package parse(std::string_view bytes);
  std::string encode() const;
  /// Each as a package of its own.
  std::vector<Package> builds() const;
};

/// A name such as "$ORIGIN/libx.so" can mean another file for each library that links it. The first
/// file has that name in the package, and each other one has this, where `user` links it.
std::string name_for_user(std::string_view name, std::string_view user);
/// The name as it is in DT_NEEDED.
std::string_view linked_name(std::string_view name);

/// What a message holds for a plugin that is sent by reference: the arguments with which the
/// receiver packs its own copy, whose digest must then match.
struct PackageReference {
  std::string path;
  std::vector<std::string> carry;
  std::vector<std::string> leave;
  std::vector<std::string> share{};
  /// The paths of the other builds, from the folder of the first.
  std::vector<std::string> builds{};

  static bool is_one(std::string_view bytes);
  static PackageReference parse(std::string_view bytes);
  std::string encode() const;
};

/// "blake2b:" and the 256-bit hash in hex.
std::string digest_of(std::string_view bytes);

}  // namespace ironpickle::internal
