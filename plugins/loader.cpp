#include "plugins/loader.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <boost/dll/shared_library.hpp>

#include "core/system/memory.hpp"
#include "plugins/cache.hpp"
#include "plugins/manifest.hpp"
#include "reflect/byte_string.hpp"

namespace ironpickle::internal {
namespace {

struct Loaded {
  /// Held while a package loads. Recursive, because a plugin's initialiser may load another.
  std::recursive_mutex loading;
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

std::string label_of(const Package::Library& library, const std::string& label) {
  return library.name.empty() ? label : quote(library.name) + ", which " + label + " links,";
}

class Unpacker {
 public:
  Unpacker(LoadedPackage& target, std::string label)
      : target_(&target), package_(Package::parse(target.bytes)), label_(std::move(label)) {
    for (const Package::Dependency& wanted : package_.dependencies) {
      const LoadedPackage* dependency = find_loaded(wanted.digest);
      if (dependency == nullptr)
        throw_corrupt(label_ + " came without the plugin " + quote(wanted.name) + " that it links");
      for (const Module* further : dependency->dependencies) depend_on(further);
      depend_on(dependency);
      target.links.emplace(wanted.name, dependency->main_path);
      target.links.insert(dependency->links.begin(), dependency->links.end());
      target.in_memory |= dependency->in_memory;
    }
  }

  void run() {
    // Files in the cache serve other processes too, so they cannot link a file in our memory.
    if (!target_->in_memory && unpack_to_cache() && open()) return;
    target_->in_memory = true;
    std::vector<Descriptor> files = unpack_to_memory();
    if (!open()) {
      throw IncompatibleError(
          "cannot load " + label_ + ": " + error_ +
          ". Install the library that it lacks here, or link "
          "the plugin to that library and send it along with load_plugin's carry option.");
    }
    for (Descriptor& file : files)
      file.release();  // A number that was reused would name this library.
  }

 private:
  void depend_on(const Module* module) {
    auto& all = target_->dependencies;
    if (std::find(all.begin(), all.end(), module) == all.end()) all.push_back(module);
  }

  void place(std::size_t index, const std::string& path) {
    paths_.resize(package_.libraries.size());
    paths_[index] = path;
    (index == 0 ? target_->main_path
                : target_->links[std::string(package_.libraries[index].name)]) = path;
  }

  std::string isolated(std::size_t index) const {
    const Package::Library& library = package_.libraries[index];
    return isolate(ElfFile(library.bytes, label_of(library, label_)), target_->links);
  }

  bool unpack_to_cache() {
    const std::optional<std::filesystem::path> folder = cache_folder();
    if (!folder) return false;
    // The copies hold each other's paths, so the folder is part of their content.
    const std::string stem = digest_of(target_->digest + folder->string()).substr(8, 40);
    for (std::size_t i = 0; i != package_.libraries.size(); ++i)
      place(i, *folder / (stem + "-" + std::to_string(i) + ".so"));
    for (std::size_t i = 0; i != paths_.size(); ++i) {
      if (!store_in_cache(paths_[i], isolated(i))) return false;
    }
    return true;
  }

  std::vector<Descriptor> unpack_to_memory() {
    std::vector<Descriptor> files;
    for (std::size_t i = 0; i != package_.libraries.size(); ++i)
      place(i, files.emplace_back(make_memory_file("ironpickle")).path());
    for (std::size_t i = 0; i != files.size(); ++i) fill_and_seal(files[i], isolated(i));
    return files;
  }

  /// One call maps and binds every library, so that if one fails, none has run.
  bool open() {
    namespace mode = boost::dll::load_mode;
    // The dynamic loader would blame the library for a lack of memory, and an initialiser that met
    // one would end the process. This throws std::bad_alloc unless there is room for both.
    Mapping::huge(target_->bytes.size());
    std::error_code error;
    const boost::dll::shared_library library(
        target_->main_path, error,
        mode::rtld_now | mode::rtld_local | static_cast<mode::type>(RTLD_NODELETE));
    if (library.is_loaded()) return true;
    const char* reason =
        dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread.
    error_ = reason != nullptr ? reason : error.message();
    if (error_.starts_with(target_->main_path + ": "))
      error_.erase(0, target_->main_path.size() + 2);
    return false;
  }

  LoadedPackage* target_;
  Package package_;
  std::string label_;
  std::vector<std::string> paths_;
  std::string error_;
};

const LoadedPackage& without_conflicts(const LoadedPackage& package) {
  for (const TypeEntry* type : package.scope.types) {
    if (type->naming == abi::Naming::declared) require_unambiguous(*type);
  }
  return package;
}

}  // namespace

std::string check_package(std::string_view bytes, const std::string& label, PackageKind kind) {
  std::optional<std::string> name;
  for (const Package::Library& library : Package::parse(bytes).libraries) {
    const ElfFile file(library.bytes, label_of(library, label));
    check_runtime(file);
    if (!name) name = kind == PackageKind::plugin ? plugin_name(file) : label;
    if (!name) {
      throw LoadError(label +
                      " is not a plugin: it is a shared library with no manifest. Add "
                      "IRONPICKLE_PLUGIN(\"name\") to its source.");
    }
  }
  return name.value_or("");
}

const LoadedPackage* find_loaded(std::string_view digest) {
  const std::lock_guard lock(loaded().lookup);
  const auto found = loaded().by_digest.find(digest);
  return found != loaded().by_digest.end() ? found->second : nullptr;
}

const LoadedPackage& load_package(std::string bytes, const std::string& digest,
                                  const std::string& name, PackageKind kind) {
  const std::lock_guard lock(loaded().loading);
  if (const LoadedPackage* known = find_loaded(digest)) return without_conflicts(*known);

  auto package = std::make_unique<LoadedPackage>();
  package->name = name;
  package->digest = digest;
  package->bytes = std::move(bytes);
  if (kind == PackageKind::plugin) {
    const Registering scope(*package);
    Unpacker(*package, "the plugin " + quote(name)).run();
    publish(*package);
  } else {
    Unpacker(*package, "the module " + quote(name)).run();
  }
  const std::lock_guard adding(loaded().lookup);
  return without_conflicts(*loaded().by_digest.emplace(digest, package.release()).first->second);
}

}  // namespace ironpickle::internal
