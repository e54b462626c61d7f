// The instruction sets that a library can need, and which of them this process may use.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ironpickle::internal {

/// A bit for each set of one architecture, as ironpickle/reflect/needs.hpp numbers them.
using InstructionSets = std::uint64_t;

/// Those that the CPU has, and for whose registers the kernel has room. Under an emulator they are
/// the emulated CPU's, which /proc/cpuinfo and a compiler's -march=native do not show.
InstructionSets usable_sets();

/// The sets of x86-64-v2, v3 or v4. Those of any lower level are in the baseline.
InstructionSets sets_of_x86_level(unsigned level);

/// As the compilers' options spell them. `machine` is ELF's number for the architecture. A bit that
/// only a later release knows is passed over.
std::vector<std::string> names_of_sets(InstructionSets sets, unsigned machine);

}  // namespace ironpickle::internal
