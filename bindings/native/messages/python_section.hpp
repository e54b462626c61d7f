// The parts of a container's Python section, which docs/format.md describes.
#pragma once

#include <string>

#include "bindings/native/interpreter/builtins.hpp"

namespace ironpickle::python {

/// The pickle of a prelude that has no calls.
inline constexpr std::string_view empty_prelude = "\x80\x04]\x94.";

struct PythonSection {
  explicit PythonSection(std::string_view section);

  /// Such as "3.12". It is empty unless the section holds bytecode that this Python cannot run.
  std::string other_python;
  std::string_view requirements;
  /// The rows of `_definitions/source_table.py`.
  std::string_view sources;
  /// The prelude, and then the value.
  std::string_view pickles;
};

/// All that comes before the pickles. `rows` is a dict of `Row`s.
std::string section_start(std::string_view requirements_line, py::handle rows);

void bind_python_section(py::module_& module);

}  // namespace ironpickle::python
