// Layer's methods.
#include "bindings/native/classes/bind.hpp"
#include "bindings/native/classes/members.hpp"
#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "bindings/native/values/convert.hpp"
#include "core/value/overrides.hpp"
#include "ironpickle/core/record_of.hpp"
#include "reflect/cast.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::python {
namespace {

std::shared_ptr<Layer> layer_of(py::handle self, bool changes_it = true) {
  return std::static_pointer_cast<Layer>(receiver(self, detail::record_of<Layer>(), changes_it));
}

py::object call(py::handle self, py::handle input) {
  const RunningCall running;
  const std::shared_ptr<Layer> layer = layer_of(self);
  const Tensor x = to_tensor(input);
  Tensor y;
  running.run([&] { y = (*layer)(x); }, dynamic_cast<const void*>(layer.get()));
  return to_array(y);
}

/// What `super().forward(x)` reaches, so never the Python override.
py::object forward(py::handle self, py::handle input) {
  const RunningCall running;
  const std::shared_ptr<Layer> layer = layer_of(self);
  const Tensor x = to_tensor(input);
  const SkipOverride own(whole_of(layer.get()), "forward",
                         detail::record_of<Function<Tensor(const Tensor&)>>().parameters);
  Tensor y;
  running.run([&] { y = layer->forward(x); });
  return to_array(y);
}

template <class Named>
py::list named_arrays(py::handle self, const Named& tensors) {
  py::list pairs;
  for (const auto& [name, tensor] : tensors)
    pairs.append(py::make_tuple(to_python(detail::record_of<std::string>(), &name),
                                lend_parameter(*half_of(self), tensor)));
  return pairs;
}

py::list named_children(py::handle self) {
  const RunningCall running;
  py::list pairs;
  for (const auto& [name, child] : layer_of(self, false)->named_children()) {
    const Object object = pointee_of(detail::record_of<std::shared_ptr<Layer>>(), &child);
    py::object layer;
    if (child.use_count() != 0) {
      layer = wrap(object);
    } else if (name.find('.') == std::string::npos) {
      layer = self.attr(name.c_str());
    } else {
      layer = to_python(*object.type->record, object.owner.get(), Copies::frozen);
    }
    pairs.append(py::make_tuple(to_python(detail::record_of<std::string>(), &name), layer));
  }
  return pairs;
}

template <class T>
T converted(py::handle object) {
  return detail::moved<T>(from_python(detail::record_of<T>(), object).get());
}

template <class Hook>
std::uint64_t add_hook(std::uint64_t (Layer::*add)(Hook), py::handle self, py::handle hook) {
  Hook function = converted<Hook>(hook);
  const ExclusiveChange changing(required_half(self));
  const std::uint64_t id = (*layer_of(self).*add)(std::move(function));
  // The hook is given the layer's Python object, which must therefore last.
  if (Half& half = *half_of(self); !half.parent) half.pin();
  return id;
}

}  // namespace

void bind_layer(py::module_& module) {
  module.def("call", call);
  module.def("forward", forward);
  module.def("named_children", named_children);
  module.def("named_parameters", [](py::handle self) {
    const RunningCall running;
    return named_arrays(self, layer_of(self, false)->named_parameters());
  });
  module.def("state_dict", [](py::handle self) {
    const RunningCall running;
    return py::dict(named_arrays(self, layer_of(self, false)->state_dict()));
  });
  module.def("load_state_dict", [](py::handle self, py::handle state) {
    const RunningCall running;
    layer_of(self, false)->load_state_dict(converted<StateDict>(state));
  });
  module.def("add_pre_hook", [](py::handle self, py::handle hook) {
    return add_hook(&Layer::register_forward_pre_hook, self, hook);
  });
  module.def("add_hook", [](py::handle self, py::handle hook) {
    return add_hook(&Layer::register_forward_hook, self, hook);
  });
  module.def("remove_hook", [](py::handle self, std::uint64_t id) {
    const ExclusiveChange changing(required_half(self));
    layer_of(self)->remove_hook(id);
  });
}

}  // namespace ironpickle::python
