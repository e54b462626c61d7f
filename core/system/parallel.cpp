#include "core/system/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "core/system/interruption.hpp"
#include "core/system/memory.hpp"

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
        if (share == 0) allow_interruption();
        if (share == 0 && progress) progress(static_cast<double>(i + 1) / static_cast<double>(end));
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  };
  std::array<bool, most_threads> helped{};
  {
    std::mutex starting;
    const auto help = [&](std::size_t share) {
      {
        const std::lock_guard lock(starting);
        helped[share] = prepare_to_throw();
      }
      if (helped[share]) run(share);
    };
    std::array<std::optional<std::jthread>, most_threads> helpers;
    try {
      for (std::size_t share = 1; share != shares; ++share) helpers[share].emplace(help, share);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): their shares are done below.
    }
    run(0);
  }
  for (std::size_t share = 1; share != shares; ++share) {
    if (!helped[share]) run(share);
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace ironpickle::internal
