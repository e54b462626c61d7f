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

NewBuilds::NewBuilds(std::span<const Module* const> builds) : given_(builds.begin(), builds.end()) {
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
    if (const Module* owner = owner_of(type)) {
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
  std::string names;
  for (const Module* build : given_) names += (names.empty() ? "" : " and ") + quote(build->name);
  return "cannot move to the new build of " + names;
}

}  // namespace ironpickle::internal
