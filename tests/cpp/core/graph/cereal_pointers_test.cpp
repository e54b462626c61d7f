// Pointers that cereal's users rely on: their own smart ones, and those to an object that
// `load_and_construct` has yet to construct.
#include "tests/cpp/support/expect.hpp"
// ironpickle comes first, as an archive must before CEREAL_REGISTER_TYPE.
#include <cereal/types/polymorphic.hpp>
#include <cereal/types/vector.hpp>

#include "tests/cpp/support/intrusive.hpp"

namespace counted {

struct Node {
  int owners = 0;
  int value = 0;
  boost::intrusive_ptr<Node> next;
};
using Link = boost::intrusive_ptr<Node>;

struct Both {
  Link first, second;
};
struct SecondOnly {
  Link second;
};

struct Parent;

struct Child {
  explicit Child(std::weak_ptr<Parent> parent) : parent(std::move(parent)) {}
  template <class Archive>
  void serialize(Archive& archive) {
    archive(parent);
  }
  template <class Archive>
  static void load_and_construct(Archive& archive, cereal::construct<Child>& construct) {
    std::weak_ptr<Parent> parent;
    archive(parent);
    construct(parent);
  }
  std::weak_ptr<Parent> parent;
};

struct Hooked {
  std::weak_ptr<Parent> parent;
};

struct Parent : std::enable_shared_from_this<Parent> {
  Parent(std::unique_ptr<Child> child, std::unique_ptr<Hooked> hooked)
      : child(std::move(child)), hooked(std::move(hooked)) {
    ++alive;
  }
  ~Parent() { --alive; }
  template <class Archive>
  void serialize(Archive& archive) {
    archive(child, hooked, is_valid);
  }
  template <class Archive>
  static void load_and_construct(Archive& archive, cereal::construct<Parent>& construct) {
    std::unique_ptr<Child> child;
    std::unique_ptr<Hooked> hooked;
    bool is_valid = false;
    archive(child, hooked, is_valid);
    if (!is_valid) throw cereal::Exception("not valid");
    construct(std::move(child), std::move(hooked));
  }

  static inline int alive = 0;
  std::unique_ptr<Child> child;
  std::unique_ptr<Hooked> hooked;
  bool is_valid = true;
};

struct Padding {
  virtual ~Padding() = default;
  double unused = 0;
};
struct Owner {
  virtual ~Owner() = default;
  virtual void own() = 0;
};
struct Direct : Padding, Owner {};
struct Indirect : virtual Owner {};

template <class Base>
struct Observed : Base {
  explicit Observed(std::weak_ptr<Owner> self) : self(std::move(self)) {}
  void own() override {}
  template <class Archive>
  void serialize(Archive& archive) {
    archive(self);
  }
  template <class Archive>
  static void load_and_construct(Archive& archive, cereal::construct<Observed>& construct) {
    std::weak_ptr<Owner> self;
    archive(self);
    construct(self);
  }
  std::weak_ptr<Owner> self;
};

}  // namespace counted

IRONPICKLE_FIELDS(counted::Node, value, next);
IRONPICKLE_FIELDS(counted::Both, first, second);
IRONPICKLE_TYPE(counted::SecondOnly, "counted.SecondOnly", was("counted::Both"),
                field("second", &counted::SecondOnly::second));
IRONPICKLE_TYPE(counted::Hooked, "counted.Hooked", field("parent", &counted::Hooked::parent),
                after_load([](counted::Hooked& /*hooked*/) {}));
CEREAL_REGISTER_TYPE(counted::Observed<counted::Direct>)
CEREAL_REGISTER_TYPE(counted::Observed<counted::Indirect>)

namespace counted {
namespace {

Link node(int value, Link next = {}) { return {new Node{0, value, std::move(next)}}; }

std::shared_ptr<Parent> family() {
  auto parent = std::make_shared<Parent>(nullptr, nullptr);
  parent->child = std::make_unique<Child>(parent);
  return parent;
}

template <class Base>
std::shared_ptr<Owner> observed() {
  auto object = std::make_shared<Observed<Base>>(std::weak_ptr<Owner>());
  object->self = object;
  return object;
}

TEST(CerealPointers, AUsersSmartPointerIsSharedAcrossTheWholeMessage) {
  const Link one = node(1);
  const auto [list, both] = round_trip(std::pair(std::vector{one, node(2, one), Link()},  //
                                                 Both{one, node(3)}));
  EXPECT_EQ(list[1]->next, list[0]);
  EXPECT_EQ(both.first, list[0]);
  EXPECT_FALSE(list[2]);
  EXPECT_EQ(std::tuple(list[0]->value, list[0]->owners, both.second->value), std::tuple(1, 3, 3));
}

TEST(CerealPointers, ACycleThroughAUsersSmartPointerAndADeclaredClassCloses) {
  const Link ring = node(1, node(2));
  ring->next->next = ring;
  const Link loaded = round_trip(ring);
  EXPECT_EQ(loaded->next->value, 2);
  EXPECT_EQ(loaded->next->next, loaded);
  ring->next = loaded->next = nullptr;
}

TEST(CerealPointers, EachMessageOfAConnectionHasItsOwnObjects) {
  ip::Encoder encoder;
  ip::Decoder decoder;
  const Link one = node(1);
  for (const int value : {5, 6}) {
    one->value = value;
    EXPECT_EQ(decoder.loads<Link>(encoder.dumps(one))->value, value);
  }
}

TEST(CerealPointers, TheirObjectsCountAgainstTheLimit) {
  expect_error<ip::LoadError>(
      [] { ip::loads<Link>(ip::dumps(node(1, node(2, node(3)))), {.max_objects = 2}); },
      {"max_objects"});
}

TEST(CerealPointers, AnObjectThatWentWithARemovedFieldIsRefused) {
  const Link one = node(1);
  EXPECT_EQ(reload_as<SecondOnly>(Both{one, node(2)}).second->value, 2);
  expect_error<ip::SchemaError>([&] { reload_as<SecondOnly>(Both{one, one}); },
                                {"restore that field"});
}

TEST(CerealPointers, AChildMayPointAtTheParentThatItIsConstructedFor) {
  auto loaded = round_trip(family());
  const std::weak_ptr<Parent> seen = loaded->child->parent;
  EXPECT_EQ(seen.lock(), loaded);

  auto self = loaded->shared_from_this();
  loaded.reset();
  EXPECT_EQ(seen.lock(), self);
  self.reset();
  EXPECT_TRUE(seen.expired());
  EXPECT_EQ(Parent::alive, 0);
}

TEST(CerealPointers, AParentThatIsNeverConstructedIsNotDestroyed) {
  const auto parent = family();
  parent->is_valid = false;
  expect_error<ip::LoadError>([&] { round_trip(parent); }, {"not valid"});
  EXPECT_EQ(Parent::alive, 1);
}

TEST(CerealPointers, NoHookRunsWhileItCouldReachAnUnconstructedParent) {
  const auto parent = family();
  parent->hooked = std::make_unique<Hooked>(Hooked{parent});
  expect_error<ip::LoadError>([&] { round_trip(parent); }, {"counted.Hooked", "not constructed"});
}

TEST(CerealPointers, AnUnconstructedObjectIsReachedThroughABaseUnlessThatIsVirtual) {
  const auto loaded = round_trip(observed<Direct>());
  EXPECT_EQ(dynamic_cast<Observed<Direct>&>(*loaded).self.lock(), loaded);
  expect_error<ip::LoadError>([] { round_trip(observed<Indirect>()); }, {"a cycle leads back"});
}

}  // namespace
}  // namespace counted
