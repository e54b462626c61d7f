#include "core/value/form.hpp"

#include "ironpickle/reflect/error.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {

LiveForm::LiveForm(const abi::TypeRecord& adapted, const void* subject)
    : record(&adapted.parts[0]()) {
  try {
    value = adapted.conversion->read(const_cast<void*>(subject));
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw SaveError(describe_conversion(adapted) + " gave no value: " + error.what());
  }
}

std::string describe_conversion(const abi::TypeRecord& adapted) {
  const char* property = adapted.conversion->property;
  return property != nullptr ? "the property " + quote(property)
                             : "the adapter of " + entry_of(adapted).label();
}

}  // namespace ironpickle::internal
