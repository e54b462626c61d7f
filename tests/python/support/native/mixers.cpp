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

/// Its child is behind a property that copies it.
struct Guarded : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override { return x; }
  Scale get() const { return child; }
  void set(const Scale& other) { child = other; }
  Scale child;
};

// The rest is for the stubs.

enum class Colour : std::uint8_t { red, green };

struct Source {
  virtual ~Source() = default;
  virtual double next(int count) = 0;
};

struct Noise : Source {
  Noise(Colour its_colour, int its_seed) : colour(its_colour), seed(its_seed) {}
  double next(int count) override { return count; }
  static int limit() { return 9; }
  Colour colour;
  const int seed;
  std::vector<int> taps;
};

struct Odd {
  int shift(int first, int second) const { return first + second + list; }
  std::vector<int> all() const { return {list}; }
  int list = 0;
  int hostile = 0;
  Colour colour{};
};

double half(double value) { return value / 2; }
int half(int value) { return value / 2; }
std::shared_ptr<Odd> odd() { return std::make_shared<Odd>(); }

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
IRONPICKLE_TYPE(mixers::Guarded, "mixers.Guarded", base<ip::Layer>(),
                property("child", &mixers::Guarded::get, &mixers::Guarded::set));

IRONPICKLE_TYPE(mixers::Colour, "mixers.Colour", value("red", mixers::Colour::red),
                value("None", mixers::Colour::green));
IRONPICKLE_VIRTUALS(mixers::Source, next);
IRONPICKLE_TYPE(mixers::Source, "mixers.Source");
IRONPICKLE_TYPE(mixers::Noise, "mixers.Noise", base<mixers::Source>(),
                init<mixers::Colour, int>("colour", arg("seed", 7)),
                field("colour", &mixers::Noise::colour), field("seed", &mixers::Noise::seed),
                field("taps", &mixers::Noise::taps), construct_from("colour", "seed"),
                method("limit", &mixers::Noise::limit));
IRONPICKLE_TYPE(mixers::Odd, "'''\nimport os.class", field("list", &mixers::Odd::list),
                field("x: int\nimport os", &mixers::Odd::hostile),
                field("Colour", &mixers::Odd::colour), method("typing", &mixers::Odd::all),
                method("def", &mixers::Odd::all),
                method("shift", &mixers::Odd::shift, arg("self", 1), "second"),
                method("shift", &mixers::Odd::all));
IRONPICKLE_FUNCTION(mixers::half, overload<double>("value"), overload<int>("value"));
IRONPICKLE_FUNCTION(mixers::odd);
IRONPICKLE_PLUGIN("mixers");
