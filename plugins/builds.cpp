#include "plugins/builds.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>
#include <utility>

#include "plugins/compiler_flags.hpp"
#include "plugins/manifest.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

std::atomic<Interpreter*> the_interpreter = nullptr;

constexpr std::string_view source_section = ".ironpickle.source";

/// Compiling for this Python is not tried: the source may rely on what its version has changed.
void check_python(const ElfFile& library) {
  Interpreter* interpreter = the_interpreter;
  if (interpreter == nullptr) return;  // The dynamic loader will name a symbol that it lacks.
  const PythonAbi ours = interpreter->abi();
  for (const PythonAbi& needed : pythons_needed_by(library)) {
    if (needed.runs_on(ours)) continue;
    throw IncompatibleError(library.label() + " uses the C API of " + needed.text() +
                            ", and this is " + ours.text() +
                            ". Use the sender's Python, or build it without Python.h.");
  }
}

/// How one build suits this machine.
struct Fit {
  /// What the machine lacks, as a sentence with no full stop. Empty if the build can run.
  std::string lack;
  int sets_used = 0;
};

/// Throws for any fault that compiling it again would not cure.
Fit fit_of(const Package& build, const std::string& label) {
  if (const ElfFile main(build.libraries[0].bytes, label); !main.is_for_us())
    return {unmet_needs(main)};
  const Linkage linkage(build, label);
  InstructionSets sets = 0;
  Fit fit;
  for (const Member& member : linkage.members()) {
    check_sanitizers(member.file);
    check_python(member.file);
    if (fit.lack.empty()) fit.lack = unmet_needs(member.file);
    sets |= sets_needed_by(member.file);
  }
  fit.sets_used = std::popcount(sets);
  return fit;
}

std::string name_of_plugin(const Package& build, const std::string& label) {
  if (auto name = plugin_name(ElfFile(build.libraries[0].bytes, label))) return *name;
  throw LoadError(label +
                  " is not a plugin: it is a shared library with no manifest. Add "
                  "IRONPICKLE_PLUGIN(\"name\") to its source.");
}

bool holds_source(const Package& build) {
  return !ElfFile(build.libraries[0].bytes, "a plugin").section(source_section).empty();
}

/// Returns what the machine lacks if the plugin must be compiled, and otherwise nothing.
std::string choose(std::string_view package, Candidate& candidate, PackageKind kind) {
  const std::vector<Package> builds = Package::parse(package).builds();
  const bool is_plugin = kind == PackageKind::plugin;
  std::string lacks;
  std::exception_ptr refusal;
  int most_sets = -1;
  for (std::size_t i = 0; i != builds.size(); ++i) {
    const std::string label =
        (builds.size() > 1 ? "build " + std::to_string(i + 1) + " of " : "") + candidate.label;
    try {
      const Fit fit = fit_of(builds[i], label);
      if (is_plugin) candidate.name = name_of_plugin(builds[i], label);
      if (!fit.lack.empty()) {
        if (lacks.size() < 4096) lacks += (lacks.empty() ? "" : "; ") + fit.lack;
      } else if (fit.sets_used > most_sets) {
        most_sets = fit.sets_used;
        candidate.build = i;
      }
    } catch (const IncompatibleError&) {
      if (!refusal) refusal = std::current_exception();
    }
  }
  if (most_sets >= 0) return "";
  if (refusal) std::rethrow_exception(refusal);

  if (!is_plugin) {
    throw IncompatibleError(lacks +
                            ". Build it for this machine, on a system as old as this one, or use a "
                            "worker like the sender.");
  }
  const bool has_source = holds_source(builds[0]);
  if (has_source && the_interpreter != nullptr) return lacks;
  throw IncompatibleError(
      lacks +
      (has_source ? ". It holds its source, but only Python's ironpickle can compile that"
                  : ". It holds no source to compile") +
      ". Build it for this machine, on a system as old as this one, and send that along with "
      "load_plugin's builds option.");
}

/// The private libraries that could run here, after an empty row for the plugin.
Package usable_part(const Package& build, std::string& left_out) {
  Package part{build.dependencies, {{}}};
  for (const Package::Library& library : std::span(build.libraries).subspan(1)) {
    // The dynamic loader is asked about the builds in subfolders.
    const ElfFile file(library.bytes, quote(linked_name(library.name)));
    const std::string lack =
        library.subfolder.empty() || !file.is_for_us() ? unmet_needs(file) : "";
    if (lack.empty()) {
      part.libraries.push_back(library);
    } else {
      left_out += "\nIts private library " + lack + ", so this machine must have its own.";
    }
  }
  return part;
}

/// Gathers what the compiler is given for one plugin.
class Rebuild {
 public:
  /// The earlier candidates have their builds.
  explicit Rebuild(std::span<const Candidate> earlier) : earlier_(earlier) {}

