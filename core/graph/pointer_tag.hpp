// The varint that begins every stored pointer. Zero is the null pointer.
#pragma once

#include <cstdint>

namespace ironpickle::internal {

struct PointerTag {
  enum class Form : std::uint8_t {
    part = 0,        // `number` is 1 + a row of the type table, and the whole and a path follow
    definition = 1,  // `number` is in the type table, and the object follows
    reference = 2,   // `number` counts the shared objects that were defined before it
    external =
        3,  // `number` is in a list that travels beside the message, or names an expired object
  };

  Form form;
  std::uint64_t number;

  bool is_part() const { return form == Form::part && number != 0; }

  static PointerTag decode(std::uint64_t tag) { return {static_cast<Form>(tag & 3U), tag >> 2U}; }
  std::uint64_t encode() const { return (number << 2U) | static_cast<std::uint64_t>(form); }
};

}  // namespace ironpickle::internal
