#include "plugins/linkage.hpp"

#include <algorithm>

#include "plugins/probe.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

/// Of the rows that have one name, the one that the dynamic loader would take on this CPU.
std::size_t row_for_this_cpu(const Package& package, const std::vector<std::size_t>& rows,
                             const std::string& label) {
  std::vector<std::string> subfolders;
  for (const std::size_t row : rows) {
    if (!package.libraries[row].subfolder.empty())
      subfolders.emplace_back(package.libraries[row].subfolder);
  }
  const std::string preferred =
      subfolders.empty() ? "" : ask_preferred_subfolder(subfolders).value_or("");
  for (const std::size_t row : rows) {
    if (package.libraries[row].subfolder == preferred) return row;
  }
  throw IncompatibleError(label_of(package.libraries[rows[0]], label) + " was built for " +
                          quote(subfolders[0]) +
                          ", which this CPU or its glibc does not support. On the sender, put a "
                          "build for every CPU in the folder that holds glibc-hwcaps.");
}

}  // namespace

Linkage::Linkage(const Package& package, const std::string& label) {
  std::map<std::string_view, std::vector<std::size_t>, std::less<>> rows;
  for (std::size_t row = 1; row != package.libraries.size(); ++row)
    rows[package.libraries[row].name].push_back(row);

  const auto member_for = [&](std::size_t row) {
    const Package::Library& library = package.libraries[row];
    std::size_t index = 0;
    while (index != members_.size() && members_[index].file.bytes() != library.bytes) ++index;
    if (index == members_.size())
      members_.push_back({row, library.name, ElfFile(library.bytes, label_of(library, label))});
    members_[index].chosen |= library.shared;
    return index;
  };
  member_for(0);
  for (std::size_t next = 0; next != members_.size();) {  // It adds more as it goes.
    const std::size_t user = next++;
    for (const std::string_view needed : members_[user].file.strings(DT_NEEDED)) {
      const auto found = find_link(rows, needed, members_[user]);
      if (found == rows.end()) continue;
      if (!names_.contains(found->first))
        names_[found->first] = member_for(row_for_this_cpu(package, found->second, label));
      members_[user].links[needed] = names_[found->first];
    }
  }
}

std::vector<std::size_t> Linkage::reached_from(std::size_t member) const {
  std::vector<std::size_t> reached{member};
  for (std::size_t next = 0; next != reached.size(); ++next) {
    for (const auto& [name, linked] : members_[reached[next]].links) {
      if (std::ranges::count(reached, linked) == 0) reached.push_back(linked);
    }
  }
  return reached;
}

std::string label_of(const Package::Library& library, const std::string& label) {
  return library.name.empty() ? label
                              : quote(linked_name(library.name)) + ", which " + label + " links,";
}

}  // namespace ironpickle::internal
