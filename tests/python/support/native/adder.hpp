// A class of the plugin "base", from which the plugin "derived" derives.
#pragma once

#include "meter.hpp"

/// From the private library "helper".
[[gnu::visibility("default")]] int helper_offset();
[[gnu::visibility("default")]] int base_factor();

struct Adder : Meter {
  int read() const override { return (base_factor() * value) + helper_offset(); }
  int value = 5;
};

IRONPICKLE_TYPE(Adder, "base.Adder", base<Meter>(), field("value", &Adder::value));
