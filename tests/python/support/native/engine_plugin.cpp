// The plugin that the engines' tests send. Two builds differ in BUILD, and so in their output.
#include <ironpickle/ironpickle.hpp>

#ifndef BUILD
#define BUILD 0
#endif

namespace ip = ironpickle;

struct Affine : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override {
    ip::Tensor y = x.clone();
    for (float& value : y.values<float>()) value = (value * weight.values<float>()[0]) + BUILD;
    return next ? (*next)(y) : y;
  }

  ip::Tensor weight;
  std::shared_ptr<ip::Layer> next;
};

IRONPICKLE_TYPE(Affine, "engine.Affine", base<ip::Layer>(), field("weight", &Affine::weight),
                field("next", &Affine::next));
IRONPICKLE_PLUGIN("engine");
