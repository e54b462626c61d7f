#include "ironpickle/core/function.hpp"

#include "ironpickle/reflect/error.hpp"

namespace ironpickle::abi {

Callable::~Callable() = default;

void throw_empty_function() {
  throw Error("this Function is empty. Assign a closure to it before calling it.");
}

}  // namespace ironpickle::abi
