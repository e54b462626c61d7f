#include "core/update/update.hpp"

#include <numeric>
#include <random>
#include <set>

#include "core/tensor/tensor_view.hpp"
#include "tests/cpp/support/expect.hpp"

namespace updates {

struct Scale : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override { return x; }
  ip::Tensor weight = ip::Tensor::zeros({2});
  std::shared_ptr<Scale> next;
};

}  // namespace updates

IRONPICKLE_TYPE(updates::Scale, "updates.Scale", base<ip::Layer>(),
                field("weight", &updates::Scale::weight), field("next", &updates::Scale::next));

namespace updates {
namespace {

using ip::DType;
using ip::StateDict;
using ip::Tensor;

std::span<std::byte> memory_of(const Tensor& tensor) { return tensor.view().extent; }

std::map<std::string, std::string> bits_of(const StateDict& model) {
  std::map<std::string, std::string> bits;
  for (const auto& [name, tensor] : model)
    bits[name] = ip::internal::as_text(memory_of(tensor.contiguous()));
  return bits;
}

/// A tensor whose axes lie in memory in any order and direction, perhaps with gaps.
Tensor with_any_strides(const Tensor::Shape& shape, DType dtype, std::mt19937& random) {
  std::vector<std::size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  const bool is_usual = random() % 2 == 0;
  if (!is_usual) std::ranges::shuffle(order, random);
  Tensor::Shape strides(shape.size());
  std::int64_t reach = 1;
  std::int64_t first = 0;
  for (const std::size_t axis : order) {
    const bool is_reversed = !is_usual && random() % 3 == 0;
    strides[axis] = is_reversed ? -reach : reach;
    first += is_reversed ? reach * (shape[axis] - 1) : 0;
    reach *= shape[axis] + (is_usual ? 0 : static_cast<std::int64_t>(random() % 2));
  }
  return Tensor::zeros({reach}, dtype).as_strided(shape, strides, first);
}

/// Flips one bit in about one of every `period` bytes.
void disturb(const Tensor& tensor, std::size_t period, std::mt19937& random) {
  const std::span<std::byte> bytes = memory_of(tensor);
  for (std::size_t at = random() % period; at < bytes.size(); at += 1 + (random() % period))
    bytes[at] ^= std::byte{1} << (random() % 8);
}

/// One sender and one receiver, which agree after a first update.
struct Updates : testing::Test {
  static StateDict new_model() { return {{"a", Tensor::zeros({300})}, {"b", Tensor::zeros({3})}}; }

  Updates() { decoder.load_parameters(theirs, first); }

  ip::Bytes step() {
    ours["a"].values<float>()[7] += 1;
    return encoder.dumps_parameters(ours);
  }

  template <class Error = ip::LoadError>
  void expect_refused(std::span<const std::byte> update, const std::vector<std::string>& words) {
    const auto before = bits_of(theirs);
    expect_error<Error>([&] { decoder.load_parameters(theirs, update); }, words);
    EXPECT_EQ(bits_of(theirs), before);
  }

