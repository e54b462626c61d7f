#include "bindings/native/pickling/parameters.hpp"

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/pickling/archive.hpp"
#include "bindings/native/pickling/sealed_file.hpp"
#include "bindings/native/values/convert.hpp"
#include "core/model/parameters.hpp"

namespace ironpickle::python {
namespace {

ParameterOptions parameter_options(std::vector<std::string> only, std::string prefix,
                                   std::string_view dtype, bool mmap) {
  ParameterOptions options{.only = std::move(only), .prefix = std::move(prefix), .mmap = mmap};
  for (const DType one : all_dtypes()) {
    if (name_of(one) == dtype) options.dtype = one;
  }
  return options;
}

ParameterSource parameter_source(py::handle source) {
  if (py::isinstance<OpenArchive>(source)) return source.cast<const OpenArchive&>().file;
  return source.cast<std::filesystem::path>();
}

SealedFile sealed_parameters(const py::dict& parameters, const ParameterOptions& options,
                             const SaveOptions& file) {
  const StateDict tensors = state_dict_of(parameters);
  const auto message = std::make_shared<MessageWriter>();
  without_gil([&] { seal_parameters(*message, tensors, options, file); });
  return {message};
}

void save_in_folder(const py::dict& parameters, const std::filesystem::path& path,
                    const ParameterOptions& options, const SaveOptions& file, py::handle report) {
  const StateDict tensors = state_dict_of(parameters);
  without_gil([&] { save_separately(tensors, path, options, file, progress_to(report)); });
}

py::dict read_arrays(py::handle given, const ParameterOptions& options, py::handle report) {
  const ParameterSource source = parameter_source(given);
  StateDict tensors;
  without_gil([&] { tensors = read_parameters_from(source, options, progress_to(report)); });
  py::dict arrays;
  for (const auto& [name, tensor] : tensors) arrays[to_text(name)] = to_array(tensor);
  return arrays;
}

py::tuple load_arrays(const py::dict& parameters, py::handle given, const ParameterOptions& options,
                      bool strict, py::handle report) {
  const ParameterSource source = parameter_source(given);
  const StateDict tensors = state_dict_of(parameters, [](py::handle) { return true; });
  Unmatched unmatched;
  without_gil([&] {
    unmatched = load_parameters_from(tensors, source, options, strict, progress_to(report));
  });
  return py::make_tuple(as_texts(unmatched.missing), as_texts(unmatched.unexpected));
}

}  // namespace

py::list as_texts(const std::vector<std::string>& names) {
  py::list texts;
  for (const std::string& name : names) texts.append(to_text(name));
  return texts;
}

StateDict state_dict_of(const py::dict& parameters,
                        const std::function<bool(py::handle)>& is_written) {
  StateDict tensors;
  for (const auto& [name, value] : parameters) {
    const bool in_place = is_written && is_written(name);
    tensors.emplace(name.cast<std::string>(), in_place ? view_of(value) : view_or_copy_of(value));
  }
  return tensors;
}

void bind_parameters(py::module_& module) {
  py::class_<ParameterOptions>(module, "ParameterOptions", py::module_local())
      .def(py::init(&parameter_options));
  module.def("seal_parameters", sealed_parameters);
  module.def("save_separately", save_in_folder);
  module.def("read_parameters", read_arrays);
  module.def("load_parameters", load_arrays);
  module.def("writable_view", [](py::handle tensor) { return to_array(view_of(tensor)); });
}

}  // namespace ironpickle::python
