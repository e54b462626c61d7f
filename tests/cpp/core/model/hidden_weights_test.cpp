// A state dict has all of a layer's tensors, or is refused with the field that hides one.
#include <cereal/types/memory.hpp>
#include <cereal/types/vector.hpp>

#include "tests/cpp/support/expect.hpp"

namespace hidden_weights {

/// Holds a value behind cereal functions.
template <class T>
struct Sealed {
  T value{};
  template <class Archive>
  void serialize(Archive& archive) {
    archive(value);
  }
};

struct Leaf : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override { return x; }
  ip::Tensor weight = ip::Tensor::zeros({2});
};

struct Holder : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override { return x; }
  ip::Tensor bias = ip::Tensor::zeros({2});
  Sealed<std::vector<float>> numbers;
  std::vector<Sealed<ip::Tensor>> tensors;
  std::shared_ptr<Sealed<Sealed<std::shared_ptr<ip::Layer>>>> child;
  Sealed<std::weak_ptr<ip::Layer>> parent;
};

}  // namespace hidden_weights

IRONPICKLE_TYPE(hidden_weights::Leaf, "hidden.Leaf", base<ironpickle::Layer>(),
                field("weight", &hidden_weights::Leaf::weight));
IRONPICKLE_TYPE(hidden_weights::Holder, "hidden.Holder", base<ironpickle::Layer>(),
                field("bias", &hidden_weights::Holder::bias),
                field("numbers", &hidden_weights::Holder::numbers),
                field("tensors", &hidden_weights::Holder::tensors),
                field("child", &hidden_weights::Holder::child),
                field("parent", &hidden_weights::Holder::parent));

namespace hidden_weights {
namespace {

TEST(HiddenWeights, ATensorInACerealTypeIsRefusedWithItsField) {
  Holder layer;
  layer.tensors = {{}, {ip::Tensor::zeros({3})}};
  expect_error<ip::Error>([&] { layer.state_dict(); }, {"'tensors.1'", "IRONPICKLE_TYPE"});
  expect_error<ip::Error>([&] { layer.named_parameters(); }, {"'tensors.1'"});
}

TEST(HiddenWeights, SoIsALayerThatACerealTypePointsTo) {
  Holder layer;
  layer.child = std::make_shared<decltype(layer.child)::element_type>();
  layer.child->value.value = std::make_shared<Leaf>();
  expect_error<ip::Error>([&] { layer.state_dict(); }, {"'child'"});
}

TEST(HiddenWeights, SoIsALayerWithNoTensorBesideItsCerealField) {
  Holder layer;
  layer.bias = {};
  layer.numbers.value = {1, 2, 3};
  expect_error<ip::Error>([&] { layer.state_dict(); }, {"'numbers'", "empty"});
}

TEST(HiddenWeights, AnObjectThatCouldNotBeSavedIsNoReasonToRefuse) {
  struct Undeclared : Leaf {};
  Holder layer;
  layer.child = std::make_shared<decltype(layer.child)::element_type>();
  layer.child->value.value = std::make_shared<Undeclared>();
  EXPECT_THAT(layer.state_dict(), testing::ElementsAre(testing::Key("bias")));
}

TEST(HiddenWeights, SettingsTiedTensorsAndWeakPointersHideNothing) {
  Holder layer;
  const auto parent = std::make_shared<Leaf>();
  layer.numbers.value = {0.9F};
  layer.tensors = {{layer.bias}};
  layer.parent.value = parent;
  EXPECT_THAT(layer.state_dict(), testing::ElementsAre(testing::Key("bias")));
}

}  // namespace
}  // namespace hidden_weights
