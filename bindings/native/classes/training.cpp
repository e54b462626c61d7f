// What `_objects/autograd.py` needs in order to run a layer inside a framework's graph.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "bindings/native/classes/bind.hpp"
#include "bindings/native/classes/layer_calls.hpp"
#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "bindings/native/values/convert.hpp"
#include "core/model/gradient_tape.hpp"
#include "core/model/layer_backward.hpp"
#include "core/model/layer_call.hpp"
#include "core/model/layer_members.hpp"
#include "ironpickle/core/record_of.hpp"
#include "ironpickle/reflect/type.hpp"

namespace ironpickle::python {
namespace {

/// See gradient_tape.hpp.
ViewKey place_of(py::handle array) {
  const std::optional<Tensor> view = view_of_array(array);
  if (!view) throw py::type_error("a parameter cannot have this array's dtype or layout.");
  ViewKey place = key_of(*view);
  if (void* matrix = lent_matrix(*view)) std::get<void*>(place) = matrix;
  return place;
}

py::tuple as_key(const ViewKey& place) {
  const auto& [address, dtype, shape, strides] = place;
  return py::make_tuple(reinterpret_cast<std::uintptr_t>(address), static_cast<unsigned>(dtype),
                        py::tuple(py::cast(shape)), py::tuple(py::cast(strides)));
}

py::tuple array_members(py::handle self) {
  const RunningCall running;
  const std::shared_ptr<Layer> layer = layer_of(self, false);
  const LayerArrays found = arrays_of(*layer);
  py::list members;
  for (const auto& [name, tensor] : found.named) {
    const std::shared_ptr<const Lender>& lender = tensor.view().storage->lender;
    const py::object array = lend_parameter(*half_of(self), tensor);
    members.append(py::make_tuple(to_python(detail::record_of<std::string>(), &name), array,
                                  as_key(place_of(array)), lender && tensor.shape().empty()));
  }
  py::list layers;
  for (const Descendant& one : found.layers)
    layers.append(reinterpret_cast<std::uintptr_t>(one.layer));
  return py::make_tuple(members, layers);
}

py::tuple watched_call(py::handle self, const py::tuple& inputs, const py::dict& keywords) {
  HookWatch watch;
  const py::object outputs = call_from_python(self, inputs, keywords);
  return py::make_tuple(outputs, watch.changed_layer);
}

/// What `super().backward(...)` reaches, so never the Python override.
py::object backward(py::handle self, const py::args& args, const py::kwargs& keywords) {
  if (args.empty()) throw py::type_error("backward takes the inputs and then the gradient.");
  const RunningCall running;
  const std::shared_ptr<Layer> layer = layer_of(self);
  const py::object last = args[args.size() - 1];
  const Tensors gradients =
      py::isinstance<py::tuple>(last) ? to_tensors(last) : Tensors{to_tensor(last)};
  const Tensors inputs = to_tensors(args[py::slice(0, -1, 1)].cast<py::tuple>());
  const Keywords named = to_keywords(keywords);
  LayerValues result;
  running.run([&] { result.tensors = native_backward(*layer, inputs, gradients, named); });
  return to_python_values(result);
}

py::tuple collect_gradients(const py::function& work) {
  GradientTape tape;
  const py::object result = work();
  py::list given;
  for (const auto& [place, gradient] : tape.gradients())
    given.append(py::make_tuple(as_key(place), to_array(gradient)));
  return py::make_tuple(result, given);
}

/// With no pass anywhere, somebody is calling a Python `backward` for its result alone.
py::object gradient_of_array(const py::array& array) {
  const ViewKey place = place_of(array);
  if (!GradientTape::is_open_anywhere())
    return to_array(Tensor::zeros(std::get<2>(place), std::get<DType>(place)));
  return to_array(*static_cast<Tensor*>(
      GradientTape::required().gradient_at(place, detail::record_of<Tensor>())));
}

}  // namespace

void bind_training(py::module_& module) {
  py::class_<LatestCall>(module, "LatestCall", py::module_local())
      .def(py::init<std::vector<std::uintptr_t>>())
      .def("is_latest", &LatestCall::is_latest);
  module.def("array_members", array_members);
  module.def("address_of_layer", [](py::handle self) {
    const RunningCall running;
    return reinterpret_cast<std::uintptr_t>(layer_of(self, false).get());
  });
  module.def("watched_call", watched_call);
  module.def("has_backward",
             [](const Type& type) { return calls_of(*type.entry().record).backward != nullptr; });
  module.def("require_backward", [](py::handle self) {
    const RunningCall running;
    require_backward(*layer_of(self, false));
  });
  module.def("backward", backward);
  module.def("is_collecting", [] { return GradientTape::current() != nullptr; });
  module.def("collect_gradients", collect_gradients);
  module.def("gradient_of", gradient_of_array);
  module.def("checksum_of_elements",
             [](py::handle array) { return checksum_of_elements(view_or_copy_of(array)); });
}

}  // namespace ironpickle::python
