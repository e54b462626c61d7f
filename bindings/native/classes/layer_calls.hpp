// The values of a layer's call, between C++ and Python, and the library's calls into Python layers.
#pragma once

#include "bindings/native/interpreter/gil.hpp"
#include "core/value/guest_layers.hpp"

namespace ironpickle::python {

Tensors to_tensors(const py::tuple& inputs);
/// The values stay Python objects.
Keywords to_keywords(const py::dict& keywords);
/// One array, or a tuple of them.
py::object to_python_values(const LayerValues& values);

std::shared_ptr<Layer> layer_of(py::handle self, bool changes_it = true);
/// Runs the hooks and `forward`.
py::object call_from_python(py::handle self, const py::tuple& inputs, const py::dict& keywords);

/// Stands for a call that has just ended, and says later whether any of its layers has been called
/// since. What a `forward` has kept for its `backward` then belongs to that other call.
class LatestCall {
 public:
  /// The addresses of the layer and of its descendants.
  explicit LatestCall(std::vector<std::uintptr_t> layers);
  LatestCall(const LatestCall&) = delete;
  LatestCall& operator=(const LatestCall&) = delete;
  ~LatestCall();

  bool is_latest() const;
  /// Must run when Python calls a layer.
  static void forget(const Layer& layer);

 private:
  bool is_latest_of(std::uintptr_t layer) const;

  std::vector<std::uintptr_t> layers_;
};

GuestLayers& python_layers();

}  // namespace ironpickle::python
