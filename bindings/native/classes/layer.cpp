// Layer's methods.
#include "bindings/native/classes/bind.hpp"
#include "bindings/native/classes/layer_calls.hpp"
#include "bindings/native/classes/members.hpp"
#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "bindings/native/values/convert.hpp"
#include "core/model/layer_call.hpp"
#include "core/model/layer_mode.hpp"
#include "core/value/overrides.hpp"
#include "ironpickle/core/record_of.hpp"
#include "ironpickle/reflect/type.hpp"
#include "reflect/cast.hpp"
#include "reflect/layout/direct_bases.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::python {
namespace {

/// The `forward` of a MultiLayer's generated class.
py::object forward_many(py::handle self, const py::args& inputs, const py::kwargs& keywords) {
  const RunningCall running;
  const std::shared_ptr<Layer> layer = layer_of(self);
  const Tensors tensors = to_tensors(inputs);
  const Keywords named = to_keywords(keywords);
  LatestCall::forget(*layer);
  LayerValues outputs;
  running.run([&] { outputs.tensors = native_forward_many(*layer, tensors, named); });
  return to_python_values(outputs);
}

/// The Python objects of a layer and of its descendants. If C++ shares one that has none, `shared`
/// is made to own the layer, which then counts as shared in its place.
std::vector<py::object> python_descendants(py::handle self, std::shared_ptr<Layer>& shared) {
  const RunningCall running;
  const std::shared_ptr<Layer> layer = layer_of(self);
  const ModeChange change(*layer);
  std::vector<py::object> objects{py::reinterpret_borrow<py::object>(self)};
  for (const MemberGraph::Node* node : change.nodes()) {
    const Object& object = node->object;
    if (object.owner.use_count() == 0) continue;
    if (const Half* half = find_half(object.owner.get(), object.type)) {
      objects.push_back(py::reinterpret_borrow<py::object>(half->self));
    } else {
      shared = layer;
    }
  }
  return objects;
}

/// The wait lets other threads replace a child, so the descendants are found again after it.
void train(py::handle self, bool training) {
  std::shared_ptr<Layer> shared;
  const std::vector<py::object> objects = python_descendants(self, shared);
  std::vector<Half*> halves(objects.size());
  std::ranges::transform(objects, halves.begin(), half_of);
  const ExclusiveChange changing(halves);
  layer_of(self)->train(training);
}

/// What `super().forward(x)` reaches, so never the Python override.
py::object forward(py::handle self, py::handle input) {
  const RunningCall running;
  const std::shared_ptr<Layer> layer = layer_of(self);
  const Tensor x = to_tensor(input);
  const SkipOverride own(whole_of(layer.get()), "forward",
                         detail::record_of<Function<Tensor(const Tensor&)>>().parameters);
  LatestCall::forget(*layer);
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
  module.def("call", call_from_python);
  module.def("forward_many", forward_many);
  module.def("is_multi_layer", [](const Type& type) {
    void* none = nullptr;
    return move_to_public_base(*type.entry().record->cpp_type, none, typeid(MultiLayer));
  });
  module.def("train", train);
  module.def("set_own_mode", [](py::handle self, bool training) {
    const ExclusiveChange changing(required_half(self));
    set_own_mode(*layer_of(self), training);
  });
  module.def("is_training", [](py::handle self) { return layer_of(self, false)->is_training(); });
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
