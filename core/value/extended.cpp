#include "ironpickle/core/extended.hpp"

#include "ironpickle/reflect/error.hpp"

void ironpickle::abi::throw_not_constructible(const char* type_name) {
  throw SchemaError(
      std::string("cannot construct ") + type_name +
      " in this way: it is abstract, or a Python subclass needs a constructor that is private.");
}
