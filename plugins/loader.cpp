#include "plugins/loader.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <boost/dll/shared_library.hpp>

#include "core/crash/lines.hpp"
#include "core/system/memory.hpp"
#include "plugins/cache.hpp"
#include "plugins/closure_names.hpp"
#include "plugins/copies.hpp"
#include "plugins/manifest.hpp"
#include "plugins/probe.hpp"
#include "plugins/sharing.hpp"
#include "reflect/interfaces.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

struct SharedCopy {
  std::string path;
  bool in_memory;
};

struct Loaded {
  /// Held while a package loads. Recursive, because a plugin's initialiser may load another.
  std::recursive_mutex loading;
  /// By Copy::identity. `loading` guards it.
  std::map<std::string, SharedCopy> shared;
  /// By digest, the plugins that are open, and have not passed their last check. `loading` guards
  /// it.
  std::map<std::string, const LoadedPackage*, std::less<>> opened;
  std::mutex lookup;
  std::map<std::string, const LoadedPackage*, std::less<>> by_digest;
};

Loaded& loaded() {
  static Loaded* const instance = [] {
    // After a fork, the child has none of the threads that held the locks, so it resets them.
    pthread_atfork([] { loaded().lookup.lock(); }, [] { loaded().lookup.unlock(); },
                   [] {
                     loaded().lookup.unlock();
                     std::construct_at(&loaded().loading);
                   });
    return new Loaded;
  }();
  return *instance;
}

class Unpacker {
 public:
  /// `build_key` tells the running build from the package's others, in the cache.
  Unpacker(LoadedPackage& target, PackageKind kind, const Origins& origins, std::string label,
           std::string build_key)
      : target_(&target),
        kind_(kind),
        label_(std::move(label)),
        build_key_(std::move(build_key)),
        linkage_(target.running, label_) {
    for (const Package::Dependency& wanted : target.kept.contents().dependencies) {
      const LoadedPackage* dependency = find_loaded(wanted.digest);
      if (dependency == nullptr)
        throw_corrupt(label_ + " came without the plugin " + quote(wanted.name) + " that it links");
      for (const Module* further : dependency->dependencies) depend_on(further);
      depend_on(dependency);
      target.links.emplace(wanted.name, dependency->main_path);
      target.links.insert(dependency->links.begin(), dependency->links.end());
      target.copies.insert(dependency->copies.begin(), dependency->copies.end());
      target.in_memory |= dependency->in_memory;
    }
    target.has_source = !linkage_.members()[0].file.section(".ironpickle.source").empty();
    planned_ = plan_copies(linkage_, kind, target.links, origins);
  }

  void run() {
    if (kind_ == PackageKind::plugin) {
      for (const Member& member : linkage_.members())
        check_interfaces(*target_, layouts_in(member.file));
    }
    // The dynamic loader would blame the library for a lack of memory, and an initialiser that met
    // one would end the process. This throws std::bad_alloc unless there is room for both.
    Mapping::huge(target_->kept.size());
    if (!load_from_cache()) load_from_memory();
    target_->main_path = copies_[0].path;
    for (const auto& [name, member] : linkage_.names())
      target_->links[std::string(name)] = copies_[member].path;
    for (std::size_t i = 1; i < copies_.size(); ++i)
      target_->copies.emplace(linkage_.members()[i].file.bytes(), copies_[i].path);
  }

 private:
  void depend_on(const Module* module) {
    auto& all = target_->dependencies;
    if (std::find(all.begin(), all.end(), module) == all.end()) all.push_back(module);
  }

  /// Gives each library that is running already its path, and returns the others.
  std::vector<std::size_t> start() {
    copies_ = planned_;
    std::vector<std::size_t> missing;
    for (std::size_t i = 0; i < copies_.size(); ++i) {
      const Member& member = linkage_.members()[i];
      Copy& copy = copies_[i];
      if (const auto theirs = target_->copies.find(member.file.bytes());
          i != 0 && theirs != target_->copies.end()) {
        copy.path = theirs->second;
      } else if (const auto shared = loaded().shared.find(copy.identity);
                 shared != loaded().shared.end()) {
        copy.path = shared->second.path;
        target_->in_memory |= shared->second.in_memory;
      } else if (i != 0 && (!copy.identity.empty() || must_be_alone(member))) {
        copy.path = name_in_process(linkage_, i).value_or("");
      }
      if (copy.path.empty()) missing.push_back(i);
    }
    return missing;
  }

  bool load_from_cache() {
    const std::vector<std::size_t> missing = start();
    // Files in the cache serve other processes too, so they cannot link a file in our memory.
    const auto folder = target_->in_memory ? std::nullopt : cache_folder();
    if (!folder) return false;
    name_in_cache(linkage_, build_key_, *folder, copies_);
    return std::ranges::all_of(missing,
                               [&](std::size_t i) {
                                 return store_in_cache(copies_[i].path,
                                                       bytes_of_copy(linkage_, copies_, i));
                               }) &&
           open_all(missing);
  }

