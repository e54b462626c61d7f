#include "core/value/overrides.hpp"

#include <array>
#include <string_view>

#include "core/value/guest.hpp"
#include "ironpickle/core/record_of.hpp"
#include "reflect/calls.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::internal {
namespace {

thread_local SkipOverride* innermost_skip = nullptr;

}  // namespace

SkipOverride::SkipOverride(const void* object, const char* name,
                           abi::List<abi::Parameter> parameters)
    : object_(object),
      name_(name),
      parameters_(parameters),
      outer_(std::exchange(innermost_skip, this)) {}

SkipOverride::~SkipOverride() { innermost_skip = outer_; }

bool SkipOverride::claims(const void* object, const char* name,
                          abi::List<abi::Parameter> parameters) {
  SkipOverride* skip = innermost_skip;
  const bool is_meant = skip != nullptr && skip->object_ == object &&
                        std::string_view(skip->name_) == name &&
                        same_parameters(skip->parameters_, parameters);
  if (is_meant) skip->object_ = nullptr;
  return is_meant;
}

}  // namespace ironpickle::internal

namespace ironpickle::abi {

Outcome call_override(const OverrideCall& call) {
  if (internal::SkipOverride::claims(call.object, call.method->name, call.method->parameters))
    return Outcome::not_overridden;
  try {
    return internal::required_guest().call_override(call);
  } catch (const std::exception&) {
    if (!call.is_noexcept) throw;
    internal::required_guest().report_later(std::current_exception());
    return Outcome::failed;
  }
}

void refuse_pure_call(const char* type_name, const char* name, bool is_noexcept) {
  const std::string message = std::string(type_name) + " is abstract, so it has no " + name +
                              " of its own to call. Override it, and do not call super().";
  if (!is_noexcept) throw internal::PureCall(message);
  internal::required_guest().report_later(std::make_exception_ptr(internal::PureCall(message)));
}

void throw_resized_view(std::size_t before, std::size_t after) {
  throw Error("an override changed the length of a view from " + std::to_string(before) + " to " +
              std::to_string(after) + ". Assign to its elements only.");
}

void throw_not_constructible(const char* type_name) {
  throw SchemaError(
      std::string("cannot construct ") + type_name +
      " in this way: it is abstract, or a Python subclass needs a constructor that is private.");
}

/// What `forward` calls in the extended layers of a plugin that was built against 0.1.0.
IRONPICKLE_API Tensor call_override(Layer& layer, const Tensor& x) {
  const void* object = dynamic_cast<const void*>(&layer);
  const TypeRecord& function = detail::record_of<Function<Tensor(const Tensor&)>>();
  Tensor y;
  if (internal::SkipOverride::claims(object, "forward", function.parameters)) {
    const Declaration& own = *internal::find_dynamic(typeid(layer)).type->record->declaration;
    if (own.native_forward == nullptr) refuse_pure_call(own.name, "forward", false);
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the refusal throws.
    own.native_forward(const_cast<void*>(object), x, y);
    return y;
  }
  const std::array<void*, 1> arguments{const_cast<Tensor*>(&x)};
  internal::Value result(detail::record_of<Tensor>());
  internal::required_guest().call(object, "forward", function, arguments.data(), result.get());
  result.mark_constructed();
  return detail::moved<Tensor>(result.get());
}

}  // namespace ironpickle::abi
