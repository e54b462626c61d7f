// The process's one table of types. Every function here is thread-safe.
//
// IRONPICKLE_TYPE registers a type from a static initialiser. The type goes into a scope: that of
// the plugin which this thread is loading, or else the host's, which has all that the program
// links. A name is unique only within a scope, so two builds of a plugin can both have
// "layers.Linear".
//
// The table answers two questions:
//
// - A save has a Layer*, and needs the object's real type. `find_dynamic` goes by the address of
//   the type_info, which differs between two builds although the names are equal.
// - A load has "layers.Linear", and the plugin that the message says it came from. `find_stored`
//   searches that plugin, then those that it links, and then the host.
//
// Nothing is ever removed, so pointers to entries and modules stay valid.
#pragma once

#include <atomic>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "reflect/type_entry.hpp"

namespace ironpickle::internal {

/// Ends the error for a type that is missing. A linker takes from a static library only the files
/// that something calls, and nothing calls a declaration.
inline constexpr const char* static_library_hint =
    " If its declaration is in a static library, link that with --whole-archive.";

/// The types that one plugin, or the host, has registered.
struct Scope {
  std::vector<const TypeEntry*> types;
  std::map<std::string, TypeEntry*, std::less<>> by_name;
  std::map<std::string, TypeEntry*, std::less<>> by_earlier_name;

  const TypeEntry* find(std::string_view name) const;
};

/// One build of a plugin. It is fixed once it is published, and lives as long as the process.
struct Module {
  std::string name;
  std::string digest;
  /// The plugins that it links, directly or not, each after those that it needs.
  std::vector<const Module*> dependencies;
  Scope scope;
  /// It is a cell, or the like, and so holds its source.
  bool has_source = false;
  /// Orders the plugins by when `load_plugin` last returned them, counting from 1. Zero if this one
  /// has only arrived in a message.
  mutable std::atomic<std::uint64_t> loaded_locally = 0;
};

/// While one exists, the types that this thread registers belong to the module.
class Registering {
 public:
  explicit Registering(Module& module);
  Registering(const Registering&) = delete;
  Registering& operator=(const Registering&) = delete;
  ~Registering();

 private:
  Module* outer_;
};

/// Grows whenever a type is registered.
std::uint64_t registrations();

/// Adds the module's types to `listed_types` and to searches by name.
void publish(const Module& module);
std::vector<const Module*> published_modules();

struct DynamicType {
  const TypeEntry* type = nullptr;
  bool extended = false;
};

/// The result's type is null if it is not registered.
DynamicType find_dynamic(const std::type_info& type);

/// The plugin whose library holds an address. Null for the host's.
const Module* module_at(const void* address);

/// Makes objects of the dynamic type `trampoline` count as extended objects of the record's class.
void register_trampoline(const abi::TypeRecord& record, const std::type_info& trampoline,
                         std::shared_ptr<void> (*make)());

/// The type that a stored name means: in the module, then in its dependencies, then in the host.
/// With no module: in the host, then in the plugins that `load_plugin` gave. Null if there is none.
///
/// If the module is not the build that saved a closure, the stored schema helps to tell overloads
/// apart.
const TypeEntry* find_stored(std::string_view name, const Module* module,
                             std::string_view schema = {});

inline bool is_closure_name(std::string_view name) { return name.starts_with("closure "); }
/// With the remedy. `in_plugin` says whether the closure was looked for in a build of its plugin.
std::string explain_missing_closure(std::string_view name, bool in_plugin);

/// When several modules declare a class through one header, each has an entry for it. This picks
/// the one that stands for them all: the host's, or else that of the plugin which the others link.
const TypeEntry& canonical(const TypeEntry& entry);

/// Whether users see it: it is declared, and is no helper of the library's.
bool is_listed(const TypeEntry& entry);

/// The host's types, then each plugin's, with the plugin that was loaded last at the end.
std::vector<const TypeEntry*> listed_types();

/// Throws SchemaError if two C++ types have the entry's name.
void require_unambiguous(const TypeEntry& entry);

}  // namespace ironpickle::internal
