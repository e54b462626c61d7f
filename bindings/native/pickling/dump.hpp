// The native side of `dumps` and `save`: one graph and one table of tensors for a whole pickle.
#pragma once

#include <optional>
#include <span>

#include "bindings/native/interpreter/gil.hpp"

namespace ironpickle::python {

/// A `Dump` for the first pass over a message.
py::object new_dump();

/// Its row in the dump's table, or nothing if a tensor cannot have its dtype or layout.
std::optional<std::uint64_t> add_array_to(py::handle dump, py::handle array, bool needs_writing);

/// The container with that Python section, between `prefix`, its size and `suffix`. The dump is
/// None if nothing has needed one.
py::object finish_dump(py::handle dump, std::span<const std::string_view> section,
                       std::string_view prefix, std::string_view suffix);

void bind_dump(py::module_& module);

}  // namespace ironpickle::python
