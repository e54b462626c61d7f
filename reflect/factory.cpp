#include "reflect/factory.hpp"

#include <algorithm>

#include "ironpickle/reflect/error.hpp"
#include "reflect/cast.hpp"
#include "reflect/number.hpp"

namespace ironpickle::internal {
namespace {

using abi::Kind;

bool is_arithmetic(Kind kind) { return kind == Kind::boolean || is_number(kind); }

/// How far an argument is from a parameter: 0 if it has the type, and negative if it cannot pass.
int distance(const abi::Argument& argument, const abi::TypeRecord& parameter) {
  const abi::TypeRecord& given = *argument.type;
  if (same_type(given, parameter)) return 0;
  if (is_arithmetic(given.kind) && is_arithmetic(parameter.kind))
    return given.kind == parameter.kind ? 1 : 2;
  if (given.kind == Kind::string && given.extent == 1 && parameter.kind == Kind::path) return 2;
  if (parameter.kind != Kind::shared && parameter.kind != Kind::weak) return -1;
  if (*given.cpp_type == typeid(std::nullptr_t)) return 1;
  return given.kind == Kind::shared && is_a(given.parts[0](), parameter.parts[0]()) ? 1 : -1;
}

int distance(abi::List<abi::Argument> arguments, abi::List<abi::Parameter> parameters) {
  if (arguments.size != parameters.size) return -1;
  int total = 0;
  for (std::size_t i = 0; i != arguments.size; ++i) {
    const int one = distance(arguments[i], parameters[i].type());
    if (one < 0) return -1;
    total += one;
  }
  return total;
}

Value convert(const abi::Argument& argument, const abi::TypeRecord& parameter) {
  const abi::TypeRecord& given = *argument.type;
  Value value = Value::blank(parameter);
  if (is_arithmetic(given.kind)) {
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

[[noreturn]] void throw_no_constructor(const TypeEntry& type, abi::List<abi::Argument> arguments) {
  std::string message = "no constructor of " + type.label() + " takes (";
  for (const abi::Argument& argument : arguments) {
    message += (&argument == arguments.begin() ? "" : ", ") + describe(*argument.type);
  }
  message += ").";
  for (const abi::ConstructorRecord* constructor : constructors_of(type)) {
    message += " One takes " + describe(constructor->parameters) + ".";
  }
  throw Error(message + " Declare others with init<...>().");
}

}  // namespace

std::vector<const abi::ConstructorRecord*> constructors_of(const TypeEntry& type) {
  std::vector<const abi::ConstructorRecord*> constructors;
  if (const abi::Declaration* declaration = type.record->declaration) {
    for (const abi::ConstructorRecord& constructor : declaration->constructors)
      constructors.push_back(&constructor);
    if (declaration->rebuild != nullptr) constructors.push_back(declaration->rebuild);
  }
  return constructors;
}

Object construct(const TypeEntry& type, const abi::ConstructorRecord& constructor,
                 void* const* arguments, bool extended) {
  Value value(*type.record);
  constructor.construct(value.get(), arguments, extended);
  value.mark_constructed();
  return {std::move(value).share(), &type, extended};
}

Object create(const TypeEntry& type, abi::List<abi::Argument> arguments) {
  if (type.record->kind == Kind::cereal && type.record->construct != nullptr &&
      arguments.size == 0) {
    return {Value::blank(*type.record).share(), &type};
  }
  const abi::ConstructorRecord* best = nullptr;
  for (const abi::ConstructorRecord* constructor : constructors_of(type)) {
    const int cost = distance(arguments, constructor->parameters);
    if (cost >= 0 && (best == nullptr || cost < distance(arguments, best->parameters)))
      best = constructor;
  }
  if (best == nullptr) throw_no_constructor(type, arguments);

  std::vector<Value> converted;
  std::vector<void*> addresses;
  for (std::size_t i = 0; i != arguments.size; ++i) {
    const abi::TypeRecord& parameter = best->parameters[i].type();
    addresses.push_back(same_type(*arguments[i].type, parameter)
                            ? arguments[i].value
                            : converted.emplace_back(convert(arguments[i], parameter)).get());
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
  }
  return text + ")";
}

}  // namespace ironpickle::internal
