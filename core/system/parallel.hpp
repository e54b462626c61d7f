// Shares work on many bytes among a few threads.
#pragma once

#include <cstddef>
#include <functional>

namespace ironpickle::internal {

/// Gets the share of the work that is done, on the thread that began it. It may throw, to stop.
using Progress = std::function<void(double)>;

/// Calls `work` for each index below `count`; each thread takes one run of them. The threads end
/// before it returns, so that a `fork` never meets them. The first exception stops them all.
void in_parallel(std::size_t count, std::size_t bytes, const std::function<void(std::size_t)>& work,
                 const Progress& progress = {});

}  // namespace ironpickle::internal
