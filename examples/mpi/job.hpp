// All that the program and the plugin have in common.
#pragma once

#include <ironpickle/ironpickle.hpp>

struct Job {
  virtual ~Job() = default;

  std::shared_ptr<ironpickle::Layer> model;
  ironpickle::Function<float(const ironpickle::Tensor&)> loss;
};

IRONPICKLE_TYPE(Job, "mpi.Job", field("model", &Job::model), field("loss", &Job::loss));
