// Refuses the compiler flags with which a file and the library would misread each other's objects.
//
// Strings, containers and exceptions pass between them, so both must use the same standard library
// with the same layouts. Any choice works if it is made for both. That is checked three times:
//
//   compiling   against an installed library, whose choice is in library_flags.hpp
//   linking     against any: each file calls a function that is named for its choice, and the
//               library defines only that of its own
//   loading     a plugin, whose manifest holds its choice
//
// After an #error the compiler would go on, and bury it under hundreds of others. It stops at a
// missing header, so each message here is the name of one.
#pragma once

#if __cplusplus < 202002L
#include "ironpickle needs C++20. Compile this file with -std=c++20 or later"
#elif !defined(__cpp_rtti)
#include "ironpickle needs run-time type information. Compile this file without -fno-rtti"
#elif !defined(__cpp_exceptions)
#include "ironpickle reports errors by exceptions. Compile this file without -fno-exceptions"
#elif __SIZEOF_POINTER__ != 8
#include "ironpickle needs a 64-bit program. Compile this file without -m32 or -mx32"
#elif defined(__x86_64__) && __LDBL_MANT_DIG__ == 113
#include "ironpickle needs the usual long double. Compile this file without -mlong-double-128"
#endif

#if defined(__has_feature)
#if __has_feature(cxx_abi_relative_vtable)
#include "ironpickle needs the usual vtables. Compile without -fexperimental-relative-c++-abi-vtables"
#endif
#endif

#include <version>

#include "ironpickle/reflect/library_flags.hpp"
#include "ironpickle/reflect/visibility.hpp"

// The numbers are stored in plugins.
#if !defined(__GLIBCXX__)
#define IRONPICKLE_DETAIL_STANDARD_LIBRARY 0
#define IRONPICKLE_DETAIL_SAME_FLAGS use_stdlib_libcxx_for_both_this_file_and_ironpickle_or_neither
#elif defined(_GLIBCXX_DEBUG)
#define IRONPICKLE_DETAIL_STANDARD_LIBRARY 3
#define IRONPICKLE_DETAIL_SAME_FLAGS \
  define_GLIBCXX_DEBUG_for_both_this_file_and_ironpickle_or_neither
#elif !_GLIBCXX_USE_CXX11_ABI
#define IRONPICKLE_DETAIL_STANDARD_LIBRARY 2
#define IRONPICKLE_DETAIL_SAME_FLAGS set_GLIBCXX_USE_CXX11_ABI_alike_for_this_file_and_ironpickle
#else
#define IRONPICKLE_DETAIL_STANDARD_LIBRARY 1
#define IRONPICKLE_DETAIL_SAME_FLAGS \
  set_GLIBCXX_DEBUG_and_GLIBCXX_USE_CXX11_ABI_and_stdlib_alike_for_this_file_and_ironpickle
#endif

#if defined(IRONPICKLE_DETAIL_INSTALLED_FOR)
#if IRONPICKLE_DETAIL_INSTALLED_FOR == IRONPICKLE_DETAIL_STANDARD_LIBRARY
#elif IRONPICKLE_DETAIL_INSTALLED_FOR == 0
#include "ironpickle was built with libc++. Compile with -stdlib=libc++, or build ironpickle without it"
#elif IRONPICKLE_DETAIL_STANDARD_LIBRARY == 0
#include "ironpickle was built with libstdc++. Compile without -stdlib=libc++, or build ironpickle with it"
#elif IRONPICKLE_DETAIL_STANDARD_LIBRARY == 3
#include "ironpickle was built without _GLIBCXX_DEBUG. Use _GLIBCXX_ASSERTIONS instead, or build ironpickle with it"
#elif IRONPICKLE_DETAIL_INSTALLED_FOR == 3
#include "ironpickle was built with _GLIBCXX_DEBUG. Compile with -D_GLIBCXX_DEBUG, or build ironpickle without it"
#elif IRONPICKLE_DETAIL_STANDARD_LIBRARY == 2
#include "ironpickle was built without _GLIBCXX_USE_CXX11_ABI=0. Remove that flag, or build ironpickle with it"
#else
#include "ironpickle was built with _GLIBCXX_USE_CXX11_ABI=0. Add that flag, or build ironpickle without it"
#endif
#endif

namespace ironpickle::abi {

/// Returns the text by which an installation learns the library's choice.
IRONPICKLE_API const char* IRONPICKLE_DETAIL_SAME_FLAGS() noexcept;

}  // namespace ironpickle::abi

namespace ironpickle::detail {

/// An initialiser, since a linker would drop a reference that nothing uses.
[[maybe_unused]] static const char* const library_flags = abi::IRONPICKLE_DETAIL_SAME_FLAGS();

struct PackingProbe {
  char first;
  long double widest;
};
static_assert(alignof(PackingProbe) == alignof(long double),
              "ironpickle: its structs cannot be packed. Compile without -fpack-struct, and "
              "include it outside any #pragma pack");

}  // namespace ironpickle::detail
