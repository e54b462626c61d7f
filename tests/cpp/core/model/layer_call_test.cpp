#include "tests/cpp/support/expect.hpp"
// ironpickle comes first, as an archive must before CEREAL_REGISTER_TYPE.
#include <cereal/types/polymorphic.hpp>
#include <cereal/types/vector.hpp>

namespace wide {

ip::Tensor number(float value) { return ip::Tensor::of<float>({}, {value}); }

struct Sum : ip::MultiLayer {
  Takes takes() const override { return {.inputs = 1, .optional_inputs = 1, .keywords = {"by"}}; }
  ip::Tensors forward_many(const ip::Tensors& inputs, const ip::Keywords& keywords) override {
    const float sum = floats(inputs.front())[0] + floats(inputs.back())[0];
    return {number(sum * keywords.get<float>("by", 1)), inputs.front()};
  }
};

struct Opaque : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override { return x; }
  template <class Archive>
  void serialize(Archive& archive) {
    archive(shared, held, inner);
  }
  std::shared_ptr<ip::Layer> shared;
  std::unique_ptr<Sum> held;
  std::vector<Opaque> inner;
};

}  // namespace wide

IRONPICKLE_TYPE(wide::Sum, "wide.Sum", base<ip::MultiLayer>());
CEREAL_REGISTER_TYPE(wide::Opaque)

namespace wide {
namespace {

std::vector<float> numbers(const ip::Tensors& tensors) {
  std::vector<float> all;
  for (const ip::Tensor& tensor : tensors) all.push_back(floats(tensor)[0]);
  return all;
}

TEST(LayerCall, ALayerTakesAndReturnsWhatItSaysAndNoMore) {
  Sum sum;
  EXPECT_THAT(numbers(sum.call_many({number(1), number(2)}, {{"by", 2}})),
              testing::ElementsAre(6, 1));
  expect_error<ip::Error>([&] { sum(number(1)); },
                          {"wide.Sum returned 2 tensors", "Layer::call_many"});
  expect_error<ip::Error>([&] { sum.call_many({number(1)}, {{"to", 2}}); }, {"'by'", "'to'"});
  expect_error<ip::Error>([] { Opaque().call_many({number(1), number(2)}); }, {"takes 1 tensor"});
}

TEST(LayerCall, AKeywordConvertsOnlyWhereNothingIsCutOff) {
  ip::Keywords given{{"count", 300}, {"rate", 0.5}, {"word", "sum"}, {"mask", std::nullopt}};
  EXPECT_EQ(given.get<std::optional<long>>("count"), 300);
  EXPECT_EQ(given.get<std::optional<double>>("rate"), 0.5);
  EXPECT_EQ(given.get<std::string>("word"), "sum");
  EXPECT_FALSE(given.get<ip::Tensor>("mask"));
  expect_error<ip::Error>([&] { given.get<std::uint8_t>("count"); }, {"'count'", "range"});
  for (const char* name : {"rate", "word", "mask", "absent"})
    expect_error<ip::Error>([&] { given.get<int>(name); }, {name});
  given.set("rate", 2);
  given.erase("count");
  EXPECT_EQ(given.get<int>("rate") + given.get<int>("count", 5), 7);
  expect_error<ip::Error>([] { ip::Keywords{{"a", 1}, {"a", 2}}.empty(); }, {"twice"});
}

TEST(LayerCall, HooksOfBothKindsRunInOrderAndOneForASingleTensorRefusesMore) {
  Sum sum;
  sum.register_forward_pre_hook(
      ip::closure([](ip::Layer&, const ip::Tensor&) { return number(5); }));
  const std::uint64_t widen = sum.register_multi_pre_hook(
      ip::closure([](ip::Layer&, const ip::Tensors& x) { return ip::Tensors{x[0], number(1)}; }));
  sum.register_multi_hook(ip::closure(
      [](ip::Layer&, const ip::Tensors&, const ip::Tensors& y) { return ip::Tensors{y[0]}; }));
  Sum loaded = round_trip(sum);
  EXPECT_THAT(floats(loaded(number(0))), testing::ElementsAre(6));
  expect_error<ip::Error>([&] { loaded.call_many({number(0), number(0)}); },
                          {"register_multi_hook"});
  loaded.remove_hook(widen);
  EXPECT_THAT(floats(loaded(number(0))), testing::ElementsAre(10));
}

TEST(LayerMode, ItReachesWhatACerealLayerSharesAndRefusesWhatThatHides) {
  Opaque model;
  model.shared = std::make_shared<Sum>();
  model.eval();
  const Opaque loaded = round_trip(model);
  EXPECT_FALSE(loaded.is_training() || loaded.shared->is_training());
  model.held = std::make_unique<Sum>();
  expect_error<ip::Error>([&] { model.train(); }, {"wide.Sum", "cereal"});
  model.held.reset();
  model.inner.emplace_back();
  expect_error<ip::Error>([&] { model.train(); }, {"reach a wide::Opaque"});
  EXPECT_FALSE(model.is_training() || model.shared->is_training());
}

}  // namespace
}  // namespace wide
