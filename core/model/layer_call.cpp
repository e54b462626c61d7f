#include "core/model/layer_call.hpp"

#include <algorithm>
#include <utility>

#include "core/model/layer_state.hpp"
#include "core/system/stack.hpp"
#include "core/tensor/tensor_view.hpp"
#include "core/value/guest.hpp"
#include "reflect/registry.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle {
namespace internal {

struct MultiLayerAccess {
  static constexpr auto takes = &MultiLayer::takes;
  static constexpr auto forward_many = &MultiLayer::forward_many;
};

namespace {

thread_local HookWatch* hook_watch = nullptr;

std::string count_of_tensors(std::size_t count) {
  return std::to_string(count) + (count == 1 ? " tensor" : " tensors");
}

void require_fit(const Layer& layer, const MultiLayer::Takes& takes, const Tensors& inputs,
                 const Keywords& keywords, std::string_view remedy) {
  const auto refusal = [&](const std::string& taken, const std::string& given) {
    return CallError(layer_name(layer) + " takes " + taken + ", and was given " + given + ". " +
                     std::string(remedy));
  };
  const std::string_view from = takes.optional_inputs == 0 ? "" : "at least ";
  if (inputs.size() < takes.inputs)
    throw refusal(std::string(from) + count_of_tensors(takes.inputs),
                  std::to_string(inputs.size()));
  if (inputs.size() - takes.inputs > takes.optional_inputs) {
    throw refusal(
        (from.empty() ? "" : "at most ") + count_of_tensors(takes.inputs + takes.optional_inputs),
        std::to_string(inputs.size()));
  }
  for (const abi::Keyword& keyword : keywords.all()) {
    if (takes.other_keywords || std::ranges::count(takes.keywords, keyword.name) != 0) continue;
    std::string names;
    for (const std::string& name : takes.keywords)
      names += (names.empty() ? "" : ", ") + quote(name);
    throw refusal(names.empty() ? "no keywords" : "the keywords " + names, quote(keyword.name));
  }
}

Tensor only_output(const Layer& layer, LayerValues outputs) {
  if (outputs.is_one()) return std::move(outputs.tensors.front());
  throw CallError(
      layer_name(layer) + " returned " + (outputs.tuple_class ? "a tuple of " : "") +
      count_of_tensors(outputs.tensors.size()) +
      ", and its C++ caller takes one. Return one, or have the caller use Layer::call_many.");
}

LayerValues run_forward(Layer& layer, const Tensors& inputs, const Keywords& keywords) {
  if (!is_extended(layer)) return {native_forward_many(layer, inputs, keywords)};
  if (auto outputs = guest()->layers().forward(layer, inputs, keywords)) return std::move(*outputs);
  return {{layer.forward(inputs.front())}};
}

/// What tells whether tensors have been replaced or written to.
std::vector<std::pair<ViewKey, std::uint64_t>> marks_of(const Tensors& tensors) {
  std::vector<std::pair<ViewKey, std::uint64_t>> marks;
  for (const Tensor& one : tensors)
    marks.push_back(one ? std::pair(key_of(one), checksum_of_elements(one))
                        : std::pair<ViewKey, std::uint64_t>());
  return marks;
}

/// Runs both kinds of hooks on `values`. `inputs` is empty before `forward`, and has one after it.
template <class One, class Many, class... Inputs>
void run_hooks(const std::map<std::uint64_t, One>& ones, const std::map<std::uint64_t, Many>& manys,
               Layer& layer, LayerValues& values, const Inputs&... inputs) {
  const auto run_one = [&](const One& hook) {
    if (!hook) abi::throw_empty_function();
    if (hook.callable()->function_type() == nullptr && guest() != nullptr) {
      const std::array<const LayerValues*, 3> given{&inputs..., &values};
      if (auto result = guest()->layers().hook(*hook.callable(), layer, *given[0], given[1]))
        values = std::move(*result);
      return;
    }
    for (const std::size_t count : {inputs.tensors.size()..., values.tensors.size()}) {
      if (count == 1) continue;
      throw CallError("a C++ hook of " + layer_name(layer) +
                      " takes one tensor, and this call has " + std::to_string(count) +
                      ". Register it with register_multi_pre_hook or register_multi_hook.");
    }
    if (Tensor result = hook(layer, inputs.tensors.front()..., values.tensors.front()))
      values.tensors.front() = std::move(result);
  };
  const auto run_many = [&](const Many& hook) {
    Tensors result = hook(layer, inputs.tensors..., values.tensors);
    if (result.empty()) return;
    if (result.size() != values.tensors.size()) values.tuple_class.reset();
    values.tensors = std::move(result);
  };
  // They are kept, so that no replacement can get the address of one.
  const Tensors watched =
      hook_watch != nullptr && !(ones.empty() && manys.empty()) ? values.tensors : Tensors();
  const auto before = marks_of(watched);
  auto many = manys.begin();
  for (const auto& [id, hook] : ones) {
    for (; many != manys.end() && many->first < id; ++many) run_many(many->second);
    run_one(hook);
  }
  for (; many != manys.end(); ++many) run_many(many->second);
  if (!watched.empty() && marks_of(values.tensors) != before)
    hook_watch->changed_layer = layer_name(layer);
}

bool has_hooks(const Hooks& hooks) {
  return !hooks.before.empty() || !hooks.after.empty() || !hooks.before_many.empty() ||
         !hooks.after_many.empty();
}

}  // namespace

bool is_extended(const Layer& layer) {
  return guest() != nullptr && find_dynamic(typeid(layer)).extended;
}

std::string layer_name(const Layer& layer) {
  if (is_extended(layer)) return guest()->class_name(dynamic_cast<const void*>(&layer));
  const TypeEntry* type = find_dynamic(typeid(layer)).type;
  return type != nullptr ? type->label() : demangle(typeid(layer));
}

void require_stack() {
  if (!stack_is_nearly_full()) return;
  throw Error(
      "layers call each other too deeply for this thread's stack. Check that none contains "
      "itself.");
}

HookWatch::HookWatch() : outer_(std::exchange(hook_watch, this)) {}

HookWatch::~HookWatch() { hook_watch = outer_; }

Tensors native_forward_many(Layer& layer, const Tensors& inputs, const Keywords& keywords) {
  if (auto* multi = dynamic_cast<MultiLayer*>(&layer)) {
    require_fit(layer, (multi->*MultiLayerAccess::takes)(), inputs, keywords,
                "Correct the call, or the layer's `takes`.");
    return (multi->*MultiLayerAccess::forward_many)(inputs, keywords);
  }
  require_fit(layer, {}, inputs, keywords,
              "For more, derive it from MultiLayer, or override forward in Python.");
  return {layer.forward(inputs.front())};
}

LayerValues call_layer(Layer& layer, Tensors inputs, const Keywords& keywords) {
  require_stack();
  const std::shared_ptr<const Hooks> hooks = LayerAccess::state(layer);
  if (!hooks) return run_forward(layer, inputs, keywords);
  LayerValues given{std::move(inputs)};
  run_hooks(hooks->before, hooks->before_many, layer, given);
  given.tuple_class.reset();
  LayerValues outputs = run_forward(layer, given.tensors, keywords);
  run_hooks(hooks->after, hooks->after_many, layer, outputs, given);
  return outputs;
}

}  // namespace internal

Tensor Layer::operator()(const Tensor& x) {
  if (state_ && internal::has_hooks(static_cast<const internal::Hooks&>(*state_)))
    return internal::only_output(*this, internal::call_layer(*this, {x}, {}));
  internal::require_stack();
  return forward(x);
}

Tensors Layer::call_many(Tensors inputs, const Keywords& keywords) {
  return internal::call_layer(*this, std::move(inputs), keywords).tensors;
}

Tensor MultiLayer::forward(const Tensor& x) {
  return internal::only_output(*this, {internal::native_forward_many(*this, {x}, {})});
}

}  // namespace ironpickle
