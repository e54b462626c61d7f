// An interface of the host's own, and a class of the plugin "base" that implements it.
#pragma once

#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

struct Meter {
  virtual ~Meter() = default;
  virtual int read() const = 0;
};

IRONPICKLE_TYPE(Meter, "host.Meter", method("read", &Meter::read));
