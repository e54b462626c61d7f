// The parameter functions, as `_files/parameters.py` sees them.
#pragma once

#include <functional>

#include "bindings/native/interpreter/gil.hpp"
#include "ironpickle/core/layer.hpp"

namespace ironpickle::python {

/// Of a dict of arrays and DLPack objects. One that `is_written` is never copied, since the copy
/// would silently lose what is loaded into it.
StateDict state_dict_of(const py::dict& parameters,
                        const std::function<bool(py::handle name)>& is_written = {});

py::list as_texts(const std::vector<std::string>& names);

void bind_parameters(py::module_& module);

}  // namespace ironpickle::python