  void load_from_memory() {
    const std::vector<std::size_t> missing = start();
    target_->in_memory = true;
    std::map<std::size_t, Descriptor> files;
    for (const std::size_t i : missing) {
      const std::string name(i == 0 ? target_->name : linkage_.members()[i].name);
      copies_[i].path =
          files.emplace(i, make_memory_file("ironpickle:" + name)).first->second.path();
    }
    for (const auto& [i, file] : files) fill_and_seal(file, bytes_of_copy(linkage_, copies_, i));
    const bool is_open = open_all(missing);
    for (auto& [i, file] : files) {
      // A number that was reused would name this library.
      if (is_open || loaded().shared.contains(copies_[i].identity)) file.release();
    }
    if (is_open) return;
    throw IncompatibleError(
        "cannot load " + label_ + ": " + error_ +
        (error_.find("static TLS") != std::string::npos
             ? ". Each build takes some of that space. Start a new process, and compile the plugin "
               "without the initial-exec TLS model, or move those variables to a library that it "
               "links."
         : error_.find("__ubsan_") != std::string::npos
             ? ". It was built with -fsanitize=undefined, and this process was not. Build it "
               "without that flag, or link it with -shared-libsan."
         : kind_ == PackageKind::foreign
             ? ". Install the library that it lacks here, in the sender's version."
             : ". Install the library that it lacks here, or link "
               "the plugin to that library and send it along with load_plugin's carry option."));
  }

  /// Shared libraries are opened first, so that none of their symbols binds to this build's code.
  /// One that relies on a library which only the plugin links fails there, and loads with it.
  bool open_all(const std::vector<std::size_t>& missing) {
    std::vector<const Copy*> shared;
    for (const std::size_t i : missing) {
      if (!copies_[i].identity.empty()) shared.push_back(&copies_[i]);
    }
    for (const Copy* copy : shared) {
      if (copy != copies_.data()) open(copy->path);
    }
    add_crash_lines(linkage_.members()[0].file.section(".ironpickle.lines"), copies_[0].path);
    const bool is_open = open(copies_[0].path);
    for (const Copy* copy : shared) {
      if (is_loaded(copy->path))
        loaded().shared.emplace(copy->identity, SharedCopy{copy->path, target_->in_memory});
    }
    return is_open;
  }

  /// One call maps and binds all that the library links, so that if one fails, none has run.
  bool open(const std::string& path) {
    namespace mode = boost::dll::load_mode;
    std::error_code error;
    const boost::dll::shared_library library(
        path, error, mode::rtld_now | mode::rtld_local | static_cast<mode::type>(RTLD_NODELETE));
    if (library.is_loaded()) return true;
    const char* reason =
        dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread.
    error_ = reason != nullptr ? reason : error.message();
    if (error_.starts_with(path + ": ")) error_.erase(0, path.size() + 2);
    return false;
  }

  LoadedPackage* target_;
  PackageKind kind_;
  std::string label_;
  std::string build_key_;
  Linkage linkage_;
  std::vector<Copy> planned_;
  std::vector<Copy> copies_;
  std::string error_;
};

const LoadedPackage& without_conflicts(const LoadedPackage& package) {
  for (const TypeEntry* type : package.scope.types) {
    if (type->naming == abi::Naming::declared) require_unambiguous(*type);
  }
  return package;
}

const LoadedPackage& add_to_loaded(const LoadedPackage& package) {
  const std::lock_guard lock(loaded().lookup);
  loaded().by_digest.emplace(package.digest, &package);
  return without_conflicts(package);
}

const LoadedPackage& admit_opened(const LoadedPackage& plugin) {
  check_interfaces(plugin);
  loaded().opened.erase(plugin.digest);
  publish(plugin);
  return add_to_loaded(plugin);
}

}  // namespace

const LoadedPackage* find_loaded(std::string_view digest) {
  const std::lock_guard lock(loaded().lookup);
  const auto found = loaded().by_digest.find(digest);
  return found != loaded().by_digest.end() ? found->second : nullptr;
}

const LoadedPackage& load_package(Candidate&& candidate, PackageKind kind) {
  const std::string& digest = candidate.packed.digest;
  const std::lock_guard lock(loaded().loading);
  if (const LoadedPackage* known = find_loaded(digest)) return without_conflicts(*known);

  if (const auto refused = loaded().opened.find(digest); refused != loaded().opened.end())
    return admit_opened(*refused->second);

  auto package = std::make_unique<LoadedPackage>();
  package->name = candidate.name;
  package->digest = digest;
  package->kept = KeptPackage(std::exchange(candidate.packed.bytes, {}));
  const std::vector<Package> builds = package->kept.contents().builds();
  std::string build_key = digest;
  Origins origins;
  if (candidate.compiled_here.empty()) {
    package->running = builds[candidate.build];
    if (candidate.build != 0) build_key += "#" + std::to_string(candidate.build);
    if (!candidate.packed.origins.empty()) origins = candidate.packed.origins[candidate.build];
  } else {
    package->compiled_here = KeptPackage(candidate.compiled_here);
    package->running = package->compiled_here.contents();
    build_key += digest_of(candidate.compiled_here);
  }
  if (kind == PackageKind::foreign) {
    Unpacker(*package, kind, origins, "the library " + quote(package->name), build_key).run();
    return add_to_loaded(*package.release());
  }
  {
    const Registering scope(*package);
    Unpacker(*package, kind, origins, "the plugin " + quote(package->name), build_key).run();
  }
  if (package->has_source || builds.size() > 1) name_closures_for_all_builds(*package);
  // Its records now point to it, so it must stay, whatever the last check finds.
  return admit_opened(*loaded().opened.emplace(digest, package.release()).first->second);
}

}  // namespace ironpickle::internal
