#include <bit>
#include <cmath>

#include "tests/cpp/support/expect.hpp"

namespace fields {

enum Plain { first, second };  // NOLINT(performance-enum-size, *-use-enum-class)
enum class Named : std::int16_t { low = -3, high = 300 };

struct Point {
  int x = 0;
  double y = 0;
  auto operator<=>(const Point&) const = default;
};

struct Prefilled {
  std::vector<int> numbers{1, 2, 3};
  std::map<int, int> table{{1, 1}};
  std::optional<int> maybe = 1;
  std::shared_ptr<int> pointer = std::make_shared<int>(1);
  std::unique_ptr<int> owned = std::make_unique<int>(1);
};

struct Grid {
  int cells[2][3]{};       // NOLINT(*-avoid-c-arrays)
  std::string names[2]{};  // NOLINT(*-avoid-c-arrays)
};

struct Nothing {
  bool operator==(const Nothing&) const = default;
};

}  // namespace fields

IRONPICKLE_TYPE(fields::Named, "fields.Named", value("low", fields::Named::low),
                value("high", fields::Named::high));
IRONPICKLE_FIELDS(fields::Point, x, y);
IRONPICKLE_FIELDS(fields::Prefilled, numbers, table, maybe, pointer, owned);
IRONPICKLE_FIELDS(fields::Grid, cells, names);
IRONPICKLE_TYPE(fields::Nothing, "fields.Nothing");

namespace {

using namespace std::chrono_literals;
using fields::Point;

template <class... T>
void expect_round_trips(const T&... values) {
  ([&] { EXPECT_TRUE(round_trip(values) == values) << typeid(T).name(); }(), ...);
}

TEST(Fields, NumbersKeepEveryBit) {
  expect_round_trips(true, 'c', std::int8_t{-128}, UINT64_MAX, INT64_MIN, 1e-45F, 0.1, 0.1L,
                     std::byte{200}, std::complex<float>(1, -2),
                     std::complex<long double>(0.1L, 3));
  for (const std::uint64_t bits : {0x7FF0000000000001U, 0x8000000000000000U, 0xFFF8000000000123U}) {
    EXPECT_EQ(std::bit_cast<std::uint64_t>(round_trip(std::bit_cast<double>(bits))), bits);
  }
}

TEST(Fields, EnumsKeepTheirValuesWhetherDeclaredOrNot) {
  expect_round_trips(fields::second, fields::Named::low, static_cast<fields::Named>(7));
}

TEST(Fields, StringsOfEveryWidthAndLengthReturn) {
  expect_round_trips(std::string("a\0\xFF", 3), std::wstring(L"wide"), std::u16string(u"\u00E9"),
                     std::filesystem::path("/a b/c"));
  std::string text;
  for (int size = 0; size != 200; ++size) {
    ASSERT_EQ(round_trip(text), text);
    text += static_cast<char>(size + 1);
  }
}

TEST(Fields, StandardContainersReturn) {
  expect_round_trips(
      std::vector<bool>{true, false}, std::vector<Point>{{1, 2}, {3, 4}}, std::deque<int>{1, 2},
      std::list<std::string>{"a", ""}, std::forward_list<int>{3, 2, 1}, std::set<Point>{{1, 2}},
      std::multiset<int>{1, 1}, std::unordered_set<int>{4, 5},
      std::map<std::string, std::vector<int>>{{"a", {1}}}, std::multimap<int, int>{{1, 3}, {1, 2}},
      std::unordered_map<int, Point>{{1, {2, 3}}}, std::stack<int>({1, 2}), std::queue<int>({1, 2}),
      std::vector<fields::Nothing>(3));
  std::priority_queue<int> heap;
  for (const int value : {1, 5, 3}) heap.push(value);
  EXPECT_EQ(round_trip(heap).top(), 5);
}

TEST(Fields, OptionalsVariantsTuplesAndArraysReturn) {
  using Either = std::variant<std::monostate, int, int, Point>;
  expect_round_trips(std::optional<int>(), std::optional<Point>({1, 2}), Either(),
                     Either(std::in_place_index<2>, 7), Either(Point{1, 2}), std::tuple<>(),
                     std::tuple(1, std::string("a"), Point{}), std::pair(1, 2.5),
                     std::array<int, 0>{}, std::array<std::string, 2>{"a", "b"},
                     std::array<bool, 2>{true, false});
}

TEST(Fields, DurationsAndTimePointsReturn) {
  expect_round_trips(90s, std::chrono::duration<double>(0.25),
                     std::chrono::system_clock::time_point(1234567890123456789ns),
                     std::chrono::steady_clock::time_point(5ms));
}

TEST(Fields, CArraysReturn) {
  const fields::Grid grid = round_trip(fields::Grid{{{1, 2, 3}, {4, 5, 6}}, {"a", "b"}});
  EXPECT_EQ(grid.cells[1][2], 6);
  EXPECT_EQ(grid.names[1], "b");
}

TEST(Fields, AnEmptyFieldReplacesItsDefault) {
  const auto loaded = round_trip(fields::Prefilled{{}, {}, std::nullopt, nullptr, nullptr});
  EXPECT_TRUE(loaded.numbers.empty() && loaded.table.empty() && !loaded.maybe && !loaded.pointer &&
              !loaded.owned);
}

TEST(Fields, EqualValuesGiveEqualBytes) {
  const auto bytes_of = [] {
    const ip::Bytes bytes =
        ip::dumps(std::tuple(0.1L, Point{1, 2}, ip::Tensor::zeros({3}), ip::Tensor::zeros({5})));
    return std::vector(bytes.begin(), bytes.end());
  };
  EXPECT_EQ(bytes_of(), bytes_of());
}

}  // namespace
