// The layers of training_cases.py.
#include <ironpickle/eigen.hpp>

namespace ip = ironpickle;
using ip::Tensor;

IRONPICKLE_PLUGIN("training");

namespace {

template <class F>
Tensor mapped(const Tensor& x, F function) {
  Tensor y = x.clone();
  for (std::size_t i = 0; double& value : y.values<double>()) value = function(i++, value);
  return y;
}

}  // namespace

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): `backward` is found by its name.

/// x * w + b, along the last axis. It keeps its input in a member that is not declared.
struct Affine : ip::Layer {
  Tensor forward(const Tensor& x) override {
    kept = x.clone();
    ++calls;
    return mapped(x,
                  [&](std::size_t i, double value) { return value * w[i % w.size()] + b[i % 3]; });
  }
  Tensor backward(const Tensor& /*x*/, const Tensor& gradient) {
    return mapped(gradient, [&](std::size_t i, double value) {
      gradient_of(w)[i % w.size()] += value * kept.values<double>()[i];
      gradient_of(b)[i % 3] += value;
      return value * w[i % w.size()];
    });
  }
  void grow() { w.resize(1000, 1); }
  Tensor predict(const Tensor& x) { return forward(x); }

  std::vector<double> w{1, 2, 3};
  double b[3] = {0.5, 0, -0.5};  // NOLINT(*-avoid-c-arrays)
  int calls = 0;
  Tensor kept;
};
IRONPICKLE_TYPE(Affine, "training.Affine", base<ip::Layer>(), field("w", &Affine::w),
                field("b", &Affine::b), field("calls", &Affine::calls),
                method("grow", &Affine::grow), method("predict", &Affine::predict));

struct Squared : Affine {
  Tensor forward(const Tensor& x) override { return Affine::forward(Affine::forward(x)); }
};
IRONPICKLE_TYPE(Squared, "training.Squared", base<Affine>());

struct Dense : ip::Layer {
  using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  static Eigen::Map<Rows> rows_of(const Tensor& x) {
    return {static_cast<double*>(x.data()), x.shape()[0], x.shape()[1]};
  }

  Tensor forward(const Tensor& x) override {
    Tensor y = Tensor::zeros({x.shape()[0], weight.cols()}, ip::DType::float64);
    rows_of(y) = rows_of(x).lazyProduct(weight);
    return y;
  }
  Tensor backward(const Tensor& x, const Tensor& gradient) {
    gradient_of(weight) += rows_of(x).transpose().lazyProduct(rows_of(gradient));
    Tensor result = x.clone();
    rows_of(result) = rows_of(gradient).lazyProduct(weight.transpose());
    return result;
  }

  Eigen::MatrixXd weight{{1, 2, 0}, {0, -1, 1}, {3, 0, 0.5}};
};
IRONPICKLE_TYPE(Dense, "training.Dense", base<ip::Layer>(), field("weight", &Dense::weight));

struct Chain : ip::Layer {
  Tensor forward(const Tensor& x) override { return (*last)((*blocks.at(0))(x)); }
  Tensor backward(const Tensor& x, const Tensor& gradient) {
    const Tensor middle = (*blocks.at(0))(x);
    (*last)(middle);
    return blocks.at(0)->backward(x, last->backward(middle, gradient));
  }

  std::vector<std::shared_ptr<ip::Layer>> blocks;
  std::shared_ptr<Affine> last = std::make_shared<Affine>();
};
IRONPICKLE_TYPE(Chain, "training.Chain", base<ip::Layer>(), field("blocks", &Chain::blocks),
                field("last", &Chain::last));

// NOLINTEND(bugprone-derived-method-shadowing-base-method)

/// a * b * scale * by, and a + b.
struct Pair : ip::MultiLayer {
  Takes takes() const override { return {.inputs = 2, .keywords = {"by"}}; }
  ip::Tensors forward_many(const ip::Tensors& in, const ip::Keywords& keywords) override {
    const auto b = in[1].values<double>();
    const double factor = scale * keywords.get<double>("by", 1);
    return {mapped(in[0], [&](std::size_t i, double a) { return a * b[i] * factor; }),
            mapped(in[0], [&](std::size_t i, double a) { return a + b[i]; })};
  }
  ip::Tensors backward_many(const ip::Tensors& in, const ip::Tensors& gradients,
                            const ip::Keywords& keywords) const {
    const auto product = gradients[0].values<double>();
    const auto sum = gradients[1].values<double>();
    const auto by = keywords.get<double>("by", 1);
    for (std::size_t i = 0; i != product.size(); ++i)
      gradient_of(scale) += product[i] * in[0].values<double>()[i] * in[1].values<double>()[i] * by;
    const auto beside = [&](std::size_t i, double other) {
      return product[i] * other * scale * by + sum[i];
    };
    return {mapped(in[1], beside), mapped(in[0], beside)};
  }

  double scale = 2;
};
IRONPICKLE_TYPE(Pair, "training.Pair", base<ip::MultiLayer>(), field("scale", &Pair::scale));

/// It has no backward, and writes to its input.
struct Counter : ip::Layer {
  Tensor forward(const Tensor& x) override {
    Tensor y = x;
    for (double& value : y.values<double>()) value *= 2;
    if (is_training()) ++seen[0];
    return y;
  }

  std::vector<double> seen{0};
};
IRONPICKLE_TYPE(Counter, "training.Counter", base<ip::Layer>(), field("seen", &Counter::seen));
