// Weak pointers to what the message does not own, and pointers to parts of objects.
#include <cereal/types/memory.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <numeric>

#include "tests/cpp/support/expect.hpp"

namespace owners {

struct Node {
  std::string text;
  std::weak_ptr<Node> parent;
  std::vector<std::shared_ptr<Node>> children;
};
struct CerealNode {
  std::string text;
  std::weak_ptr<CerealNode> parent;
  std::vector<std::shared_ptr<CerealNode>> children;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(text, parent, children);
  }
};
struct Shape {
  virtual ~Shape() = default;
};
struct Undeclared : Shape {};

struct Serial {
  int serial = 1;
};
struct Engine : Serial {
  void count() { ++hooks; }

  int speed = 2;
  std::vector<int> gears{3, 4, 5};
  std::unordered_map<std::string, int> limits{{"low", 6}, {"high", 7}};
  std::unique_ptr<std::optional<std::pair<int, int>>> spare;
  std::set<int> marks{8};
  std::weak_ptr<int> watched;
  int hooks = 0;
};
struct Car {
  Engine engine;
};
struct Opaque {
  int first = 0;
  int second = 0;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(first, second);
  }
};

struct Growing {
  std::vector<int> values{1};
};

struct Before {
  int speed = 2;
  int gone = 3;
};
struct After {
  double added = 0;
  int velocity = 0;
};
struct Dashboard {
  std::shared_ptr<int> dropped;
  std::shared_ptr<Engine> engine;
  std::shared_ptr<int> kept;
};
struct SmallerDashboard {
  std::shared_ptr<Engine> engine;
  std::shared_ptr<int> kept;
};

/// Makes a new family on each save, and writes the child first.
struct Fresh {
  std::shared_ptr<Node> child;
  std::shared_ptr<Node> parent;
  template <class Archive>
  void save(Archive& archive) const {
    const auto made = std::make_shared<Node>();
    archive(std::make_shared<Node>(Node{"", made, {}}), made);
  }
  template <class Archive>
  void load(Archive& archive) {
    archive(child, parent);
  }
};

}  // namespace owners

IRONPICKLE_FIELDS(owners::Node, text, parent, children);
IRONPICKLE_TYPE(owners::Shape, "owners.Shape");
IRONPICKLE_FIELDS(owners::Serial, serial);
IRONPICKLE_TYPE(owners::Engine, "owners.Engine", base<owners::Serial>(),
                field("speed", &owners::Engine::speed), field("gears", &owners::Engine::gears),
                field("limits", &owners::Engine::limits), field("spare", &owners::Engine::spare),
                field("marks", &owners::Engine::marks), field("watched", &owners::Engine::watched),
                after_load(&owners::Engine::count));
IRONPICKLE_FIELDS(owners::Car, engine);
IRONPICKLE_TYPE(owners::Growing, "owners.Growing", field("values", &owners::Growing::values),
                after_load([](owners::Growing& one) { one.values.reserve(1000); }));
IRONPICKLE_FIELDS(owners::Before, speed, gone);
IRONPICKLE_TYPE(owners::After, "owners.After", was("owners::Before"),
                field("added", &owners::After::added),
                field("velocity", &owners::After::velocity).was("speed"));
IRONPICKLE_FIELDS(owners::Dashboard, dropped, engine, kept);
IRONPICKLE_TYPE(owners::SmallerDashboard, "owners.SmallerDashboard", was("owners::Dashboard"),
                field("engine", &owners::SmallerDashboard::engine),
                field("kept", &owners::SmallerDashboard::kept));

