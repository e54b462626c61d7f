#include "ironpickle/plugins/plugin.hpp"

#include <algorithm>
#include <set>

#include "core/message/reload.hpp"
#include "core/system/options.hpp"
#include "core/system/user_path.hpp"
#include "ironpickle/plugins/reload.hpp"
#include "plugins/builds.hpp"
#include "plugins/loader.hpp"
#include "plugins/packer.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle {
namespace {

using internal::LoadedPackage;

/// Never frees the string, since a save on another thread may be reading a reference that is being
/// replaced.
const std::string* keep(std::string reference) {
  static std::mutex mutex;
  static auto& kept = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return &*kept.insert(std::move(reference)).first;
}

const LoadedPackage& load_locally(internal::Candidate& candidate) {
  static std::atomic<std::uint64_t> clock = 0;
  const LoadedPackage& package = internal::load_package(std::move(candidate));
  package.loaded_locally = ++clock;
  return package;
}

std::filesystem::path plugin_path(const std::filesystem::path& path) {
  if (path.empty()) throw LoadError("the plugin's path is empty. Pass the path of its .so file.");
  return std::filesystem::absolute(internal::user_path<LoadError>(path));
}

PluginOptions upgraded(const PluginOptions& given) {
  using P = PluginOptions;
  return internal::upgraded_members(given, 56, &P::by_value, &P::carry, &P::leave, &P::share,
                                    &P::builds);
}

}  // namespace

Plugin load_plugin(const std::filesystem::path& path, const PluginOptions& options) {
  if (internal::is_of_another_release(options)) return load_plugin(path, upgraded(options));
  const std::filesystem::path first = plugin_path(path);
  internal::PackageReference source{first, options.carry, options.leave, options.share};
  for (const std::filesystem::path& other : options.builds) {
    source.builds.push_back(plugin_path(other).lexically_normal().lexically_proximate(
        first.parent_path().lexically_normal()));
  }
  std::vector<internal::Candidate> candidates;
  for (internal::Packed& packed : internal::pack(source)) {
    std::string label = packed.source.path;
    candidates.push_back({std::move(packed), std::move(label)});
  }
  internal::choose_builds(candidates);

  for (std::size_t i = 0; i + 1 != candidates.size(); ++i) load_locally(candidates[i]);
  const LoadedPackage& package = load_locally(candidates.back());
  package.reference = options.by_value ? nullptr : keep(source.encode());
  return Plugin(package);
}

const std::string& Plugin::name() const { return module_->name; }

const std::string& Plugin::digest() const { return module_->digest; }

std::vector<std::string> Plugin::libraries() const {
  std::vector<std::string> names;
  const auto& libraries = static_cast<const LoadedPackage*>(module_)->kept.contents().libraries;
  std::string_view main = libraries[0].bytes;
  for (const auto& library : libraries) {
    const std::string_view name = internal::linked_name(library.name);
    if (name.empty()) main = library.bytes;
    if (library.bytes != main && std::ranges::count(names, name) == 0) names.emplace_back(name);
  }
  return names;
}

std::vector<Type> Plugin::types() const {
  std::vector<Type> listed;
  for (const internal::TypeEntry* entry : module_->scope.types) {
    if (is_listed(*entry)) listed.emplace_back(entry);
  }
  return listed;
}

Type Plugin::type(std::string_view name) const {
  if (const internal::TypeEntry* entry = module_->scope.find(name)) return Type(entry);
  std::string known;
  for (const Type& type : types()) known += (known.empty() ? "" : ", ") + type.name();
  throw Error("the plugin " + internal::quote(module_->name) + " has no type " +
              internal::quote(name) + ". It has: " + (known.empty() ? "none" : known) + "." +
              internal::static_library_hint);
}

const internal::Module* abi::build_of(const Plugin& plugin) { return &plugin.module(); }

const internal::Module* abi::build_of(const Type& type) {
  if (type.entry().module != nullptr) return type.entry().module;
  throw Error("cannot move to the build of " + internal::quote(type.name()) +
              ": load_plugin or a message did not bring that type. Pass a Plugin, or one of its "
              "types.");
}

void abi::reload_value(const TypeRecord& record, const void* value,
                       List<const internal::Module*> builds, Receiver receiver) {
  internal::Reload({builds.begin(), builds.end()}).move_value(record, value, receiver);
}

}  // namespace ironpickle
