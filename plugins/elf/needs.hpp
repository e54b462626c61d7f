// What a library records that it needs of the CPU and of Python. The bytes may be hostile.
//
// ironpickle/reflect/needs.hpp writes our notes. A library that does not include it may still have
// the level that g++'s -mneeded or the linker's -z x86-64-v3 records.
#pragma once

#include "plugins/elf/elf_file.hpp"
#include "plugins/elf/instruction_sets.hpp"

namespace ironpickle::internal {

/// Versions are the minor ones of Python 3.
struct PythonAbi {
  /// Zero for none.
  unsigned version = 0;
  bool is_free_threaded = false;
  /// The version is then the oldest that will do.
  bool is_stable = false;

  /// Such as "Python 3.14t".
  std::string text() const;
  bool runs_on(const PythonAbi& interpreter) const;
};

InstructionSets sets_needed_by(const ElfFile& library);

/// One for each of its files that has included Python.h. Empty unless it calls Python.
std::vector<PythonAbi> pythons_needed_by(const ElfFile& library);

/// The names that it leaves to other libraries to define, apart from weak ones.
std::vector<std::string_view> symbols_needed_by(const ElfFile& library);

}  // namespace ironpickle::internal
