// Adapters and properties. Eigen's, and what Python sees, are in test_adapters.py.
#include <boost/container/flat_map.hpp>
#include <boost/container/static_vector.hpp>
#include <boost/smart_ptr/make_shared_object.hpp>

#include "tests/cpp/support/expect.hpp"
#include "tests/cpp/support/scratch.hpp"

namespace adapted {

using testing::ElementsAre;
using testing::Key;

/// It has no default constructor.
struct Port {
  explicit Port(int number) : number(number) {}
  int number;
};

/// It cannot be moved.
struct Tally {
  Tally() = default;
  Tally(const Tally&) = delete;
  int count = 0;
};

struct Samples {
  std::vector<float> values;
};

struct WithCereal {
  template <class Archive>
  void serialize(Archive& archive) {
    archive(number, tally);
  }
  int number = 0;
  Tally tally;
};

}  // namespace adapted

template <>
struct ip::Adapter<adapted::Port> {
  static int save(const adapted::Port& port) { return port.number; }
  static adapted::Port load(int number) {
    if (number <= 0) throw std::out_of_range("a port is positive");
    return adapted::Port(number);
  }
};

template <>
struct ip::Adapter<adapted::Tally> {
  static int save(const adapted::Tally& tally) { return tally.count; }
  static void load(adapted::Tally& tally, int count) { tally.count = count; }
};

template <>
struct ip::Adapter<adapted::Samples> {
  static Tensor save(const adapted::Samples& samples) {
    return Tensor::wrap(const_cast<float*>(samples.values.data()), {std::ssize(samples.values)},
                        DType::float32, nullptr);
  }
  static void load(adapted::Samples& samples, const Tensor& tensor) {
    samples.values = floats(tensor);
  }
};

template <>
struct ip::Adapter<adapted::WithCereal> {
  static int save(const adapted::WithCereal& /*value*/) { return 0; }
  static void load(adapted::WithCereal& /*value*/, int /*form*/) {}
};

template <class T>
struct ip::Adapter<boost::container::static_vector<T, 2>> : ip::AsSequence {};
template <class V>
struct ip::Adapter<boost::container::flat_map<std::string, V>> : ip::AsMap {};
template <class T>
struct ip::Adapter<boost::shared_ptr<T>> : ip::AsSharedPointer {};

namespace adapted {

struct Counted {
  void count() { hooks += 1; }
  int size = 0;
  int hooks = 0;
  boost::shared_ptr<Counted> next;
};

class Hidden {
 public:
  Counted copy() const { return inside_->copy; }
  void set_copy(Counted copy) { inside_->copy = std::move(copy); }
  const Counted& part() const { return inside_->part; }
  void set_part(const Counted& part) { inside_->part = part; }
  unsigned level : 3 = 0;

 private:
  struct Inside {
    Counted copy;
    Counted part;
  };
  std::unique_ptr<Inside> inside_ = std::make_unique<Inside>();
};

struct Open {
  std::uint8_t depth = 0;
  Counted copy;
};

class Endpoint {
 public:
  explicit Endpoint(Port port) : port_(port) {}
  Port port() const { return port_; }

 private:
  Port port_;
};

struct Filter : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override { return x; }
  Samples taps{{1, 2}};
  Samples hidden{{3, 4}};
};

}  // namespace adapted

IRONPICKLE_TYPE(adapted::Counted, "adapted.Counted", field("size", &adapted::Counted::size),
                field("next", &adapted::Counted::next), after_load(&adapted::Counted::count));
IRONPICKLE_TYPE(adapted::Hidden, "adapted.Hidden", was("adapted.Open"),
                property("copy", &adapted::Hidden::copy, &adapted::Hidden::set_copy),
                property("part", &adapted::Hidden::part, &adapted::Hidden::set_part),
                property(
                    "level", [](const adapted::Hidden& hidden) { return hidden.level; },
                    [](adapted::Hidden& hidden, unsigned level) {
                      if (level > 7) throw std::out_of_range("a level is at most 7");
                      hidden.level = level & 7U;
                    })
                    .was("depth"));
IRONPICKLE_TYPE(adapted::Open, "adapted.Open", field("depth", &adapted::Open::depth),
                field("copy", &adapted::Open::copy));
IRONPICKLE_TYPE(adapted::Endpoint, "adapted.Endpoint", property("port", &adapted::Endpoint::port),
                construct_from("port"));
IRONPICKLE_TYPE(adapted::Filter, "adapted.Filter", base<ip::Layer>(),
                field("taps", &adapted::Filter::taps),
                property(
                    "hidden", [](const adapted::Filter& filter) { return filter.hidden; },
                    [](adapted::Filter& filter, adapted::Samples samples) {
                      filter.hidden = std::move(samples);
                    }));

