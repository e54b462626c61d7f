#include "plugins/elf/instruction_sets.hpp"

#include <elf.h>
#include <sys/auxv.h>

#include <array>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ironpickle::internal {
namespace {

enum Register : std::uint8_t { eax, ebx, ecx, edx };

/// The bits of XCR0 by which the kernel says that it saves a set's registers.
constexpr std::uint32_t ymm = 0x6;
constexpr std::uint32_t zmm = 0xE6;
constexpr std::uint32_t tiles = 0x60000;
constexpr std::uint32_t more_registers = 0x80000;

constexpr std::uint32_t extended = 0x80000001;
/// This leaf has a version in its low byte, and no flags.
constexpr std::uint32_t avx10_leaf = 0x24;

/// Where CPUID reports it.
struct X86Set {
  const char* name;
  std::uint32_t leaf;
  std::uint32_t subleaf;
  Register answer;
  std::uint32_t bit;
  std::uint32_t state = 0;
};

// clang-format off
constexpr auto x86_sets = std::to_array<X86Set>({
    // x86-64-v2
    {"sse3", 1, 0, ecx, 0}, {"ssse3", 1, 0, ecx, 9}, {"sse4.1", 1, 0, ecx, 19},
    {"sse4.2", 1, 0, ecx, 20}, {"popcnt", 1, 0, ecx, 23}, {"cx16", 1, 0, ecx, 13},
    {"sahf", extended, 0, ecx, 0},
    // v3
    {"avx", 1, 0, ecx, 28, ymm}, {"avx2", 7, 0, ebx, 5, ymm}, {"bmi", 7, 0, ebx, 3},
    {"bmi2", 7, 0, ebx, 8}, {"f16c", 1, 0, ecx, 29, ymm}, {"fma", 1, 0, ecx, 12, ymm},
    {"lzcnt", extended, 0, ecx, 5}, {"movbe", 1, 0, ecx, 22},
    // v4
    {"avx512f", 7, 0, ebx, 16, zmm}, {"avx512bw", 7, 0, ebx, 30, zmm},
    {"avx512cd", 7, 0, ebx, 28, zmm}, {"avx512dq", 7, 0, ebx, 17, zmm},
    {"avx512vl", 7, 0, ebx, 31, zmm},
    // Of no level
    {"adx", 7, 0, ebx, 19}, {"aes", 1, 0, ecx, 25}, {"pclmul", 1, 0, ecx, 1},
    {"sha", 7, 0, ebx, 29}, {"rdrnd", 1, 0, ecx, 30}, {"rdseed", 7, 0, ebx, 18},
    {"gfni", 7, 0, ecx, 8}, {"vaes", 7, 0, ecx, 9, ymm}, {"vpclmulqdq", 7, 0, ecx, 10, ymm},
    {"sse4a", extended, 0, ecx, 6}, {"fma4", extended, 0, ecx, 16, ymm},
    {"xop", extended, 0, ecx, 11, ymm}, {"tbm", extended, 0, ecx, 21},
    {"avx512ifma", 7, 0, ebx, 21, zmm}, {"avx512vbmi", 7, 0, ecx, 1, zmm},
    {"avx512vbmi2", 7, 0, ecx, 6, zmm}, {"avx512vnni", 7, 0, ecx, 11, zmm},
    {"avx512bitalg", 7, 0, ecx, 12, zmm}, {"avx512vpopcntdq", 7, 0, ecx, 14, zmm},
    {"avx512bf16", 7, 1, eax, 5, zmm}, {"avx512fp16", 7, 0, edx, 23, zmm},
    {"avx512vp2intersect", 7, 0, edx, 8, zmm}, {"avx512er", 7, 0, ebx, 27, zmm},
    {"avxvnni", 7, 1, eax, 4, ymm}, {"avxifma", 7, 1, eax, 23, ymm},
    {"avxvnniint8", 7, 1, edx, 4, ymm}, {"avxvnniint16", 7, 1, edx, 10, ymm},
    {"avxneconvert", 7, 1, edx, 5, ymm}, {"amx-tile", 7, 0, edx, 24, tiles},
    {"amx-int8", 7, 0, edx, 25, tiles}, {"amx-bf16", 7, 0, edx, 22, tiles},
    {"apxf", 7, 1, edx, 21, more_registers}, {"avx10.2", avx10_leaf, 0, ebx, 2, zmm},
});

/// Its bit in AT_HWCAP, or from 64 on, in AT_HWCAP2.
struct ArmSet {
  const char* name;
  unsigned bit;
};

constexpr auto arm_sets = std::to_array<ArmSet>({
    {"lse", 8}, {"crc", 7}, {"rdma", 12}, {"aes", 3}, {"sha2", 6}, {"sha3", 17}, {"fp16", 10},
    {"fp16fml", 23}, {"dotprod", 20}, {"rcpc", 15}, {"fcma", 14}, {"jscvt", 13}, {"sve", 22},
    {"sve2", 64 + 1}, {"i8mm", 64 + 13}, {"bf16", 64 + 14}, {"frintts", 64 + 8},
});
// clang-format on

#if defined(__x86_64__)
InstructionSets ask_cpu() {
  // CPUID takes many microseconds in a virtual machine, so each leaf is asked for once.
  struct Leaf {
    std::uint32_t leaf, subleaf;
    std::array<unsigned, 4> answers{};
  };
  std::array leaves{Leaf{1, 0}, Leaf{7, 0}, Leaf{7, 1}, Leaf{extended, 0}, Leaf{avx10_leaf, 0}};
  for (auto& [leaf, subleaf, to] : leaves)
    __get_cpuid_count(leaf, subleaf, &to[eax], &to[ebx], &to[ecx], &to[edx]);
  std::uint32_t saved = 0;
  if ((leaves[0].answers[ecx] & bit_OSXSAVE) != 0) asm("xgetbv" : "=a"(saved) : "c"(0) : "edx");

  InstructionSets sets = 0;
  for (std::size_t i = 0; i != x86_sets.size(); ++i) {
    const X86Set& set = x86_sets[i];
    for (const Leaf& one : leaves) {
      if (one.leaf != set.leaf || one.subleaf != set.subleaf) continue;
      const unsigned answer = one.answers[set.answer];
      const bool has =
          set.leaf == avx10_leaf ? (answer & 0xFFU) >= set.bit : ((answer >> set.bit) & 1U) != 0;
      if (has && (saved & set.state) == set.state) sets |= InstructionSets{1} << i;
    }
  }
  return sets;
}
#elif defined(__aarch64__)
InstructionSets ask_cpu() {
  const std::array words{getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
  InstructionSets sets = 0;
  for (std::size_t i = 0; i != arm_sets.size(); ++i)
    sets |= ((words[arm_sets[i].bit / 64] >> (arm_sets[i].bit % 64)) & 1U) << i;
  return sets;
}
#else
InstructionSets ask_cpu() { return 0; }
#endif

}  // namespace

InstructionSets usable_sets() {
  static const InstructionSets sets = ask_cpu();
  return sets;
}

InstructionSets sets_of_x86_level(unsigned level) {
  constexpr std::array counts{0U, 0U, 7U, 15U, 20U};
  return (InstructionSets{1} << counts.at(level)) - 1;
}

std::vector<std::string> names_of_sets(InstructionSets sets, unsigned machine) {
  std::vector<std::string> names;
  const auto add_from = [&](const auto& table) {
    for (std::size_t i = 0; i != table.size(); ++i) {
      if (((sets >> i) & 1U) != 0) names.emplace_back(table[i].name);
    }
  };
  if (machine == EM_X86_64) add_from(x86_sets);
  if (machine == EM_AARCH64) add_from(arm_sets);
  return names;
}

}  // namespace ironpickle::internal
