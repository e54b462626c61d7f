// The load of one C++ value, wherever its container came from.
#pragma once

#include "core/message/container.hpp"
#include "ironpickle/messages/serialize.hpp"

namespace ironpickle::internal {

/// If the options name a key, all of the container must be in memory.
void load_container(const abi::TypeRecord& record, const ContainerReader& container,
                    const LoadOptions& options, abi::Receiver receiver);

}  // namespace ironpickle::internal
