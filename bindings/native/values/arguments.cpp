#include "bindings/native/values/arguments.hpp"

#include <optional>

#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/objects/half.hpp"
#include "bindings/native/values/convert.hpp"
#include "reflect/cast.hpp"
#include "reflect/factory.hpp"

namespace ironpickle::python {
namespace {

/// The arguments in the parameters' order, if their number and names fit.
std::optional<std::vector<py::object>> arrange(abi::List<abi::Parameter> parameters,
                                               const py::tuple& args, const py::dict& keywords) {
  if (args.size() + keywords.size() != parameters.size) return std::nullopt;
  std::vector<py::object> given;
  for (std::size_t i = 0; i != parameters.size; ++i) {
    if (i >= args.size() &&
        (parameters[i].name == nullptr || !keywords.contains(parameters[i].name)))
      return std::nullopt;
    given.push_back(i < args.size() ? py::object(args[i])
                                    : py::object(keywords[parameters[i].name]));
  }
  return given;
}

}  // namespace

Arguments::Arguments(const std::string& function,
                     std::span<const abi::List<abi::Parameter>> overloads, const py::tuple& args,
                     const py::dict& keywords) {
  std::vector<std::pair<std::size_t, std::vector<py::object>>> candidates;
  for (std::size_t i = 0; i != overloads.size(); ++i) {
    if (auto given = arrange(overloads[i], args, keywords))
      candidates.emplace_back(i, std::move(*given));
  }
  if (candidates.size() == 1) {
    overload = candidates[0].first;
    convert(overloads[overload], candidates[0].second, false);
    return;
  }
  // An iterator would be used up by the first try.
  for (auto& [index, given] : candidates) {
    for (const py::object& value : given) {
      if (PyIter_Check(value.ptr()) != 0)
        throw py::type_error(function +
                             "() has overloads, so it cannot take an iterator. Pass a list.");
    }
  }
  for (const bool exact : {true, false}) {
    for (const auto& [index, given] : candidates) {
      try {
        overload = index;
        convert(overloads[overload], given, exact);
        return;
      } catch (const std::exception&) {
        if (!is_conversion_error()) throw;
      }
    }
  }
  std::string message = function + "() cannot take these arguments. It takes";
  for (const auto& parameters : overloads)
    message += (&parameters == overloads.data() ? " " : " or ") + describe(parameters);
  throw py::type_error(message + ".");
}

void Arguments::convert(abi::List<abi::Parameter> parameters, const std::vector<py::object>& given,
                        bool exact) {
  addresses.clear();
  for (std::size_t i = 0; i != parameters.size; ++i) {
    const abi::TypeRecord& type = parameters[i].type();
    const abi::Passing passing = parameters[i].passing;
    Half* half = passing != abi::Passing::value ? half_of(given[i]) : nullptr;
    if (half != nullptr && (type.kind == abi::Kind::structure || type.kind == abi::Kind::cereal)) {
      const Object& object = lent_.emplace_back(
          passing == abi::Passing::reference ? mutable_native_of(*half) : native_of(*half));
      if (void* address = upcast(*object.type->record, object.owner.get(), type)) {
        addresses.push_back(address);
        continue;
      }
    }
    addresses.push_back(values_.emplace_back(from_python(type, given[i], exact)).get());
    if (passing == abi::Passing::reference && type.kind != abi::Kind::tensor) {
      throw py::type_error("Python cannot pass a " + describe(type) +
                           " by reference: the changes would be lost. Return the value instead.");
    }
  }
}

}  // namespace ironpickle::python
