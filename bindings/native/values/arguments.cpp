#include "bindings/native/values/arguments.hpp"

#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/values/convert.hpp"
#include "bindings/native/values/references.hpp"
#include "ironpickle/core/tensor.hpp"
#include "reflect/factory.hpp"

namespace ironpickle::python {
namespace {

std::size_t count_names(const PythonCall& call) {
  return call.names != nullptr ? static_cast<std::size_t>(PyTuple_GET_SIZE(call.names)) : 0;
}

[[noreturn]] void throw_no_overload(const char* function,
                                    std::span<const abi::List<abi::Parameter>> overloads) {
  std::string message = std::string(function) + "() cannot take these arguments. It takes";
  for (const auto& parameters : overloads)
    message += (&parameters == overloads.data() ? " " : " or ") + describe(parameters);
  throw py::type_error(message + ".");
}

bool can_take_changes(py::handle given, const abi::TypeRecord& type) {
  if (seen_as(type).kind == abi::Kind::tensor) return py::hasattr(given, "shape");
  return PyList_Check(given.ptr()) || PyDict_Check(given.ptr()) || PySet_Check(given.ptr());
}

}  // namespace

Arguments::Arguments(const char* function, const abi::TypeRecord& owner,
                     std::span<const abi::List<abi::Parameter>> overloads, const PythonCall& call)
    : owner_(&owner) {
  PerParameter<std::size_t> candidates;
  for (std::size_t i = 0; i != overloads.size(); ++i) {
    if (arrange(overloads[i], call)) candidates.push_back(i);
  }
  if (candidates.size() == 1) {
    overload_ = candidates[0];
    if (overload_ + 1 != overloads.size()) arrange(overloads[overload_], call);
    convert(overloads[overload_], false);
    return;
  }
  // An iterator would be used up by the first try.
  if (!candidates.empty() &&
      std::any_of(call.values, call.values + call.positional + count_names(call), PyIter_Check)) {
    throw py::type_error(std::string(function) +
                         "() has overloads, so it cannot take an iterator. Pass a list.");
  }
  for (const bool exact : {true, false}) {
    for (const std::size_t index : candidates) {
      try {
        overload_ = index;
        referred_.clear();
        changes_.clear();
        arrange(overloads[index], call);
        convert(overloads[index], exact);
        return;
      } catch (const std::exception&) {
        if (!is_conversion_error()) throw;
      }
    }
  }
  throw_no_overload(function, overloads);
}

/// Puts the arguments in the parameters' order, if their number and names fit.
bool Arguments::arrange(abi::List<abi::Parameter> parameters, const PythonCall& call) {
  if (call.positional > parameters.size) return false;
  given_.clear();
  for (std::size_t i = 0; i != call.positional; ++i) given_.push_back(call.values[i]);
  std::size_t unused = count_names(call);
  for (std::size_t i = call.positional; i != parameters.size; ++i) {
    PyObject* value = nullptr;
    for (std::size_t k = 0; parameters[i].name != nullptr && k != count_names(call); ++k) {
      if (py::str(PyTuple_GET_ITEM(call.names, k)).cast<std::string_view>() != parameters[i].name)
        continue;
      value = call.values[call.positional + k];
      --unused;
    }
    if (value == nullptr && find_default(*owner_, parameters[i]) == nullptr) return false;
    given_.push_back(value);
  }
  return unused == 0;
}

void Arguments::convert(abi::List<abi::Parameter> parameters, bool exact) {
  addresses_.resize(parameters.size, boost::container::default_init);
  words_.resize(parameters.size, boost::container::default_init);
  for (std::size_t i = 0; i != parameters.size; ++i) {
    const abi::Parameter& parameter = parameters[i];
    if (given_[i] == nullptr) {
      addresses_[i] = values_.emplace_back(make_default(*find_default(*owner_, parameter))).get();
    } else if (parameter.passing != abi::Passing::reference &&
               read_plain_number(parameter.type(), given_[i], words_[i])) {
      addresses_[i] = &words_[i];
    } else {
      addresses_[i] = convert(parameter, given_[i], words_[i], exact);
    }
  }
}

void* Arguments::convert(const abi::Parameter& parameter, py::handle given, Word& word,
                         bool exact) {
  const abi::TypeRecord& type = parameter.type();
  const bool writable = parameter.passing == abi::Passing::reference;
  if (abi::is_raw_pointer(type) && !writable) {
    std::shared_ptr<void> pointee = pointee_behind(given, type);
    return ::new (&word) void*(pointee ? referred_.emplace_back(std::move(pointee)).get() : nullptr);
  }
  if (parameter.passing != abi::Passing::value || type.kind == abi::Kind::none) {
    // What is taken by value is moved from, so only an Opaque can stand for it.
    const bool is_moved = parameter.passing == abi::Passing::value;
    std::shared_ptr<void> object = is_moved && half_of(given) != nullptr
                                       ? nullptr
                                       : object_behind(given, type, writable || is_moved);
    if (object) return (writable ? referred_ : owners_).emplace_back(std::move(object)).get();
  }
  if (!writable) return values_.emplace_back(from_python(type, given, exact)).get();

  const bool is_cell = py::isinstance(given, upcalls().reference);
  void* value =
      values_.emplace_back(from_python(type, is_cell ? given.attr("value") : given, exact)).get();
  if (!is_cell && *type.cpp_type == typeid(Tensor)) return value;  // It has the same memory.
  if (!is_cell && !(changes_in_place(type) && can_take_changes(given, type))) {
    throw py::type_error("Python cannot pass this " + type_name(given) + " by reference, as a " +
                         describe(type) + ": the changes would be lost. Pass an " +
                         "ironpickle.Reference of it, and read its value afterwards.");
  }
  changes_.push_back({&type, value, given});
  return value;
}

void Arguments::give_back(const Change& change) {
  const py::object changed = to_python(*change.type, change.value);
  if (py::isinstance(change.target, upcalls().reference)) {
    change.target.attr("value") = changed;
  } else if (seen_as(*change.type).kind == abi::Kind::tensor) {
    if (!py::tuple(change.target.attr("shape")).equal(py::tuple(changed.attr("shape")))) {
      throw py::value_error(
          "C++ has changed the shape of an array that it took by reference. Pass an "
          "ironpickle.Reference of it, and read its value afterwards.");
    }
    change.target[py::ellipsis()] = changed;
  } else {
    change.target.attr("clear")();
    change.target.attr(PyList_Check(change.target.ptr()) ? "extend" : "update")(
        PyList_Check(change.target.ptr()) && PyDict_Check(changed.ptr()) ? changed.attr("items")()
                                                                         : changed);
  }
}

}  // namespace ironpickle::python
