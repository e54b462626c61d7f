#include "core/message/new_builds.hpp"

#include <algorithm>

#include "ironpickle/reflect/error.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

/// Null for the host.
const Module* owner_of(const TypeEntry& type) {
  const bool is_registered = type.module != nullptr || type.naming != abi::Naming::unlisted;
  return is_registered ? canonical(type).module : module_at(type.record);
}

}  // namespace

NewBuilds::NewBuilds(std::span<const Module* const> builds, Cells cells)
    : given_(builds.begin(), builds.end()), cells_(std::move(cells)) {
  if (!cells_.all.empty()) {
    for (const Module* build : builds) by_name_[build->name] = build;
    return;
  }
  const auto add = [&](const Module* module) {
    if (by_name_.emplace(module->name, module).first->second == module) return;
    throw Error("cannot move to two builds of the plugin " + quote(module->name) +
                " at once. Pass one, and link the other plugins to that one.");
  };
  for (const Module* build : builds) {
    add(build);
    std::ranges::for_each(build->dependencies, add);
  }
}

const Module& NewBuilds::current(const Module& module) const {
  const auto found = by_name_.find(module.name);
  return found != by_name_.end() ? *found->second : module;
}

bool NewBuilds::is_outdated(const Module& module) const {
  const auto is_replaced = [&](const Module* one) { return &current(*one) != one; };
  return is_replaced(&module) || std::ranges::any_of(module.dependencies, is_replaced);
}

const Module& NewBuilds::cell_for(const TypeEntry& type, const Module& owner) const {
  if (std::ranges::count(cells_.all, &owner) == 0) return owner;
  if (type.naming != abi::Naming::declared)
    return std::ranges::count(given_, &owner) != 0 ? owner : current(owner);
  const auto declares_it = [&](const Module* build) {
    const TypeEntry* found = build->scope.find(type.name);
    return found != nullptr && canonical(*found).module == build;
  };
  // Several cells may each have registered one instance of a template.
  const bool is_instance =
      type.record->declaration != nullptr && type.name != type.record->declaration->name;
  if (is_instance && std::ranges::count(given_, &owner) != 0 && !is_stale(owner)) return owner;
  const auto latest = std::find_if(given_.rbegin(), given_.rend(), declares_it);
  return latest != given_.rend() ? **latest : owner;
}

bool NewBuilds::is_stale(const Module& cell) const {
  return std::ranges::count(cells_.stale, &cell) != 0;
}

bool NewBuilds::outdate(const abi::TypeRecord& record) {
  using abi::Kind;
  if (const auto found = known_.find(&record); found != known_.end()) return found->second;
  bool answer = false;
  if (record.kind != Kind::structure && record.kind != Kind::cereal &&
      record.kind != Kind::enumeration) {
    answer = std::any_of(record.parts.begin(), record.parts.end(),
                         [&](abi::RecordOf part) { return outdate(part()); });
  } else if (!record.has(abi::flag::builtin)) {
    const TypeEntry& type = entry_of(record);
    const Module* owner = owner_of(type);
    if (owner != nullptr && !cells_.all.empty()) {
      answer = &cell_for(type, *owner) != owner || is_stale(*owner);
    } else if (owner != nullptr) {
      note(type, *owner);
      answer = is_outdated(*owner);
    }
  }
  return known_[&record] = answer;
}

void NewBuilds::note(const TypeEntry& type, const Module& owner) {
  for (const Module* build : given_) {
    has_met_plugin_ |= build->name == owner.name;
    const TypeEntry* theirs = is_listed(type) ? build->scope.find(type.name) : nullptr;
    if (theirs != nullptr && canonical(*theirs).module == build) namesake_ = {&type, build};
  }
}

void NewBuilds::require_same_names() const {
  const auto& [type, build] = namesake_;
  if (has_met_plugin_ || type == nullptr) return;
  throw SchemaError(failure() + ": the value has nothing of that plugin. Its " + quote(type->name) +
                    " is from the plugin " + quote(canonical(*type).module->name) +
                    ". If that is an earlier build, give the new one that name in "
                    "IRONPICKLE_PLUGIN.");
}

const Module& NewBuilds::home_for(const TypeEntry& type) const {
  const Module* owner = owner_of(type);
  const Module& old = owner != nullptr ? *owner : *given_.front();
  if (!cells_.all.empty()) {
    const Module& cell = cell_for(type, old);
    if (!is_stale(cell)) return cell;
    throw SchemaError(failure() + ": the cell that defines " + quote(type.label()) +
                      " uses a type that has been replaced since. Run its definitions again.");
  }
  const Module& home = current(old);
  if (!is_outdated(home)) return home;
  throw SchemaError(failure() + ": " + quote(type.label()) + " is from the plugin " +
                    quote(old.name) +
                    ", which links an earlier build. Build that plugin again, and pass it too.");
}

const TypeEntry* NewBuilds::successor_of(const TypeEntry& type) const {
  return find_stored(type.name, &home_for(type), type.schema_bytes());
}

std::string NewBuilds::failure() const {
  if (!cells_.all.empty()) return "cannot move to the new classes";
  std::string names;
  for (const Module* build : given_) names += (names.empty() ? "" : " and ") + quote(build->name);
  return "cannot move to the new build of " + names;
}

}  // namespace ironpickle::internal
