// What is kept with each code object that has been pickled or hashed.
#pragma once

#include "bindings/native/interpreter/builtins.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/interpreter/versions.hpp"

namespace ironpickle::python {

/// The fields of `Notes` in `_definitions/code.py`.
enum class Note : std::uint8_t { digest, globals, marshalled, row, mentions, reduction, is_simple };

/// They are made once for each code object, and freed with it.
inline py::handle notes_of(py::handle code) {
  if (const py::handle notes = notes_in(code)) return notes;
  py::object made = upcalls().take_notes(code);
  if (!notes_in(code)) set_notes(code, std::move(made));  // Another thread may have run meanwhile.
  return notes_in(code);
}

inline py::handle note_of(py::handle code, Note which) {
  return items_of(notes_of(code))[static_cast<std::size_t>(which)];
}

}  // namespace ironpickle::python
