// For a reload: which types are outdated by some new builds of plugins, and what takes their place.
//
// Builds with one name are builds of one plugin. A new build brings along the builds that it links.
// A type is outdated if it belongs to any other build of those plugins, or to a plugin that links
// such a build. A class that the host declares too, through a shared header, is the host's.
//
// A notebook goes by types, and not by plugins, since a cell may replace some of another's classes
// and leave the rest. There a cell's type is outdated if a later one of the new builds declares its
// name. A type that none declares any more stays as it is.
#pragma once

#include <span>
#include <unordered_map>

#include "reflect/registry.hpp"

namespace ironpickle::internal {

struct Cells {
  /// Every build that is a cell's. Empty outside a notebook.
  std::vector<const Module*> all;
  /// The new builds with a class that uses a type which has been replaced since.
  std::vector<const Module*> stale;
};

class NewBuilds {
 public:
  /// Throws Error if two of them are builds of one plugin. A notebook's come oldest first.
  NewBuilds(std::span<const Module* const> builds, Cells cells);

  /// The build that serves this one's plugin from now on, which may be the same.
  const Module& current(const Module& module) const;

  /// Also true of a container of outdated types, or a pointer to one.
  bool outdate(const abi::TypeRecord& record);

  /// The new build in which to look for an outdated type. Throws SchemaError if its plugin has
  /// none.
  const Module& home_for(const TypeEntry& type) const;
  /// What takes the place of an outdated type. Null if the new build has nothing.
  const TypeEntry* successor_of(const TypeEntry& type) const;

  /// Throws SchemaError if the types that `outdate` has seen suggest that a build is misnamed.
  void require_same_names() const;

  /// Starts an error: "cannot move to the new build of 'name'".
  std::string failure() const;

 private:
  bool is_outdated(const Module& module) const;
  /// In a notebook: the build that now has this type, which may be its owner.
  const Module& cell_for(const TypeEntry& type, const Module& owner) const;
  bool is_stale(const Module& cell) const;
  void note(const TypeEntry& type, const Module& owner);

  std::vector<const Module*> given_;
  Cells cells_;
  std::map<std::string_view, const Module*> by_name_;
  std::unordered_map<const abi::TypeRecord*, bool> known_;
  bool has_met_plugin_ = false;
  /// A type of some other plugin, and the new build that has a type of its name.
  std::pair<const TypeEntry*, const Module*> namesake_{};
};

}  // namespace ironpickle::internal
