// Shares work on many bytes among a few threads.
#pragma once

#include <cstddef>
#include <functional>

namespace ironpickle::internal {

/// Gets the fraction of the work that is done, on the thread that began the work. It may throw, to
/// cancel.
using Progress = std::function<void(double)>;

/// For a part of the work, which begins at the fraction `start`. `whole` must outlive it.
inline Progress part_of(const Progress& whole, double start, double share) {
  if (!whole) return {};
  return [=, &whole](double done) { whole(start + (share * done)); };
}

/// Calls `work` for each index below `count`. `bytes`, the size of all the work, sets the number of
/// threads, and each takes one contiguous range of indices. There is no pool: the threads end
/// before this returns, so it stays usable after a `fork`. The first exception stops them all.
void in_parallel(std::size_t count, std::size_t bytes, const std::function<void(std::size_t)>& work,
                 const Progress& progress = {});

}  // namespace ironpickle::internal
