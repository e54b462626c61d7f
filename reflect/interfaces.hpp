// Finds the interfaces that have changed since a plugin was built.
//
// A plugin and its host each compile the interface's header, and each takes the other to have the
// same vtable and fields. So a plugin is refused if it *uses* a class that the host, or a plugin
// that it links, has in another form. It uses the bases of its own classes, which are those that
// nobody else declares, and the interfaces that their fields and functions mention. A class that
// merely came with a header does not count. If an object of it crosses after all, `same_type` stops
// it.
//
// There are two checks. The first reads the layouts in the plugin's files, before any code runs.
// The second follows the static initialisers, which make no declared object but register the
// records. It adds what only those tell: the offsets of bases, the uses by classes that have no
// vtable, and all that is known of a plugin that was built against 0.1.0, which has no layouts.
#pragma once

#include "reflect/layout/class_layouts.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::internal {

/// What has changed between two records of a declared class, as a clause. Empty if nothing that
/// matters has. The answer is kept, so that casts can ask.
const std::string& interface_change(const TypeEntry& before, const TypeEntry& now);

/// False if they are declared classes with vtables, and there is such a change.
inline bool have_one_vtable(const TypeEntry& first, const TypeEntry& second) {
  const auto has_vtable = [](const abi::TypeRecord& record) {
    return record.kind == abi::Kind::structure && record.has(abi::flag::polymorphic) &&
           !record.has(abi::flag::builtin);
  };
  return !has_vtable(*first.record) || !has_vtable(*second.record) ||
         interface_change(first, second).empty();
}

/// The first check, of one of the module's libraries. Throws IncompatibleError.
void check_interfaces(const Module& module, const ClassLayouts& library);
/// The second.
void check_interfaces(const Module& module);

}  // namespace ironpickle::internal
