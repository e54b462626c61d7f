#include "core/model/layer_backward.hpp"

#include <algorithm>
#include <optional>

#include "core/model/layer_call.hpp"
#include "core/model/layer_members.hpp"
#include "core/value/guest.hpp"
#include "core/value/overrides.hpp"
#include "ironpickle/core/backward_of.hpp"
#include "reflect/calls.hpp"
#include "reflect/factory.hpp"
#include "reflect/registry.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle {
namespace internal {
namespace {

const abi::TypeRecord& declared_record(const Layer& layer) {
  if (const TypeEntry* type = find_dynamic(typeid(layer)).type) return *type->record;
  throw Error(
      "the layer type " + demangle(typeid(layer)) +
      " is not declared, so its backward cannot be found. Declare it with IRONPICKLE_TYPE.");
}

[[noreturn]] void refuse_for_no_backward(const Layer& layer) {
  throw Error(layer_name(layer) +
              " has no backward, so no gradient can pass through it. Give it a public "
              "backward(x, gradient). To do without, freeze its parameters and detach its input.");
}

/// If the type or a base declares a virtual function of this name.
const abi::MethodRecord* declared_virtual(const abi::TypeRecord& record, std::string_view name) {
  const auto& methods = calls_of(record).virtual_methods;
  const auto* found = std::ranges::find(methods, name, &abi::MethodRecord::name);
  if (found != methods.end()) return found;
  for (const abi::BaseRecord& base : record.declaration->bases) {
    if (const abi::MethodRecord* inherited = declared_virtual(base.type(), name)) return inherited;
  }
  return nullptr;
}

const abi::MethodRecord* virtual_backward(const abi::TypeRecord& record) {
  return declared_virtual(record,
                          calls_of(record).backward->takes_many ? "backward_many" : "backward");
}

GuestBackward guest_backward(Layer& layer) {
  return is_extended(layer) ? guest()->layers().find_backward(layer) : GuestBackward();
}

void require_matching_backward(const Descendant& one) {
  const GuestBackward guests = guest_backward(*one.layer);
  const abi::BackwardRecord* native = calls_of(declared_record(*one.layer)).backward;
  if (!guests.is_own && native == nullptr) return;
  if (guests.is_outdated || (!guests.is_own && native->is_outdated)) {
    throw Error(layer_name(*one.layer) +
                " overrides forward, and inherits a backward that was written for its base's. Give "
                "it a backward too, which may call the base's.");
  }
  // A call through a pointer to a class that has a `backward` goes to that one directly.
  const abi::BackwardRecord* called =
      one.held_as != nullptr ? calls_of(*one.held_as).backward : nullptr;
  if (called == nullptr) return;
  if (virtual_backward(*one.held_as) != nullptr && !(guests.is_own && called->takes_many)) return;
  if (guests.is_own || *called->owner != *native->owner) {
    throw Error("the field " + quote(one.path) + " is a pointer to " + describe(*one.held_as) +
                ", so a call through it would miss the backward of " + layer_name(*one.layer) +
                ". Make it a pointer to Layer.");
  }
}

}  // namespace

Tensors native_backward(Layer& layer, const Tensors& inputs, const Tensors& gradients,
                        const Keywords& keywords) {
  const abi::TypeRecord& record = declared_record(layer);
  const abi::BackwardRecord* backward = calls_of(record).backward;
  if (backward == nullptr) refuse_for_no_backward(layer);
  if (!backward->takes_many && (inputs.size() != 1 || gradients.size() != 1 || !keywords.empty())) {
    throw CallError("the backward of " + layer_name(layer) +
                    " takes one input, one gradient and no keywords. For more, give it a "
                    "backward_many(inputs, gradients, keywords).");
  }
  void* object = dynamic_cast<void*>(&layer);
  std::optional<SkipOverride> own;
  if (const abi::MethodRecord* method = virtual_backward(record))
    own.emplace(object, method->name, method->parameters);
  Tensors result;
  backward->call(object, inputs, gradients, keywords, result);
  return result;
}

void require_backward(Layer& root) {
  if (!guest_backward(root).is_own && calls_of(declared_record(root)).backward == nullptr)
    refuse_for_no_backward(root);
  for (const Descendant& one : descendants_of(root)) require_matching_backward(one);
}

}  // namespace internal

Tensors Layer::backward_many(const Tensors& inputs, const Tensors& gradients,
                             const Keywords& keywords) {
  internal::require_stack();
  Tensors result = internal::guest_backward(*this).is_own
                       ? internal::guest()->layers().backward(*this, inputs, gradients, keywords)
                       : internal::native_backward(*this, inputs, gradients, keywords);
  if (result.size() != inputs.size()) {
    throw internal::CallError("the backward of " + internal::layer_name(*this) + " returned " +
                              std::to_string(result.size()) + " gradients for " +
                              std::to_string(inputs.size()) + " inputs. Return one for each.");
  }
  return result;
}

Tensor Layer::backward(const Tensor& x, const Tensor& gradient) {
  return backward_many({x}, {gradient}).front();
}

}  // namespace ironpickle
