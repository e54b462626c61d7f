// Hot reload: moves live objects to a new build of their plugin.
#pragma once

#include <array>

#include "ironpickle/messages/serialize.hpp"
#include "ironpickle/plugins/plugin.hpp"

namespace ironpickle {

namespace abi {

IRONPICKLE_API const internal::Module* build_of(const Plugin& plugin);
IRONPICKLE_API const internal::Module* build_of(const Type& type);
IRONPICKLE_API void reload_value(const TypeRecord& record, const void* value,
                                 List<const internal::Module*> builds, Receiver receiver);

}  // namespace abi

/// The value, with its objects in these builds of their plugins: `actors = reload(actors, build)`.
///
/// A build is a Plugin, or one of its Types, which is what a worker can be sent. The objects of any
/// other build of that plugin, and those that lead to them, are made again as a load would make
/// them. All other objects, and the tensors' memory, are shared with `value`.
///
/// Throws SchemaError, which names what cannot move, or SaveError. `value` is then as it was.
/// No other thread may change it meanwhile.
template <class T, class Build, class... More>
[[nodiscard]] IRONPICKLE_LOCAL T reload(const T& value, const Build& build, const More&... more) {
  const std::array<const internal::Module*, 1 + sizeof...(More)> builds{abi::build_of(build),
                                                                        abi::build_of(more)...};
  return detail::receive<T>([&](abi::Receiver receiver) {
    abi::reload_value(detail::checked_record<T>(), std::addressof(value),
                      {builds.data(), builds.size()}, receiver);
  });
}

}  // namespace ironpickle
