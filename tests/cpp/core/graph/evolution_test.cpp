#include <cereal/types/memory.hpp>

#include "tests/cpp/support/expect.hpp"

namespace evolution {

using Text = std::shared_ptr<std::string>;

struct Old {
  std::int32_t count = 0;
  float gain = 0;
  std::string gone;
  std::vector<std::int16_t> samples;
};
struct New {
  std::deque<std::int64_t> samples;
  std::string added = "default";
  double factor = 0;
  std::optional<std::int64_t> count;
};

struct Link {
  std::shared_ptr<Link> next;
  std::weak_ptr<Link> back;
  int value = 0;
};
struct Opaque {
  std::shared_ptr<Link> first;
  std::unique_ptr<Opaque> more;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(first, more);
  }
};
struct Full {
  std::vector<std::shared_ptr<Link>> dropped;
  Opaque opaque;
  std::vector<std::shared_ptr<Link>> kept;
};
struct Trimmed {
  std::vector<std::shared_ptr<Link>> kept;
};

struct Fahrenheit {
  std::string id;
  double degrees = 0;
  std::shared_ptr<Link> source;
};
struct Celsius {
  int id = 0;
  double celsius = 0;
  std::shared_ptr<Link> origin;
  int migrations = 0;

  void upgrade(ip::StoredFields& old) {
    ++migrations;
    if (old.has("degrees")) celsius = (old.get<double>("degrees") - 32) / 1.8;
    if (old.has("source")) origin = old.get<std::shared_ptr<Link>>("source");
    if (old.holds<std::string>("id") && celsius > 0) id = std::stoi(old.get<std::string>("id"));
  }
};

struct Loose {
  std::shared_ptr<Link> link;
  int size = 0;
};
struct Strict {
  explicit Strict(std::shared_ptr<Link> link) : link(std::move(link)) {}
  std::shared_ptr<Link> link;
  int size = 0;
};

enum class Before : std::uint8_t { red, green, blue };
enum class After : std::int32_t { black, green, red };  // NOLINT(performance-enum-size)

}  // namespace evolution

// Each pair stands for two versions of one type, so each answers to the other's name.
IRONPICKLE_TYPE(evolution::Old, "Old", was("New"), field("count", &evolution::Old::count),
                field("gain", &evolution::Old::gain).was("factor"),
                field("gone", &evolution::Old::gone), field("samples", &evolution::Old::samples));
IRONPICKLE_TYPE(evolution::New, "New", was("Old"), field("samples", &evolution::New::samples),
                field("added", &evolution::New::added),
                field("factor", &evolution::New::factor).was("scale").was("gain"),
                field("count", &evolution::New::count));
IRONPICKLE_FIELDS(evolution::Link, next, back, value);
IRONPICKLE_FIELDS(evolution::Full, dropped, opaque, kept);
IRONPICKLE_TYPE(evolution::Trimmed, "Trimmed", was("evolution::Full"),
                field("kept", &evolution::Trimmed::kept));
IRONPICKLE_FIELDS(evolution::Fahrenheit, id, degrees, source);
IRONPICKLE_TYPE(evolution::Celsius, "Celsius", was("evolution::Fahrenheit"),
                field("id", &evolution::Celsius::id),
                field("celsius", &evolution::Celsius::celsius),
                field("origin", &evolution::Celsius::origin),
                migrate(&evolution::Celsius::upgrade));
IRONPICKLE_FIELDS(evolution::Loose, link, size);
IRONPICKLE_TYPE(evolution::Strict, "Strict", was("evolution::Loose"), was("Old"),
                field("link", &evolution::Strict::link), field("size", &evolution::Strict::size),
                construct_from("link"));
IRONPICKLE_TYPE(evolution::Before, "Before", value("red", evolution::Before::red),
                value("green", evolution::Before::green), value("blue", evolution::Before::blue));
IRONPICKLE_TYPE(evolution::After, "After", value("black", evolution::After::black),
                value("green", evolution::After::green), value("red", evolution::After::red));

