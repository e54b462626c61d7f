// Comparators and hashes that have state, and the order of equal keys.
#include <cereal/types/map.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/unordered_map.hpp>

#include "tests/cpp/support/expect.hpp"

namespace ordering {

bool ascending(int a, int b) { return a < b; }
bool descending(int a, int b) { return a > b; }
using Pointer = bool (*)(int, int);

/// Only `Direction<true>` is declared.
template <bool Declared>
struct Direction {
  bool operator()(int a, int b) const { return down ? a > b : a < b; }
  bool down = false;
};

struct Modulo {
  std::size_t operator()(int key) const { return static_cast<std::size_t>(key % divisor); }
  bool operator()(int a, int b) const { return a % divisor == b % divisor; }
  template <class Archive>
  void serialize(Archive& archive) {
    archive(divisor);
  }
  int divisor = 1000;
};

struct Board {
  std::set<int, Pointer> scores{descending};
  int after = 0;
};
struct WideBoard {
  std::set<std::int64_t, Pointer> scores{descending};
};
struct BareBoard {
  int after = 0;
};

template <class Container>
struct InCereal {
  template <class Archive>
  void serialize(Archive& archive) {
    archive(container);
  }
  Container container;
};

struct Ticket {
  bool operator<(const Ticket& other) const { return urgency < other.urgency; }
  template <class Archive>
  void serialize(Archive& archive) {
    archive(urgency, number);
  }
  int urgency = 0;
  int number = 0;
};

enum class Tag : std::uint8_t { one };
using Tags = std::multimap<Tag, int>;
template <class Archive>
void save(Archive& archive, const Tags& tags) {
  archive(static_cast<int>(tags.size()));
}
template <class Archive>
void load(Archive& archive, Tags& tags) {
  int size = 0;
  archive(size);
  tags = {{Tag::one, size}};
}

}  // namespace ordering

IRONPICKLE_FIELDS(ordering::Direction<true>, down);
IRONPICKLE_FIELDS(ordering::Board, scores, after);
IRONPICKLE_TYPE(ordering::WideBoard, "ordering.WideBoard", was("ordering::Board"),
                field("scores", &ordering::WideBoard::scores));
IRONPICKLE_TYPE(ordering::BareBoard, "ordering.BareBoard", was("ordering::Board"),
                field("after", &ordering::BareBoard::after));

