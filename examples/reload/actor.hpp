// All that the host and the worker know of the plugin.
#pragma once

#include <ironpickle/ironpickle.hpp>
#include <string>

struct Actor {
  virtual ~Actor() = default;
  virtual std::string step(double input) = 0;
};
IRONPICKLE_TYPE(Actor, "Actor");
