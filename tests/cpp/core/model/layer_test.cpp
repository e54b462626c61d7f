#include "tests/cpp/support/expect.hpp"

namespace net {

struct Shift : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override {
    return ip::Tensor::of<float>({1}, {floats(x)[0] + floats(by)[0]});
  }
  ip::Tensor by = ip::Tensor::of<float>({1}, {1});
};

struct Buffers {
  std::optional<ip::Tensor> mean;
};

struct Model : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override { return (*blocks.at(0))(x); }
  std::vector<std::shared_ptr<ip::Layer>> blocks;
  std::map<std::string, std::unique_ptr<Shift>> heads;
  Shift inlined;
  Buffers buffers;
  ip::Tensor unset;
  std::weak_ptr<ip::Layer> parent;
};

}  // namespace net

IRONPICKLE_TYPE(net::Shift, "net.Shift", base<ip::Layer>(), field("by", &net::Shift::by));
IRONPICKLE_FIELDS(net::Buffers, mean);
IRONPICKLE_TYPE(net::Model, "net.Model", base<ip::Layer>(), field("blocks", &net::Model::blocks),
                field("heads", &net::Model::heads), field("inlined", &net::Model::inlined),
                field("buffers", &net::Model::buffers), field("unset", &net::Model::unset),
                field("parent", &net::Model::parent));

namespace net {
namespace {

using testing::ElementsAre;
using testing::Key;

ip::Tensor scalar(float value) { return ip::Tensor::of<float>({1}, {value}); }

std::shared_ptr<Model> model() {
  auto made = std::make_shared<Model>();
  const auto tied = std::make_shared<Shift>();
  made->blocks = {tied, tied};
  made->heads["out"] = std::make_unique<Shift>();
  made->buffers.mean = scalar(0);
  made->parent = made;
  return made;
}

TEST(Layer, ParametersAndChildrenAreFoundByReflection) {
  const auto net = model();
  EXPECT_THAT(net->named_parameters(), ElementsAre(Key("blocks.0.by"), Key("heads.out.by"),
                                                   Key("inlined.by"), Key("buffers.mean")));
  EXPECT_THAT(net->named_children(),
              ElementsAre(Key("blocks.0"), Key("heads.out"), Key("inlined")));
  EXPECT_EQ(net->state_dict().at("blocks.1.by").data(), net->state_dict().at("blocks.0.by").data());
}

TEST(Layer, ALayerThatContainsItselfIsListedOnce) {
  const auto net = model();
  net->blocks.push_back(net);
  EXPECT_EQ(net->state_dict().size(), 5);
  net->blocks.clear();
}

TEST(Layer, AStateDictLoadsInPlaceEvenWhenItSwapsParameters) {
  const auto net = model();
  ip::StateDict state = net->state_dict();
  std::swap(state.at("buffers.mean"), state.at("inlined.by"));
  net->load_state_dict(state);
  EXPECT_THAT(floats(net->inlined.by), ElementsAre(0));
  EXPECT_THAT(floats(net->state_dict().at("buffers.mean")), ElementsAre(1));
}

TEST(Layer, EveryProblemOfAStateDictIsReportedBeforeAnythingChanges) {
  const auto net = model();
  ip::StateDict state = ip::clone(net->state_dict());
  state["blocks.0.by"] = scalar(9);
  state["inlined.by"] = ip::Tensor::zeros({2});
  state["extra"] = scalar(1);
  state.erase("buffers.mean");
  expect_error<ip::SchemaError>([&] { net->load_state_dict(state); },
                                {"missing: buffers.mean", "unexpected: extra",
                                 "inlined.by is float32[1], and was given as float32[2]"});
  EXPECT_THAT(floats((*net)(scalar(0))), ElementsAre(1));
}

TEST(Layer, HooksRunInOrderTravelAndCanBeRemoved) {
  const auto net = model();
  const auto times = [](float k, ip::Layer&, const ip::Tensor& x) {
    return scalar(k * floats(x)[0]);
  };
  const std::uint64_t first = net->register_forward_pre_hook(ip::closure(times, 10));
  net->register_forward_pre_hook(
      ip::closure([](ip::Layer&, const ip::Tensor&) { return ip::Tensor(); }));
  net->register_forward_hook(ip::closure([](ip::Layer&, const ip::Tensor& x, const ip::Tensor& y) {
    return scalar(floats(x)[0] + floats(y)[0]);
  }));

  const auto loaded = round_trip(net);
  EXPECT_THAT(floats((*loaded)(scalar(2))), ElementsAre(41));
  EXPECT_THAT(floats(loaded->forward(scalar(2))), ElementsAre(3));
  loaded->remove_hook(first);
  EXPECT_THAT(floats((*loaded)(scalar(2))), ElementsAre(5));
}

TEST(Layer, CallingALayerThatContainsItselfIsAnError) {
  const auto net = model();
  net->blocks = {net, nullptr};
  net->register_forward_hook(
      ip::closure([](ip::Layer&, const ip::Tensor&, const ip::Tensor& y) { return y; }));
  expect_error<ip::Error>([&] { (*net)(scalar(0)); }, {"contains itself"});
  net->blocks.clear();
}

}  // namespace
}  // namespace net
