#include "reflect/registry.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <span>
#include <unordered_map>
#include <utility>

#include "ironpickle/reflect/error.hpp"
#include "reflect/image.hpp"
#include "reflect/interfaces.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

struct Registry {
  std::mutex mutex;
  Scope host;
  std::vector<const Module*> modules;
  std::unordered_map<const std::type_info*, DynamicType> by_type_info;
};

/// Never destroyed: other threads, and static destructors, may still be saving at exit.
Registry& registry() {
  static Registry* const instance = [] {
    const auto unlock = [] { registry().mutex.unlock(); };
    pthread_atfork([] { registry().mutex.lock(); }, unlock, unlock);
    return new Registry;
  }();
  return *instance;
}

thread_local Module* registering = nullptr;
std::atomic<std::uint64_t> registration_count = 0;

// A closure's name is "closure DESCRIPTION at BUILD+OFFSET", and only the last word identifies it.
// Two lambdas can have one description, and demanglers differ in how they spell it.
//
// That word means nothing in another build. There, the closure of a function is found by its
// description, which has the function's name. A lambda has only a number, which an edit may give to
// another lambda, so its closure never moves.

std::string_view key_of(std::string_view name) {
  return is_closure_name(name) ? name.substr(name.rfind(' ')) : name;
}

/// Whether a name or a description is that of `closure<&function>`, for a function with a name.
bool names_a_function(std::string_view text) {
  // How the demanglers spell the lambdas of g++ and clang++, and the mark of a shortened name.
  constexpr std::array<std::string_view, 5> unnamed{"{lambda", "'lambda", "$_", "{unnamed", "..."};
  const auto has = [&](std::string_view word) { return text.find(word) != text.npos; };
  return (has("::FunctionConstant<") || has("::MemberConstant<")) &&
         std::ranges::none_of(unnamed, has);
}

std::string_view without_place(std::string_view name) { return name.substr(0, name.rfind(' ')); }

std::string closure_name(const abi::TypeRecord& record) {
  constexpr std::size_t kept = 70;
  std::string code = demangle(*record.cpp_type);
  code = code.substr(0, code.rfind(", std::tuple<")).substr(code.find('<') + 1);
  if (code.size() > 2 * kept && !names_a_function(code)) {
    code.replace(kept, code.size() - (2 * kept), "...");
  }
  return "closure " + code + " at " + place_in_build(&record);
}

/// Among another build's types: the closure of the same function. Null unless there is just one.
const TypeEntry* closure_like(std::string_view name, std::string_view schema,
                              std::span<const TypeEntry* const> types) {
  if (!is_closure_name(name) || !names_a_function(name)) return nullptr;
  std::vector<const TypeEntry*> found;
  for (const TypeEntry* type : types) {
    if (without_place(type->name) == without_place(name)) found.push_back(type);
  }
  if (found.size() > 1)
    std::erase_if(found, [&](const TypeEntry* type) { return type->schema_bytes() != schema; });
  return found.size() == 1 ? found.front() : nullptr;
}

/// A host may open each build of a plugin with its own `dlopen`. They all register in its scope.
bool is_rebuild_of(const TypeEntry& earlier, const TypeEntry& later) {
  return later.plugin_image != nullptr && earlier.plugin_image != nullptr &&
         later.plugin_image != earlier.plugin_image && later.plugin_name == earlier.plugin_name;
}

void add_to(Scope& scope, TypeEntry& entry) {
  const auto [place, added] = scope.by_name.emplace(key_of(entry.name), &entry);
  if (added) {
    scope.types.push_back(&entry);
  } else if (is_rebuild_of(*place->second, entry)) {
    std::ranges::replace(scope.types, std::exchange(place->second, &entry), &entry);
  } else if (*place->second->record->cpp_type != *entry.record->cpp_type) {
    place->second->conflicted = entry.conflicted = true;
  }
  ++registration_count;
  if (entry.record->declaration == nullptr) return;
  // The name of a template's instance ends with its arguments, and so did its earlier ones.
  const std::size_t declared = std::string_view(entry.record->declaration->name).size();
  const std::string arguments = entry.name.substr(std::min(declared, entry.name.size()));
  for (const char* earlier : entry.record->declaration->earlier_names) {
    TypeEntry*& renamed = scope.by_earlier_name[earlier + arguments];
    if (renamed == nullptr || is_rebuild_of(*renamed, entry)) renamed = &entry;
  }
}

