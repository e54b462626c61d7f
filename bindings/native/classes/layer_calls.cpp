#include "bindings/native/classes/layer_calls.hpp"

#include <unordered_map>

#include "bindings/native/classes/members.hpp"
#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/objects/bound_class.hpp"
#include "bindings/native/objects/python_members.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "bindings/native/values/convert.hpp"
#include "bindings/native/values/lent_arguments.hpp"
#include "bindings/native/values/python_calls.hpp"
#include "core/model/layer_call.hpp"
#include "core/value/guest.hpp"
#include "ironpickle/core/record_of.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::python {
namespace {

/// By the address of a layer.
auto& latest_calls = *new std::unordered_map<std::uintptr_t, const LatestCall*>;

py::handle held_object(const std::shared_ptr<const void>& owner) {
  return static_cast<PyObject*>(const_cast<void*>(owner.get()));
}

py::tuple to_arrays(const Tensors& tensors) {
  py::tuple arrays(tensors.size());
  for (std::size_t i = 0; i != tensors.size(); ++i) arrays[i] = to_array(tensors[i]);
  return arrays;
}

py::dict to_dict(const Keywords& keywords) {
  py::dict named;
  for (const abi::Keyword& one : keywords.all()) {
    named[to_text(one.name)] = !one.value ? py::none()
                               : one.type != nullptr
                                   ? to_python(*one.type, one.value.get())
                                   : py::reinterpret_borrow<py::object>(held_object(one.value));
  }
  return named;
}

/// What a `forward` or a hook has returned. `returner` names that, for an error.
template <class Name>
LayerValues returned_values(py::handle result, Name returner) {
  if (!PyTuple_Check(result.ptr())) {
    if (!holds_arrays(result)) return {{to_tensor(result)}};
    throw py::type_error(returner() + " returned a " + type_name(result) +
                         " of several values. Return a tuple, or numpy.stack(values).");
  }
  const auto items = py::reinterpret_borrow<py::tuple>(result);
  for (const py::handle item : items) {
    if (!PyTuple_Check(item.ptr()) && !holds_arrays(item)) continue;
    throw py::type_error(returner() + " returned a " + type_name(item) +
                         " inside a tuple. Return one flat tuple of arrays.");
  }
  return {to_tensors(items), keep_alive(py::type::of(result))};
}

/// Runs Python code for C++, which may go on to change a field, even after an exception.
template <class Work>
auto as_call_from_cpp(const void* object, Work work) {
  const WithGil gil;
  const CallFromCpp calling(object);
  try {
    auto result = work();
    finish_reads();
    return result;
  } catch (const py::error_already_set& error) {
    finish_reads();
    calling.throw_original(error);
    throw;
  } catch (...) {
    finish_reads();
    throw;
  }
}

class PythonLayers final : public GuestLayers {
 public:
  std::optional<LayerValues> forward(Layer& layer, const Tensors& inputs,
                                     const Keywords& keywords) override {
    const void* object = dynamic_cast<const void*>(&layer);
    return as_call_from_cpp(object, [&]() -> std::optional<LayerValues> {
      const py::object self = python_half(object);
      const Half& half = *half_of(self);
      const py::object method = py::getattr(self, "forward", py::none());
      // A user's trampoline may call a method of another name, or none.
      if (is_bound(*half.object.type) && !py::hasattr(method, "__code__") && inputs.size() == 1 &&
          keywords.empty())
        return std::nullopt;
      const py::object result =
          checked(PyObject_Call(method.ptr(), to_arrays(inputs).ptr(), to_dict(keywords).ptr()));
      const auto name = [&] { return type_name(self) + ".forward"; };
      if (result.is_none()) throw py::type_error(name() + " returned None. Return an array.");
      return returned_values(result, name);
    });
  }

  GuestBackward find_backward(Layer& layer) override {
    const WithGil gil;
    const auto [is_own, is_outdated] =
        upcalls()
            .find_backward(py::type::of(python_half(dynamic_cast<const void*>(&layer))))
            .cast<std::pair<bool, bool>>();
    return {is_own, is_outdated};
  }

  Tensors backward(Layer& layer, const Tensors& inputs, const Tensors& gradients,
                   const Keywords& keywords) override {
    const void* object = dynamic_cast<const void*>(&layer);
    return as_call_from_cpp(object, [&] {
      const py::object self = python_half(object);
      const py::object result = self.attr("backward")(
          *to_arrays(inputs), to_python_values({gradients}), **to_dict(keywords));
      return returned_values(result, [&] { return type_name(self) + ".backward"; }).tensors;
    });
  }

