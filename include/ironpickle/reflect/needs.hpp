// Records what a file needs of the machine that runs it, so that a receiver can refuse it, or take
// another build, instead of dying of an illegal instruction.
//
// The compiler's macros tell which instruction sets it may use, and Python's tell which version's
// API the file has included. Both go into an ELF note, which is read without running any code.
//
// A library may have one file for AVX2, which it calls only after asking the CPU. So a note also
// says whether its file surely runs, as one does that names the plugin or declares a type. The
// library needs the sets of those files, and the sets that all of its files have.
//
// A file that is compiled with IRONPICKLE_NO_CPU_CHECK records no instruction set.
#pragma once

#include <cstdint>
#include <string_view>

#include "ironpickle/reflect/visibility.hpp"

#define IRONPICKLE_DETAIL_QUOTED(...) #__VA_ARGS__
/// A macro that is not defined stays as its name.
#define IRONPICKLE_DETAIL_EXPANDED(...) IRONPICKLE_DETAIL_QUOTED(__VA_ARGS__)

// Each macro's position is its bit in the note, so these lists only grow at their ends.
// plugins/elf/instruction_sets.cpp has the same order.
#if defined(__x86_64__) && !defined(IRONPICKLE_NO_CPU_CHECK)
#define IRONPICKLE_DETAIL_SETS                                                                   \
  IRONPICKLE_DETAIL_EXPANDED(                                                                    \
      __SSE3__, __SSSE3__, __SSE4_1__, __SSE4_2__, __POPCNT__,                                   \
      __GCC_HAVE_SYNC_COMPARE_AND_SWAP_16, __LAHF_SAHF__, __AVX__, __AVX2__, __BMI__, __BMI2__,  \
      __F16C__, __FMA__, __LZCNT__, __MOVBE__, __AVX512F__, __AVX512BW__, __AVX512CD__,          \
      __AVX512DQ__, __AVX512VL__, __ADX__, __AES__, __PCLMUL__, __SHA__, __RDRND__, __RDSEED__,  \
      __GFNI__, __VAES__, __VPCLMULQDQ__, __SSE4A__, __FMA4__, __XOP__, __TBM__, __AVX512IFMA__, \
      __AVX512VBMI__, __AVX512VBMI2__, __AVX512VNNI__, __AVX512BITALG__, __AVX512VPOPCNTDQ__,    \
      __AVX512BF16__, __AVX512FP16__, __AVX512VP2INTERSECT__, __AVX512ER__, __AVXVNNI__,         \
      __AVXIFMA__, __AVXVNNIINT8__, __AVXVNNIINT16__, __AVXNECONVERT__, __AMX_TILE__,            \
      __AMX_INT8__, __AMX_BF16__, __APX_F__, __AVX10_2__)
#elif defined(__aarch64__) && !defined(IRONPICKLE_NO_CPU_CHECK)
#define IRONPICKLE_DETAIL_SETS                                                                  \
  IRONPICKLE_DETAIL_EXPANDED(                                                                   \
      __ARM_FEATURE_ATOMICS, __ARM_FEATURE_CRC32, __ARM_FEATURE_QRDMX, __ARM_FEATURE_AES,       \
      __ARM_FEATURE_SHA2, __ARM_FEATURE_SHA3, __ARM_FEATURE_FP16_VECTOR_ARITHMETIC,             \
      __ARM_FEATURE_FP16_FML, __ARM_FEATURE_DOTPROD, __ARM_FEATURE_RCPC, __ARM_FEATURE_COMPLEX, \
      __ARM_FEATURE_JCVT, __ARM_FEATURE_SVE, __ARM_FEATURE_SVE2, __ARM_FEATURE_MATMUL_INT8,     \
      __ARM_FEATURE_BF16_VECTOR_ARITHMETIC, __ARM_FEATURE_FRINT)
#else
#define IRONPICKLE_DETAIL_SETS ""
#endif

/// Adds a note, with Python's macros as they are at this line. `sets` is IRONPICKLE_DETAIL_SETS.
#define IRONPICKLE_DETAIL_NEEDS(variable, surely_runs, sets)                              \
  [[gnu::used]] static constexpr auto variable =                                          \
      &::ironpickle::detail::note_needs<surely_runs, ::ironpickle::detail::sets_in(sets), \
                                        ::ironpickle::detail::python_in(                  \
                                            IRONPICKLE_DETAIL_EXPANDED(PY_MINOR_VERSION), \
                                            IRONPICKLE_DETAIL_EXPANDED(Py_LIMITED_API),   \
                                            IRONPICKLE_DETAIL_EXPANDED(Py_GIL_DISABLED))>

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

/// "1, __SSSE3__, 1" gives the bits 0 and 2.
consteval std::uint64_t sets_in(std::string_view macros) {
  std::uint64_t sets = 0;
  std::uint64_t bit = 1;
  char before = ' ';
  for (const char letter : macros) {
    if (letter == ',') bit <<= 1U;
    if (before == ' ' && letter >= '1' && letter <= '9') sets |= bit;
    before = letter;
  }
  return sets;
}

consteval std::uint32_t number_in(std::string_view digits, std::uint32_t base) {
  std::uint32_t number = 0;
  for (const char digit : digits)
    number = (number * base) + (digit <= '9' ? digit - '0' : (digit | ' ') - 'a' + 10);
  return number;
}

/// A byte each: the headers' minor version, the stable ABI's, and whether there is no GIL.
consteval std::uint32_t python_in(std::string_view minor, std::string_view stable,
                                  std::string_view no_gil) {
  if (minor.starts_with('P')) return 0;
  std::uint32_t oldest = stable.starts_with('P') ? 0 : 2;
  if (stable.starts_with("0x") && stable.size() >= 9)
    oldest = number_in(stable.substr(stable.starts_with("0x0") ? 4 : 3, 2), 16);
  return number_in(minor, 10) | (oldest << 8U) | (no_gil.starts_with('P') ? 0 : 1U << 16U);
}

/// It does nothing when it runs. The note is in each file that has its code.
template <bool SurelyRuns, std::uint64_t Sets, std::uint32_t Python>
void note_needs() {
  asm(".pushsection .note.ironpickle.needs, \"a\", %%note\n"
      ".balign 4\n"
      ".long 11, 16, 2\n"
      ".asciz \"ironpickle\"\n"
      ".balign 4\n"
      ".long %c0, %c1, %c2, %c3\n"
      ".popsection"
      :
      : "n"(static_cast<std::int32_t>(Sets)), "n"(static_cast<std::int32_t>(Sets >> 32U)),
        "n"(static_cast<std::int32_t>(Python)), "n"(SurelyRuns ? 1 : 0));
}

/// For the initialiser that registers a declaration.
template <std::uint64_t Sets = sets_in(IRONPICKLE_DETAIL_SETS)>
bool surely_runs(bool result) {
  if constexpr (Sets != 0) note_needs<true, Sets, 0>();
  return result;
}

IRONPICKLE_DETAIL_NEEDS(needs_of_this_file, false, IRONPICKLE_DETAIL_SETS);

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
