#include "core/model/gradient_tape.hpp"
#include "core/model/layer_backward.hpp"
#include "core/model/layer_members.hpp"
#include "tests/cpp/support/expect.hpp"

namespace trained {

struct Still : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override { return x; }
};

struct Gain : Still {
  ip::Tensor backward(const ip::Tensor& x, const ip::Tensor& gradient) const noexcept(false) {
    gradient_of(rows.at(1)).at(0) += floats(x)[0];
    gradient_of(fixed)[1] += 1;
    return gradient;
  }
  void backward() {}

  std::vector<std::vector<float>> rows{{1}, {2, 3}};
  std::array<double, 2> fixed{4, 5};
  std::set<std::vector<float>> keys{{6}};
};

struct Replaced : Gain {
 private:
  ip::Tensor forward(const ip::Tensor& x) override { return x.clone(); }
};

}  // namespace trained

IRONPICKLE_TYPE(trained::Still, "trained.Still", base<ip::Layer>());
IRONPICKLE_TYPE(trained::Gain, "trained.Gain", base<trained::Still>(),
                field("rows", &trained::Gain::rows), field("fixed", &trained::Gain::fixed),
                field("keys", &trained::Gain::keys));
IRONPICKLE_TYPE(trained::Replaced, "trained.Replaced", base<trained::Gain>());

namespace trained {
namespace {

using testing::ElementsAre;
using testing::Key;

TEST(Backward, ReachesTheClassOfTheObjectAndAddsUpOnTheTape) {
  Gain gain;
  ip::Layer& layer = gain;
  const ip::Tensor x = ip::Tensor::of<float>({}, {7});
  expect_error<ip::Error>([&] { layer.backward(x, x); }, {"no backward pass"});
  const ip::internal::GradientTape tape;
  layer.backward(x, x);
  EXPECT_EQ(layer.backward(x, x).data(), x.data());
  EXPECT_THAT(ip::Layer::gradient_of(gain.rows[1]), ElementsAre(14, 0));
  EXPECT_THAT(ip::Layer::gradient_of(gain.fixed), ElementsAre(0, 2));
  EXPECT_EQ(tape.gradients().size(), 2U);
  expect_error<ip::Error>([&] { ip::Layer::gradient_of(gain.rows); }, {"not one array"});
  expect_error<ip::Error>([&] { layer.backward_many({x, x}, {x}); }, {"takes one input"});
}

TEST(Backward, IsRefusedIfItIsMissingOrWasWrittenForAnotherForward) {
  Still still;
  expect_error<ip::Error>([&] { still.backward({}, {}); }, {"trained.Still has no backward"});
  Gain gain;
  EXPECT_NO_THROW(ip::internal::require_backward(gain));
  Replaced replaced;
  expect_error<ip::Error>([&] { ip::internal::require_backward(replaced); },
                          {"trained.Replaced overrides forward"});
}

TEST(Backward, SeesVectorsAndArraysThatNoStateDictHas) {
  Gain gain;
  const auto named = ip::internal::arrays_of(gain).named;
  ASSERT_THAT(named, ElementsAre(Key("rows.0"), Key("rows.1"), Key("fixed")));
  EXPECT_EQ(named[1].second.data(), gain.rows[1].data());
  EXPECT_TRUE(gain.state_dict().empty());
}

}  // namespace
}  // namespace trained
