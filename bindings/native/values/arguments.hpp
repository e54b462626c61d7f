// Matches a Python call with one of several C++ parameter lists.
#pragma once

#include <boost/container/small_vector.hpp>
#include <span>
#include <vector>

#include "bindings/native/objects/half.hpp"
#include "bindings/native/values/plain_numbers.hpp"

namespace ironpickle::python {

/// One element for each parameter of a call.
template <class T>
using PerParameter = boost::container::small_vector<T, 8>;

/// As Python's vectorcall has them: the positional arguments, and then those that have names.
struct PythonCall {
  PyObject* const* values;
  std::size_t positional;
  /// A tuple, or null.
  PyObject* names;
};

class Arguments {
 public:
  /// Takes the first overload that fits exactly, or else the first that fits. `owner` is the class
  /// that declares them, with their defaults. Raises TypeError.
  Arguments(const char* function, const abi::TypeRecord& owner,
            std::span<const abi::List<abi::Parameter>> overloads, const PythonCall& call);
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments() = default;

  std::size_t overload() const { return overload_; }
  void* const* addresses() const { return addresses_.data(); }

  /// After the call: copies what C++ took by reference back into the Python arguments.
  void give_back() const {
    for (const Change& change : changes_) give_back(change);
  }
  /// After a call that may have changed this object: makes it keep the objects alive that it was
  /// passed and whose addresses it now holds. A constructor may have put a pointer, or a reference
  /// that is not const, anywhere, so those are always kept.
  void keep_alive_in(Half& half, bool is_constructor) const;

 private:
  struct Change {
    const abi::TypeRecord* type;
    void* value;
    py::handle target;
    /// A snapshot of the value. Null for a tensor on the memory of its target.
    py::object before;
  };

  void choose(const char* function, std::span<const abi::List<abi::Parameter>> overloads,
              const PythonCall& call);
  bool arrange(abi::List<abi::Parameter> parameters, const PythonCall& call,
               PerParameter<PyObject*>& given) const;
  void convert(abi::List<abi::Parameter> parameters, PyObject* const* given, bool exact);
  void* convert(const abi::Parameter& parameter, py::handle given, Word& word, bool exact);
  static void give_back(const Change& change);

  const abi::TypeRecord* owner_;
  std::size_t overload_ = 0;
  PerParameter<void*> addresses_;
  PerParameter<Word> words_;
  std::vector<Value> values_;
  /// Those that were passed by their address, and whether as a pointer or a mutable reference.
  std::vector<std::pair<std::shared_ptr<void>, bool>> objects_;
  std::vector<Change> changes_;
};

}  // namespace ironpickle::python
