// Chooses the build of a package that this process will run, and has one compiled if none will do.
//
// A package may hold several builds of its plugin: for other instruction sets, or architectures. Of
// those whose needs this machine meets, the one that uses the most sets is taken.
//
// If there is none, and the plugin holds its source, Python compiles that for this machine. The
// result runs in the package's place, and stays here. The plugin keeps the digest and the bytes
// that it arrived with, so an object that goes back is of the sender's own class, and the next
// receiver chooses for itself.
#pragma once

#include <span>

#include "plugins/elf/needs.hpp"
#include "plugins/loader.hpp"

namespace ironpickle::internal {

/// What a plugin can be compiled from. docs/format.md describes the source and the recipe.
struct Blueprint {
  std::string_view digest;
  std::string_view source;
  std::string_view recipe;
  /// Of the sender's build.
  std::string architecture;
  std::vector<std::string> instruction_sets;
};

/// By the name that is linked.
using LibraryFiles = std::map<std::string_view, std::string_view>;

/// What the loader needs from Python. The bindings implement it.
class Interpreter {
 public:
  struct Compiled {
    std::string library;
    /// Why there is no library, with the remedy.
    std::string failure;
  };

  virtual ~Interpreter() = default;
  virtual PythonAbi abi() = 0;
  /// Compiles the last plugin, which follows those that it links, so that it can run here. It may
  /// link the `libraries`.
  virtual Compiled compile(const std::vector<Blueprint>& plugins,
                           const LibraryFiles& libraries) = 0;
};

/// It must live as long as the process.
void set_interpreter(Interpreter& interpreter);

/// Checks each package, and fills in its name and its build. Each follows those that it links.
///
/// None of their code runs, but a compiler may, once all have been checked. So the caller must have
/// found them trusted and whole, and must not hold the loader's lock. Throws LoadError.
void choose_builds(std::span<Candidate> candidates, PackageKind kind = PackageKind::plugin);

/// The checks of `choose_builds`, for a package that is no plugin and may be loaded later.
void check_library(std::string_view package, const std::string& label);

/// For people: a line for each build, such as "x86-64 with avx avx2; GLIBC_2.34, GLIBCXX_3.4.29".
std::vector<std::string> describe_needs(const Package& package);

}  // namespace ironpickle::internal
