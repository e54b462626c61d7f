// An interface that a pybind11 module binds, and that a plugin implements too.
#pragma once

#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

struct Env {
  virtual ~Env() = default;
  virtual int reset() = 0;
  virtual int step(int action) { return action; }
  int seed = 0;
};
IRONPICKLE_VIRTUALS(Env, step);
IRONPICKLE_TYPE(Env, "envs.Env", field("seed", &Env::seed));