namespace owners {
namespace {

using std::shared_ptr;

bool holds(const ip::Bytes& message, std::string_view text) {
  return std::string_view(reinterpret_cast<const char*>(message.data()), message.size())
             .find(text) != std::string_view::npos;
}

template <class T>
shared_ptr<T> family() {
  auto parent = std::make_shared<T>(T{"the parent", {}, {}});
  for (const char* text : {"the child", "the sibling"})
    parent->children.push_back(std::make_shared<T>(T{text, parent, {}}));
  return parent;
}

template <class T>
void expect_child_travels_alone() {
  const shared_ptr<T> parent = family<T>();
  const ip::Bytes message = ip::dumps(parent->children[0]);
  EXPECT_TRUE(holds(message, "the child"));
  EXPECT_FALSE(holds(message, "the parent") || holds(message, "the sibling"));
  EXPECT_TRUE(ip::loads<shared_ptr<T>>(message)->parent.expired());
}

TEST(WeakPointers, AChildTakesNeitherItsParentNorItsSiblingsAlong) {
  expect_child_travels_alone<Node>();
  expect_child_travels_alone<CerealNode>();
}

TEST(WeakPointers, AnOwnerThatComesLaterStillCountsAndOthersStayBehind) {
  const auto parent = family<Node>();
  const auto stranger = family<Node>();
  stranger->text = "the stranger";
  const std::vector nodes{parent->children[0], stranger->children[0], parent};
  ip::Encoder encoder;
  ip::Decoder decoder;
  for (int round = 0; round != 2; ++round) {
    const ip::Bytes message = encoder.dumps(nodes);
    EXPECT_FALSE(holds(message, "the stranger"));
    const auto loaded = decoder.loads<std::vector<shared_ptr<Node>>>(message);
    EXPECT_EQ(loaded[0]->parent.lock(), loaded[2]);
    EXPECT_EQ(loaded[2]->children[0], loaded[0]);
    EXPECT_TRUE(loaded[1]->parent.expired());
  }
  EXPECT_FALSE(holds(encoder.dumps(nodes[0]), "the parent"));
}

TEST(WeakPointers, AMapKeepsEachEntryWhoseKeyArrivesExpired) {
  const auto first = family<Node>();
  const auto second = family<Node>();
  const std::map<std::weak_ptr<Node>, int, std::owner_less<>> ages{
      {first, 1}, {second, 2}, {family<Node>(), 3}, {{}, 4}};
  const auto [loaded, key] = round_trip(std::pair(ages, std::weak_ptr(second)));
  EXPECT_EQ(loaded.size(), 4);
  EXPECT_TRUE(key.expired());
  EXPECT_EQ(std::pair(loaded.at(key), loaded.at({})), std::pair(2, 4));
}

TEST(WeakPointers, WhatStaysBehindNeedNotBeSavable) {
  const shared_ptr<Shape> shape = std::make_shared<Undeclared>();
  EXPECT_TRUE(round_trip(std::weak_ptr(shape)).expired());
}

TEST(WeakPointers, ASaveFunctionMayMakeNewObjectsOnEachCall) {
  const Fresh loaded = round_trip(Fresh{});
  EXPECT_EQ(loaded.child->parent.lock(), loaded.parent);
}

shared_ptr<Engine> engine() {
  auto made = std::make_shared<Engine>();
  made->spare = std::make_unique<std::optional<std::pair<int, int>>>(std::pair(9, 10));
  return made;
}

using Reach = int* (*)(Engine&);
const std::vector<Reach> reaches{
    [](Engine& one) { return &one.serial; },
    [](Engine& one) { return &one.speed; },
    [](Engine& one) { return &one.gears[2]; },
    [](Engine& one) { return &one.limits.at("high"); },
    [](Engine& one) { return &(*one.spare)->second; },
};

TEST(Parts, APointerToAMemberPointsIntoTheLoadedObjectInEitherOrder) {
  for (const Reach reach : reaches) {
    const auto whole = engine();
    const shared_ptr<int> part(whole, reach(*whole));
    const auto [first, after] = round_trip(std::pair(whole, part));
    EXPECT_EQ(after.get(), reach(*first));
    EXPECT_EQ(first.use_count(), 2);
    const auto [before, second, again] = ip::clone(std::tuple(part, whole, part));
    EXPECT_EQ(before.get(), reach(*second));
    EXPECT_EQ(again, before);
    EXPECT_EQ(*before, *part);
    EXPECT_EQ(second->hooks, 1);
  }
}

TEST(Parts, TheyAreFoundAmongManyObjects) {
  auto numbers = std::make_shared<std::vector<int>>(20'000);
  std::iota(numbers->begin(), numbers->end(), 0);
  std::vector<shared_ptr<int>> pointers;
  for (int& number : *numbers) {
    pointers.push_back(std::make_shared<int>(number));
    if (number > 100) pointers.emplace_back(numbers, &number);
  }
  const auto [loaded, whole] = round_trip(std::pair(pointers, numbers));
  EXPECT_EQ(loaded.back().get(), &whole->back());
  EXPECT_EQ(whole.use_count(), numbers.use_count());
}

TEST(Parts, ABaseWithoutVirtualFunctionsAndAPartOfAPartAreParts) {
  const auto car = std::make_shared<Car>();
  const shared_ptr<Engine> inner(car, &car->engine);
  const auto [base, speed, middle, whole] = round_trip(
      std::tuple(shared_ptr<Serial>(inner), shared_ptr<int>(car, &inner->speed), inner, car));
  EXPECT_EQ(middle.get(), &whole->engine);
  EXPECT_EQ(base.get(), middle.get());
  EXPECT_EQ(speed.get(), &middle->speed);
  EXPECT_EQ(middle->hooks, 1);
}

TEST(Parts, APartWhoseWholeIsNotSavedTravelsAlone) {
  const auto whole = engine();
  const ip::Bytes message = ip::dumps(
      std::pair(shared_ptr<int>(whole, &whole->speed), shared_ptr<int>(whole, &whole->serial)));
  EXPECT_FALSE(holds(message, "high"));
  const auto [speed, serial] = ip::loads<std::pair<shared_ptr<int>, shared_ptr<int>>>(message);
  EXPECT_EQ(std::pair(*speed, *serial), std::pair(2, 1));
}

TEST(Parts, WeakPointersToPartsAndToWholesLiveAsLongAsEither) {
  for (const Reach reach : reaches) {
    auto whole = engine();
    const std::weak_ptr part = shared_ptr<int>(whole, reach(*whole));
    const auto [owner, observer] = round_trip(std::pair(std::move(whole), part));
    EXPECT_EQ(observer.lock().get(), reach(*owner));
  }
  const auto whole = engine();
  const auto [observer, part] =
      round_trip(std::pair(std::weak_ptr(whole), shared_ptr<int>(whole, &whole->speed)));
  EXPECT_EQ(&observer.lock()->speed, part.get());
}

TEST(Parts, AnObjectMayPointAtItsOwnMember) {
  const auto whole = engine();
  whole->watched = shared_ptr<int>(whole, &whole->speed);
  const auto [part, loaded] = round_trip(std::pair(whole->watched.lock(), whole));
  EXPECT_EQ(loaded->watched.lock().get(), &loaded->speed);
  EXPECT_EQ(part.get(), &loaded->speed);
}

TEST(Parts, APartThatALoadCouldNotFindIsRefused) {
  const auto whole = engine();
  const shared_ptr<const int> mark(whole, &*whole->marks.begin());
  expect_error<ip::SaveError>([&] { ip::dumps(std::pair(whole, mark)); },
                              {"at value[1]", "owners.Engine", "in a set", "of its own"});

  const auto opaque = std::make_shared<Opaque>();
  for (int* member : {&opaque->first, &opaque->second}) {
    expect_error<ip::SaveError>(
        [&] { ip::dumps(std::pair(opaque, shared_ptr<int>(opaque, member))); }, {"cereal type"});
  }

  whole->watched = shared_ptr<int>(whole, whole->gears.data());
  expect_error<ip::SaveError>([&] { ip::dumps(whole); }, {"value.watched", "not have loaded"});
}

TEST(Parts, AHookThatMovesOneFailsTheLoad) {
  const auto whole = std::make_shared<Growing>();
  const shared_ptr<int> part(whole, whole->values.data());
  expect_error<ip::LoadError>([&] { round_trip(std::pair(whole, part)); },
                              {"after_load", "owners.Growing"});
}

TEST(Parts, TheyFollowARenamedFieldAndARemovedOneIsAnError) {
  using Loaded = std::pair<shared_ptr<After>, shared_ptr<int>>;
  const auto before = std::make_shared<Before>();
  const auto [whole, part] =
      reload_as<Loaded>(std::pair(before, shared_ptr<int>(before, &before->speed)));
  EXPECT_EQ(part.get(), &whole->velocity);
  expect_error<ip::SchemaError>(
      [&] { reload_as<Loaded>(std::pair(before, shared_ptr<int>(before, &before->gone))); },
      {".gone", "owners.After", "was("});
}

TEST(Parts, AFieldThatHeldTheFirstPointerToOneMayBeRemoved) {
  const auto whole = engine();
  const shared_ptr<int> part(whole, &whole->gears[1]);
  const auto loaded = reload_as<SmallerDashboard>(Dashboard{part, whole, part});
  EXPECT_EQ(loaded.kept.get(), &loaded.engine->gears[1]);
}

}  // namespace
}  // namespace owners