std::string registered_name(const abi::TypeRecord& record, abi::Naming naming, const char* name) {
  if (naming == abi::Naming::declared) return name;
  if (naming == abi::Naming::unlisted) return record.cpp_type->name();
  return closure_name(record);
}

/// For a type_info whose address is not registered. Every module that uses an inline class may have
/// its own copy of that, so this compares names, among the types that the copy's module can see.
DynamicType find_by_cpp_name(const std::type_info& type,
                             const std::vector<const TypeEntry*>& candidates) {
  const Module* home = module_at(&type);
  DynamicType found;
  for (const TypeEntry* entry : candidates) {
    if (*entry->record->cpp_type != type) continue;
    const bool visible =
        entry->module == nullptr || entry->module == home ||
        (home != nullptr &&
         std::count(home->dependencies.begin(), home->dependencies.end(), entry->module) != 0);
    if (visible) found.type = entry;
  }
  return found;
}

}  // namespace

const TypeEntry* Scope::find(std::string_view name) const {
  if (const auto found = by_name.find(key_of(name)); found != by_name.end()) return found->second;
  const auto renamed = by_earlier_name.find(name);
  return renamed != by_earlier_name.end() ? renamed->second : nullptr;
}

Registering::Registering(Module& module) : outer_(std::exchange(registering, &module)) {}

Registering::~Registering() { registering = outer_; }

std::uint64_t registrations() { return registration_count; }

void publish(const Module& module) {
  const std::lock_guard lock(registry().mutex);
  registry().modules.push_back(&module);
}

std::vector<const Module*> published_modules() {
  const std::lock_guard lock(registry().mutex);
  return registry().modules;
}

DynamicType find_dynamic(const std::type_info& type) {
  // Small messages in a row tend to ask about one type, and this spares them the lock.
  thread_local std::pair<const std::type_info*, DynamicType> last;
  if (last.first == &type) return last.second;
  Registry& all = registry();
  std::unique_lock lock(all.mutex);
  if (const auto found = all.by_type_info.find(&type); found != all.by_type_info.end())
    return (last = *found).second;

  std::vector<const TypeEntry*> candidates = all.host.types;
  for (const Module* module : all.modules) {
    candidates.insert(candidates.end(), module->scope.types.begin(), module->scope.types.end());
  }
  lock.unlock();  // The dynamic loader holds its own lock while it registers types.
  const DynamicType found = find_by_cpp_name(type, candidates);
  if (found.type == nullptr) return found;
  keep_loaded(&type);
  lock.lock();
  return all.by_type_info.emplace(&type, found).first->second;
}

const Module* module_at(const void* address) {
  const void* image = image_of(address);
  for (const Module* module : published_modules()) {
    for (const TypeEntry* entry : module->scope.types) {
      if (image_of(entry->record) == image) return module;
    }
  }
  return nullptr;
}

void register_trampoline(const abi::TypeRecord& record, const std::type_info& trampoline,
                         std::shared_ptr<void> (*make)()) {
  TypeEntry& entry = make_entry(record);
  // A load finds the class by name, and that may give another module's copy of the declaration.
  make_entry(*canonical(entry).record).make_trampoline = entry.make_trampoline = make;
  const std::lock_guard lock(registry().mutex);
  registry().by_type_info.insert_or_assign(&trampoline, DynamicType{&entry, true});
}

const TypeEntry* find_stored(std::string_view name, const Module* module, std::string_view schema) {
  if (module != nullptr) {
    if (const TypeEntry* own = module->scope.find(name)) return own;
    for (const Module* dependency : module->dependencies) {
      if (const TypeEntry* found = dependency->scope.find(name)) return found;
    }
    if (const TypeEntry* moved = closure_like(name, schema, module->scope.types)) return moved;
  }
  const std::lock_guard lock(registry().mutex);
  const TypeEntry* found = registry().host.find(name);
  if (found != nullptr || module != nullptr) return found;
  std::uint64_t latest = 0;
  for (const Module* local : registry().modules) {
    const TypeEntry* entry = local->loaded_locally > latest ? local->scope.find(name) : nullptr;
    if (entry == nullptr) continue;
    found = entry;
    latest = local->loaded_locally;
  }
  return found;
}

