#include "plugins/copies.hpp"

#include <algorithm>

#include "plugins/manifest.hpp"
#include "plugins/search.hpp"
#include "plugins/sharing.hpp"
#include "reflect/image.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

Edits links_to_outside(const Member& member, const Links& inherited, const Origins& origins) {
  Edits edits;
  for (const std::string_view needed : member.file.strings(DT_NEEDED)) {
    const std::string name(needed);
    if (member.links.contains(needed)) continue;
    if (const auto link = find_link(inherited, needed, member); link != inherited.end()) {
      edits.carried[name] = link->second;
    } else if (const auto left = find_link(origins.staying, needed, member);
               left != origins.staying.end()) {
      edits.others[name] = left->second;
    } else if (is_own_library(needed) && !is_loaded(name)) {
      edits.others[name] = image_path(&own_elf_header());  // A wheel has renamed it.
    } else if (name.find("$ORIGIN") != std::string::npos ||
               name.find("${ORIGIN}") != std::string::npos) {
      edits.others[name] = std::filesystem::path(name).filename();
    }
  }
  return edits;
}

void append_links(std::string& text, const Links& links) {
  append_varint(text, links.size());
  for (const auto& [name, path] : links) {
    append_counted(text, name);
    append_counted(text, path);
  }
}

void identify_shared(const Linkage& linkage, const std::vector<bool>& shared,
                     std::vector<Copy>& copies) {
  std::vector<std::string> digests(copies.size());
  for (std::size_t i = 0; i != copies.size(); ++i) {
    if (shared[i]) digests[i] = digest_of(linkage.members()[i].file.bytes());
  }
  for (std::size_t i = 0; i != copies.size(); ++i) {
    if (!shared[i]) continue;
    std::string text;
    for (const std::size_t reached : linkage.reached_from(i)) {
      text += digests[reached];
      append_links(text, copies[reached].edits.carried);
      for (const auto& [name, linked] : linkage.members()[reached].links) {
        append_counted(text, name);
        text += digests[linked];
      }
    }
    copies[i].identity = digest_of(text);
  }
}

}  // namespace

std::vector<Copy> plan_copies(const Linkage& linkage, PackageKind kind, const Links& inherited,
                              const Origins& origins) {
  const std::vector<Member>& members = linkage.members();
  const std::vector<bool> shared = shared_members(linkage, kind);
  const bool is_local = !origins.folders.empty();
  LibrarySearch search;
  std::vector<Copy> copies;
  bool opens_modules = false;
  for (std::size_t i = 0; i != members.size(); ++i) {
    const ElfFile& file = members[i].file;
    Edits edits = links_to_outside(members[i], inherited, origins);
    // With no use for this machine's folders, a shared library is one file wherever it came from.
    const bool keeps_origin =
        is_local && (!shared[i] || !edits.others.empty() || file.calls_dlopen());
    edits.run_path =
        search.run_path_of_copy(file, keeps_origin ? origins.folders[members[i].row] : "");
    opens_modules |= is_local && !shared[i] && !edits.run_path.empty() && file.calls_dlopen();
    copies.push_back({std::move(edits)});
  }
  // A module that the plugin opens by its run path may link the plugin's libraries by their names.
  // It must get the copies that are running, and not load the original files beside them.
  for (std::size_t i = 0; i != members.size(); ++i) {
    if (!opens_modules && !must_be_alone(members[i])) continue;
    const std::string_view soname = members[i].file.string(DT_SONAME);
    copies[i].edits.soname = soname.empty() ? linked_name(members[i].name) : soname;
  }
  identify_shared(linkage, shared, copies);
  return copies;
}

void name_in_cache(const Linkage& linkage, const std::string& digest,
                   const std::filesystem::path& folder, std::vector<Copy>& copies) {
  for (const bool shared : {true, false}) {
    const std::vector<Copy> before = copies;
    for (std::size_t i = 0; i != copies.size(); ++i) {
      if (!copies[i].path.empty() || copies[i].identity.empty() == shared) continue;
      std::string text = shared ? copies[i].identity : digest;
      append_counted(text, folder.native());
      for (const std::size_t reached : linkage.reached_from(shared ? i : 0)) {
        const Copy& copy = before[reached];
        append_counted(text, copy.path);
        if (!copy.path.empty()) continue;
        append_varint(text, shared ? 0 : linkage.members()[reached].row);
        append_links(text, copy.edits.carried);
        append_links(text, copy.edits.others);
        append_counted(text, copy.edits.run_path);
        append_counted(text, copy.edits.soname);
      }
      copies[i].path = folder / (digest_of(text).substr(8, 40) + "-" +
                                 (shared ? "shared" : std::to_string(i)) + ".so");
    }
  }
}

std::string bytes_of_copy(const Linkage& linkage, const std::vector<Copy>& copies,
                          std::size_t member) {
  Edits edits = copies[member].edits;
  for (const auto& [name, linked] : linkage.members()[member].links)
    edits.carried.emplace(name, copies[linked].path);
  return isolate(linkage.members()[member].file, edits);
}

}  // namespace ironpickle::internal
