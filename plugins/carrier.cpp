// Decides which build serves each plugin that a message names, and whether it may run.
#include <algorithm>
#include <cstdlib>
#include <deque>

#include "core/message/carried_code.hpp"
#include "plugins/builds.hpp"
#include "plugins/loader.hpp"
#include "plugins/packer.hpp"
#include "plugins/probe.hpp"
#include "plugins/search.hpp"
#include "reflect/image.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

namespace fs = std::filesystem;

const Module* latest_local(std::string_view name) {
  const Module* latest = nullptr;
  for (const Module* module : published_modules()) {
    if (module->name == name &&
        module->loaded_locally > (latest != nullptr ? latest->loaded_locally.load() : 0))
      latest = module;
  }
  return latest;
}

const Module* loaded_build(const CarriedCode& code, const LoadOptions& options) {
  const Module* module = options.prefer_local_plugins ? latest_local(code.name) : nullptr;
  return module != nullptr ? module : find_loaded(code.digest);
}

/// Such a caller wants other code than the message's, and this process has some that arrived later.
/// Nothing says that it is the one to prefer, so it is neither chosen nor passed over.
void require_something_to_prefer(const Module& chosen) {
  if (chosen.loaded_locally != 0) return;
  const std::vector<const Module*> all = published_modules();
  const auto latest = std::find_if(all.rbegin(), all.rend(),
                                   [&](const Module* one) { return one->name == chosen.name; });
  if (latest == all.rend() || *latest == &chosen) return;
  throw LoadError(
      "prefer_local_plugins has no build of " + quote(chosen.name) +
      " to prefer: a later one than the message's has arrived here, and load_plugin has "
      "loaded none. Load the data without that option, and pass it to reload with the "
      "build that you want.");
}

/// Whether a library that is no plugin, such as the executable, links this one, maybe through
/// others.
bool is_linked(const std::string& path) {
  const auto libraries = loaded_libraries();
  std::vector<std::string> reached{path};
  for (std::size_t i = 0; i != reached.size(); ++i) {
    const fs::path file = fs::path(reached[i]).filename();
    const auto names_it = [&](const std::string& link) {
      return fs::path(link).filename() == file;
    };
    for (const auto& [name, links] : libraries) {
      if (std::ranges::none_of(links, names_it) || std::ranges::count(reached, name) != 0) continue;
      if (!is_plugin_loaded_as(name)) return true;
      reached.push_back(name);
    }
  }
  return false;
}

/// The receiver's own copy of a plugin that was sent by reference.
Packed find_own_copy(const CarriedCode& code) {
  PackageReference source = PackageReference::parse(code.package);
  const char* folders = secure_getenv("IRONPICKLE_PLUGIN_PATH");
  std::vector<fs::path> candidates = split_search_path(folders != nullptr ? folders : "");
  for (fs::path& candidate : candidates) candidate /= fs::path(source.path).filename();
  candidates.emplace_back(source.path);

  std::string found;
  for (const fs::path& candidate : candidates) {
    std::error_code ignored;
    if (!fs::is_regular_file(candidate, ignored)) continue;
    source.path = fs::absolute(candidate).string();
    // A reference that 0.1.0 stored has the digest of a package with no builds for particular CPUs.
    for (const Cpus cpus : {Cpus::each, Cpus::general}) {
      Packed packed = std::move(pack(source, cpus).back());
      // The digest does not cover the other files of a folder that the message has chosen.
      if (&candidate == &candidates.back()) packed.origins = {};
      if (packed.digest == code.digest) return packed;
    }
    found += " " + quote(source.path) + " is another build.";
  }
  throw IncompatibleError("the plugin " + quote(code.name) +
                          " was sent by reference, and its build " + quote(code.digest) +
                          " is not here." + found +
                          " Load that build with load_plugin, put it in a folder on "
                          "IRONPICKLE_PLUGIN_PATH, or send it by value.");
}

/// A private copy that has the digest, so that the bytes which were verified are those that run.
Packed verified_package(const CarriedCode& code) {
  if (PackageReference::is_one(code.package)) return find_own_copy(code);
  if (code.package.empty()) {
    throw LoadError("the message leaves out the plugin " + quote(code.name) +
                    ", which this process should have, and lacks. Call reset() on the Encoder, and "
                    "send the value again.");
  }
  std::string bytes(code.package);
  if (digest_of(bytes) != code.digest)
    throw_corrupt("the plugin " + quote(code.name) + " does not match its digest");
  return {std::move(bytes), std::string(code.digest), {}, {}};
}

}  // namespace

std::vector<std::string_view> package_of(const Module& module) {
  const auto& package = static_cast<const LoadedPackage&>(module);
  const std::string* reference = package.reference;
  return reference != nullptr ? std::vector<std::string_view>{*reference} : package.kept.pieces();
}

void require_linked(const TypeEntry& type) {
  if (type.is_linked) return;
  const TypeEntry& first = canonical(type);
  if (first.plugin_image != nullptr && !is_linked(image_path(first.record))) {
    throw SaveError("cannot save a " + type.label() + ": its plugin " + quote(type.plugin_name) +
                    " was opened with dlopen, so its code cannot travel. Open " +
                    quote(image_path(type.record)) +
                    " with load_plugin, and make the object from that.");
  }
  type.is_linked = true;
}

std::string untrusted_among(std::span<const CarriedCode> code, const LoadOptions& options) {
  std::string untrusted;
  for (const CarriedCode& one : code) {
    const Module* module = loaded_build(one, options);
    if ((module == nullptr || module->loaded_locally == 0) && !options.trust.allows(one.digest) &&
        untrusted.size() < 4096) {
      untrusted += "\n  the plugin " + quote(one.name) + ", digest " + quote(one.digest);
    }
  }
  return untrusted;
}

std::vector<const Module*> admit(std::span<const CarriedCode> carried, const LoadOptions& options) {
  // The message may lie in memory that another process can change, so its labels are copied first.
  std::deque<std::string> labels;
  std::vector<CarriedCode> code;
  std::vector<const Module*> modules;
  for (const CarriedCode& one : carried) {
    code.push_back({labels.emplace_back(one.name), labels.emplace_back(one.digest), one.package});
    modules.push_back(loaded_build(code.back(), options));
    if (options.prefer_local_plugins && modules.back() != nullptr)
      require_something_to_prefer(*modules.back());
  }
  const std::string untrusted = untrusted_among(code, options);
  if (!untrusted.empty()) {
    throw TrustError("loading would run code that is not trusted:" + untrusted +
                     "\nIf you trust it, pass its digest, or Trust::all(), in LoadOptions::trust.");
  }

  std::vector<Candidate> candidates;
  for (std::size_t i = 0; i != code.size(); ++i) {
    if (modules[i] == nullptr)
      candidates.push_back({verified_package(code[i]), "the plugin " + quote(code[i].name)});
  }
  choose_builds(candidates);
  auto next = candidates.begin();
  for (const Module*& module : modules) {
    if (module == nullptr) module = &load_package(std::move(*next++));
  }
  return modules;
}

}  // namespace ironpickle::internal
