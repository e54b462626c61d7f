// Adapters for Eigen's matrices, arrays, quaternions and sparse types. See docs/adapters.md.
#pragma once

#include <Eigen/Core>
#include <limits>
#include <stdexcept>

#include "ironpickle/ironpickle.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class T>
concept TensorElement = (std::is_integral_v<T> && sizeof(T) <= 8) || std::is_same_v<T, float> ||
                        std::is_same_v<T, double> || std::is_same_v<T, std::complex<float>> ||
                        std::is_same_v<T, std::complex<double>>;

/// The narrower element from which a load widens T, or T itself.
template <class T>
using Narrower = std::conditional_t<
    std::is_same_v<T, double>, float,
    std::conditional_t<std::is_same_v<T, std::complex<double>>, std::complex<float>,
                       std::conditional_t<std::is_same_v<T, std::int64_t>, std::int32_t, T>>>;

/// A type that is a vector at compile time has one axis, and any other has two.
template <class Dense>
struct DenseAdapter {
  using Scalar = typename Dense::Scalar;
  static constexpr bool is_vector = Dense::IsVectorAtCompileTime != 0;

  static Tensor save(const Dense& dense) {
    const std::int64_t rows = dense.rows();
    const std::int64_t columns = dense.cols();
    const Tensor::Shape shape =
        is_vector ? Tensor::Shape{rows * columns} : Tensor::Shape{rows, columns};
    if (dense.size() == 0) return Tensor::zeros(shape, dtype_of<Scalar>());
    void* data = const_cast<Scalar*>(dense.data());
    if (is_vector || Dense::IsRowMajor)
      return Tensor::wrap(data, shape, dtype_of<Scalar>(), nullptr);
    return Tensor::wrap(data, {columns, rows}, dtype_of<Scalar>(), nullptr).transpose(0, 1);
  }

  static void load(Dense& dense, const Tensor& tensor) {
    const std::size_t axes = tensor ? tensor.shape().size() : 0;
    if (axes != 2 && (axes != 1 || !is_vector)) refuse(tensor);
    const bool is_row = axes == 1 && Dense::ColsAtCompileTime != 1;
    const std::int64_t rows = is_row ? 1 : tensor.shape().front();
    const std::int64_t columns = axes == 2 || is_row ? tensor.shape().back() : 1;
    if (!fits(rows, Dense::RowsAtCompileTime, Dense::MaxRowsAtCompileTime) ||
        !fits(columns, Dense::ColsAtCompileTime, Dense::MaxColsAtCompileTime))
      refuse(tensor);
    if (tensor.dtype() == dtype_of<Scalar>()) {
      copy<Scalar>(dense, tensor, rows, columns);
    } else if (tensor.dtype() == dtype_of<Narrower<Scalar>>()) {
      copy<Narrower<Scalar>>(dense, tensor, rows, columns);
    } else {
      refuse(tensor);
    }
  }

  static std::uint64_t memory_for(const Tensor& tensor) {
    constexpr std::uint64_t most = UINT64_MAX / sizeof(Scalar);
    return tensor ? std::min<std::uint64_t>(tensor.size(), most) * sizeof(Scalar) : 0;
  }

 private:
  static bool fits(std::int64_t length, int fixed, int most) {
    return (fixed == Eigen::Dynamic || length == fixed) &&
           (most == Eigen::Dynamic || length <= most);
  }

  template <class Element>
  static void copy(Dense& dense, const Tensor& tensor, std::int64_t rows, std::int64_t columns) {
    dense.resize(rows, columns);
    if (dense.size() == 0) return;
    const bool by_rows = is_vector || Dense::IsRowMajor;
    const Tensor ordered = (by_rows ? tensor : tensor.transpose(0, 1)).contiguous();
    const std::span<const Element> values = ordered.values<Element>();
    if constexpr (std::is_same_v<Element, bool>) {
      // Any byte may arrive in a tensor of bools.
      const auto* bytes = static_cast<const unsigned char*>(ordered.data());
      for (std::size_t i = 0; i != values.size(); ++i) dense.data()[i] = bytes[i] != 0;
    } else {
      std::copy(values.begin(), values.end(), dense.data());
    }
  }

