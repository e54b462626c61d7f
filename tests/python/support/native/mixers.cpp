// Layers with several inputs, outputs and keywords, and ones that have their own names for a mode.
#include <future>
#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

namespace mixers {

using LayerPointer = std::shared_ptr<ip::Layer>;

ip::Tensor scalar(double value) { return ip::Tensor::of<double>({}, {value}); }

struct Scale : ip::MultiLayer {
  Takes takes() const override { return {.inputs = 1, .optional_inputs = 1, .keywords = {"by"}}; }
  ip::Tensors forward_many(const ip::Tensors& inputs, const ip::Keywords& keywords) override {
    ip::Tensors outputs;
    for (const ip::Tensor& x : inputs)
      outputs.push_back(scalar(x.values<double>()[0] * keywords.get<int>("by", 1) + is_training()));
    return outputs;
  }
};

/// Passes each call on, from another thread.
struct Relay : ip::MultiLayer {
  Takes takes() const override {
    return {.inputs = 0, .optional_inputs = SIZE_MAX, .other_keywords = true};
  }
  ip::Tensors forward_many(const ip::Tensors& inputs, const ip::Keywords& keywords) override {
    return std::async(std::launch::async, [&] { return inner->call_many(inputs, keywords); }).get();
  }
  ip::Tensors with_keywords() const {
    return inner->call_many({}, {{"count", 2}, {"word", "sum"}, {"mask", std::nullopt}});
  }
  void evaluate() {
    std::async(std::launch::async, [&] { eval(); }).get();
  }
  LayerPointer inner;
  std::vector<Scale> held;
};

struct Trainer {
  virtual ~Trainer() = default;
  int train(int steps) const { return steps + 1; }
  bool training = true;
};

struct Veteran : ip::Layer, Trainer {
  ip::Tensor forward(const ip::Tensor& /*x*/) override { return scalar(training); }
  int eval = 7;
};

}  // namespace mixers

IRONPICKLE_TYPE(mixers::Scale, "mixers.Scale", base<ip::MultiLayer>());
IRONPICKLE_TYPE(mixers::Relay, "mixers.Relay", base<ip::Layer>(),
                field("inner", &mixers::Relay::inner), field("held", &mixers::Relay::held),
                method("with_keywords", &mixers::Relay::with_keywords),
                method("evaluate", &mixers::Relay::evaluate));
IRONPICKLE_TYPE(mixers::Trainer, "mixers.Trainer", field("training", &mixers::Trainer::training),
                method("train", &mixers::Trainer::train, "steps"));
IRONPICKLE_TYPE(mixers::Veteran, "mixers.Veteran", base<ip::Layer>(), base<mixers::Trainer>(),
                field("eval", &mixers::Veteran::eval));
IRONPICKLE_PLUGIN("mixers");
