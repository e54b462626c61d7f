#include "core/system/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

namespace ironpickle::internal {
namespace {

constexpr std::size_t bytes_per_thread = std::size_t{4} << 20U;
/// More threads gain nothing, since memory bandwidth is the limit.
constexpr std::size_t most_threads = 4;

std::size_t threads_for(std::size_t bytes) {
  cpu_set_t allowed;
  if (bytes < 2 * bytes_per_thread || sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
    return 1;
  return std::min(
      {static_cast<std::size_t>(CPU_COUNT(&allowed)), most_threads, bytes / bytes_per_thread});
}

}  // namespace

void in_parallel(std::size_t count, std::size_t bytes, const std::function<void(std::size_t)>& work,
                 const Progress& progress) {
  const std::size_t shares = threads_for(bytes);
  std::atomic<bool> failed = false;
  std::exception_ptr error;
  const auto run = [&](std::size_t share) {
    const std::size_t end = count * (share + 1) / shares;
    try {
      for (std::size_t i = count * share / shares; i != end && !failed; ++i) {
        work(i);
        if (share == 0 && progress) progress(static_cast<double>(i + 1) / static_cast<double>(end));
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (std::size_t share = 1; share != shares; ++share) {
      try {
        helpers.emplace_back(run, share);
      } catch (const std::system_error&) {
        run(share);
      }
    }
    run(0);
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace ironpickle::internal
