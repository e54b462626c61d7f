#include "ironpickle/core/user_data.hpp"

#include <vector>

#include "reflect/type_entry.hpp"

namespace ironpickle::abi {
namespace {

struct GivenData {
  const void* scope;
  const std::type_info* pointer_type;
  const void* data;
};

thread_local std::vector<GivenData> given_data;

}  // namespace

void add_user_data(const void* scope, const std::type_info& pointer_type, const void* data) {
  given_data.push_back({scope, &pointer_type, data});
}

void remove_user_data(const void* scope) noexcept {
  std::erase_if(given_data, [&](const GivenData& given) { return given.scope == scope; });
}

void* find_user_data(const std::type_info& pointer_type,
                     const std::type_info& other_pointer_type) noexcept {
  for (auto given = given_data.rbegin(); given != given_data.rend(); ++given) {
    if (*given->pointer_type == pointer_type || *given->pointer_type == other_pointer_type)
      return const_cast<void*>(given->data);
  }
  return nullptr;
}

std::string explain_missing_user_data(const std::type_info& pointer_type) {
  std::string name = internal::demangle(pointer_type);
  if (name.ends_with('*')) name.pop_back();
  return "get_user_data found no " + name +
         ". Keep an ironpickle::UserData for it on this thread during the call.";
}

}  // namespace ironpickle::abi
