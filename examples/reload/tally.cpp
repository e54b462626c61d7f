// The plugin. Its second build, with -DWITH_PEAK, has a new field and new code.
#include <algorithm>
#include <sstream>

#include "actor.hpp"

struct Tally : Actor {
  std::string step(double input) override {
    std::ostringstream report;
    report << "steps " << ++steps << ", total " << (total += input);
#ifdef WITH_PEAK
    report << ", peak " << (peak = std::max(peak, input));
#endif
    return report.str();
  }

#ifdef WITH_PEAK
  double peak = 0;
#endif
  int steps = 0;
  double total = 0;
};

#ifdef WITH_PEAK
IRONPICKLE_TYPE(Tally, "Tally", base<Actor>(), field("peak", &Tally::peak),
                field("steps", &Tally::steps), field("total", &Tally::total));
#else
IRONPICKLE_TYPE(Tally, "Tally", base<Actor>(), field("steps", &Tally::steps),
                field("total", &Tally::total));
#endif
IRONPICKLE_PLUGIN("tally");
