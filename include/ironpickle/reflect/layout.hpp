// What a module says of a class, so that two builds of an interface can be compared: its size, the
// offsets of its fields, the vtable slots of its virtual functions, and their types.
//
// The bytes are a constant with no address in it that matters, and they begin with a marker. So
// the library finds and reads them in a plugin's file, before any of its code runs. An ELF note
// would need no marker, but g++ before 14 ignores the section of whatever a template defines.
//
// This is plugin ABI. docs/format.md describes the bytes, and layout_of.hpp writes them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "ironpickle/reflect/record.hpp"

namespace ironpickle::abi {

/// The places follow it, and then the text.
struct alignas(16) LayoutHeader {
  std::array<char, 16> marker{
      "\x8f"
      "ironpickle.ly1"};
  /// How other classes of the same module refer to this one.
  std::uint64_t id = 0;
  /// Zero if the type is incomplete in this module.
  std::uint64_t size = 0;
  std::uint32_t alignment = 0;
  /// Of an aggregate, whether they are declared or not. Zero if the number is not known.
  std::uint16_t members = 0;
  /// Whether an argument of this type is passed as its bytes.
  bool is_trivial = false;
  /// It is abstract, or it has IRONPICKLE_VIRTUALS.
  bool is_interface = false;
  std::uint32_t place_count = 0;
  std::uint32_t text_size = 0;
};

/// A place holds a pointer to a member, as the Itanium C++ ABI represents it.
inline constexpr std::size_t layout_place_size = 16;

struct LayoutRecord {
  const LayoutHeader* header;
  /// Null unless the class is complete and has a declaration.
  const std::type_info* cpp_type;
  /// The classes and enums that the text refers to.
  List<LayoutOf> reached;
};

}  // namespace ironpickle::abi
