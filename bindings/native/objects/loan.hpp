// The buffer of one matrix, while NumPy has it. loans.hpp explains the idea, and decides when.
#pragma once

#include <vector>

#include "bindings/native/interpreter/gil.hpp"
#include "ironpickle/core/tensor.hpp"
#include "reflect/value.hpp"

namespace ironpickle::python {

/// Its arrays own it, so it may be destroyed on any thread.
class MatrixLoan {
 public:
  /// It begins joined. `is_fixed` says that the matrix stays at its address.
  MatrixLoan(const abi::TypeRecord& record, void* value, bool is_fixed);

  bool is_apart() const { return spare_.get() != nullptr; }
  /// On the buffer that the arrays have.
  const Tensor& window() const { return window_; }
  /// On the buffer that C++ has.
  Tensor matrix() const;

  /// Leaves the buffer to the arrays, and gives C++ a copy.
  void part();
  /// Leaves the buffer to C++, and gives the arrays a copy. There must be none yet.
  void begin_apart();
  void join();

  /// Whether Python has changed an element since the last merge.
  bool was_written() const;
  /// Gives the matrix, which has the window's shape, the elements that Python has changed. If
  /// `refreshes`, the window gets those that C++ has changed.
  void merge(const Tensor& matrix, bool refreshes);

  const abi::TypeRecord* record;
  void* value;
  bool is_fixed;
  /// Keeps the matrix's object alive, until the loan ends.
  std::shared_ptr<void> anchor;

 private:
  void remember_window();

  Tensor window_;
  /// Owns the buffer while the loan is apart, and after it has ended.
  Value spare_;
  /// The window's bytes as of the last merge.
  std::vector<std::byte> agreed_;
};

}  // namespace ironpickle::python
