// Gives NumPy the memory of an adapted matrix, without a copy, and so that it never dangles.
//
// A Tensor shares the ownership of its memory. A matrix does not: it frees its buffer when it is
// resized, and tells nobody. An array cannot be pointed elsewhere either. So the buffer is *lent*:
//
//   w = model.weight     # `w` is on the matrix's buffer. The loan is "joined".
//   model.step()         # First the buffer moves to a spare matrix, and C++ gets a copy: "apart".
//   w[0, 0]              # Afterwards the new values went to the buffer, and it went back.
//
// If C++ has changed the shape, or dropped the matrix, the buffer cannot go back. The loan ends,
// and its arrays keep their values, read-only. So it does when Python assigns to the field.
//
// Python code that C++ has called must not move a buffer, as its caller may be using it. So a loan
// stays apart until all calls have ended, and values are copied each time that control crosses
// over. Each side gets only the elements that the other has changed. While other threads are in
// C++, a thread refreshes the arrays of the objects that its own call has been given, and no
// others.
//
// An object that only Python owns cannot be reached until `native_of` hands it out. Until then its
// loans are not watched, and cost a call nothing.
//
// Arrays do not own an object that has a Python half, or `self.view = self.weight` would be a cycle
// that no collector sees. They take the object over when that half goes.
//
// For training, a std::vector of numbers is lent as a matrix is: see core/value/plain_arrays.hpp.
//
// A matrix that has its elements inside itself, at a fixed place in its object, needs none of this.
// Its array only keeps the object alive. All of this is guarded by the GIL.
#pragma once

#include <span>

#include "bindings/native/objects/half.hpp"
#include "ironpickle/core/tensor.hpp"

namespace ironpickle::python {

/// An array on the memory of an adapted value that lies in this object. Null if its form is no
/// such tensor, if the memory cannot be lent, or for a property, whose setter must see each change.
py::object lend_value(Half& half, const abi::TypeRecord& adapted, void* subject);

/// An array for one of a layer's parameters.
py::object lend_parameter(Half& layer, const Tensor& parameter);

/// The address of the matrix whose buffer this view begins with. Null if it is on no loan.
void* lent_matrix(const Tensor& view);

/// The object whose matrix this array follows, or None.
py::object lender_of(py::handle array);

/// After an assignment, the matrix's arrays keep the old values, unless one of them was assigned.
/// The loans must have been recalled since before it.
void detach_arrays(Half& half, const void* matrix, py::handle assigned);

/// For an object that Python has had for one call, and does not own.
void end_loans(const Object& holder) noexcept;

/// Must run when an object is handed out, so that C++ may come to reach it.
void watch_loans(const void* object);
/// Must run before a Python half lets go of its object.
void leave_to_arrays(const Half& half);

/// Must run before a call takes its receiver and its arguments.
void prepare_loans();
/// Must run whenever C++ code is about to.
void recall_loans();
/// Gives C++ what Python has written to arrays that are apart. Must run before values are read.
void flush_loans();

/// While one exists, this thread is in C++ code, or in Python code that C++ has called.
class LoanFrame {
 public:
  /// For a call into C++.
  LoanFrame();
  /// For a call of this object's Python half.
  explicit LoanFrame(const void* object);
  LoanFrame(const LoanFrame&) = delete;
  LoanFrame& operator=(const LoanFrame&) = delete;
  ~LoanFrame();

 private:
  const void* object_ = nullptr;
  /// The call into C++ that this thread was in.
  const LoanFrame* outer_ = nullptr;
  bool was_in_cpp_ = false;
};

/// While one exists, the fields of these objects may be replaced.
class LoansRecalled {
 public:
  explicit LoansRecalled(std::span<Half* const> halves);
  LoansRecalled(const LoansRecalled&) = delete;
  LoansRecalled& operator=(const LoansRecalled&) = delete;
  ~LoansRecalled();

 private:
  std::vector<const void*> objects_;
};

}  // namespace ironpickle::python
