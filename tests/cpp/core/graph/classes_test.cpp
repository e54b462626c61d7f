#include "tests/cpp/support/expect.hpp"

namespace classes {

class Secret {
 public:
  explicit Secret(int code) : code_(code) {}
  int code() const { return code_; }

 private:
  IRONPICKLE_FRIEND;
  Secret() = default;
  int code_ = 0;
};

template <class T>
struct Box {
  T content{};
};
using TextBox = Box<std::string>;

struct Top {
  virtual ~Top() = default;
  std::shared_ptr<int> top;
};
struct Left : virtual Top {
  int id = 0;
};
struct Right : virtual Top {
  int id = 0;
};
struct Diamond : Left, Right, std::enable_shared_from_this<Diamond> {};

struct Fixed {
  Fixed(int size, std::string name) : size(size), name(std::move(name)) {}
  const int size;
  std::string name;
  std::weak_ptr<Fixed> self;
};

struct Knot {
  explicit Knot(std::weak_ptr<Knot> other) : other(std::move(other)) {}
  std::weak_ptr<Knot> other;
};

struct Unbuildable {
  explicit Unbuildable(int value) : value(value) {}
  int value;
};

/// It claims to be movable, by a copy constructor that would not compile.
struct Owner {
  virtual ~Owner() = default;
  std::vector<std::unique_ptr<int>> owned;
  std::mutex* unlisted = nullptr;
};

struct alignas(128) Aligned {
  int value = 0;
};

struct Total {
  std::vector<std::shared_ptr<Total>> parts;
  std::weak_ptr<Total> whole;
  int own = 0;
  int sum = 0;
  int whole_size = 0;
  int hook_calls = 0;

  void add_up() {
    ++hook_calls;
    sum = own;
    for (const auto& part : parts) sum += part->sum;
    if (const auto parent = whole.lock()) whole_size = static_cast<int>(parent->parts.size());
  }
};

}  // namespace classes

IRONPICKLE_FIELDS(classes::Secret, code_);
IRONPICKLE_FIELDS(classes::TextBox, content);
IRONPICKLE_FIELDS(classes::Top, top);
IRONPICKLE_TYPE(classes::Left, "classes.Left", base<classes::Top>(),
                field("id", &classes::Left::id));
IRONPICKLE_TYPE(classes::Right, "classes.Right", base<classes::Top>(),
                field("id", &classes::Right::id));
IRONPICKLE_TYPE(classes::Diamond, "classes.Diamond", base<classes::Left>(), base<classes::Right>());
IRONPICKLE_TYPE(classes::Fixed, "classes.Fixed", field("self", &classes::Fixed::self),
                field("name", &classes::Fixed::name), field("size", &classes::Fixed::size),
                construct_from("size", "name"));
IRONPICKLE_TYPE(classes::Knot, "classes.Knot", field("other", &classes::Knot::other),
                construct_from("other"));
IRONPICKLE_FIELDS(classes::Unbuildable, value);
IRONPICKLE_FIELDS(classes::Owner, owned);
IRONPICKLE_FIELDS(classes::Aligned, value);
IRONPICKLE_TYPE(classes::Total, "classes.Total", field("parts", &classes::Total::parts),
                field("whole", &classes::Total::whole), field("own", &classes::Total::own),
                after_load(&classes::Total::add_up));

// These are also the names of things inside ironpickle.
enum class Kind : std::uint8_t { none, string, boolean };
struct Role {
  Kind kind = Kind::none;
};
IRONPICKLE_TYPE(Kind, "Kind", value("string", Kind::string), value("boolean", Kind::boolean));
IRONPICKLE_FIELDS(Role, kind);

namespace classes {

enum class Renumbered : std::uint8_t { boolean = 1, string = 2 };

struct Entity {
  explicit Entity(int id) : id(id) {}
  virtual ~Entity() = default;
  virtual int size() const = 0;
  const int id;
};
struct Crate : Entity {
  Crate(int id, std::string label) : Entity(id), label(std::move(label)) {}
  ~Crate() override = default;
  int size() const override { return static_cast<int>(owners.size()); }
  std::string label;
  std::map<std::string, Owner> owners;
  std::vector<std::unique_ptr<int>> owned;
};

struct Linked {
  int value = 0;
  const int* pointer = nullptr;
  std::string name;
};

struct Key {
  int value = 0;
  int rank = 0;
  bool operator<(const Key& other) const {
    return std::tie(rank, value) < std::tie(other.rank, other.value);
  }
};

}  // namespace classes

IRONPICKLE_TYPE(classes::Renumbered, "Renumbered", value("boolean", classes::Renumbered::boolean),
                value("string", classes::Renumbered::string));
IRONPICKLE_FIELDS(classes::Entity, id);
IRONPICKLE_TYPE(classes::Crate, "classes.Crate", base<classes::Entity>(),
                field("label", &classes::Crate::label), field("owners", &classes::Crate::owners),
                field("owned", &classes::Crate::owned), construct_from("id", "label"));
IRONPICKLE_TYPE(classes::Linked, "classes.Linked", field("value", &classes::Linked::value),
                after_load([](classes::Linked& linked) { linked.pointer = &linked.value; }));
IRONPICKLE_TYPE(classes::Key, "classes.Key", field("value", &classes::Key::value),
                after_load([](classes::Key& key) { key.rank = -key.value; }));

