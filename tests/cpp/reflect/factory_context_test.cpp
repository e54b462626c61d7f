// A factory hands a constructor the caller's own objects.
#include <mutex>

#include "tests/cpp/support/expect.hpp"

namespace factory_context {

struct Host {
  virtual ~Host() = default;
  std::mutex lock;
};
struct Logger {
  virtual ~Logger() = default;
};
struct Editor : Logger, Host {};

struct Settings {
  int level = 1;
};

struct Tool {
  explicit Tool(Host* host) : host(host) {}
  Tool(Host& host, const Settings& settings) : host(&host), settings(&settings) {}
  Tool(Settings& settings, std::string name, int size)
      : settings(&settings), name(std::move(name)), size(size) {}

  Host* host = nullptr;
  const Settings* settings = nullptr;
  std::string name;
  int size = 0;
};

}  // namespace factory_context

IRONPICKLE_TYPE(factory_context::Settings, "context.Settings",
                field("level", &factory_context::Settings::level));
IRONPICKLE_TYPE(factory_context::Tool, "context.Tool", init<factory_context::Host*>(),
                init<factory_context::Host&, const factory_context::Settings&>(),
                init<factory_context::Settings&, std::string, int>("settings", "name",
                                                                   arg("size", 4)));

namespace factory_context {

TEST(FactoryContext, PointersAndReferencesAreTheCallersOwnObjects) {
  Editor editor;
  Host* const host = &editor;
  const Settings settings;
  EXPECT_EQ(ip::create<Tool>("context.Tool", host)->host, host);
  EXPECT_EQ(ip::create<Tool>("context.Tool", &editor)->host, host);
  EXPECT_EQ(ip::create<Tool>("context.Tool", nullptr)->host, nullptr);
  const auto tool = ip::create<Tool>("context.Tool", editor, settings);
  EXPECT_EQ(tool->host, host);
  EXPECT_EQ(tool->settings, &settings);
}

TEST(FactoryContext, AValueIsCopiedAndADefaultFillsIn) {
  Settings settings;
  std::string name(40, 'n');  // NOLINT(misc-const-correctness): it could be moved from.
  const auto tool = ip::create<Tool>("context.Tool", settings, name);
  EXPECT_EQ(std::tuple(tool->settings, tool->name, tool->size, name.size()),
            std::tuple(&settings, name, 4, 40U));
}

TEST(FactoryContext, WhatWouldDangleOrLoseConstIsRefused) {
  const Settings fixed;
  const Host host;
  const auto is_refused = testing::ThrowsMessage<ip::Error>(testing::HasSubstr("no constructor"));
  EXPECT_THAT([] { ip::create<Tool>("context.Tool", Settings(), "name"); }, is_refused);
  EXPECT_THAT([&] { ip::create<Tool>("context.Tool", fixed, "name"); }, is_refused);
  EXPECT_THAT([&] { ip::create<Tool>("context.Tool", &host); }, is_refused);
  EXPECT_THAT([&] { ip::create<Tool>("context.Tool", &fixed); }, is_refused);
}

}  // namespace factory_context
