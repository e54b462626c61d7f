#include "plugins/packer.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "core/system/file.hpp"
#include "ironpickle/reflect/error.hpp"
#include "plugins/compiler_flags.hpp"
#include "plugins/manifest.hpp"
#include "plugins/search.hpp"

namespace ironpickle::internal {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string, std::less<>>;

/// One DT_NEEDED entry.
struct Link {
  /// Its name in the package.
  std::string name;
  /// What the dynamic loader looks for, with `$ORIGIN` and the like replaced.
  std::string target;

  /// The ways in which an option may name it.
  Names spellings() const {
    return {std::string(linked_name(name)), target, fs::path(target).filename()};
  }
  bool is_among(const std::vector<std::string>& names) const {
    return std::ranges::any_of(names,
                               [all = spellings()](const auto& one) { return all.contains(one); });
  }
};

class Packer {
 public:
  /// `outer` has the plugins that are waiting for this one. `linked` collects what options may
  /// name.
  Packer(const PackageReference& source, Cpus cpus, const Stays& stays, LibrarySearch& search,
         Names& linked, std::vector<fs::path> outer)
      : source_(&source),
        cpus_(cpus),
        stays_(&stays),
        search_(&search),
        linked_(&linked),
        outer_(std::move(outer)) {}

  std::vector<Packed> run(const Folders& inherited) {
    const fs::path main = fs::weakly_canonical(source_->path);
    if (std::count(outer_.begin(), outer_.end(), main) != 0) {
      throw LoadError(source_->path +
                      " and another plugin link each other. Move what they share to a third.");
    }
    outer_.push_back(main);
    add_file("", {"", source_->path}, read_file(source_->path), inherited, false);
    search_->look_for(ElfFile(files_[0].bytes, source_->path).machine());
    std::size_t next = 0;
    while (next != files_.size()) follow_links(files_[next++]);  // That adds more.

    Package package;
    for (const auto& [name, digest] : dependencies_) package.dependencies.push_back({name, digest});
    for (const Row& row : rows_) {
      if (is_carried_by_dependency(row.name)) continue;
      package.libraries.push_back({row.name, row.file->bytes, row.subfolder, row.shared});
      origins_.folders.push_back(row.file->path.parent_path());
    }
    std::string bytes = package.encode();
    std::string digest = digest_of(bytes);
    packed_.push_back({std::move(bytes), std::move(digest), *source_, {std::move(origins_)}});
    return std::move(packed_);
  }

 private:
  struct File {
    std::string name;
    fs::path path;
    std::string bytes;
    Folders inherited;
  };
  struct Row {
    std::string name;
    std::string subfolder;
    const File* file;
    bool shared;
  };

  void follow_links(const File& file) {
    const ElfFile library(file.bytes, file.path.string());
    const fs::path origin = file.path.parent_path();
    const RunPath run_path = search_->run_path(library, origin, file.inherited);
    for (const std::string_view needed : library.strings(DT_NEEDED)) {
      Link link{std::string(needed), search_->expand(needed, origin)};
      if (const auto [first, is_new] = targets_.emplace(link.name, link.target); !is_new) {
        if (first->second == link.target) continue;
        link.name = name_for_user(needed, file.name);
      }
      if (!is_runtime_library(needed)) {
        linked_->merge(link.spellings());
        add(link, run_path);
      } else if (!is_own_library(needed) && !is_loaded(link.target)) {
        leave(link, search_->find(link.target, run_path));
      }
    }
  }

  void add(const Link& link, const RunPath& run_path) {
    const bool must_travel = link.is_among(source_->carry);
    if (!must_travel && is_linked_by_host(link.target)) return;
    // Like the dynamic loader, prefer a library that it has met already, if that has this soname.
    const auto known = by_soname_.find(link.target);
    std::optional<Found> found =
        known != by_soname_.end() ? known->second : search_->find(link.target, run_path);
    if (*stays_) {
      const fs::path running = running_file(link.target);
      if ((*stays_)(link.target, running.empty() && found ? found->file : running)) return;
      std::error_code ignored;
      const bool is_other = found ? !fs::equivalent(found->file, running, ignored)
                                  : !search_->find_in_system(link.target);
      if (!running.empty() && is_other) found = Found{running, {{"", running}}};
    }
    if (must_travel) {
      if (!found) found = search_->find_in_system(link.target);
      if (!found)
        throw LoadError("cannot carry " + link.target +
                        ": it was not found. Add its folder to LD_LIBRARY_PATH.");
    } else if (!found || found->belongs_to_host) {
      return;
    } else if (link.is_among(source_->leave) ||
               (known == by_soname_.end() && is_system_folder(found->file.parent_path()))) {
      if (!is_loaded(link.target)) check_sanitizers(found->file);
      return leave(link, found);
    }
    take(link, *found, run_path.inherited);
  }

  void leave(const Link& link, const std::optional<Found>& found) {
    if (found && !is_loaded(link.target)) origins_.staying.emplace(link.name, found->file);
  }

  void take(const Link& link, const Found& found, const Folders& inherited) {
    const bool shared = link.is_among(source_->share);
    std::string bytes = read_file(found.file);
    const ElfFile library(bytes, found.file.string());
    by_soname_.emplace(library.string(DT_SONAME), found);
    if (plugin_name(library) && bytes != files_[0].bytes) {
      PackageReference source = *source_;
      source.path = found.file;
      source.builds.clear();
      for (Packed& plugin :
           Packer(source, cpus_, *stays_, *search_, *linked_, outer_).run(inherited))
        packed_.push_back(std::move(plugin));
      dependencies_.emplace_back(link.name, packed_.back().digest);
      return;
    }
    for (const Variant& variant : found.variants) {
      if (cpus_ == Cpus::general && !variant.subfolder.empty()) continue;
      add_file(link.name, variant,
               variant.file == found.file ? std::exchange(bytes, {}) : read_file(variant.file),
               inherited, shared);
    }
  }