namespace ordering {
namespace {

using testing::ElementsAre;
using testing::Pair;
using Declared = Direction<true>;
using Undeclared = Direction<false>;

template <class Order>
auto heap_of(const Order& order) {
  return std::priority_queue<int, std::vector<int>, Order>(order, {2, 1, 3});
}

TEST(Ordering, ADeclaredComparatorTravels) {
  auto set = round_trip(std::set<int, Declared>({1}, Declared{true}));
  set.insert({2, 3});
  EXPECT_THAT(set, ElementsAre(3, 2, 1));
  EXPECT_EQ(round_trip(heap_of(Declared{true})).top(), 1);
}

TEST(Ordering, AHashAndAnEqualityWithCerealFunctionsTravel) {
  using Residues = std::unordered_map<int, int, Modulo, Modulo>;
  EXPECT_EQ(round_trip(Residues({{3, 7}}, 0, Modulo{10}, Modulo{10})).at(13), 7);
}

TEST(Ordering, AComparatorThatTheOwnerSuppliesIsKept) {
  Board board;
  board.scores.insert({1, 2, 3});
  EXPECT_THAT(round_trip(board).scores, ElementsAre(3, 2, 1));
  EXPECT_THAT(reload_as<WideBoard>(board).scores, ElementsAre(3, 2, 1));
}

TEST(Ordering, AComparatorThatWouldGiveAnotherOrderIsRefused) {
  const Board board{{{1, 2, 3}, ascending}};
  expect_error<ip::LoadError>([&] { round_trip(board); }, {"another order", "bool (*)(int, int)"});
  expect_error<ip::LoadError>([&] { reload_as<WideBoard>(board); }, {"another order"});

  const std::set<int, Undeclared> set({1, 2}, Undeclared{true});
  const std::vector<std::string> words{"another order", "Direction<false>"};
  expect_error<ip::LoadError>([&] { round_trip(set); }, words);
  expect_error<ip::LoadError>([&] { round_trip(InCereal<std::set<int, Undeclared>>{set}); }, words);
  expect_error<ip::LoadError>([] { round_trip(heap_of(Undeclared{true})); }, words);
  EXPECT_EQ(round_trip(heap_of(Undeclared{false})).top(), 3);
}

TEST(Ordering, AComparatorThatWouldBeNullIsRefused) {
  using Set = std::set<int, Pointer>;
  const Set set({1, 2}, descending);
  expect_error<ip::SaveError>([&] { ip::dumps(set); }, {"bool (*)(int, int)", "null"});
  expect_error<ip::SaveError>([] { ip::dumps(heap_of(std::function(descending))); },
                              {"std::function", "null"});

  const std::vector<std::string> words{"bool (*)(int, int)", "null"};
  expect_error<ip::LoadError>([] { reload_as<Set>(std::set{1, 2}); }, words);
  expect_error<ip::LoadError>([] { reload_as<Set>(std::vector{1, 2}); }, words);
  expect_error<ip::LoadError>([] { round_trip(std::tuple(Set(descending))); }, words);
  expect_error<ip::LoadError>([&] { round_trip(InCereal<Set>{set}); }, words);
}

TEST(Ordering, SuchAContainerEvolvesLikeAnyOther) {
  const std::set<int, Declared> set({1, 2}, Declared{true});
  EXPECT_THAT(reload_as<std::vector<int>>(set), ElementsAre(2, 1));
  EXPECT_THAT((reload_as<std::array<int, 2>>(set)), ElementsAre(2, 1));
  EXPECT_THAT(reload_as<std::optional<std::set<int>>>(set).value(), ElementsAre(1, 2));
  EXPECT_THAT((reload_as<std::set<int, Declared>>(std::vector{2, 1})), ElementsAre(1, 2));
  EXPECT_EQ(reload_as<BareBoard>(Board{{{1, 2}, descending}, 7}).after, 7);
}

TEST(Ordering, EqualKeysKeepTheirOrderInsideACerealType) {
  const InCereal<std::multiset<Ticket>> line{{{1, 11}, {1, 12}, {0, 13}, {1, 14}}};
  std::vector<int> numbers;
  const auto loaded = round_trip(line);
  for (const Ticket& ticket : loaded.container) numbers.push_back(ticket.number);
  EXPECT_THAT(numbers, ElementsAre(13, 11, 12, 14));
  EXPECT_THAT(round_trip(InCereal<std::multimap<int, int>>{{{1, 1}, {1, 2}}}).container,
              ElementsAre(Pair(1, 1), Pair(1, 2)));
}

TEST(Ordering, EqualKeysKeepTheirOrderInAHashTable) {
  using Table = std::unordered_multimap<int, int>;
  const Table table{{1, 1}, {1, 2}, {1, 3}};
  EXPECT_TRUE(std::ranges::equal(round_trip(table), table));
  EXPECT_TRUE(std::ranges::equal(round_trip(InCereal<Table>{table}).container, table));
  EXPECT_EQ((reload_as<std::unordered_multimap<int, std::int64_t>>(table).begin()->second),
            table.begin()->second);
}

TEST(Ordering, AUsersOwnFunctionsForAContainerAreStillUsed) {
  EXPECT_THAT(round_trip(InCereal<Tags>{{{Tag::one, 8}, {Tag::one, 9}}}).container,
              ElementsAre(Pair(Tag::one, 2)));
}

}  // namespace
}  // namespace ordering
