#include "core/value/plain_arrays.hpp"

#include <algorithm>
#include <optional>

#include "ironpickle/core/record_of.hpp"

namespace ironpickle::internal {
namespace {

template <class T>
struct VectorAsTensor {
  using Subject = std::vector<T>;
  using Form = Tensor;

  static Tensor read(Subject& vector) {
    if (vector.empty()) return Tensor::zeros({0}, dtype_of<T>());
    return Tensor::wrap(vector.data(), {std::ssize(vector)}, dtype_of<T>(), nullptr);
  }
  static void write(Subject& vector, const Tensor& tensor) {
    const Tensor dense = tensor.contiguous();
    const std::span<const T> values = dense.values<T>();
    vector.assign(values.begin(), values.end());
  }

  static constexpr std::array<abi::RecordOf, 1> parts{detail::record_of<Tensor>};

  static const abi::TypeRecord* record_if(const std::type_info& type) {
    static constinit abi::TypeRecord record = [] {
      abi::TypeRecord made{.kind = abi::Kind::adapted,
                           .size = sizeof(Subject),
                           .alignment = alignof(Subject),
                           .cpp_type = &typeid(Subject),
                           .parts = {parts.data(), parts.size()},
                           .conversion = &detail::ConversionCallsOf<VectorAsTensor>::calls};
      detail::add_lifetime<Subject>(made);
      return made;
    }();
    return type == typeid(Subject) ? &record : nullptr;
  }
};

std::optional<DType> plain_dtype(const abi::TypeRecord& number) {
  if (number.size != 4 && number.size != 8) return std::nullopt;
  if (number.kind == abi::Kind::floating) return number.size == 4 ? DType::float32 : DType::float64;
  if (number.kind != abi::Kind::signed_integer) return std::nullopt;
  return number.size == 4 ? DType::int32 : DType::int64;
}

}  // namespace

const abi::TypeRecord* as_matrix(const abi::TypeRecord& record) {
  const auto dtype =
      record.kind == abi::Kind::sequence ? plain_dtype(record.parts[0]()) : std::nullopt;
  if (dtype == DType::float32) return VectorAsTensor<float>::record_if(*record.cpp_type);
  if (dtype == DType::float64) return VectorAsTensor<double>::record_if(*record.cpp_type);
  if (dtype == DType::int32) return VectorAsTensor<std::int32_t>::record_if(*record.cpp_type);
  if (dtype == DType::int64) return VectorAsTensor<std::int64_t>::record_if(*record.cpp_type);
  return nullptr;
}

Tensor inline_tensor(const abi::TypeRecord& record, void* value) {
  Tensor::Shape shape;
  const abi::TypeRecord* element = &record;
  for (; element->kind == abi::Kind::array; element = &element->parts[0]())
    shape.push_back(static_cast<std::int64_t>(element->extent));
  const std::optional<DType> dtype = plain_dtype(*element);
  return dtype ? Tensor::wrap(value, shape, *dtype, nullptr) : Tensor();
}

bool may_hold_plain_arrays(const abi::TypeRecord& record) {
  using abi::Kind;
  // A change to an element of a set would break its order.
  if (record.pointer != nullptr || record.kind == Kind::set) return false;
  if (as_matrix(record) != nullptr) return true;
  if (record.kind == Kind::array && plain_dtype(record.parts[0]())) return true;
  return std::ranges::any_of(record.parts,
                             [](abi::RecordOf part) { return may_hold_plain_arrays(part()); });
}

}  // namespace ironpickle::internal
