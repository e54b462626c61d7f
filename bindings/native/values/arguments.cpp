#include "bindings/native/values/arguments.hpp"

#include <cstring>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/values/convert.hpp"
#include "bindings/native/values/references.hpp"
#include "ironpickle/core/tensor.hpp"
#include "reflect/cast.hpp"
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

bool is_one_view(const Tensor& first, const Tensor& second) {
  return first && second && first.data() == second.data() && first.dtype() == second.dtype() &&
         first.shape() == second.shape() && first.strides() == second.strides();
}

/// Whether `given` can hold every value of the type. A set or a dict drops repeats, and a set
/// order.
bool can_take_changes(py::handle given, const abi::TypeRecord& type) {
  const abi::TypeRecord& seen = seen_as(type);
  if (seen.kind == abi::Kind::tensor || PyList_Check(given.ptr())) return true;
  if (seen.has(abi::flag::repeats)) return false;
  return (seen.kind == abi::Kind::set && PySet_Check(given.ptr())) ||
         (seen.kind == abi::Kind::map && PyDict_Check(given.ptr()));
}

}  // namespace

Arguments::Arguments(const char* function, const abi::TypeRecord& owner,
                     std::span<const abi::List<abi::Parameter>> overloads, const PythonCall& call)
    : owner_(&owner) {
  if (overloads.size() == 1 && call.names == nullptr && call.positional == overloads[0].size)
      [[likely]] {
    convert(overloads[0], call.values, false);
  } else {
    choose(function, overloads, call);
  }
}

void Arguments::choose(const char* function, std::span<const abi::List<abi::Parameter>> overloads,
                       const PythonCall& call) {
  PerParameter<PyObject*> given;
  PerParameter<std::size_t> candidates;
  for (std::size_t i = 0; i != overloads.size(); ++i) {
    if (arrange(overloads[i], call, given)) candidates.push_back(i);
  }
  if (candidates.size() == 1) {
    overload_ = candidates[0];
    if (overload_ + 1 != overloads.size()) arrange(overloads[overload_], call, given);
    convert(overloads[overload_], given.data(), false);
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
        objects_.clear();
        changes_.clear();
        arrange(overloads[index], call, given);
        convert(overloads[index], given.data(), exact);
        return;
      } catch (const std::exception&) {
        if (!is_conversion_error()) throw;
      }
    }
  }
  throw_no_overload(function, overloads);
}

/// Puts the arguments in the parameters' order, if their number and names fit. Null stands for a
/// default.
bool Arguments::arrange(abi::List<abi::Parameter> parameters, const PythonCall& call,
                        PerParameter<PyObject*>& given) const {
  if (call.positional > parameters.size) return false;
  given.clear();
  for (std::size_t i = 0; i != call.positional; ++i) given.push_back(call.values[i]);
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
    given.push_back(value);
  }
  return unused == 0;
}

void Arguments::convert(abi::List<abi::Parameter> parameters, PyObject* const* given, bool exact) {
  addresses_.resize(parameters.size, boost::container::default_init);
  words_.resize(parameters.size, boost::container::default_init);
  for (std::size_t i = 0; i != parameters.size; ++i) {
    const abi::Parameter& parameter = parameters[i];
    if (given[i] == nullptr) {
      addresses_[i] = values_.emplace_back(make_default(*find_default(*owner_, parameter))).get();
    } else if (parameter.passing != abi::Passing::reference &&
               read_plain_number(parameter.type(), given[i], words_[i])) {
      addresses_[i] = &words_[i];
    } else {
      addresses_[i] = convert(parameter, given[i], words_[i], exact);
    }
  }
}

void* Arguments::convert(const abi::Parameter& parameter, py::handle given, Word& word,
                         bool exact) {
  const abi::TypeRecord& type = parameter.type();
  const bool writable = parameter.passing == abi::Passing::reference;
  if (abi::is_raw_pointer(type) && !writable) {
    std::shared_ptr<void> pointee = pointee_behind(given, type);
    if (pointee) objects_.emplace_back(pointee, true);
    return ::new (&word) void*(pointee.get());
  }
  if (parameter.passing != abi::Passing::value || type.kind == abi::Kind::none) {
    // What is taken by value is moved from, so only an Opaque can stand for it.
    const bool is_moved = parameter.passing == abi::Passing::value;
    std::shared_ptr<void> object = is_moved && half_of(given) != nullptr
                                       ? nullptr
                                       : object_behind(given, type, writable || is_moved);
    if (object) return objects_.emplace_back(std::move(object), writable).first.get();
  }
  if (!writable) return values_.emplace_back(from_python(type, given, exact)).get();

  // Of two copies of one argument, the second would overwrite the changes to the first.
  for (const Change& earlier : changes_) {
    if (earlier.target.is(given) && same_type(*earlier.type, type)) return earlier.value;
  }
  const bool is_cell = py::isinstance(given, upcalls().reference);
  void* value =
      values_.emplace_back(from_python(type, is_cell ? given.attr("value") : given, exact)).get();
  if (!is_cell && !(changes_in_place(type) && can_take_changes(given, type))) {
    throw py::type_error("Python cannot pass this " + type_name(given) + " by reference, as a " +
                         describe(type) + ": the changes would be lost. Pass " +
                         (changes_in_place(type) ? "a list, or " : "") +
                         "an ironpickle.Reference of it, and read its value afterwards.");
  }
  const bool is_shared = !is_cell && *type.cpp_type == typeid(Tensor) &&
                         is_one_view(*static_cast<Tensor*>(value), to_tensor(given));
  changes_.push_back(
      {&type, value, given, is_shared ? py::object() : upcalls().snapshot(to_python(type, value))});
  return value;
}

void Arguments::give_back(const Change& change) {
  if (!change.before &&
      is_one_view(*static_cast<const Tensor*>(change.value), to_tensor(change.target)))
    return;
  const py::object changed = to_python(*change.type, change.value);
  if (!change.before || !change.before.equal(upcalls().snapshot(changed)))
    upcalls().copy_back(change.target, changed);
}

void Arguments::keep_alive_in(Half& half, bool is_constructor) const {
  if (objects_.empty() && half.referred.empty()) return;
  Half* root = &half;
  while (root->parent) root = half_of(root->parent);
  if (root->lent) return;
  const std::size_t size = root->object.type->record->size;
  const void* whole = root->object.owner.get();
  const auto is_stored = [&](const std::shared_ptr<void>& object) {
    const void* address = object.get();
    return memmem(whole, size, static_cast<const void*>(&address), sizeof(address)) != nullptr;
  };
  // These are dropped last, as that may run any code.
  std::vector<Half::Referred> earlier = std::exchange(root->referred, {});
  for (Half::Referred& one : earlier) {
    if (one.is_for_good || is_stored(one.object)) root->referred.push_back(std::move(one));
  }
  for (const auto& [object, may_change] : objects_) {
    const bool is_for_good = is_constructor && may_change;
    const bool is_own =
        !object.owner_before(root->object.owner) && !root->object.owner.owner_before(object);
    if (!is_own && (is_for_good || is_stored(object)) &&
        std::ranges::count(root->referred, object, &Half::Referred::object) == 0)
      root->referred.push_back({object, is_for_good});
  }
  if (!root->referred.empty()) root->pin();
}

}  // namespace ironpickle::python
