// A strided view of shared CPU memory.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ironpickle/reflect/visibility.hpp"

namespace ironpickle {

namespace internal {
struct TensorView;
}

/// DLPack's data types: its type code is the high byte, and the width in bits the low one.
enum class DType : std::uint16_t {
  int8 = 0x0008,
  int16 = 0x0010,
  int32 = 0x0020,
  int64 = 0x0040,
  uint8 = 0x0108,
  uint16 = 0x0110,
  uint32 = 0x0120,
  uint64 = 0x0140,
  float16 = 0x0210,
  float32 = 0x0220,
  float64 = 0x0240,
  bfloat16 = 0x0410,
  complex64 = 0x0540,
  complex128 = 0x0580,
  boolean = 0x0608,
  float8_e3m4 = 0x0708,
  float8_e4m3 = 0x0808,
  float8_e4m3b11fnuz = 0x0908,
  float8_e4m3fn = 0x0A08,
  float8_e4m3fnuz = 0x0B08,
  float8_e5m2 = 0x0C08,
  float8_e5m2fnuz = 0x0D08,
  float8_e8m0fnu = 0x0E08,
};

/// The name that NumPy or ml_dtypes gives it.
IRONPICKLE_API std::string_view name_of(DType dtype);

/// The size of one element, in bytes.
constexpr std::size_t size_of(DType dtype) { return (static_cast<unsigned>(dtype) & 0xFFU) / 8; }

/// The dtype whose elements have the C++ type T.
template <class T>
constexpr DType dtype_of() {
  constexpr unsigned bits = sizeof(T) * 8;
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<DType>((std::is_signed_v<T> ? 0U : 0x100U) | bits);
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return static_cast<DType>(0x200U | bits);
  } else {
    static_assert(std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>,
                  "ironpickle: this C++ type is not a tensor element; use Tensor::data()");
    return static_cast<DType>(0x500U | bits);
  }
}

/// A strided view of shared CPU memory. Copies of a Tensor, and its views, share that memory, and
/// still do after a save and a load.
///
/// Its shape never changes, so threads can share one; they must order their writes to its values.
/// Every method throws Error on misuse, such as an axis out of range or an undefined tensor.
class IRONPICKLE_API Tensor {
 public:
  /// One number for each axis.
  using Shape = std::vector<std::int64_t>;

  /// An undefined tensor, which is None in Python.
  Tensor() = default;
  /// For the library's own use.
  explicit Tensor(std::shared_ptr<const internal::TensorView> view) : view_(std::move(view)) {}

  /// A new row-major tensor of zeros.
  static Tensor zeros(const Shape& shape, DType dtype = DType::float32);

  /// A copy of `values`, in row-major order.
  template <class T>
  static Tensor of(const Shape& shape, const std::vector<T>& values) {
    Tensor tensor = zeros(shape, dtype_of<T>());
    tensor.require_size(values.size());
    std::copy(values.begin(), values.end(), tensor.values<T>().begin());
    return tensor;
  }

  /// A row-major view of memory that `owner` keeps alive.
  static Tensor wrap(void* data, const Shape& shape, DType dtype, std::shared_ptr<void> owner);

  /// False for an undefined tensor.
  explicit operator bool() const { return view_ != nullptr; }

  DType dtype() const;
  const Shape& shape() const;
  /// In elements. A stride may be negative, or zero.
  const Shape& strides() const;
  /// The number of elements.
  std::size_t size() const;
  /// Whether its elements are in row-major order, with no gaps.
  bool is_contiguous() const;
  /// The address of the first element.
  void* data() const;
  /// Its dtype and shape as text: "float32[2, 3]".
  std::string describe() const;

  /// The elements of a contiguous tensor whose dtype is T.
  template <class T>
  std::span<T> values() {
    return {static_cast<T*>(contiguous_data(dtype_of<T>())), size()};
  }
  /// The same, read-only.
  template <class T>
  std::span<const T> values() const {
    return {static_cast<const T*>(contiguous_data(dtype_of<T>())), size()};
  }

  /// A contiguous copy in new memory.
  Tensor clone() const;
  /// This tensor if it is contiguous, and a clone otherwise.
  Tensor contiguous() const;
  /// Overwrites the values from a tensor of the same shape and dtype, which may overlap this one.
  void copy_from(const Tensor& source);

  /// A view with two axes swapped.
  Tensor transpose(std::size_t first_axis, std::size_t second_axis) const;
  /// A view of the indices from `begin` up to, but not including, `end` on one axis.
  Tensor slice(std::size_t axis, std::int64_t begin, std::int64_t end) const;
  /// Any view of the same storage, with `offset` in elements from this tensor's first.
  Tensor as_strided(const Shape& shape, const Shape& strides, std::int64_t offset = 0) const;

  /// For the library's own use.
  const internal::TensorView& view() const;

 private:
  void* contiguous_data(DType expected) const;
  void require_size(std::size_t count) const;

  std::shared_ptr<const internal::TensorView> view_;
};

}  // namespace ironpickle
