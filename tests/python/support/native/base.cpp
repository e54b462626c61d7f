// The plugin "base". Its two builds have the same names, and differ in behaviour and in layout.
#include <fstream>

#include "adder.hpp"

#ifndef BUILD
#define BUILD 1
#endif

int base_factor() { return 1; }

/// With default visibility, GCC makes this one static for the whole process.
inline int& count() {
  static int calls = 0;
  return calls;
}

struct Counter {
  int bump() const { return ++count(); }
  void use_closure() {
    step = ip::closure([](int x) { return x + BUILD; });
  }
  int build() const { return BUILD; }

  std::conditional_t<BUILD == 1, std::int16_t, std::int64_t> start = 0;
  std::shared_ptr<Adder> adder;
  ip::Function<int(int)> step;
};

IRONPICKLE_TYPE(Counter, "base.Counter", field("start", &Counter::start),
                field("adder", &Counter::adder), field("step", &Counter::step),
                method("bump", &Counter::bump), method("build", &Counter::build),
                method("use_closure", &Counter::use_closure));
IRONPICKLE_PLUGIN("base");

namespace {

[[maybe_unused]] const bool marked = [] {
  const char* marker = std::getenv("MARKER");  // NOLINT(concurrency-mt-unsafe)
  if (marker != nullptr) std::ofstream(marker, std::ios::app) << "the initialiser ran\n";
  return true;
}();

}  // namespace
