#include <cereal/types/memory.hpp>

#include "tests/cpp/support/expect.hpp"

namespace graph {

struct Node;
using Link = std::shared_ptr<Node>;

struct ByName {
  bool operator()(const Link& a, const Link& b) const;
};
struct ByLabel {
  bool operator()(const Link& a, const Link& b) const;
};

struct Node {
  virtual ~Node() = default;
  std::set<Link, ByName> peers;
  std::set<Link, ByLabel> labelled;
  std::vector<Link> children;
  std::weak_ptr<Node> parent;
  std::shared_ptr<std::string> label;
  std::string name;
};

bool ByName::operator()(const Link& a, const Link& b) const { return a->name < b->name; }
bool ByLabel::operator()(const Link& a, const Link& b) const {
  return (a->label ? *a->label : "") < (b->label ? *b->label : "");
}

struct Undeclared : Node {};
struct Orphan : Node {};

struct Twice {
  Link link;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(link, link);
  }
};

/// Each object that it writes is freed before the next one is made.
struct Fleeting {
  std::vector<std::shared_ptr<int>> loaded;

  template <class Archive>
  void save(Archive& archive) const {
    for (int i = 0; i != 100; ++i) archive(std::make_shared<int>(i));
  }
  template <class Archive>
  void load(Archive& archive) {
    for (int i = 0; i != 100; ++i) archive(loaded.emplace_back());
  }
};

struct Inner {
  int value = 0;
};
struct Outer {
  Inner inner;
};

}  // namespace graph

IRONPICKLE_FIELDS(graph::Node, peers, labelled, children, parent, label, name);
IRONPICKLE_TYPE(graph::Orphan, "graph.Orphan", transient<graph::Node>());
IRONPICKLE_FIELDS(graph::Inner, value);
IRONPICKLE_FIELDS(graph::Outer, inner);

namespace graph {
namespace {

Link node(const std::string& name, std::vector<Link> children = {}) {
  auto made = std::make_shared<Node>();
  made->name = name;
  made->label = std::make_shared<std::string>(name);
  made->children = std::move(children);
  for (const Link& child : made->children) child->parent = made;
  return made;
}

std::vector<Link> many_nodes() {
  std::vector<Link> nodes(500);
  for (Link& one : nodes) one = std::make_shared<Node>();
  return nodes;
}

TEST(Graph, SharedObjectsStaySharedAndWeakPointersPointBack) {
  const Link shared = node("shared");
  const Link root = round_trip(node("root", {node("a", {shared}), node("b", {shared})}));
  EXPECT_EQ(root->children[0]->children[0], root->children[1]->children[0]);
  EXPECT_EQ(root->children[1]->parent.lock(), root);
  EXPECT_EQ(root.use_count(), 1);
}

TEST(Graph, ACycleOfSharedPointersReturns) {
  const Link a = node("a");
  a->children = {node("b")};
  a->children[0]->children = {a};
  const Link b = round_trip(a->children[0]);  // The root's pointer has one owner, and is met again.
  EXPECT_EQ(b->children[0]->children[0], b);
  a->children.clear();
  b->children.clear();
}

TEST(Graph, AWeakPointerFindsAnObjectThatHasOneOwner) {
  const std::vector<Link> nodes = many_nodes();
  nodes[400]->parent = nodes[100];
  nodes[200]->parent = nodes[450];
  const std::vector<Link> loaded = round_trip(nodes);
  EXPECT_EQ(loaded[400]->parent.lock(), loaded[100]);
  EXPECT_EQ(loaded[200]->parent.lock(), loaded[450]);
}

TEST(Graph, APointerThatIsWrittenTwiceIsOneObject) {
  const auto value = std::pair(many_nodes(), Twice{std::make_shared<Node>()});
  EXPECT_NO_THROW(
      ip::loads<std::remove_const_t<decltype(value)>>(ip::dumps(value), {.max_objects = 501}));
}

TEST(Graph, AnExpiredOrUnownedWeakPointerLoadsExpired) {
  const Link parent = node("parent", {node("child")});
  EXPECT_TRUE(round_trip(parent->children[0])->parent.expired());
  EXPECT_TRUE(round_trip(std::weak_ptr<Node>()).expired());
}

TEST(Graph, ShortLivedObjectsThatReuseAnAddressStayDistinct) {
  const Fleeting fleeting = round_trip(Fleeting{});
  for (std::size_t i = 0; i != 100; ++i) ASSERT_EQ(*fleeting.loaded.at(i), i);
}

TEST(Graph, AnObjectIsNotConfusedWithItsFirstMember) {
  const auto outer = std::make_shared<Outer>(Outer{{7}});
  const auto [whole, part] =
      round_trip(std::pair(outer, std::shared_ptr<Inner>(outer, &outer->inner)));
  EXPECT_EQ(std::pair(whole->inner.value, part->value), std::pair(7, 7));
}

TEST(Graph, ASetOrderedByPointeeKeepsItsOrderInACycle) {
  const std::vector<Link> nodes{node("c"), node("a"), node("b")};
  for (const Link& one : nodes) one->peers.insert(nodes.begin(), nodes.end());
  const std::vector<Link> loaded = round_trip(nodes);
  for (const Link& one : loaded)
    EXPECT_THAT(one->peers, testing::ElementsAre(loaded[1], loaded[2], loaded[0]));
  for (const auto& group : {nodes, loaded}) {
    for (const Link& one : group) one->peers.clear();
  }
}

TEST(Graph, ASetIsSortedAgainWhenItsKeysWereNotWholeYet) {
  const Link last = node("z");
  last->labelled = {node("a"), last};
  const Link loaded = round_trip(last);
  EXPECT_EQ(*loaded->labelled.rbegin(), loaded);
  last->labelled.clear();
  loaded->labelled.clear();
}

TEST(Graph, AnUndeclaredTypeIsRefusedWithThePathToIt) {
  const Link root = node("root", {node("a"), node("b", {std::make_shared<Undeclared>()})});
  expect_error<ip::SaveError>(
      [&] { ip::dumps(root); },
      {"graph::Undeclared", "at value.children[1].children[0]", "IRONPICKLE_TYPE"});
}

TEST(Graph, AMissingBaseIsRefusedAtTheSave) {
  expect_error<ip::SaveError>([] { ip::dumps(Link(std::make_shared<Orphan>())); },
                              {"not declared with the base"});
}

TEST(Clone, CopiesDeeplyAndKeepsSharing) {
  const Link shared = node("shared");
  const Link root = node("root", {shared, shared});
  const Link copy = ip::clone(root);
  EXPECT_NE(copy->children[0], shared);
  EXPECT_EQ(copy->children[0], copy->children[1]);
  EXPECT_EQ(copy->children[0]->parent.lock(), copy);
}

TEST(Graph, ASetOfObserversMayHoldSeveralThatHaveExpired) {
  const Link alive = node("alive");
  const std::set<std::weak_ptr<Node>, std::owner_less<>> observers{alive, node("gone"),
                                                                   node("gone too")};
  const auto [kept, loaded] = round_trip(std::pair(alive, observers));
  EXPECT_TRUE(loaded.contains(kept));
}

}  // namespace
}  // namespace graph
