#include "core/model/gradient_tape.hpp"

#include <atomic>
#include <cstring>

#include "core/graph/compose.hpp"
#include "core/value/form.hpp"
#include "core/value/plain_arrays.hpp"
#include "ironpickle/core/layer.hpp"
#include "ironpickle/reflect/error.hpp"
#include "reflect/factory.hpp"

namespace ironpickle {
namespace internal {
namespace {

thread_local GradientTape* innermost_tape = nullptr;
std::atomic<std::size_t> open_tapes = 0;

/// Undefined unless the value is one array.
Tensor elements_of(const abi::TypeRecord& record, void* value) {
  if (record.kind == abi::Kind::tensor) return *static_cast<Tensor*>(value);
  if (record.kind != abi::Kind::adapted) return inline_tensor(record, value);
  const LiveForm form(record, value);
  return form.record->kind == abi::Kind::tensor ? *static_cast<Tensor*>(form.value.get())
                                                : Tensor();
}

Value zeros_at(const ViewKey& place, const abi::TypeRecord& record) {
  Tensor zeros = Tensor::zeros(std::get<2>(place), std::get<DType>(place));
  if (record.kind == abi::Kind::adapted) return from_form(record, &zeros);
  Value value = Value::blank(record);
  if (record.kind == abi::Kind::tensor) {
    *static_cast<Tensor*>(value.get()) = std::move(zeros);
  } else {
    std::memset(value.get(), 0, record.size);
  }
  return value;
}

}  // namespace

GradientTape::GradientTape() : outer_(std::exchange(innermost_tape, this)) { ++open_tapes; }

GradientTape::~GradientTape() {
  innermost_tape = outer_;
  --open_tapes;
}

GradientTape* GradientTape::current() { return innermost_tape; }

GradientTape& GradientTape::required() {
  if (innermost_tape != nullptr) return *innermost_tape;
  throw Error(
      "gradient_of was called on a thread that is in no backward pass. Call it in the backward of "
      "a layer that torch_module or paddle_layer has wrapped, and hand its result to other "
      "threads.");
}

bool GradientTape::is_open_anywhere() { return open_tapes != 0; }

void* GradientTape::gradient_at(const ViewKey& place, const abi::TypeRecord& record) {
  const std::pair key{place, record.kind};
  auto found = values_.find(key);
  if (found == values_.end()) found = values_.emplace(key, zeros_at(place, record)).first;
  return found->second.get();
}

std::vector<std::pair<ViewKey, Tensor>> GradientTape::gradients() const {
  std::vector<std::pair<ViewKey, Tensor>> all;
  for (const auto& [key, value] : values_) {
    if (const Tensor given = elements_of(value.record(), value.get()))
      all.emplace_back(key.first, given.clone());
  }
  return all;
}

}  // namespace internal

void* abi::gradient_of(const TypeRecord& type, const void* member) {
  const TypeRecord* matrix = internal::as_matrix(type);
  const TypeRecord& record = matrix != nullptr ? *matrix : type;
  void* value = const_cast<void*>(member);
  const Tensor elements = internal::elements_of(record, value);
  if (!elements) {
    throw Error(record.kind == Kind::tensor
                    ? "gradient_of was given an undefined tensor. Check that the member has one."
                    : "gradient_of was given a " + internal::describe(type) +
                          ", which is not one array. Give it a Tensor, a matrix, a number, or a "
                          "std::vector or an array of float or double.");
  }
  internal::ViewKey place = internal::key_of(elements);
  const auto offset =
      reinterpret_cast<std::uintptr_t>(elements.data()) - reinterpret_cast<std::uintptr_t>(value);
  if (record.kind == Kind::adapted && offset >= record.size) std::get<void*>(place) = value;
  return internal::GradientTape::required().gradient_at(place, record);
}

}  // namespace ironpickle