  [[noreturn]] static void refuse(const Tensor& tensor) {
    const auto length = [](int fixed, int most) -> std::string {
      if (fixed != Eigen::Dynamic) return std::to_string(fixed);
      return most != Eigen::Dynamic ? "at most " + std::to_string(most) : "any";
    };
    const std::string shape =
        is_vector ? length(Dense::SizeAtCompileTime, Dense::MaxSizeAtCompileTime)
                  : length(Dense::RowsAtCompileTime, Dense::MaxRowsAtCompileTime) + ", " +
                        length(Dense::ColsAtCompileTime, Dense::MaxColsAtCompileTime);
    throw std::invalid_argument("expected " + std::string(name_of(dtype_of<Scalar>())) + "[" +
                                shape + "], and got " + tensor.describe());
  }
};

/// The values with their coordinates, and then the shape: the arguments of SciPy's `coo_array`. So
/// the form is the same for both storage orders.
template <class Sparse>
struct SparseAdapter {
  using Scalar = typename Sparse::Scalar;
  using Indices = std::vector<std::int64_t>;
  using Entries = std::pair<std::vector<Scalar>, std::pair<Indices, Indices>>;
  using Form = std::pair<Entries, std::pair<std::int64_t, std::int64_t>>;

  static Form save(const Sparse& sparse) {
    Form form{{}, {sparse.rows(), sparse.cols()}};
    auto& [values, places] = form.first;
    for (Eigen::Index outer = 0; outer != sparse.outerSize(); ++outer) {
      for (typename Sparse::InnerIterator entry(sparse, outer); entry; ++entry) {
        values.push_back(entry.value());
        places.first.push_back(entry.row());
        places.second.push_back(entry.col());
      }
    }
    return form;
  }

  /// Entries at one place are added up, as SciPy and Eigen both do.
  static void load(Sparse& sparse, const Form& form) {
    check(form);
    const auto& [values, places] = form.first;
    const Indices& outer = Sparse::IsRowMajor ? places.first : places.second;
    const Indices& inner = Sparse::IsRowMajor ? places.second : places.first;
    std::vector<std::size_t> order(values.size());
    for (std::size_t i = 0; i != order.size(); ++i) order[i] = i;
    const auto place = [&](std::size_t i) { return std::pair(outer[i], inner[i]); };
    if (!std::ranges::is_sorted(order, {}, place)) std::ranges::sort(order, {}, place);

    sparse.resize(form.second.first, form.second.second);
    sparse.reserve(static_cast<Eigen::Index>(order.size()));
    std::size_t next = 0;
    for (Eigen::Index line = 0; line != sparse.outerSize(); ++line) {
      sparse.startVec(line);
      while (next != order.size() && outer[order[next]] == line) {
        const std::size_t first = order[next];
        Scalar sum = values[first];
        for (++next; next != order.size() && place(order[next]) == place(first); ++next)
          sum = static_cast<Scalar>(sum + values[order[next]]);
        sparse.insertBackByOuterInner(line, inner[first]) = sum;
      }
    }
    sparse.finalize();
  }

  /// Each row or each column has an index, whether or not it has entries.
  static std::uint64_t memory_for(const Form& form) {
    const std::int64_t lines = Sparse::IsRowMajor ? form.second.first : form.second.second;
    return static_cast<std::uint64_t>(std::clamp<std::int64_t>(lines, 0, INT64_MAX / 8)) *
           sizeof(typename Sparse::StorageIndex);
  }

