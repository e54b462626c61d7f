#include "core/value/guest.hpp"

#include <array>
#include <atomic>

#include "ironpickle/core/layer.hpp"
#include "ironpickle/core/record_of.hpp"
#include "ironpickle/reflect/error.hpp"
#include "reflect/type_entry.hpp"

namespace ironpickle::internal {
namespace {

std::atomic<Guest*> the_guest = nullptr;

Guest& required_guest() {
  if (Guest* found = guest()) return *found;
  throw Error(
      "this object is implemented in Python, and this process has not imported ironpickle.");
}

struct GuestCallable final : abi::Callable {
  const abi::TypeRecord* function_type() const override { return nullptr; }
  void call(const abi::TypeRecord& function, void* const* arguments,
            void* result_memory) const override {
    required_guest().call(this, callable_attribute, function, arguments, result_memory);
  }
};

}  // namespace

void set_guest(Guest& guest) {
  the_guest = &guest;
  set_guest_types(guest);
}

Guest* guest() { return the_guest; }

}  // namespace ironpickle::internal

IRONPICKLE_TYPE(ironpickle::internal::GuestCallable, "ironpickle._Callable");

namespace ironpickle {

const internal::TypeEntry& internal::guest_callable_type() {
  return entry_of(detail::record_of<GuestCallable>());
}

Tensor abi::call_override(Layer& layer, const Tensor& x) {
  const std::array<void*, 1> arguments{const_cast<Tensor*>(&x)};
  internal::Value y(detail::record_of<Tensor>());
  internal::required_guest().call(dynamic_cast<const void*>(&layer), "forward",
                                  detail::record_of<Function<Tensor(const Tensor&)>>(),
                                  arguments.data(), y.get());
  y.mark_constructed();
  return detail::moved<Tensor>(y.get());
}

}  // namespace ironpickle
