// The libraries of a package as this process will link them.
//
// A package has a row for each name that is linked, and for each CPU that a library was built for.
// The process loads fewer: one build for its CPU, and one copy of a library that has several names.
// Each library that it does load is a *member*.
#pragma once

#include <cstdint>
#include <filesystem>

#include "plugins/elf/elf_rewrite.hpp"
#include "plugins/package.hpp"

namespace ironpickle::internal {

/// Whether the main library is a plugin. A foreign one, such as an extension module, has no
/// manifest, and any types that it declares count as the host's.
enum class PackageKind : std::uint8_t { plugin, foreign };

/// What the packer saw on this machine. None of it travels, so it is empty on a receiver.
struct Origins {
  /// The meaning of `$ORIGIN` for each row of the package.
  std::vector<std::filesystem::path> folders;
  /// Where a run path led to a library that stays behind.
  Links staying;
};

struct Member {
  /// The first of its rows in the package.
  std::size_t row;
  std::string_view name;
  ElfFile file;
  /// The `share` option has named it.
  bool chosen = false;
  /// From each name that it links to that member. Other names are not the package's.
  std::map<std::string_view, std::size_t> links{};
};

/// The entry of a table of a package's names for what `user` links as `name`, or its end.
template <class Table>
auto find_link(const Table& table, std::string_view name, const Member& user) {
  const auto own = table.find(name_for_user(name, user.name));
  return own != table.end() ? own : table.find(name);
}

class Linkage {
 public:
  /// The package's bytes must outlive this. Throws IncompatibleError if a library has no build for
  /// this CPU.
  Linkage(const Package& package, const std::string& label);

  /// The main library is the first.
  const std::vector<Member>& members() const { return members_; }
  const std::map<std::string_view, std::size_t, std::less<>>& names() const { return names_; }
  /// This member, and then all those that it links, directly or not.
  std::vector<std::size_t> reached_from(std::size_t member) const;

 private:
  std::vector<Member> members_;
  std::map<std::string_view, std::size_t, std::less<>> names_;
};

/// For an error: the library, as part of the package that `label` names.
std::string label_of(const Package::Library& library, const std::string& label);

}  // namespace ironpickle::internal