 private:
  static void check(const Form& form) {
    const auto& [values, places] = form.first;
    const auto [rows, columns] = form.second;
    const std::string shape = "(" + std::to_string(rows) + ", " + std::to_string(columns) + ")";
    constexpr std::int64_t most = std::numeric_limits<typename Sparse::StorageIndex>::max();
    if (std::min(rows, columns) < 0 || std::max(rows, columns) > most ||
        (Sparse::IsVectorAtCompileTime && (Sparse::IsRowMajor ? rows : columns) != 1))
      throw std::invalid_argument("it cannot have the shape " + shape);
    if (values.size() > static_cast<std::size_t>(most))
      throw std::invalid_argument("its indices cannot count " + std::to_string(values.size()) +
                                  " entries");
    if (places.first.size() != values.size() || places.second.size() != values.size())
      throw std::invalid_argument("each value needs one row and one column");
    for (std::size_t i = 0; i != values.size(); ++i) {
      const std::int64_t row = places.first[i];
      const std::int64_t column = places.second[i];
      if (row >= 0 && row < rows && column >= 0 && column < columns) continue;
      throw std::invalid_argument("the entry (" + std::to_string(row) + ", " +
                                  std::to_string(column) + ") is outside the shape " + shape);
    }
  }
};

/// A Ref crosses to and from Python as a copy of what it shows.
template <class Dense, int Options, class Stride>
  requires std::is_base_of_v<Eigen::PlainObjectBase<std::remove_const_t<Dense>>, Dense>
struct View<Eigen::Ref<Dense, Options, Stride>> {
  using Ref = Eigen::Ref<Dense, Options, Stride>;
  using Owner = Dense;

  static std::remove_const_t<Dense> own(const Ref& view) { return view; }
  static Ref show(Dense& dense) { return dense; }
  static void copy_back(const Dense& dense, Ref& view) {
    if (dense.rows() != view.rows() || dense.cols() != view.cols()) {
      abi::throw_resized_view(static_cast<std::size_t>(view.size()),
                              static_cast<std::size_t>(dense.size()));
    }
    view = dense;
  }
};

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL

// Eigen's sparse and geometry headers are slow to compile. Code that uses them has included them.
namespace Eigen {
template <class Scalar, int Options, class Index>
class SparseMatrix;
template <class Scalar, int Options, class Index>
class SparseVector;
}  // namespace Eigen

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle {

template <detail::TensorElement Scalar, int... Sizes>
struct IRONPICKLE_LOCAL
Adapter<Eigen::Matrix<Scalar, Sizes...>> : detail::DenseAdapter<Eigen::Matrix<Scalar, Sizes...>> {};

template <detail::TensorElement Scalar, int... Sizes>
struct IRONPICKLE_LOCAL
Adapter<Eigen::Array<Scalar, Sizes...>> : detail::DenseAdapter<Eigen::Array<Scalar, Sizes...>> {};

/// Its coefficients, in Eigen's and SciPy's order: x, y, z, w.
template <detail::TensorElement Scalar, int Options>
struct IRONPICKLE_LOCAL Adapter<Eigen::Quaternion<Scalar, Options>> {
  using Quaternion = Eigen::Quaternion<Scalar, Options>;
  using Coefficients = detail::DenseAdapter<Eigen::Matrix<Scalar, 4, 1, Options>>;

  static Tensor save(const Quaternion& value) { return Coefficients::save(value.coeffs()); }
  static void load(Quaternion& value, const Tensor& tensor) {
    Coefficients::load(value.coeffs(), tensor);
  }
};

template <class Scalar, int Options, class Index>
struct IRONPICKLE_LOCAL Adapter<Eigen::SparseMatrix<Scalar, Options, Index>>
    : detail::SparseAdapter<Eigen::SparseMatrix<Scalar, Options, Index>> {};

template <class Scalar, int Options, class Index>
struct IRONPICKLE_LOCAL Adapter<Eigen::SparseVector<Scalar, Options, Index>>
    : detail::SparseAdapter<Eigen::SparseVector<Scalar, Options, Index>> {};

}  // namespace ironpickle
IRONPICKLE_END_LOCAL
