#include "plugins/sharing.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <unordered_set>

#include "core/system/file.hpp"
#include "plugins/manifest.hpp"
#include "plugins/probe.hpp"

namespace ironpickle::internal {
namespace {

std::string soname_of(const Member& member) {
  const std::string_view soname = member.file.string(DT_SONAME);
  return std::string(soname.empty() ? linked_name(member.name) : soname);
}

/// It matches "libgomp.so.1", and "libgomp-a34b3233.so.1" from a wheel.
bool has_stem(const Member& member, std::initializer_list<std::string_view> stems) {
  const std::string name = without_wheel_hash(soname_of(member));
  return std::ranges::count(stems, name.substr(0, name.find('.'))) != 0;
}

bool holds_threads_or_static_tls(const Member& member) {
  return member.file.has_static_tls() || must_be_alone(member) ||
         has_stem(member, {"libgomp", "libnvomp", "libtbb", "libtbbmalloc"});
}

/// Calls `visit(name, symbol)` for each symbol through which libraries can share code or state.
/// Type information, vtables and the standard library's templates are the same wherever they are.
template <class Visit>
void for_each_linked_symbol(const ElfFile& library, Visit visit) {
  for (const auto& [offset, symbol] : library.symbols()) {
    const std::string_view name = library.string_at(symbol.st_name);
    const bool is_linkers = symbol.st_shndx == SHN_ABS || name == "_init" || name == "_fini" ||
                            name == "_end" || name == "_edata" || name.starts_with("__bss_");
    const bool is_same_everywhere = std::ranges::any_of(
        std::initializer_list<const char*>{"_ZT", "_ZSt", "_ZNSt", "_ZNKSt", "_ZZNSt", "_ZGVZNSt",
                                           "_ZNSa", "_ZN9__gnu_cxx", "_ZNK9__gnu_cxx"},
        [&](const char* prefix) { return name.starts_with(prefix); });
    if (ELF64_ST_BIND(symbol.st_info) != STB_LOCAL && !is_linkers && !is_same_everywhere)
      visit(name, symbol);
  }
}

/// Why these members, the first and all that it links, cannot serve another build. Empty if they
/// can. `wanted` marks the members that are to be shared too.
std::string tie_to_build(const Linkage& linkage, const std::vector<std::size_t>& group,
                         const std::vector<bool>& wanted) {
  const std::vector<Member>& members = linkage.members();
  std::unordered_set<std::string_view> defined;
  std::unordered_set<std::string_view> used;
  for (const std::size_t index : group) {
    if (index == 0) return "it links the plugin";
    if (std::ranges::any_of(members[index].file.strings(DT_NEEDED), is_own_library))
      return "it links ironpickle, so its types belong to one build";
    for_each_linked_symbol(members[index].file, [&](auto name, const Elf64_Sym& symbol) {
      (symbol.st_shndx == SHN_UNDEF ? used : defined).insert(name);
    });
  }
  std::string tie;
  for (std::size_t other = 0; other != members.size() && tie.empty(); ++other) {
    if (std::ranges::count(group, other) != 0) continue;
    for_each_linked_symbol(members[other].file, [&](auto name, const Elf64_Sym& symbol) {
      const bool is_inline_function =
          ELF64_ST_BIND(symbol.st_info) == STB_WEAK && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC;
      if (symbol.st_shndx != SHN_UNDEF &&
          (defined.contains(name) ? !wanted[other] && !is_inline_function : used.contains(name))) {
        tie = "it would use the " + quote(name) + " of " +
              (other == 0 ? "the plugin" : quote(linked_name(members[other].name))) +
              ", which each build has for itself";
      }
    });
  }
  return tie;
}

bool is_in_process(const Member& member) {
  const std::string name = soname_of(member);
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return false;
  const bool serves =
      must_be_alone(member) || try_read_file(running_file(name)) == member.file.bytes();
  if (!serves) dlclose(handle);  // Otherwise this handle keeps it loaded.
  return serves;
}

}  // namespace

std::vector<bool> shared_members(const Linkage& linkage, PackageKind kind) {
  const std::vector<Member>& members = linkage.members();
  std::vector<std::size_t> roots;
  std::vector<bool> wanted(members.size());
  for (std::size_t index = 1; index < members.size(); ++index) {
    const bool is_root = kind == PackageKind::foreign || members[index].chosen ||
                         holds_threads_or_static_tls(members[index]);
    if (!is_root) continue;
    roots.push_back(index);
    for (const std::size_t linked : linkage.reached_from(index)) wanted[linked] = linked != 0;
  }
  std::vector<bool> shared(members.size());
  for (const std::size_t root : roots) {
    const std::vector<std::size_t> group = linkage.reached_from(root);
    const std::string tie = tie_to_build(linkage, group, wanted);
    if (tie.empty()) {
      for (const std::size_t index : group) shared[index] = true;
    } else if (members[root].chosen) {
      throw LoadError(members[root].file.label() + " cannot be shared: " + tie +
                      ". Take it off the share list.");
    }
  }
  shared[0] = kind == PackageKind::foreign && std::ranges::count(shared, false) == 1;
  return shared;
}

bool must_be_alone(const Member& member) {
  return member.row != 0 && has_stem(member, {"libomp", "libomp5", "libiomp5"});
}

std::optional<std::string> name_in_process(const Linkage& linkage, std::size_t member) {
  const std::vector<Member>& members = linkage.members();
  const std::vector<std::size_t> group =
      must_be_alone(members[member]) ? std::vector{member} : linkage.reached_from(member);
  if (!std::ranges::all_of(group, [&](std::size_t index) { return is_in_process(members[index]); }))
    return std::nullopt;
  return soname_of(members[member]);
}

}  // namespace ironpickle::internal