  StateDict ours = new_model();
  StateDict theirs = new_model();
  ip::Encoder encoder;
  ip::Decoder decoder;
  ip::Bytes first = encoder.dumps_parameters(ours);
};

TEST(UpdateCodec, GivesEveryBitForAnyDtypeStridesAndShareOfChanges) {
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed, cert-msc*): a failure must repeat.
  const std::vector<Tensor::Shape> shapes{{}, {1}, {67}, {3, 5, 7}, {4100, 5}, {2, 3, 41, 83}};
  std::set<ip::internal::ChangeForm> forms;
  for (const DType dtype : {DType::int8, DType::bfloat16, DType::float32, DType::float64,
                            DType::complex128, DType::float8_e5m2}) {
    StateDict ours{{"empty", Tensor::zeros({2, 0}, dtype)}};
    StateDict theirs{{"empty", Tensor::zeros({2, 0}, dtype)}};
    for (const Tensor::Shape& shape : shapes) {
      ours[testing::PrintToString(shape)] = with_any_strides(shape, dtype, random);
      theirs[testing::PrintToString(shape)] = with_any_strides(shape, dtype, random);
    }
    ip::Encoder encoder;
    ip::Decoder decoder;
    for (const std::size_t period : {50, 200'000, 3000, 200, 20, 5, 1}) {
      for (const auto& [name, tensor] : ours) disturb(tensor, period, random);
      const ip::Bytes update = encoder.dumps_parameters(ours);
      decoder.load_parameters(theirs, update);
      ASSERT_TRUE(bits_of(theirs) == bits_of(ours)) << name_of(dtype) << ' ' << period;
      for (const auto& tensor : ip::internal::Update::parse(update).tensors) {
        for (const auto& block : tensor.blocks) forms.insert(block.form);
      }
    }
  }
  EXPECT_EQ(forms.size(), 3);
}

TEST(UpdateCodec, SendsLittleForFewChangesAndNoMoreThanTheWeightsForAll) {
  constexpr std::size_t values = 1 << 20;
  Tensor weight = Tensor::zeros({values}, DType::uint16);
  ip::Encoder encoder;
  const auto size = [&] { return encoder.dumps_parameters({{"w", weight}}).size(); };
  EXPECT_LT(size(), 2.002 * values);
  EXPECT_LT(size(), 80);
  for (std::size_t i = 0; i < values; i += 100) weight.values<std::uint16_t>()[i] = 1;
  EXPECT_LT(size(), 2 * values / 60);
  std::ranges::fill(weight.values<std::uint16_t>(), 2);
  EXPECT_LT(size(), 2.002 * values);
}

TEST_F(Updates, EachDamagedByteAndEachCutIsFoundAndTheWholeUpdateStillLoads) {
  const ip::Bytes update = step();
  for (std::size_t at = 0; at != update.size(); ++at) {
    ip::Bytes damaged = update;
    damaged.data()[at] ^= std::byte{16};
    expect_refused<ip::CorruptError>(damaged, {"reset()"});
    expect_refused<ip::CorruptError>(std::span(update).first(at), {"reset()"});
  }
  decoder.load_parameters(theirs, update);
  EXPECT_EQ(bits_of(theirs), bits_of(ours));
}

TEST_F(Updates, ANewerVersionIsToldApartFromDamage) {
  ip::Bytes update = step();
  update.data()[4] = std::byte{2};
  ip::internal::stamp_update(update);
  expect_refused<ip::IncompatibleError>(update, {"version 2", "Upgrade"});
}

TEST_F(Updates, OneThatIsLostRepeatedOrLateIsRefusedAndTheRightOrderStillLoads) {
  const ip::Bytes second = step();
  const ip::Bytes third = step();
  expect_refused(third, {"update 2", "last was 0", "lost", "reset()"});
  decoder.load_parameters(theirs, second);
  expect_refused(second, {"repeated", "reset()"});
  expect_refused(first, {"repeated or late"});
  decoder.load_parameters(theirs, third);
  EXPECT_EQ(bits_of(theirs), bits_of(ours));
}

TEST_F(Updates, ALostOneForOtherParametersIsFoundToo) {
  ours["b"].values<float>()[0] = 1;
  encoder.dumps_parameters(ours, {"b"});
  expect_refused(encoder.dumps_parameters(ours, {"a"}), {"lost"});
}

TEST_F(Updates, AfterAResetEveryDecoderFollowsAndEarlierUpdatesStayRefused) {
  const ip::Bytes lost = step();
  encoder.reset();
  const ip::Bytes whole = step();
  decoder.load_parameters(theirs, whole);
  const StateDict fresh = new_model();
  ip::Decoder().load_parameters(fresh, whole);
  EXPECT_EQ(bits_of(theirs), bits_of(ours));
  EXPECT_EQ(bits_of(fresh), bits_of(ours));
  expect_refused(first, {"late"});
  expect_refused(lost, {"late"});
}

TEST_F(Updates, OneReceiverCatchesUpFromAnotherEncoder) {
  step();
  step();
  const ip::Bytes whole = ip::Encoder().dumps_parameters(ours);
  decoder.load_parameters(theirs, whole);
  expect_refused(encoder.dumps_parameters(ours, {"b"}), {"lost"});
  decoder.load_parameters(theirs, step());
  EXPECT_EQ(bits_of(theirs), bits_of(ours));
  expect_refused(whole, {"repeated"});
}

TEST_F(Updates, AReceiverThatWasChangedIsNamedEvenWhereTheUpdateChangesNothing) {
  theirs["b"].values<float>()[2] = -0.0F;
  expect_refused(step(), {"'b' does not have the values", "reset()"});
}

TEST_F(Updates, AnotherModelIsRefusedWithEveryDifference) {
  theirs = {{"a", Tensor::zeros({300}, DType::int32)}, {"c", Tensor::zeros({3})}};
  expect_refused<ip::SchemaError>(
      step(), {"a is int32[300], and the sender's is float32[300]", "unexpected: b", "missing: c"});
}

TEST_F(Updates, AParameterThatIsNewOrHasAnotherShapeIsSentWhole) {
  for (StateDict* model : {&ours, &theirs}) {
    (*model)["b"] = Tensor::zeros({1, 3});
    (*model)["c"] = Tensor::zeros({2});
  }
  ours["b"].values<float>()[1] = ours["c"].values<float>()[1] = 5;
  decoder.load_parameters(theirs, step());
  EXPECT_EQ(bits_of(theirs), bits_of(ours));
}

TEST_F(Updates, ARefusedCallLeavesTheEncoderAsItWas) {
  expect_error<ip::SaveError>([&] { encoder.dumps_parameters(ours, {"typo"}); }, {"'typo'"});
  expect_error<ip::SaveError>([&] { encoder.dumps_parameters({{"a", {}}}); }, {"undefined"});
  const ip::Bytes update = step();
  EXPECT_LT(update.size(), 100);
  decoder.load_parameters(theirs, update);
}

TEST_F(Updates, OtherMessagesOfTheConnectionComeInBetween) {
  EXPECT_EQ(decoder.loads<int>(encoder.dumps(4)), 4);
  expect_refused(first, {"repeated"});
  decoder.load_parameters(theirs, step());
  expect_refused<ip::CorruptError>(encoder.dumps(4), {"no weight update"});
}

TEST_F(Updates, ADecoderThatWantsASignatureRefusesThem) {
  decoder = ip::Decoder({.trust = {"ed25519:" + std::string(64, '1')}});
  expect_refused<ip::TrustError>(first, {"no signature"});
}

StateDict tied_model() {
  const Tensor table = Tensor::zeros({4, 50});
  return {{"embed", table},
          {"head", table},
          {"turned", table.transpose(0, 1)},
          {"bias", Tensor::zeros({2})}};
}

TEST(UpdateTies, AreSentOnceAndFollowedThroughAnyOfTheirNames) {
  StateDict ours = tied_model();
  const StateDict tied = tied_model();
  StateDict apart;
  for (const auto& [name, tensor] : tied) apart[name] = tensor.clone();
  ip::Encoder encoder;
  std::array<ip::Decoder, 2> decoders;
  for (const std::string only : {"embed", "turned", "head", "embed"}) {
    ours["embed"].values<float>()[60] += 1;
    const ip::Bytes update = encoder.dumps_parameters(ours, {only});
    EXPECT_EQ(ip::internal::Update::parse(update).tensors.size(), 2);
    decoders[0].load_parameters(tied, update);
    decoders[1].load_parameters(apart, update);
    EXPECT_EQ(bits_of(tied), bits_of(ours));
    EXPECT_EQ(bits_of(apart), bits_of(ours));
  }
}

TEST(UpdateTies, ThatOnlyTheReceiverHasAreKeptWhileTheValuesAllowIt) {
  const auto expanded = [](const Tensor& row) { return row.as_strided({2, 3}, {0, 1}); };
  for (const std::string name : {"head", "turned", "rows"}) {
    StateDict theirs = tied_model();
    theirs["rows"] = expanded(Tensor::zeros({3}));
    StateDict ours;
    for (const auto& [key, tensor] : theirs) ours[key] = tensor.clone();
    ip::Encoder encoder;
    ip::Decoder decoder;
    for (const std::string key : {"embed", "head", "turned"}) ours[key].values<float>()[0] = 3;
    decoder.load_parameters(theirs, encoder.dumps_parameters(ours));
    const auto before = bits_of(ours);
    EXPECT_EQ(bits_of(theirs), before);

    ours["bias"].values<float>()[0] = ours[name].values<float>()[1] = 4;
    expect_error<ip::SchemaError>(
        [&] { decoder.load_parameters(theirs, encoder.dumps_parameters(ours)); },
        {"shares memory"});
    EXPECT_EQ(bits_of(theirs), before);
  }
}

TEST(UpdateLayers, AreUpdatedInPlace) {
  Scale ours;
  Scale theirs;
  ours.next = std::make_shared<Scale>();
  theirs.next = std::make_shared<Scale>();
  const Tensor held = theirs.next->weight;
  ip::Encoder encoder;
  ip::Decoder decoder;
  for (const float value : {1.0F, 2.0F}) {
    ours.next->weight.values<float>()[1] = value;
    decoder.load_parameters(theirs,
                            std::string(ip::internal::as_text(encoder.dumps_parameters(ours))));
    EXPECT_THAT(floats(held), testing::ElementsAre(0, value));
  }
}

}  // namespace
}  // namespace updates
