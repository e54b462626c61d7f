// Somebody's library, which knows nothing of ironpickle.
#pragma once

#include <cstdint>
#include <stdexcept>

namespace vendor {

enum class Mode : std::uint8_t { fast, exact };

struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Counter {
  int count = 0;
  int add(int more) { return count += more; }
};

/// Its binding has no pickle support.
struct Opaque {
  int secret = 0;
};

inline int twice(int x) { return 2 * x; }

}  // namespace vendor