  std::optional<LayerValues> hook(const abi::Callable& callable, Layer& layer,
                                  const LayerValues& inputs, const LayerValues* outputs) override {
    return as_call_from_cpp(&callable, [&]() -> std::optional<LayerValues> {
      LentArguments given;
      given.add(detail::record_of<Layer::PreHook>().parameters[0], &layer);
      given.add(to_python_values({inputs.tensors}));
      if (outputs != nullptr) given.add(to_python_values(*outputs));
      const py::object result = given.call(python_half(&callable), py::str(callable_attribute));
      if (result.is_none()) return std::nullopt;
      return returned_values(result, [] { return std::string("a hook"); });
    });
  }

  Value read(const abi::Keyword& keyword, const abi::TypeRecord& wanted) override {
    return as_call_from_cpp(&keyword, [&] {
      try {
        return from_python(wanted, held_object(keyword.value));
      } catch (const std::exception& error) {
        if (!is_conversion_error()) throw;
        throw CallError("the keyword " + quote(keyword.name) + " does not fit: " + error.what());
      }
    });
  }

  void add_mode_members(MemberGraph& graph, MemberGraph::Node& node) override {
    const WithGil gil;
    add_python_members(graph, node, upcalls().mode_members_of);
  }

  void set_mode(const MemberGraph::Node& node, bool training) override {
    as_call_from_cpp(&node, [&] {
      const Object& object = node.object;
      const Half* half = node.guest_value ? nullptr : find_half(object.owner.get(), object.type);
      const py::handle value = half != nullptr ? half->self : held_object(node.guest_value);
      if (value) upcalls().set_mode(value, training);
      return true;
    });
  }
};

}  // namespace

Tensors to_tensors(const py::tuple& inputs) {
  Tensors tensors;
  tensors.reserve(inputs.size());
  for (const py::handle input : inputs) tensors.push_back(to_tensor(input));
  return tensors;
}

Keywords to_keywords(const py::dict& keywords) {
  Keywords named;
  for (const auto& [name, value] : keywords) {
    const Value text = from_python(detail::record_of<std::string>(), name);
    abi::Keyword keyword(detail::moved<std::string>(text.get()), nullptr);
    keyword.value = keep_alive(py::reinterpret_borrow<py::object>(value));
    named.put(std::move(keyword));
  }
  return named;
}

py::object to_python_values(const LayerValues& values) {
  if (values.is_one()) return to_array(values.tensors.front());
  py::object arrays = to_arrays(values.tensors);
  const py::handle cls = held_object(values.tuple_class);
  return cls && py::hasattr(cls, "_make") ? cls.attr("_make")(arrays) : arrays;
}

std::shared_ptr<Layer> layer_of(py::handle self, bool changes_it) {
  return std::static_pointer_cast<Layer>(receiver(self, detail::record_of<Layer>(), changes_it));
}

py::object call_from_python(py::handle self, const py::tuple& inputs, const py::dict& keywords) {
  const RunningCall running;
  const std::shared_ptr<Layer> layer = layer_of(self);
  Tensors tensors = to_tensors(inputs);
  const Keywords named = to_keywords(keywords);
  LatestCall::forget(*layer);
  LayerValues outputs;
  running.run([&] { outputs = call_layer(*layer, std::move(tensors), named); },
              dynamic_cast<const void*>(layer.get()));
  return to_python_values(outputs);
}

LatestCall::LatestCall(std::vector<std::uintptr_t> layers) : layers_(std::move(layers)) {
  for (const std::uintptr_t layer : layers_) latest_calls[layer] = this;
}

LatestCall::~LatestCall() {
  for (const std::uintptr_t layer : layers_) {
    if (is_latest_of(layer)) latest_calls.erase(layer);
  }
}

bool LatestCall::is_latest_of(std::uintptr_t layer) const {
  const auto found = latest_calls.find(layer);
  return found != latest_calls.end() && found->second == this;
}

bool LatestCall::is_latest() const {
  return std::ranges::all_of(layers_, [&](std::uintptr_t layer) { return is_latest_of(layer); });
}

void LatestCall::forget(const Layer& layer) {
  if (!latest_calls.empty()) latest_calls.erase(reinterpret_cast<std::uintptr_t>(&layer));
}

GuestLayers& python_layers() {
  static auto& layers = *new PythonLayers;  // Threads may call after static destructors have run.
  return layers;
}

}  // namespace ironpickle::python