namespace adapted {

TEST(Adapters, AnAdaptedValueHasTheBytesOfItsForm) {
  EXPECT_TRUE(std::ranges::equal(ip::dumps(std::vector{Port(80)}), ip::dumps(std::vector{80})));
  EXPECT_EQ(reload_as<std::vector<Port>>(std::vector{80}).at(0).number, 80);
  EXPECT_EQ(reload_as<Port>(std::optional<short>(22)).number, 22);
  EXPECT_EQ(reload_as<std::unique_ptr<Tally>>(std::make_unique<int>(3))->count, 3);
}

TEST(Adapters, ARefusalNamesTheTypeAndGivesTheReason) {
  expect_error<ip::SchemaError>([] { reload_as<Port>(-1); }, {"Port", "a port is positive"});
}

TEST(Adapters, CerealFunctionsComeBeforeAnAdapterAndCanUseOne) {
  const auto value = std::make_unique<WithCereal>();
  value->number = 4;
  value->tally.count = 5;
  const auto copy = round_trip(value);
  EXPECT_THAT((std::array{copy->number, copy->tally.count}), ElementsAre(4, 5));
}

TEST(Adapters, ContainersEvolveToAndFromTheStandardOnes) {
  using Few = boost::container::static_vector<int, 2>;
  EXPECT_THAT(reload_as<std::vector<int>>(Few{1, 2}), ElementsAre(1, 2));
  EXPECT_THAT(reload_as<Few>(std::vector<short>{1, 2}), ElementsAre(1, 2));
  expect_error<ip::SchemaError>([] { reload_as<Few>(std::vector{1, 2, 3}); }, {"cannot hold 3"});
  expect_error<ip::SchemaError>([] { reload_as<Few>(std::vector<short>{1, 2, 3}); },
                                {"cannot hold 3"});
  const boost::container::flat_map<std::string, Counted> table{{"b", {}}, {"a", {}}};
  const auto copy = round_trip(table);
  EXPECT_THAT(copy, ElementsAre(Key("a"), Key("b")));
  EXPECT_EQ(copy.at("b").hooks, 1);
}

TEST(Adapters, SharedPointersKeepSharingAndCycles) {
  const auto first = boost::make_shared<Counted>();
  first->next = boost::make_shared<Counted>();
  first->next->next = first;
  const auto [one, other] = ip::clone(std::pair(first, first->next));
  EXPECT_TRUE(one != first && one->next == other && other->next == one);
  EXPECT_EQ(other->hooks, 1);
  const auto again = round_trip(one);
  EXPECT_EQ(again->next->next, again);
  for (const auto& cycle : {first, one, again}) cycle->next.reset();
}

TEST(Adapters, AnExpandedTensorCountsAgainstTheMemoryLimit) {
  const ip::Tensor huge = ip::Tensor::zeros({1}).as_strided({std::int64_t{1} << 40U}, {0});
  expect_error<ip::LoadError>([&] { reload_as<Samples>(huge); }, {"max_memory"});
}

using AdaptedFiles = Scratch;

TEST_F(AdaptedFiles, TensorsAreParametersAlsoBehindAGetterThatCopies) {
  Filter filter;
  EXPECT_EQ(filter.state_dict().at("taps").data(), filter.taps.values.data());
  EXPECT_THAT(floats(filter.state_dict().at("hidden")), ElementsAre(3, 4));
  filter.load_state_dict({{"taps", ip::Tensor::of<float>({2}, {5, 6})},
                          {"hidden", ip::Tensor::of<float>({2}, {7, 8})}});
  const Filter copy = ip::clone(filter);
  EXPECT_THAT(copy.taps.values, ElementsAre(5, 6));
  EXPECT_THAT(copy.hidden.values, ElementsAre(7, 8));

  ip::save(filter, folder / "filter.ipk");
  EXPECT_THAT(floats(ip::open(folder / "filter.ipk").tensor("taps")), ElementsAre(5, 6));
  EXPECT_THAT(floats(ip::open(folder / "filter.ipk").tensor("hidden")), ElementsAre(7, 8));
  expect_error<ip::SchemaError>(
      [&] { ip::load_parameters(filter.state_dict(), folder / "filter.ipk"); },
      {"read-only: hidden"});
}

TEST(Properties, TheyKeepSharingAndEachHookRunsOnce) {
  Hidden hidden;
  const auto shared = boost::make_shared<Counted>();
  hidden.set_copy({.size = 1, .next = shared});
  hidden.set_part({.size = 2, .next = shared});
  hidden.level = 5;
  const Hidden copy = round_trip(hidden);
  EXPECT_THAT((std::array<int, 3>{copy.copy().size, copy.part().size, int(copy.level)}),
              ElementsAre(1, 2, 5));
  EXPECT_TRUE(copy.copy().next == copy.part().next && copy.part().next != shared);
  EXPECT_THAT((std::array{copy.copy().hooks, copy.part().hooks, copy.part().next->hooks}),
              ElementsAre(1, 1, 1));
}

TEST(Properties, AFieldBecomesAPropertyOfAnotherNameAndType) {
  const auto hidden = reload_as<Hidden>(Open{.depth = 6, .copy = {.size = 9, .next = {}}});
  EXPECT_THAT((std::array<int, 2>{int(hidden.level), hidden.copy().size}), ElementsAre(6, 9));
  expect_error<ip::SchemaError>([] { reload_as<Hidden>(Open{.depth = 8, .copy = {}}); },
                                {"'depth'", "adapted.Hidden", "a level is at most 7"});
}

TEST(Properties, OneWithoutASetterGoesToTheConstructor) {
  EXPECT_EQ(round_trip(Endpoint(Port(443))).port().number, 443);
}

}  // namespace adapted