std::string explain_missing_closure(std::string_view name, bool in_plugin) {
  const std::string start = "the " + quote(name) + " belongs to another build";
  if (!in_plugin) {
    return start +
           ". Load it in the build that saved it, or define it in a plugin, which travels with it.";
  }
  if (!names_a_function(name)) {
    return start +
           ", and closures of lambdas cannot move. Replace or empty that Function first. One that "
           "is made with closure<&function> can move.";
  }
  return start +
         ", and cannot move: the new build makes no closure of that function, or several that look "
         "alike. Keep one closure<&function> of it there, or replace that Function first.";
}

const TypeEntry& canonical(const TypeEntry& entry) {
  const auto twin = [&](const TypeEntry* other) {
    return other != nullptr && *other->record->cpp_type == *entry.record->cpp_type &&
           other->record->size == entry.record->size &&
           other->layout_bytes() == entry.layout_bytes() && have_one_vtable(entry, *other);
  };
  if (entry.module != nullptr) {
    for (const Module* dependency : entry.module->dependencies) {
      if (const TypeEntry* found = dependency->scope.find(entry.name); twin(found))
        return canonical(*found);
    }
    if (const TypeEntry* first = entry.module->scope.find(entry.name);
        first != &entry && twin(first)) {
      return canonical(*first);
    }
  }
  std::unique_lock lock(registry().mutex);
  const TypeEntry* linked = registry().host.find(entry.name);
  lock.unlock();
  return twin(linked) ? *linked : entry;
}

bool is_listed(const TypeEntry& entry) {
  return entry.naming == abi::Naming::declared && !entry.name.starts_with("ironpickle._");
}

std::vector<const TypeEntry*> listed_types() {
  std::vector<std::pair<std::uint64_t, const Module*>> modules;
  for (const Module* module : published_modules())
    modules.emplace_back(module->loaded_locally, module);
  std::stable_sort(modules.begin(), modules.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });

  std::vector<const TypeEntry*> listed;
  const auto add = [&](const Scope& scope) {
    std::copy_if(scope.types.begin(), scope.types.end(), std::back_inserter(listed),
                 [](const TypeEntry* entry) { return is_listed(*entry); });
  };
  const std::lock_guard lock(registry().mutex);
  add(registry().host);
  for (const auto& [order, module] : modules) add(module->scope);
  return listed;
}

void require_unambiguous(const TypeEntry& entry) {
  if (entry.conflicted) {
    throw SchemaError("two C++ types are declared as '" + entry.name + "', one of them " +
                      demangle(*entry.record->cpp_type) +
                      ". Give each its own name in IRONPICKLE_TYPE.");
  }
}

}  // namespace ironpickle::internal

bool ironpickle::abi::register_type(const TypeRecord& record, Naming naming,
                                    const char* name) noexcept {
  using namespace internal;  // NOLINT(google-build-using-namespace)
  if (registering == nullptr) keep_loaded(&record);
  std::string registered = registered_name(record, naming, name);
  TypeEntry& entry = make_entry(record);
  const std::string_view plugin = registering == nullptr ? plugin_name_at(&record) : "";
  const void* image = plugin.empty() ? nullptr : image_of(&record);

  const std::lock_guard lock(registry().mutex);
  if (entry.naming == Naming::declared) return true;
  entry.name = std::move(registered);
  entry.naming = naming;
  entry.module = registering;
  entry.plugin_name = plugin;
  entry.plugin_image = image;
  add_to(registering != nullptr ? registering->scope : registry().host, entry);
  registry().by_type_info.emplace(record.cpp_type, DynamicType{&entry, false});
  if (record.declaration != nullptr && record.declaration->extended_type != nullptr) {
    registry().by_type_info.emplace(record.declaration->extended_type, DynamicType{&entry, true});
  }
  return true;
}
