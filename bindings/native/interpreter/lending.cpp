#include "bindings/native/interpreter/lending.hpp"

#include <dlpack/dlpack.h>

#include "bindings/native/interpreter/arrays.hpp"

namespace ironpickle::python {
namespace {

/// A framework renames the capsule when it takes the memory over.
constexpr const char* untaken_name = "dltensor";

struct Loan {
  Tensor tensor;
  Tensor::Shape strides;
  DLManagedTensor managed;
};

void give_back(DLManagedTensor* managed) {
  const DropsLater later;
  delete static_cast<Loan*>(managed->manager_ctx);
}

void give_back_untaken(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, untaken_name) != 0)
    give_back(static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, untaken_name)));
}

/// NumPy ignores the stride of an axis of length one, and frameworks do not.
Tensor::Shape usual_strides(const Tensor& tensor) {
  Tensor::Shape strides = tensor.strides();
  if (!tensor.is_contiguous()) return strides;
  std::int64_t dense = 1;
  for (std::size_t axis = strides.size(); axis-- != 0; dense *= tensor.shape()[axis])
    strides[axis] = dense;
  return strides;
}

}  // namespace

py::capsule lend_array(py::handle array) {
  drop_postponed();
  const std::optional<Tensor> tensor = view_of_array(array);
  if (!tensor) throw py::type_error("a tensor cannot have this array's dtype or layout.");
  auto loan = std::make_unique<Loan>();
  loan->tensor = *tensor;
  loan->strides = usual_strides(*tensor);
  const auto dtype = static_cast<unsigned>(tensor->dtype());
  loan->managed = {.dl_tensor = {.data = tensor->data(),
                                 .device = {kDLCPU, 0},
                                 .ndim = static_cast<int>(loan->strides.size()),
                                 .dtype = {static_cast<std::uint8_t>(dtype >> 8U),
                                           static_cast<std::uint8_t>(dtype), 1},
                                 .shape = const_cast<std::int64_t*>(loan->tensor.shape().data()),
                                 .strides = loan->strides.data(),
                                 .byte_offset = 0},
                   .manager_ctx = loan.get(),
                   .deleter = give_back};
  py::capsule capsule(&loan->managed, untaken_name, give_back_untaken);
  std::ignore = loan.release();
  return capsule;
}

}  // namespace ironpickle::python
