#include "bindings/native/messages/python_section.hpp"

#include <cstring>

#include "bindings/native/interpreter/versions.hpp"
#include "bindings/native/messages/checksum_line.hpp"

namespace ironpickle::python {
namespace {

// An unpickler would push the table of sources as a `bytes`, and pop it.
constexpr char bytes_opcode = 'B';
constexpr char pop_opcode = '0';
using TableSize = std::uint32_t;

std::string version_stamp(bool has_bytecode) {
  return has_bytecode ? std::string{3, static_cast<char>(own_abi().version)} : std::string(2, '\0');
}

/// Takes that many bytes, or all that there are.
std::string_view take(std::string_view& rest, std::size_t count) {
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(taken.size());
  return taken;
}

py::object start_as_bytes(py::handle requirements_line, py::handle rows) {
  return py::bytes(section_start(contents_of(requirements_line), rows));
}

}  // namespace

PythonSection::PythonSection(std::string_view section) {
  const std::string_view stamp = take(section, 2);
  if (stamp != version_stamp(true) && stamp != version_stamp(false)) {
    for (const char number : stamp) {
      other_python += other_python.empty() ? "" : ".";
      other_python += std::to_string(static_cast<unsigned char>(number));
    }
  }
  if (section.starts_with(requirements_marker)) {
    requirements = requirements_of(section);
    take(section, requirements_marker.size() + requirements.size() + line_end.size());
  }
  if (section.starts_with(bytes_opcode) && section.size() > sizeof(TableSize)) {
    TableSize size = 0;
    std::memcpy(&size, take(section, 1 + sizeof(size)).substr(1).data(), sizeof(size));
    sources = take(section, size);
    take(section, 1);
  }
  pickles = section;
}

std::string section_start(std::string_view requirements_line, py::handle rows) {
  static constinit const Name encoded("encoded");
  constexpr std::size_t usual_size = 512;
  const bool has_rows = PyDict_Size(rows.ptr()) != 0;
  std::string start = version_stamp(has_rows);
  start += requirements_line;
  if (!has_rows) return start;
  start.reserve(usual_size);
  start += bytes_opcode;
  const std::size_t table = start.append(sizeof(TableSize), '\0').size();
  for_each_item(rows, [&](const py::object& /*key*/, const py::object& row) {
    start += contents_of(encoded.of(row));
  });
  if (start.size() - table > UINT32_MAX)
    throw SaveError("cannot save more than 4 GB of source code. Send fewer functions at a time.");
  const auto size = static_cast<TableSize>(start.size() - table);
  std::memcpy(&start[table - sizeof(size)], &size, sizeof(size));
  start += pop_opcode;
  return start;
}

void bind_python_section(py::module_& module) {
  module.attr("EMPTY_PRELUDE") = py::bytes(empty_prelude);
  add_function(module, "section_start", fast_call<start_as_bytes>);
  module.def("split_section", [](const py::buffer& section) {
    const py::buffer_info memory = section.request();
    const PythonSection parts(
        {static_cast<const char*>(memory.ptr), static_cast<std::size_t>(memory.size)});
    return py::make_tuple(parts.other_python, py::bytes(parts.requirements),
                          py::bytes(parts.sources),
                          static_cast<std::size_t>(memory.size) - parts.pickles.size());
  });
}

}  // namespace ironpickle::python
