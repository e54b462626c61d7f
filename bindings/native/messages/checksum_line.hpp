// The checksum of a bare pickle, in a form that a stock unpickler ignores.
//
// The pickle is left as it is, and a line goes before it. The line is the opcode UNICODE, which
// pushes a text, and then POP. So it is valid in every protocol, and is ASCII as protocol 0 is:
//
//   [PROTO 5] V\u0023 2f 2f 0123456789abcdef \n POP      and then the pickle, of 0x2f bytes
//
// The size stands twice, so that a reader of a stream never waits for a damaged number of bytes.
//
// Other picklers' output must load too, and damage must not make ours look like theirs. So the line
// has two signs, and either one is enough: no pickler escapes `#` as `\u0023`, and none begins with
// a text that it pops. Damage to the opcodes before the text makes any unpickler fail, and
// `_base/envelope.py` then names the cause.
#pragma once

#include <pybind11/pybind11.h>

#include <string_view>

namespace ironpickle::python {

inline constexpr std::string_view requirements_marker = "V\\u0021 ";
inline constexpr std::string_view line_end = "\n0";

/// The pickle after the line, once it is verified; or all of `data`, if that has no line.
/// Throws CorruptError.
std::string_view verified_pickle(std::string_view data);

/// The text of the line with which such a pickle names its requirements, as
/// `_messages/requirements.py` writes it. Empty if it has none.
std::string_view requirements_of(std::string_view pickle);

void bind_checksum_line(pybind11::module_& module);

}  // namespace ironpickle::python
