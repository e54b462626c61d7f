#include "tests/cpp/support/expect.hpp"

namespace {

using LayerPointer = std::shared_ptr<ip::Layer>;

LayerPointer make(const char* name) {
  return ip::load_plugin(LAYERS_PLUGIN).create<ip::Layer>(name);
}

struct Undeclared : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override { return x; }
};

TEST(Connection, SendsAPluginOnceAndKeepsSharingWithinEachMessage) {
  const LayerPointer linear =
      ip::load_plugin(LAYERS_PLUGIN).create<ip::Layer>("layers.Linear", 2, 2);
  ip::Encoder encoder;
  ip::Decoder decoder;
  for (int i = 0; i != 3; ++i) {
    const ip::Bytes message = encoder.dumps(std::vector{linear, linear});
    EXPECT_EQ(message.size() > 1000, i == 0);
    const auto both = decoder.loads<std::vector<LayerPointer>>(message);
    EXPECT_EQ(both.at(0), both.at(1));
    EXPECT_EQ(floats(both[0]->state_dict()["bias"]), floats(linear->state_dict()["bias"]));
  }
  EXPECT_EQ(linear.use_count(), 1);
}

TEST(Connection, IsRightInAnyOrderOrSaysHowToStartAgain) {
  const std::array layers{make("layers.Linear"), make("layers.Activation"), make("layers.Linear"),
                          make("layers.Residual")};
  ip::Encoder encoder;
  std::vector<ip::Bytes> messages;
  for (const LayerPointer& layer : layers)
    messages.push_back(encoder.dumps(layer));  // NOLINT(performance-inefficient-vector-operation)
  encoder.reset();
  const ip::Bytes fresh = encoder.dumps(layers[3]);

  int refusals = 0;
  for (unsigned order = 0; order != 256; ++order) {
    ip::Decoder decoder;
    for (unsigned step = 0; step != 4; ++step) {
      const unsigned i = (order >> (2 * step)) & 3U;
      try {
        const ip::Layer& expected = *layers[i];
        const auto loaded = decoder.loads<LayerPointer>(messages[i]);
        const ip::Layer& actual = *loaded;
        EXPECT_EQ(typeid(actual), typeid(expected));
      } catch (const ip::LoadError& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("reset()"));
        EXPECT_NE(order, 0b11100100U);
        ++refusals;
      }
    }
    EXPECT_NE(decoder.loads<LayerPointer>(fresh), nullptr);
  }
  EXPECT_GT(refusals, 0);
}

TEST(Connection, GoesOnAfterARefusedValue) {
  ip::Encoder encoder;
  ip::Decoder decoder;
  EXPECT_THROW(encoder.dumps(std::vector<LayerPointer>{make("layers.Linear"),
                                                       std::make_shared<Undeclared>()}),
               ip::SaveError);
  const ip::Bytes message = encoder.dumps(make("layers.Linear"));
  EXPECT_THROW(decoder.loads<int>(message), ip::SchemaError);
  EXPECT_NE(decoder.loads<LayerPointer>(encoder.dumps(make("layers.Linear"))), nullptr);
  EXPECT_EQ(decoder.loads<int>(ip::dumps(4)), 4);
  expect_error<ip::IncompatibleError>([&] { ip::loads<LayerPointer>(message); }, {"Decoder"});
}

}  // namespace
