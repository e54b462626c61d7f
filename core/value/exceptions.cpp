// Error codes and exception pointers, as values that can be stored.
//
// An exception travels as the name of its class, its message, and its code and paths if it has any.
// Only the standard library's classes and ours can be built again from those. Any other is refused,
// since it would arrive as its base, and the receiver's `catch` would miss it.
#include <algorithm>
#include <any>
#include <array>
#include <charconv>
#include <filesystem>
#include <functional>
#include <future>
#include <optional>
#include <variant>

#include "core/value/user_data.hpp"
#include "ironpickle/adapters/standard.hpp"
#include "reflect/text/byte_string.hpp"
#include "reflect/type_entry.hpp"

namespace ironpickle::internal {
namespace {

using abi::ExceptionFields;

/// For a class whose constructor does not take the message as it is.
template <class Exception>
class WithMessage final : public Exception {
 public:
  WithMessage(const Exception& base, const std::string& message)
      : Exception(base), message_(message) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // Unlike a string, it copies without throwing.
};

const std::string& exception_field(const ExceptionFields& fields, const char* name) {
  const auto found = fields.find(name);
  if (found == fields.end()) throw Error(std::string("an exception lacks its '") + name + "'");
  return found->second;
}

std::error_code error_code_in(const ExceptionFields& fields) {
  const std::string& digits = exception_field(fields, "code");
  int value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || *end != '\0') throw Error("an exception's code is not a number");
  return {value, abi::find_error_category(exception_field(fields, "category"))};
}

template <class Exception>
Exception construct_exception(const ExceptionFields& fields, const std::string& message) {
  if constexpr (std::is_same_v<Exception, std::filesystem::filesystem_error>) {
    return {message, exception_field(fields, "path1"), exception_field(fields, "path2"),
            error_code_in(fields)};
  } else if constexpr (std::is_same_v<Exception, std::ios_base::failure>) {
    return Exception(message, error_code_in(fields));
  } else if constexpr (std::is_same_v<Exception, std::system_error>) {
    return Exception(error_code_in(fields));
  } else if constexpr (std::is_same_v<Exception, std::future_error>) {
    return Exception(static_cast<std::future_errc>(error_code_in(fields).value()));
  } else if constexpr (std::is_default_constructible_v<Exception>) {
    return Exception();
  } else {
    return Exception(message);
  }
}

struct ExceptionClass {
  std::string_view name;
  const std::type_info* type;
  bool (*is_base_of)(const std::exception*);
  std::exception_ptr (*make)(const ExceptionFields&);
};

template <class Exception>
constexpr ExceptionClass exception_class(std::string_view name) {
  return {name, &typeid(Exception),
          [](const std::exception* thrown) {
            return dynamic_cast<const Exception*>(thrown) != nullptr;
          },
          [](const ExceptionFields& fields) {
            const std::string& message = exception_field(fields, "what");
            const auto made = construct_exception<Exception>(fields, message);
            // Our own classes have escaped the message, and must stay so.
            return message == made.what() || std::is_base_of_v<Error, Exception>
                       ? std::make_exception_ptr(made)
                       : std::make_exception_ptr(WithMessage<Exception>(made, message));
          }};
}

/// Each comes before its bases. The names are stored.
constexpr std::array exception_classes{
    exception_class<EndOfStream>("ironpickle::EndOfStream"),
    exception_class<CorruptError>("ironpickle::CorruptError"),
    exception_class<SchemaError>("ironpickle::SchemaError"),
    exception_class<TrustError>("ironpickle::TrustError"),
    exception_class<IncompatibleError>("ironpickle::IncompatibleError"),
    exception_class<LoadError>("ironpickle::LoadError"),
    exception_class<SaveError>("ironpickle::SaveError"),
    exception_class<Error>("ironpickle::Error"),
    exception_class<std::filesystem::filesystem_error>("std::filesystem::filesystem_error"),
    exception_class<std::ios_base::failure>("std::ios_base::failure"),
    exception_class<std::system_error>("std::system_error"),
    exception_class<std::range_error>("std::range_error"),
    exception_class<std::overflow_error>("std::overflow_error"),
    exception_class<std::underflow_error>("std::underflow_error"),
    exception_class<std::runtime_error>("std::runtime_error"),
    exception_class<std::future_error>("std::future_error"),
    exception_class<std::invalid_argument>("std::invalid_argument"),
    exception_class<std::domain_error>("std::domain_error"),
    exception_class<std::length_error>("std::length_error"),
    exception_class<std::out_of_range>("std::out_of_range"),
    exception_class<std::logic_error>("std::logic_error"),
    exception_class<std::bad_array_new_length>("std::bad_array_new_length"),
    exception_class<std::bad_alloc>("std::bad_alloc"),
    exception_class<std::bad_any_cast>("std::bad_any_cast"),
    exception_class<std::bad_cast>("std::bad_cast"),
    exception_class<std::bad_typeid>("std::bad_typeid"),
    exception_class<std::bad_function_call>("std::bad_function_call"),
    exception_class<std::bad_optional_access>("std::bad_optional_access"),
    exception_class<std::bad_variant_access>("std::bad_variant_access"),
    exception_class<std::bad_weak_ptr>("std::bad_weak_ptr"),
    exception_class<std::bad_exception>("std::bad_exception"),
    exception_class<std::exception>("std::exception"),
};

[[noreturn]] void refuse_exception(const std::string& what) {
  throw SaveError(
      "an exception_ptr holds " + what +
      ", and only the standard library's exceptions and ironpickle's can be built again. "
      "Store one of those, as with make_exception_ptr(std::runtime_error(error.what())).");
}

ExceptionFields fields_of(const std::exception& thrown) {
  const ExceptionClass& known = *std::ranges::find_if(
      exception_classes, [&](const ExceptionClass& one) { return one.is_base_of(&thrown); });
  // No program can name a library's private subclass, so none can miss it.
  const std::string name = demangle(typeid(thrown));
  const bool is_private =
      name.starts_with("ironpickle::internal::") || name == "std::__ios_failure";
  if (typeid(thrown) != *known.type && !is_private) refuse_exception("a " + name);

  ExceptionFields fields{{"type", std::string(known.name)}, {"what", thrown.what()}};
  const auto add_code = [&](const std::error_code& code) {
    fields.insert({{"category", code.category().name()}, {"code", std::to_string(code.value())}});
  };
  if (const auto* error = dynamic_cast<const std::system_error*>(&thrown)) add_code(error->code());
  if (const auto* error = dynamic_cast<const std::future_error*>(&thrown)) add_code(error->code());
  if (const auto* error = dynamic_cast<const std::filesystem::filesystem_error*>(&thrown))
    fields.insert({{"path1", error->path1().string()}, {"path2", error->path2().string()}});
  return fields;
}

}  // namespace
}  // namespace ironpickle::internal

