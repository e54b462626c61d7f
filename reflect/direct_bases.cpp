#include "reflect/direct_bases.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <span>

namespace ironpickle::internal {

std::vector<DirectBase> direct_bases(const std::type_info& type) {
  if (const auto* single = dynamic_cast<const __cxxabiv1::__si_class_type_info*>(&type))
    return {{single->__base_type, 0}};
  std::vector<DirectBase> bases;
  if (const auto* many = dynamic_cast<const __cxxabiv1::__vmi_class_type_info*>(&type)) {
    for (const auto& base : std::span(&many->__base_info[0], many->__base_count)) {
      bases.push_back({base.__base_type, std::nullopt});
      if (!base.__is_virtual_p()) bases.back().offset = static_cast<std::size_t>(base.__offset());
    }
  }
  return bases;
}

bool has_virtual_base(const std::type_info& type, const std::type_info* wanted) {
  return std::ranges::any_of(direct_bases(type), [&](const DirectBase& base) {
    return (!base.offset && (wanted == nullptr || *base.type == *wanted)) ||
           has_virtual_base(*base.type, wanted);
  });
}

}  // namespace ironpickle::internal
