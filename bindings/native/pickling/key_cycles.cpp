// Finds a set or a dict whose key leads back to it. `_reducing/keys.py` says why that matters.
//
// Such a key and its container are in one strongly connected component of the objects that were
// written. Gabow's path-based search finds the components in one walk, with no recursion.
#include <algorithm>
#include <limits>
#include <span>
#include <unordered_map>
#include <vector>

#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/pickling/bind.hpp"

namespace ironpickle::python {
namespace {

/// It runs no Python code, so the objects cannot change or be freed meanwhile.
class KeyCycles {
 public:
  KeyCycles(const py::dict& keyed, py::handle memo) : memo_(memo) {
    for (const auto& [id, entry] : keyed) roots_.push_back(PyTuple_GET_ITEM(entry.ptr(), 0));
    std::ranges::sort(roots_);
  }

  bool exist() {
    return std::ranges::any_of(roots_, [&](PyObject* root) { return search_from(root); });
  }

 private:
  static constexpr std::size_t done = std::numeric_limits<std::size_t>::max();

  struct Step {
    std::size_t place;
    /// Where its edges begin in `edges_`.
    std::size_t first_edge;
  };

  static bool can_lead_on(PyObject* object) {
    return PyObject_GC_IsTracked(object) != 0 && !PyType_Check(object) &&
           !PyFunction_Check(object) && !PyModule_Check(object);
  }

  /// What `__getstate__` has left out may be huge. It gives a copy of the object's own dictionary.
  bool was_written(PyObject* object, PyObject* holder) {
    if (PyDict_CheckExact(object) && Py_TYPE(holder)->tp_dictoffset != 0) return true;
    if (!written_) written_ = memo_.attr("copy")();
    return written_.contains(checked(PyLong_FromVoidPtr(object)));
  }

  bool search_from(PyObject* root) {
    if (can_lead_on(root)) follow(root);
    while (!path_.empty()) {
      const Step step = path_.back();
      if (edges_.size() > step.first_edge) {
        PyObject* next = edges_.back();
        edges_.pop_back();
        if (was_written(next, open_[step.place])) follow(next);
        continue;
      }
      path_.pop_back();
      if (starts_.back() == step.place && close_component()) return true;
    }
    return false;
  }

  void follow(PyObject* object) {
    const auto [entry, is_new] = places_.try_emplace(object, open_.size());
    if (!is_new) {
      while (entry->second != done && starts_.back() > entry->second) starts_.pop_back();
      return;
    }
    starts_.push_back(open_.size());
    path_.push_back({open_.size(), edges_.size()});
    open_.push_back(object);
    const visitproc add_edge = [](PyObject* next, void* edges) {
      if (can_lead_on(next)) static_cast<std::vector<PyObject*>*>(edges)->push_back(next);
      return 0;
    };
    Py_TYPE(object)->tp_traverse(object, add_edge, &edges_);
  }

  /// Whether a container in it has a key in it.
  bool close_component() {
    const std::size_t start = starts_.back();
    starts_.pop_back();
    const std::span members = std::span(open_).subspan(start);
    const bool found = members.size() > 1 && std::ranges::any_of(members, [&](PyObject* one) {
                         return has_key_from(one, start);
                       });
    for (PyObject* one : members) places_[one] = done;
    open_.resize(start);
    return found;
  }

  bool has_key_from(PyObject* container, std::size_t start) const {
    std::vector<PyObject*> keys;
    PyObject* key = nullptr;
    if (PyDict_Check(container)) {
      for (Py_ssize_t at = 0; PyDict_Next(container, &at, &key, nullptr) != 0;) keys.push_back(key);
    } else if (PyAnySet_Check(container)) {
      const py::object members = checked(PySet_Type.tp_iter(container));
      for (const py::handle member : members) keys.push_back(member.ptr());
    }
    while (!keys.empty()) {
      key = keys.back();
      keys.pop_back();
      const auto place = places_.find(key);
      if (place == places_.end() || place->second == done || place->second < start) continue;
      if (std::ranges::binary_search(roots_, key)) return true;
      for (Py_ssize_t i = 0; PyTuple_Check(key) && i != PyTuple_GET_SIZE(key); ++i)
        keys.push_back(PyTuple_GET_ITEM(key, i));
    }
    return false;
  }

  py::handle memo_;
  py::object written_;
  std::vector<PyObject*> roots_;
  /// Each object's place in `open_`, or `done` once its component is known.
  std::unordered_map<PyObject*, std::size_t> places_;
  std::vector<PyObject*> open_;
  /// The places in `open_` at which a component may begin.
  std::vector<std::size_t> starts_;
  std::vector<Step> path_;
  std::vector<PyObject*> edges_;
};

/// Python has no way to fill a frozenset that exists, and its members already refer to this one.
void refill_set(py::handle set, const py::list& members) {
  if (!PyAnySet_Check(set.ptr())) throw py::type_error("expected a set or a frozenset.");
  if (PySet_Type.tp_init(set.ptr(), py::make_tuple(members).ptr(), nullptr) != 0)
    throw py::error_already_set();
}

}  // namespace

void bind_key_cycles(py::module_& module) {
  module.def("has_key_cycle", [](const py::dict& keyed, py::handle memo) {
    const int was_enabled = PyGC_Disable();  // A collection could run a finalizer.
    const std::unique_ptr<const int, void (*)(const int*)> enable(
        &was_enabled, [](const int* enabled) { *enabled != 0 ? PyGC_Enable() : 0; });
    return KeyCycles(keyed, memo).exist();
  });
  module.def("refill_set", refill_set);
}

}  // namespace ironpickle::python