namespace ironpickle::abi {

const std::error_category& find_error_category(const std::string& name) {
  for (const std::error_category* standard : {&std::generic_category(), &std::system_category(),
                                              &std::iostream_category(), &std::future_category()}) {
    if (name == standard->name()) return *standard;
  }
  for (const void* given : internal::all_user_data(typeid(const std::error_category*))) {
    const auto* category = static_cast<const std::error_category*>(given);
    if (name == category->name()) return *category;
  }
  throw LoadError("the error category " + internal::quote(name) +
                  " is not the standard library's. Keep an ironpickle::UserData for it, as a const "
                  "std::error_category, during the load.");
}

ExceptionFields fields_of_exception(const std::exception_ptr& exception) {
  if (!exception) return {};
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& thrown) {
    return internal::fields_of(thrown);
  } catch (...) {
    internal::refuse_exception("something that is no std::exception");
  }
}

std::exception_ptr exception_from(const ExceptionFields& fields) {
  if (fields.empty()) return nullptr;
  const std::string& name = internal::exception_field(fields, "type");
  const auto known =
      std::ranges::find(internal::exception_classes, name, &internal::ExceptionClass::name);
  if (known == internal::exception_classes.end())
    throw Error("the class of exception " + internal::quote(name) + " is not known here");
  return known->make(fields);
}

}  // namespace ironpickle::abi