namespace evolution {
namespace {

using testing::ElementsAre;

std::shared_ptr<Link> link(int value, const std::shared_ptr<Link>& next = nullptr) {
  auto made = std::make_shared<Link>(Link{next, {}, value});
  if (next) next->back = made;
  return made;
}

TEST(Evolution, NewCodeReadsOldData) {
  const auto loaded = reload_as<New>(Old{3, 0.1F, "gone", {-1, 2}});
  EXPECT_EQ(std::tuple(loaded.count, loaded.factor, loaded.added),
            std::tuple(3, double{0.1F}, "default"));
  EXPECT_THAT(loaded.samples, ElementsAre(-1, 2));
}

TEST(Evolution, OldCodeReadsNewDataWhoseValuesFit) {
  const auto loaded =
      reload_as<std::shared_ptr<Old>>(std::make_shared<New>(New{{-1, 2}, "added", 0.5, 3}));
  EXPECT_EQ(std::tuple(loaded->count, loaded->gain, loaded->gone), std::tuple(3, 0.5F, ""));
  EXPECT_THAT(loaded->samples, ElementsAre(-1, 2));
}

TEST(Evolution, AValueThatWouldChangeIsASchemaErrorNamingTypeAndField) {
  expect_error<ip::SchemaError>([] { reload_as<Old>(New{{40'000}, "", 0, 0}); },
                                {"'samples' of Old", "40000", "int16"});
  expect_error<ip::SchemaError>([] { reload_as<Old>(New{{}, "", 0.1, 0}); },
                                {"'factor' of Old", "float32"});
  expect_error<ip::SchemaError>([] { reload_as<Old>(New{}); },
                                {"'count' of Old", "optional is empty"});
  EXPECT_THROW(reload_as<std::uint64_t>(-1), ip::SchemaError);
  EXPECT_THROW(reload_as<double>(INT64_MAX), ip::SchemaError);
  EXPECT_THROW(reload_as<int>(0.5), ip::SchemaError);
  EXPECT_THROW(reload_as<bool>(1), ip::SchemaError);
  EXPECT_THROW(reload_as<std::set<int>>(std::vector{1, 1}), ip::SchemaError);
  EXPECT_THROW((reload_as<std::array<int, 3>>(std::vector{1, 2})), ip::SchemaError);
  EXPECT_THROW(reload_as<std::chrono::milliseconds>(std::chrono::seconds(1)), ip::SchemaError);
}

TEST(Evolution, AnotherTypeAltogetherIsASchemaError) {
  expect_error<ip::SchemaError>([] { reload_as<Trimmed>(Old{}); }, {"stored as 'Old'", "Trimmed"});
  expect_error<ip::SchemaError>([] { reload_as<std::vector<int>>(std::string()); },
                                {"string", "list<int32>"});
}

TEST(Evolution, ADroppedFieldMayHoldAnObjectThatAnotherStillShares) {
  const auto inner = link(2, link(3));
  const auto outer = link(1, inner);
  const auto hidden = link(4);
  const auto deeper = link(5);
  const Full full{{link(0), outer},
                  {hidden, std::make_unique<Opaque>(Opaque{deeper, nullptr})},
                  {inner, deeper, link(6), outer, hidden}};
  const auto kept = reload_as<Trimmed>(full).kept;
  std::vector<int> values;
  values.reserve(kept.size());
  for (const auto& one : kept) values.push_back(one->value);
  EXPECT_THAT(values, ElementsAre(2, 5, 6, 1, 4));
  EXPECT_EQ(kept[3]->next, kept[0]);
  EXPECT_EQ(kept[0]->back.lock(), kept[3]);
  EXPECT_EQ(kept[0]->next->value, 3);
}

TEST(Evolution, AMigrationHookConvertsTheRest) {
  const auto source = link(9);
  const auto [loaded, same] = reload_as<std::pair<Celsius, std::shared_ptr<Link>>>(
      std::pair(Fahrenheit{"12", 212, source}, source));
  EXPECT_EQ(std::tuple(loaded.id, loaded.celsius, loaded.origin), std::tuple(12, 100, same));
  EXPECT_EQ(round_trip(loaded).migrations, 0);
}

TEST(Evolution, AChangedFieldThatTheHookIgnoresIsStillAnError) {
  expect_error<ip::SchemaError>([] { reload_as<Celsius>(Fahrenheit{"12", 0, nullptr}); },
                                {"'id' of Celsius", "string"});
}

TEST(Evolution, AConstructorGetsItsFieldsInAnyStoredOrder) {
  const auto strict = reload_as<Strict>(Loose{link(4), 7});
  EXPECT_EQ(std::pair(strict.link->value, strict.size), std::pair(4, 7));
  expect_error<ip::SchemaError>([] { reload_as<Strict>(Old{}); },
                                {"'link' of Strict", "constructor needs it"});
}

TEST(Evolution, EnumeratorsMatchByName) {
  EXPECT_THAT(reload_as<std::vector<After>>(std::vector{Before::red, Before::green}),
              ElementsAre(After::red, After::green));
  expect_error<ip::SchemaError>([] { reload_as<After>(Before::blue); }, {"'blue'"});
}

TEST(Evolution, VariantAlternativesMatchByType) {
  using Narrow = std::variant<int, std::string>;
  using Wide = std::variant<std::string, double, std::int64_t>;
  EXPECT_EQ(reload_as<Wide>(Narrow(5)), Wide(std::int64_t{5}));
  EXPECT_EQ(reload_as<Narrow>(Wide("text")), Narrow("text"));
  EXPECT_EQ(reload_as<Narrow>(7), Narrow(7));
  EXPECT_THROW(reload_as<Narrow>(Wide(0.5)), ip::SchemaError);
}

TEST(Evolution, APriorityQueueIsAHeapWhateverOrderWasStored) {
  EXPECT_EQ(reload_as<std::priority_queue<int>>(std::vector{1, 5, 3}).top(), 5);
}

}  // namespace
}  // namespace evolution