  void run(Candidate& candidate, const std::string& lacks) {
    const Package sent = Package::parse(candidate.packed.bytes).builds()[0];
    std::string left_out;
    Package made = usable_part(sent, left_out);
    add(candidate.packed.digest, sent, made);
    const auto [library, failure] = the_interpreter.load()->compile(blueprints_, files_);
    if (library.empty())
      throw IncompatibleError(lacks + ". It cannot be compiled again here: " + failure + left_out);

    made.libraries[0].bytes = library;
    // The sender may have linked a library by its path, and the compiler has only had its name.
    for (std::size_t row = 1, count = made.libraries.size(); row != count; ++row) {
      Package::Library alias = made.libraries[row];
      alias.name = linked_name(alias.name).substr(linked_name(alias.name).rfind('/') + 1);
      if (!alias.name.empty() && alias.name != made.libraries[row].name)
        made.libraries.push_back(alias);
    }
    check_sanitizers(ElfFile(library, candidate.label));
    candidate.compiled_here = made.encode();
  }

 private:
  void add(std::string_view digest, const Package& sent, const Package& running) {
    for (const Package::Dependency& link : sent.dependencies) add_linked(link);
    for (const Package::Library& library : std::span(running.libraries).subspan(1))
      files_.emplace(linked_name(library.name), library.bytes);
    const ElfFile main(sent.libraries[0].bytes, "a plugin");
    blueprints_.push_back({digest, main.section(source_section), main.section(".ironpickle.recipe"),
                           architecture_name(main.machine()),
                           names_of_sets(sets_needed_by(main), main.machine())});
  }

  void add_linked(const Package::Dependency& link) {
    Package sent;
    Package running;
    const auto digest_in = [](const Candidate& one) -> std::string_view {
      return one.packed.digest;
    };
    if (const LoadedPackage* loaded = find_loaded(link.digest)) {
      sent = loaded->kept.contents();
      running = loaded->running;
    } else if (const auto found = std::ranges::find(earlier_, link.digest, digest_in);
               found != earlier_.end()) {
      sent = Package::parse(found->packed.bytes);
      running = found->compiled_here.empty() ? sent.builds()[found->build]
                                             : Package::parse(found->compiled_here);
    } else {
      throw_corrupt("a plugin came without the plugin " + quote(link.name) + " that it links");
    }
    files_.emplace(linked_name(link.name), running.libraries[0].bytes);
    if (seen_.insert(link.digest).second) add(link.digest, sent.builds()[0], running);
  }

  std::span<const Candidate> earlier_;
  std::set<std::string_view> seen_;
  std::vector<Blueprint> blueprints_;
  LibraryFiles files_;
};

std::string needs_of_build(const Package& build) {
  const unsigned machine = ElfFile(build.libraries[0].bytes, "a plugin").machine();
  InstructionSets sets = 0;
  // By what precedes the number, such as "GLIBCXX".
  std::map<std::string, std::string> newest;
  for (const Package::Library& library : build.libraries) {
    if (!library.subfolder.empty()) continue;
    const ElfFile file(library.bytes, "a plugin");
    sets |= sets_needed_by(file);
    for (const PythonAbi& python : pythons_needed_by(file)) newest["Python"] = python.text();
    for (const VersionNeed& need : file.versions_needed()) {
      if (!is_runtime_library(need.library)) continue;
      for (const std::string_view version : need.versions) {
        std::string& known = newest[std::string(version.substr(0, version.rfind('_')))];
        if (strverscmp(known.c_str(), std::string(version).c_str()) < 0) known = version;
      }
    }
  }
  std::string text = architecture_name(machine);
  const char* separator = " with ";
  for (const std::string& name : names_of_sets(sets, machine))
    text += std::exchange(separator, " ") + name;
  separator = "; ";
  for (const auto& [family, version] : newest)
    text += std::exchange(separator, ", ") + printable(version);
  return text;
}

}  // namespace

void set_interpreter(Interpreter& interpreter) { the_interpreter = &interpreter; }

void choose_builds(std::span<Candidate> candidates, PackageKind kind) {
  std::vector<std::string> lacks;
  for (Candidate& one : candidates)
    lacks.push_back(find_loaded(one.packed.digest) == nullptr ? choose(one.packed.bytes, one, kind)
                                                              : "");
  for (std::size_t i = 0; i != candidates.size(); ++i) {
    if (!lacks[i].empty()) Rebuild(candidates.first(i)).run(candidates[i], lacks[i]);
  }
}

void check_library(std::string_view package, const std::string& label) {
  Candidate candidate{{}, label};
  choose(package, candidate, PackageKind::foreign);
}

std::vector<std::string> describe_needs(const Package& package) {
  std::vector<std::string> lines;
  for (const Package& build : package.builds()) lines.push_back(needs_of_build(build));
  return lines;
}

}  // namespace ironpickle::internal
