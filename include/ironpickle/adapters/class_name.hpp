// Recognises another library's class by its name, so that its header need not be included.
//
// Asking for members would not do: a user's class that derives from it has them too, and may have
// more to save. Nor would a forward declaration, as the libraries have inline namespaces and change
// their templates' parameters.
#pragma once

#include <initializer_list>
#include <string_view>

#include "ironpickle/reflect/visibility.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

/// Up to its template arguments, as in "absl::lts_20240116::flat_hash_map".
template <class T>
constexpr std::string_view qualified_name() {
  std::string_view text = __PRETTY_FUNCTION__;
  text.remove_prefix(text.find("T = ") + 4);
  return text.substr(0, text.find_first_of("<;]"));
}

/// Whether T has one of the names, at any depth in the namespace.
template <class T>
constexpr bool is_called(std::string_view space, std::initializer_list<std::string_view> names) {
  const std::string_view qualified = qualified_name<T>();
  if (!qualified.starts_with(space)) return false;
  for (const std::string_view name : names) {
    if (name == qualified.substr(qualified.rfind(':') + 1)) return true;
  }
  return false;
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