namespace classes {
namespace {

TEST(Classes, AFriendOpensPrivateFieldsAndConstructors) {
  EXPECT_EQ(round_trip(std::make_shared<Secret>(7))->code(), 7);
  EXPECT_EQ(round_trip(std::vector{Secret(1), Secret(2)})[1].code(), 2);
}

TEST(Classes, ATemplateInstanceIsDeclaredThroughAnAlias) {
  EXPECT_EQ(round_trip(TextBox{"in"}).content, "in");
}

TEST(Classes, ADiamondIsOneObjectThroughEachOfItsBases) {
  auto diamond = std::make_shared<Diamond>();
  diamond->top = std::make_shared<int>(1);
  diamond->Left::id = 2;
  diamond->Right::id = 3;
  const auto [right, top, left] =
      round_trip(std::tuple<std::shared_ptr<Right>, std::shared_ptr<Top>, std::shared_ptr<Left>>(
          diamond, diamond, diamond));
  EXPECT_EQ(std::tuple(*top->top, left->id, right->id), std::tuple(1, 2, 3));
  const auto whole = std::dynamic_pointer_cast<Diamond>(right);
  EXPECT_EQ(whole, std::dynamic_pointer_cast<Diamond>(left));
  EXPECT_EQ(whole->shared_from_this(), top);
}

TEST(Classes, ConstructorFieldsBuildATypeWithNoDefaultConstructor) {
  auto fixed = std::make_shared<Fixed>(3, "three");
  fixed->self = fixed;
  const auto loaded = round_trip(fixed);
  EXPECT_EQ(std::tuple(loaded->size, loaded->name, loaded->self.lock()),
            std::tuple(3, "three", loaded));
}

TEST(Classes, ATypeWithNoDefaultConstructorLoadsInsideEveryContainer) {
  const Fixed one(1, "one");
  const auto [list, table, maybe, either, pair, array] =
      round_trip(std::tuple(std::vector{one}, std::map<int, Fixed>{{5, one}}, std::optional(one),
                            std::variant<Fixed, int>(one), std::pair(2, one), std::array{one}));
  for (const Fixed& loaded : {list.at(0), table.at(5), maybe.value_or(Fixed(0, "")),
                              std::get<0>(either), pair.second, array[0]}) {
    EXPECT_EQ(loaded.name, "one");
  }
  EXPECT_EQ(round_trip(std::make_unique<Fixed>(one))->size, 1);
}

TEST(Classes, ACycleThroughAConstructorIsAClearError) {
  auto knot = std::make_shared<Knot>(std::weak_ptr<Knot>());
  knot->other = knot;
  expect_error<ip::LoadError>([&] { round_trip(knot); }, {"cycle", "classes.Knot", "constructor"});
}

TEST(Classes, ATypeThatNoLoadCouldBuildIsRefusedAtTheSave) {
  expect_error<ip::SaveError>([] { ip::dumps(std::make_shared<Unbuildable>(1)); },
                              {"Unbuildable", "construct_from"});
  expect_error<ip::SaveError>([] { ip::dumps(std::vector{Unbuildable(1)}); }, {"Unbuildable"});
}

TEST(Classes, AClassThatOnlyClaimsToBeCopyableCanBeDeclared) {
  auto owner = std::make_shared<Owner>();
  owner->owned.push_back(std::make_unique<int>(4));
  EXPECT_EQ(*round_trip(owner)->owned.at(0), 4);
}

TEST(Classes, AnOverAlignedObjectIsAligned) {
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(round_trip(std::make_unique<Aligned>()).get()) % 128,
            0);
}

TEST(AfterLoad, RunsOnceForEachObjectWhenTheGraphIsWholeAndChildrenFirst) {
  const auto make = [](int own, std::vector<std::shared_ptr<Total>> parts) {
    auto total = std::make_shared<Total>(Total{.parts = std::move(parts), .whole = {}, .own = own});
    for (const auto& part : total->parts) part->whole = total;
    return total;
  };
  const auto shared = make(1, {});
  const auto root = round_trip(make(100, {shared, make(10, {shared}), make(1000, {})}));
  EXPECT_EQ(root->sum, 1112);
  EXPECT_EQ(root->parts[1]->whole_size, 3);
  EXPECT_EQ(root->parts[0]->hook_calls, 1);
}

TEST(AfterLoad, AlsoRunsForValuesInsideContainersAndForClones) {
  const std::map<int, std::vector<Total>> totals{{1, {Total{.parts = {}, .whole = {}, .own = 5}}}};
  EXPECT_EQ(round_trip(totals).at(1).at(0).sum, 5);
  EXPECT_EQ(ip::clone(totals).at(1).at(0).hook_calls, 1);
}

TEST(AfterLoad, SeesTheRootWhereTheCallerWillHaveIt) {
  const auto loaded = ip::loads<Linked>(ip::dumps(Linked{}));
  EXPECT_EQ(loaded.pointer, &loaded.value);
}

TEST(AfterLoad, KeysAreSortedAgainAfterTheirHooks) {
  EXPECT_EQ(round_trip(std::set<Key>{{1, -1}, {2, -2}, {3, -3}}).begin()->value, 3);
}

TEST(Classes, ADeclarationMeansTheUsersNamesAndNeverOurs) {
  EXPECT_EQ(round_trip(Role{Kind::string}).kind, Kind::string);
  EXPECT_EQ(reload_as<Renumbered>(Kind::string), Renumbered::string);
  expect_error<ip::SchemaError>([] { reload_as<Renumbered>(static_cast<Kind>(3)); },
                                {"renumbered"});
}

TEST(Classes, AConstructorMayTakeABasesField) {
  const auto crate = std::make_shared<Crate>(7, "seven");
  crate->owners["one"].owned.push_back(std::make_unique<int>(1));
  const auto loaded = round_trip(std::shared_ptr<Entity>(crate));
  EXPECT_EQ(std::pair(loaded->id, loaded->size()), std::pair(7, 1));
}

}  // namespace
}  // namespace classes
