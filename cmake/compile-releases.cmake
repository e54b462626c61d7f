# Static libraries from the releases that dependencies.cmake has taken.
#
# Their own build systems would need make and a shell, or add targets and options to a project that
# includes ours. So we list their sources here.
if(boost_SOURCE OR sodium_SOURCE)
  enable_language(C ASM)
endif()

function(ironpickle_compile_release name)
  add_library(ironpickle_${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  set_target_properties(ironpickle_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
  target_include_directories(ironpickle_${name} PRIVATE ${${name}_HEADERS})
  target_compile_options(ironpickle_${name} PRIVATE -w)
  set(${name}_LIBRARIES ironpickle_${name} PARENT_SCOPE)
endfunction()

if(boost_SOURCE)
  string(REGEX REPLACE "^aarch64$" arm64 processor ${CMAKE_SYSTEM_PROCESSOR})
  string(REGEX REPLACE "le$" "" processor ${processor})
  set(folder ${boost_SOURCE}/libs/context/src)
  file(GLOB switches ${folder}/asm/*_${processor}_*_elf_gas.S)
  if(NOT switches)
    message(FATAL_ERROR "Boost.Context cannot switch stacks on ${CMAKE_SYSTEM_PROCESSOR}, so ironpickle cannot run there.")
  endif()
  ironpickle_compile_release(boost ${switches} ${folder}/fcontext.cpp ${folder}/posix/stack_traits.cpp)
endif()

if(sodium_SOURCE)
  file(COPY ${sodium_SOURCE}/builds/msvc/version.h DESTINATION ${sodium_HEADERS}/sodium)
  file(GLOB_RECURSE sources ${sodium_SOURCE}/src/libsodium/*.c)
  # What its configure script would find on any 64-bit Linux that has C++20.
  set(features C_VARARRAYS EXPLICIT_BZERO GCC_MEMORY_FENCES INLINE_ASM PTHREAD TI_MODE WEAK_SYMBOLS)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64") # It chooses among these when it runs.
    list(APPEND features AVX_ASM CPUID MMINTRIN_H EMMINTRIN_H PMMINTRIN_H TMMINTRIN_H SMMINTRIN_H AVXINTRIN_H AVX2INTRIN_H)
    list(APPEND sources ${sodium_SOURCE}/src/libsodium/crypto_scalarmult/curve25519/sandy2x/sandy2x.S)
  endif()
  ironpickle_compile_release(sodium ${sources})
  list(TRANSFORM features PREPEND HAVE_)
  target_compile_definitions(ironpickle_sodium PRIVATE _GNU_SOURCE CONFIGURED=1 NATIVE_LITTLE_ENDIAN SODIUM_STATIC ${features})
  target_compile_options(ironpickle_sodium PRIVATE -fno-strict-aliasing -fno-strict-overflow)
  target_include_directories(ironpickle_sodium PRIVATE ${sodium_HEADERS}/sodium)
endif()

if(googletest_SOURCE)
  set(test ${googletest_SOURCE}/googletest)
  set(mock ${googletest_SOURCE}/googlemock)
  ironpickle_compile_release(googletest ${test}/src/gtest-all.cc ${mock}/src/gmock-all.cc ${mock}/src/gmock_main.cc)
  target_include_directories(ironpickle_googletest PRIVATE ${test} ${mock})
  target_compile_options(ironpickle_googletest PRIVATE -O0)
endif()
