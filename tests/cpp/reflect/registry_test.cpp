#include "tests/cpp/support/expect.hpp"

namespace catalogue {

struct Item {
  virtual ~Item() = default;
  std::string made_by = "default";
};

struct Tool : Item {
  Tool() = default;
  explicit Tool(float size) : size(size) { made_by = "float"; }
  explicit Tool(std::int8_t /*count*/) { made_by = "int8"; }
  Tool(const std::filesystem::path& name, std::shared_ptr<Item> part) : part(std::move(part)) {
    made_by = name;
  }
  float size = 0;
  std::shared_ptr<Item> part;
};

struct First : Item {};
struct Second : Item {};

}  // namespace catalogue

IRONPICKLE_TYPE(catalogue::Item, "catalogue.Item", field("made_by", &catalogue::Item::made_by));
IRONPICKLE_TYPE(catalogue::Tool, "catalogue.Tool", base<catalogue::Item>(), init<float>("size"),
                init<std::int8_t>("count"),
                init<std::filesystem::path, std::shared_ptr<catalogue::Item>>(),
                field("size", &catalogue::Tool::size), field("part", &catalogue::Tool::part));
IRONPICKLE_TYPE(catalogue::First, "catalogue.Twin", base<catalogue::Item>());
IRONPICKLE_TYPE(catalogue::Second, "catalogue.Twin", base<catalogue::Item>());

namespace catalogue {
namespace {

using testing::ElementsAre;

TEST(Registry, ListsEachTypeWithItsBasesFieldsAndOrigin) {
  const ip::Type tool = ip::find_type("catalogue.Tool");
  EXPECT_THAT(ip::types(), testing::Contains(tool));
  EXPECT_THAT(tool.bases(), ElementsAre(ip::find_type("catalogue.Item")));
  EXPECT_THAT(tool.fields(), ElementsAre("made_by", "size", "part"));
  EXPECT_EQ(tool.origin(), "host");
}

TEST(Registry, CreatePicksTheConstructorAndConvertsNumbers) {
  EXPECT_EQ(ip::create<Item>("catalogue.Tool")->made_by, "default");
  EXPECT_EQ(ip::create<Tool>("catalogue.Tool", 2.5)->size, 2.5F);
  EXPECT_EQ(ip::create<Item>("catalogue.Tool", 2)->made_by, "int8");
  const auto part = std::make_shared<Tool>();
  EXPECT_EQ(ip::create<Tool>("catalogue.Tool", "saw", part)->part, part);
  EXPECT_EQ(ip::create<Tool>("catalogue.Tool", "saw", nullptr)->made_by, "saw");
}

TEST(Registry, CreateExplainsWhatItCannotDo) {
  expect_error<ip::Error>([] { ip::create<Item>("catalogue.Nope"); },
                          {"no type is registered as 'catalogue.Nope'", "--whole-archive"});
  expect_error<ip::Error>([] { ip::create<Item>("catalogue.Tool", "text"); },
                          {"takes (string)", "(size: float32)"});
  expect_error<ip::Error>([] { ip::create<Item>("catalogue.Tool", 300); },
                          {"out of range for int8"});
  expect_error<ip::Error>([] { ip::create<ip::Layer>("catalogue.Tool"); }, {"ironpickle.Layer"});
  expect_error<ip::Error>([] { ip::Type().name(); }, {"empty"});
}

TEST(Registry, AClassIsAValue) {
  EXPECT_EQ(round_trip(ip::find_type("catalogue.Tool")).create<Tool>(1.5F)->size, 1.5F);
  EXPECT_FALSE(round_trip(ip::Type()));
}

TEST(Registry, TwoTypesWithOneNameAreRefusedWhenUsed) {
  expect_error<ip::Error>([] { ip::find_type("catalogue.Twin"); }, {"two C++ types"});
  expect_error<ip::SaveError>([] { ip::dumps(std::shared_ptr<Item>(std::make_shared<Second>())); },
                              {"catalogue.Twin"});
}

}  // namespace
}  // namespace catalogue
