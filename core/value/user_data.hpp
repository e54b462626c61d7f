// The library's own view of what callers have given with ironpickle::UserData.
#pragma once

#include <typeinfo>
#include <vector>

namespace ironpickle::internal {

/// All of this thread's data with that type of pointer, from the latest on.
std::vector<const void*> all_user_data(const std::type_info& pointer_type);

}  // namespace ironpickle::internal
