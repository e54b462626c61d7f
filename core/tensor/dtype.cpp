// The table of element types.
#include <array>

#include "core/tensor/tensor_view.hpp"

namespace ironpickle {
namespace {

constexpr std::array<std::pair<DType, std::string_view>, 23> named_dtypes{{
    {DType::float32, "float32"},
    {DType::float64, "float64"},
    {DType::float16, "float16"},
    {DType::int8, "int8"},
    {DType::int16, "int16"},
    {DType::int32, "int32"},
    {DType::int64, "int64"},
    {DType::uint8, "uint8"},
    {DType::uint16, "uint16"},
    {DType::uint32, "uint32"},
    {DType::uint64, "uint64"},
    {DType::complex64, "complex64"},
    {DType::complex128, "complex128"},
    {DType::boolean, "bool"},
    {DType::bfloat16, "bfloat16"},
    {DType::float8_e3m4, "float8_e3m4"},
    {DType::float8_e4m3, "float8_e4m3"},
    {DType::float8_e4m3b11fnuz, "float8_e4m3b11fnuz"},
    {DType::float8_e4m3fn, "float8_e4m3fn"},
    {DType::float8_e4m3fnuz, "float8_e4m3fnuz"},
    {DType::float8_e5m2, "float8_e5m2"},
    {DType::float8_e5m2fnuz, "float8_e5m2fnuz"},
    {DType::float8_e8m0fnu, "float8_e8m0fnu"},
}};

}  // namespace

std::string_view name_of(DType dtype) {
  for (const auto& [known, name] : named_dtypes) {
    if (known == dtype) return name;
  }
  return "unknown";
}

std::span<const DType> internal::all_dtypes() {
  static constexpr auto dtypes = [] {
    std::array<DType, named_dtypes.size()> list;
    for (std::size_t i = 0; i != list.size(); ++i) list[i] = named_dtypes[i].first;
    return list;
  }();
  return dtypes;
}

std::size_t internal::alignment_of(DType dtype) {
  return size_of(dtype) / (dtype == DType::complex64 || dtype == DType::complex128 ? 2 : 1);
}

}  // namespace ironpickle
