#include "reflect/factory.hpp"

#include <algorithm>

#include "ironpickle/reflect/error.hpp"
#include "reflect/calls.hpp"
#include "reflect/cast.hpp"
#include "reflect/number.hpp"

namespace ironpickle::internal {
namespace {

using abi::Kind;

bool is_arithmetic(Kind kind) { return kind == Kind::boolean || is_number(kind); }

int pointer_distance(const abi::TypeRecord& given, const abi::TypeRecord& parameter) {
  if (*given.cpp_type == typeid(std::nullptr_t)) return 1;
  if (!is_raw_pointer(given) || (points_to_const(given) && !points_to_const(parameter))) return -1;
  const abi::TypeRecord& from = given.parts[0]();
  const abi::TypeRecord& to = parameter.parts[0]();
  // One side may know the class only by its name.
  if (*given.cpp_type == *parameter.cpp_type && (from.kind == Kind::none || to.kind == Kind::none))
    return 0;
  if (same_type(from, to)) return 0;
  return is_a(from, to) ? 1 : -1;
}

/// Whether the parameter can be the argument itself, or its base.
bool binds_directly(const abi::Given& argument, const abi::Parameter& parameter) {
  const abi::TypeRecord& wanted = parameter.type();
  if (is_raw_pointer(wanted) && (!same_type(*argument.type, wanted) ||
                                 points_to_const(*argument.type) != points_to_const(wanted)))
    return false;
  if (parameter.passing == abi::Passing::value) {
    return argument.passing == abi::Passing::value && same_type(*argument.type, wanted);
  }
  return (parameter.passing == abi::Passing::const_reference ||
          argument.passing == abi::Passing::reference) &&
         is_a(*argument.type, wanted);
}

/// How far an argument is from a parameter: 0 if it has the type, and negative if it cannot pass.
int distance(const abi::Given& argument, const abi::Parameter& parameter) {
  const abi::TypeRecord& given = *argument.type;
  const abi::TypeRecord& wanted = parameter.type();
  if (binds_directly(argument, parameter)) return same_type(given, wanted) ? 0 : 1;
  if (parameter.passing == abi::Passing::reference) return -1;
  if (is_raw_pointer(wanted)) return pointer_distance(given, wanted);
  if (same_type(given, wanted)) return argument.copy != nullptr ? 0 : -1;
  if (is_arithmetic(given.kind) && is_arithmetic(wanted.kind))
    return given.kind == wanted.kind ? 1 : 2;
  if (given.kind == Kind::string && given.extent == 1 && wanted.kind == Kind::path) return 2;
  if (wanted.kind != Kind::shared && wanted.kind != Kind::weak) return -1;
  if (*given.cpp_type == typeid(std::nullptr_t)) return 1;
  return given.kind == Kind::shared && is_a(given.parts[0](), wanted.parts[0]()) ? 1 : -1;
}

int distance(const TypeEntry& type, abi::List<abi::Given> arguments,
             abi::List<abi::Parameter> parameters) {
  if (arguments.size > parameters.size) return -1;
  int total = 0;
  for (std::size_t i = 0; i != parameters.size; ++i) {
    if (i >= arguments.size && find_default(*type.record, parameters[i]) == nullptr) return -1;
    const int one = i < arguments.size ? distance(arguments[i], parameters[i]) : 1;
    if (one < 0) return -1;
    total += one;
  }
  return total;
}

Value convert(const abi::Given& argument, const abi::TypeRecord& parameter) {
  const abi::TypeRecord& given = *argument.type;
  if (argument.copy != nullptr && same_type(given, parameter)) {
    Value copy(parameter);
    argument.copy(copy.get(), argument.value);
    copy.mark_constructed();
    return copy;
  }
  Value value = Value::blank(parameter);
  if (is_raw_pointer(given)) {
    void* pointee = *static_cast<void**>(argument.value);
    if (pointee != nullptr && *given.cpp_type != *parameter.cpp_type)
      pointee = upcast(given.parts[0](), pointee, parameter.parts[0]());
    *static_cast<void**>(value.get()) = pointee;
  } else if (is_arithmetic(given.kind)) {
    const Number number = read_number(given.kind, given.size, argument.value);
    if (!write_number(parameter, value.get(), number)) {
      throw Error("the argument " + std::to_string(number) + " is out of range for " +
                  describe(parameter) + ".");
    }
  } else if (given.kind == Kind::string) {
    auto copy = [&](std::size_t size, void* text) { parameter.fill(value.get(), size, &text); };
    given.visit(argument.value, abi::Callback<std::size_t, void*>::to(copy));
  } else if (given.kind == Kind::shared) {
    Object object = pointee_of(given, argument.value);
    if (object.owner.get() != nullptr &&
        (object.type == nullptr || !point_at(parameter, value.get(), object))) {
      throw Error("an argument points to an object whose type is not declared as a " +
                  entry_of(parameter.parts[0]()).label() + ". Declare it with IRONPICKLE_TYPE.");
    }
  }
  return value;
}

[[noreturn]] void throw_no_constructor(const TypeEntry& type, abi::List<abi::Given> arguments) {
  std::string message = "no constructor of " + type.label() + " takes (";
  for (const abi::Given& argument : arguments) {
    message += (&argument == arguments.begin() ? "" : ", ") + describe(*argument.type);
  }
  message += ").";
  for (const abi::ConstructorRecord* constructor : constructors_of(type)) {
    message += " One takes " + describe(constructor->parameters) + ".";
  }
  const bool has_reference = std::ranges::any_of(constructors_of(type), [](const auto* one) {
    return std::ranges::count(one->parameters, abi::Passing::reference, &abi::Parameter::passing);
  });
  if (has_reference) message += " A reference needs a variable of its type that is not const.";
  throw Error(message + " Declare others with init<...>().");
}

}  // namespace

std::vector<const abi::ConstructorRecord*> constructors_of(const TypeEntry& type) {
  std::vector<const abi::ConstructorRecord*> constructors;
  if (const abi::Declaration* declaration = type.record->declaration) {
    for (const abi::ConstructorRecord& constructor : declaration->constructors)
      constructors.push_back(&constructor);
    if (declaration->rebuild != nullptr && !rebuild_is_unfinished(*type.record))
      constructors.push_back(declaration->rebuild);
  }
  return constructors;
}

Object construct(const TypeEntry& type, const abi::ConstructorRecord& constructor,
                 void* const* arguments, bool extended) {
  Value value(memory_of(*type.record, extended));
  constructor.construct(value.get(), arguments, extended);
  value.mark_constructed();
  return {std::move(value).share(), &type, extended};
}

Object create(const TypeEntry& type, abi::List<abi::Given> arguments) {
  if (type.record->kind == Kind::cereal && type.record->construct != nullptr &&
      arguments.size == 0) {
    return {Value::blank(*type.record).share(), &type};
  }
  const abi::ConstructorRecord* best = nullptr;
  for (const abi::ConstructorRecord* constructor : constructors_of(type)) {
    const int cost = distance(type, arguments, constructor->parameters);
    if (cost >= 0 && (best == nullptr || cost < distance(type, arguments, best->parameters)))
      best = constructor;
  }
  if (best == nullptr) throw_no_constructor(type, arguments);

  std::vector<Value> converted;
  std::vector<void*> addresses;
  for (std::size_t i = 0; i != best->parameters.size; ++i) {
    const abi::Parameter& parameter = best->parameters[i];
    if (i < arguments.size && binds_directly(arguments[i], parameter)) {
      addresses.push_back(upcast(*arguments[i].type, arguments[i].value, parameter.type()));
      continue;
    }
    converted.push_back(i < arguments.size ? convert(arguments[i], parameter.type())
                                           : make_default(*find_default(*type.record, parameter)));
    addresses.push_back(converted.back().get());
  }
  return construct(type, *best, addresses.data(), false);
}

std::string describe(const abi::TypeRecord& record) {
  if (record.kind == Kind::shared || record.kind == Kind::weak || record.kind == Kind::unique) {
    return describe(record.parts[0]());
  }
  if (record.kind == Kind::none || record.kind == Kind::cereal || record.declaration != nullptr ||
      stand_in_of(record) != nullptr) {
    return entry_of(record).label();
  }
  return describe(entry_of(record).schema());
}

std::string describe(abi::List<abi::Parameter> parameters) {
  std::string text = "(";
  for (const abi::Parameter& parameter : parameters) {
    if (&parameter != parameters.begin()) text += ", ";
    if (parameter.name != nullptr) text += std::string(parameter.name) + ": ";
    text += describe(parameter.type());
    if (parameter.passing == abi::Passing::reference) text += '&';
  }
  return text + ")";
}

}  // namespace ironpickle::internal
