#include "ironpickle/core/user_data.hpp"

#include <algorithm>
#include <vector>

#include "core/value/user_data.hpp"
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
  const auto latest = std::find_if(given_data.rbegin(), given_data.rend(), [&](const auto& given) {
    return *given.pointer_type == pointer_type || *given.pointer_type == other_pointer_type;
  });
  return latest != given_data.rend() ? const_cast<void*>(latest->data) : nullptr;
}

std::string explain_missing_user_data(const std::type_info& pointer_type) {
  std::string name = internal::demangle(pointer_type);
  if (name.ends_with('*')) name.pop_back();
  return "user_data found no " + name +
         ". Keep an ironpickle::UserData for it, as exactly that type, on this thread during the "
         "call.";
}

}  // namespace ironpickle::abi

std::vector<const void*> ironpickle::internal::all_user_data(const std::type_info& pointer_type) {
  std::vector<const void*> all;
  for (const abi::GivenData& given : abi::given_data) {
    if (*given.pointer_type == pointer_type) all.insert(all.begin(), given.data);
  }
  return all;
}
