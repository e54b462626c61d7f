// The plugin, which only rank 0 has. It holds the code of the model and of the closure.
#include "job.hpp"

namespace ip = ironpickle;

struct Scale : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override {
    ip::Tensor y = x.clone();
    for (float& value : y.values<float>()) value *= factor;
    return y;
  }

  float factor = 1;
};

float squared_error(float target, const ip::Tensor& y) {
  float sum = 0;
  for (const float value : y.values<float>()) sum += (value - target) * (value - target);
  return sum;
}

struct Experiment : Job {
  Experiment() = default;
  Experiment(float factor, float target) {
    const auto scale = std::make_shared<Scale>();
    scale->factor = factor;
    model = scale;
    loss = ip::closure<&squared_error>(target);
  }
};

IRONPICKLE_TYPE(Scale, "experiment.Scale", base<ip::Layer>(), field("factor", &Scale::factor));
IRONPICKLE_TYPE(Experiment, "experiment.Experiment", base<Job>(),
                init<float, float>("factor", "target"));
IRONPICKLE_PLUGIN("experiment");