  void add_file(const std::string& name, const Variant& variant, std::string bytes,
                const Folders& inherited, bool shared) {
    const auto same = std::ranges::find(files_, bytes, &File::bytes);
    const File& file =
        same != files_.end()
            ? *same
            : files_.emplace_back(File{name, variant.file, std::move(bytes), inherited});
    rows_.push_back({name, variant.subfolder, &file, shared});
    if (name.empty()) {
      by_soname_.emplace(ElfFile(file.bytes, file.path.string()).string(DT_SONAME),
                         Found{file.path, {variant}});
    }
  }

  bool is_carried_by_dependency(const std::string& name) const {
    return !name.empty() && std::ranges::any_of(packed_, [&](const Packed& plugin) {
      const std::vector<Package::Library> theirs = Package::parse(plugin.bytes).libraries;
      return std::ranges::all_of(rows_, [&](const Row& row) {
        return row.name != name || std::ranges::any_of(theirs, [&](const auto& one) {
                 return one.name == name && one.bytes == row.file->bytes;
               });
      });
    });
  }

  const PackageReference* source_;
  Cpus cpus_;
  const Stays* stays_;
  LibrarySearch* search_;
  Names* linked_;
  std::vector<fs::path> outer_;
  /// Each distinct file, in the order in which the dynamic loader meets them.
  std::deque<File> files_;
  std::vector<Row> rows_;
  /// The first meaning of each name that has been met.
  std::map<std::string, std::string> targets_;
  std::map<std::string, Found> by_soname_;
  std::vector<std::pair<std::string, std::string>> dependencies_;
  Origins origins_;
  std::vector<Packed> packed_;
};

std::string name_in(const Packed& packed) {
  const ElfFile main(Package::parse(packed.bytes).libraries[0].bytes, packed.source.path);
  return plugin_name(main).value_or("");
}

/// One package with each of these that differs. `joined` has the new digests of what they link.
Packed join(const std::vector<const Packed*>& builds,
            const std::map<std::string, std::string, std::less<>>& joined) {
  Packed result{"", "", builds[0]->source, {}};
  Package all;
  std::vector<std::vector<std::string_view>> seen;
  for (const Packed* build : builds) {
    const Package one = Package::parse(build->bytes);
    std::vector<std::string_view> files;
    files.reserve(one.libraries.size());
    for (const Package::Library& library : one.libraries) files.push_back(library.bytes);
    if (std::ranges::count(seen, files) != 0) continue;
    seen.push_back(std::move(files));
    for (const auto& [name, digest] : one.dependencies) {
      if (std::ranges::count(all.dependencies, name, &Package::Dependency::name) == 0)
        all.dependencies.push_back({name, joined.find(digest)->second});
    }
    all.libraries.insert(all.libraries.end(), one.libraries.begin(), one.libraries.end());
    result.origins.push_back(build->origins[0]);
  }
  result.bytes = all.encode();
  result.digest = digest_of(result.bytes);
  return result;
}

/// Each build has been packed as the same plugins, in the same order.
std::vector<Packed> join_builds(const std::vector<std::vector<Packed>>& builds) {
  for (const std::vector<Packed>& build : builds) {
    if (std::ranges::equal(build, builds[0], {}, name_in, name_in)) continue;
    throw LoadError(build.back().source.path + " is not a build of the same plugin as " +
                    builds[0].back().source.path +
                    ". Give both one name in IRONPICKLE_PLUGIN, and link the same plugins in the "
                    "same order.");
  }
  std::vector<Packed> packed;
  std::map<std::string, std::string, std::less<>> joined;
  for (std::size_t i = 0; i != builds[0].size(); ++i) {
    std::vector<const Packed*> same;
    same.reserve(builds.size());
    for (const std::vector<Packed>& build : builds) same.push_back(&build[i]);
    packed.push_back(join(same, joined));
    for (const Packed* one : same) joined[one->digest] = packed.back().digest;
  }
  return packed;
}

}  // namespace

std::vector<Packed> pack(const PackageReference& source, Cpus cpus, const Stays& stays) {
  LibrarySearch search;
  Names linked;
  if (std::ssize(source.builds) >= most_builds) {
    throw LoadError("a plugin can have at most " + std::to_string(most_builds) +
                    " builds. Take some off the list.");
  }
  std::vector<std::vector<Packed>> builds;
  builds.push_back(Packer(source, cpus, stays, search, linked, {}).run({}));
  for (const std::string& path : source.builds) {
    PackageReference other = source;
    other.path = (fs::path(source.path).parent_path() / path).lexically_normal();
    builds.push_back(Packer(other, cpus, stays, search, linked, {}).run({}));
  }
  for (const auto* names : {&source.carry, &source.leave, &source.share}) {
    for (const std::string& name : *names) {
      if (linked.contains(name) || (names != &source.carry && is_runtime_library(name))) continue;
      throw LoadError(
          (names == &source.share ? "cannot share " + name + ": "
                                  : "cannot choose how " + name + " travels: ") +
          (is_runtime_library(name)
               ? "a process can have only one copy of it. Take it off the list."
               : source.path + " links no library of that name. Use the name that ldd shows."));
    }
  }
  return builds.size() == 1 ? std::move(builds[0]) : join_builds(builds);
}

}  // namespace ironpickle::internal
