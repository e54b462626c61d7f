// A plugin with the layers of a small residual network. It is plain C++, and knows nothing of
// Python.
#include <cmath>
#include <ironpickle/ironpickle.hpp>
#include <numbers>
#include <random>

namespace ip = ironpickle;

namespace layers {

/// The length of the last axis, along which these layers work.
std::size_t width_of(const ip::Tensor& x, std::int64_t expected) {
  if (x.shape().empty() || x.shape().back() != expected || expected == 0) {
    throw ip::Error("expected a last axis of " + std::to_string(expected) + ", and got a " +
                    x.describe());
  }
  return static_cast<std::size_t>(expected);
}

struct Linear : ip::Layer {
  Linear() = default;
  Linear(std::int64_t inputs, std::int64_t outputs, std::uint32_t seed = 0)
      : weight(ip::Tensor::zeros({outputs, inputs})), bias(ip::Tensor::zeros({outputs})) {
    std::mt19937 generator(seed);
    const float bound = 1 / std::sqrt(static_cast<float>(std::max<std::int64_t>(inputs, 1)));
    std::uniform_real_distribution<float> uniform(-bound, bound);
    for (float& value : weight.values<float>()) value = uniform(generator);
    for (float& value : bias.values<float>()) value = uniform(generator);
  }

  ip::Tensor forward(const ip::Tensor& x) override {
    if (weight.shape().size() != 2)
      throw ip::Error("the weight must be a matrix, and is a " + weight.describe());
    const std::size_t inputs = width_of(x, weight.shape()[1]);
    const std::size_t outputs = width_of(bias, weight.shape()[0]);
    ip::Tensor::Shape shape = x.shape();
    shape.back() = weight.shape()[0];
    ip::Tensor y = ip::Tensor::zeros(shape);

    const ip::Tensor dense_x = x.contiguous();
    const ip::Tensor dense_weight = weight.contiguous();
    const ip::Tensor dense_bias = bias.contiguous();
    const auto in = dense_x.values<float>();
    const auto w = dense_weight.values<float>();
    const auto b = dense_bias.values<float>();
    const auto out = y.values<float>();
    for (std::size_t i = 0; i != out.size(); ++i) {
      const std::size_t row = i / outputs;
      const std::size_t unit = i % outputs;
      out[i] = b[unit];
      for (std::size_t k = 0; k != inputs; ++k)
        out[i] += w[(unit * inputs) + k] * in[(row * inputs) + k];
    }
    return y;
  }

  ip::Tensor weight;
  ip::Tensor bias;
};

enum class Curve : std::uint8_t { relu, gelu, tanh };

struct Activation : ip::Layer {
  Activation() = default;
  explicit Activation(Curve curve) : curve(curve) {}

  ip::Tensor forward(const ip::Tensor& x) override {
    ip::Tensor y = x.clone();
    for (float& value : y.values<float>()) value = apply(value);
    return y;
  }

  float apply(float value) const {
    if (curve == Curve::gelu)
      return value * (1 + std::erf(value / std::numbers::sqrt2_v<float>)) / 2;
    return curve == Curve::tanh ? std::tanh(value) : std::max(value, 0.0F);
  }

  Curve curve = Curve::relu;
};

struct LayerNorm : ip::Layer {
  LayerNorm() = default;
  explicit LayerNorm(std::int64_t width)
      : weight(ip::Tensor::zeros({width})), bias(ip::Tensor::zeros({width})) {
    for (float& value : weight.values<float>()) value = 1;
  }

  ip::Tensor forward(const ip::Tensor& x) override {
    const std::size_t width = width_of(x, static_cast<std::int64_t>(weight.size()));
    width_of(bias, static_cast<std::int64_t>(width));
    const ip::Tensor gain = weight.contiguous();
    const ip::Tensor shift = bias.contiguous();
    ip::Tensor y = x.clone();
    for (std::size_t start = 0; start != y.size(); start += width) {
      const std::span<float> row = y.values<float>().subspan(start, width);
      float mean = 0;
      float variance = 0;
      for (const float value : row) mean += value / static_cast<float>(width);
      for (const float value : row)
        variance += (value - mean) * (value - mean) / static_cast<float>(width);
      for (std::size_t i = 0; i != width; ++i) {
        row[i] = ((row[i] - mean) / std::sqrt(variance + epsilon) * gain.values<float>()[i]) +
                 shift.values<float>()[i];
      }
    }
    return y;
  }

  ip::Tensor weight;
  ip::Tensor bias;
  float epsilon = 1e-5F;
};

ip::Tensor call(const std::shared_ptr<ip::Layer>& layer, const ip::Tensor& x) {
  return layer ? (*layer)(x) : x;
}

struct Sequential : ip::Layer {
  Sequential() = default;
  explicit Sequential(std::vector<std::shared_ptr<ip::Layer>> layers) : layers(std::move(layers)) {}

  ip::Tensor forward(const ip::Tensor& x) override {
    ip::Tensor y = x;
    for (const auto& layer : std::vector(layers))
      y = call(layer, y);  // A copy: a layer may change the list.
    return y;
  }

  void append(std::shared_ptr<ip::Layer> layer) { layers.push_back(std::move(layer)); }

  std::vector<std::shared_ptr<ip::Layer>> layers;
};

struct Residual : ip::Layer {
  Residual() = default;
  explicit Residual(std::shared_ptr<ip::Layer> body) : body(std::move(body)) {}

  ip::Tensor forward(const ip::Tensor& x) override {
    const ip::Tensor change = call(body, x).contiguous();
    if (change.shape() != x.shape())
      throw ip::Error("the body turned a " + x.describe() + " into a " + change.describe());
    ip::Tensor y = x.clone();
    const auto out = y.values<float>();
    const auto added = change.values<float>();
    for (std::size_t i = 0; i != out.size(); ++i) out[i] += added[i];
    return y;
  }

  std::shared_ptr<ip::Layer> body;
};

}  // namespace layers

IRONPICKLE_TYPE(layers::Linear, "layers.Linear", base<ip::Layer>(),
                init<std::int64_t, std::int64_t>("inputs", "outputs"),
                init<std::int64_t, std::int64_t, std::uint32_t>("inputs", "outputs", "seed"),
                field("weight", &layers::Linear::weight), field("bias", &layers::Linear::bias));

IRONPICKLE_TYPE(layers::Curve, "layers.Curve", value("relu", layers::Curve::relu),
                value("gelu", layers::Curve::gelu), value("tanh", layers::Curve::tanh));

IRONPICKLE_TYPE(layers::Activation, "layers.Activation", base<ip::Layer>(),
                init<layers::Curve>("curve"), field("curve", &layers::Activation::curve));

IRONPICKLE_TYPE(layers::LayerNorm, "layers.LayerNorm", base<ip::Layer>(),
                init<std::int64_t>("width"), field("weight", &layers::LayerNorm::weight),
                field("bias", &layers::LayerNorm::bias),
                field("epsilon", &layers::LayerNorm::epsilon));

IRONPICKLE_TYPE(layers::Sequential, "layers.Sequential", base<ip::Layer>(),
                init<std::vector<std::shared_ptr<ip::Layer>>>("layers"),
                field("layers", &layers::Sequential::layers),
                method("append", &layers::Sequential::append, "layer"));

IRONPICKLE_TYPE(layers::Residual, "layers.Residual", base<ip::Layer>(),
                init<std::shared_ptr<ip::Layer>>("body"), field("body", &layers::Residual::body));

IRONPICKLE_PLUGIN("layers");
