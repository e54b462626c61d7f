#include "bindings/native/interpreter/borrowing.hpp"

#include <string>

#include "bindings/native/interpreter/errors.hpp"

namespace ironpickle::python {
namespace {

/// DLPack 1's `DLManagedTensorVersioned`, which Debian 12's header lacks.
struct Versioned {
  std::uint32_t major;
  std::uint32_t minor;
  void* context;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  DLTensor tensor;
};

constexpr const char* versioned_name = "dltensor_versioned";
constexpr std::uint64_t read_only_flag = 1;
constexpr std::uint64_t copied_flag = 2;

/// Only DLPack 1 can say that memory is read-only, so it is asked for first.
py::object capsule_of(py::handle object, Copy copy) {
  const py::object exporter = object.attr("__dlpack__");
  const py::dict options;
  options["max_version"] = py::make_tuple(1, 0);
  if (copy == Copy::never) options["copy"] = false;
  try {
    return exporter(**options);
  } catch (const py::error_already_set& error) {
    if (copy == Copy::never && error.matches(PyExc_BufferError)) return {};
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return exporter();
}

/// Their tensors must never change, and their capsules do not say so.
bool is_immutable(py::handle object) {
  const std::string module = py::str(py::getattr(py::type::of(object), "__module__", py::none()));
  const std::string package = module.substr(0, module.find('.'));
  return package == "jax" || package == "jaxlib" || package == "tensorflow";
}

bool is_in_main_memory(const DLTensor& tensor) {
  const DLDeviceType type = tensor.device.device_type;
  return type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost;
}

}  // namespace

std::optional<Borrowed> borrow(py::handle object, Copy copy) {
  Borrowed borrowed{capsule_of(object, copy), nullptr, !is_immutable(object)};
  PyObject* capsule = borrowed.capsule.ptr();
  if (capsule == nullptr) return std::nullopt;
  if (PyCapsule_IsValid(capsule, versioned_name) != 0) {
    const auto* managed = static_cast<Versioned*>(PyCapsule_GetPointer(capsule, versioned_name));
    if (managed->major != 1)
      throw py::type_error("this " + type_name(object) + " speaks DLPack " +
                           std::to_string(managed->major) + ". Pass it as a NumPy array.");
    if (copy == Copy::never && (managed->flags & copied_flag) != 0) return std::nullopt;
    borrowed.tensor = &managed->tensor;
    if ((managed->flags & read_only_flag) != 0) borrowed.is_writable = false;
  } else {
    const auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
    if (managed == nullptr) throw py::error_already_set();
    borrowed.tensor = &managed->dl_tensor;
  }
  if (!is_in_main_memory(*borrowed.tensor))
    throw py::type_error("a Tensor lives in CPU memory. Move this " + type_name(object) +
                         " to the CPU first.");
  return borrowed;
}

}  // namespace ironpickle::python
