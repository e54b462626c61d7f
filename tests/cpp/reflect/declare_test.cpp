#include "reflect/registry.hpp"
#include "tests/cpp/support/expect.hpp"

namespace declaring {

struct Ping {};

struct Counter {
  int add(int more) { return count += more; }
  int plus(int more) const noexcept { return count + more; }
  int count = 0;
};

struct Shape {
  virtual ~Shape() = default;
};

template <class T, int N>
struct Grid : Shape {
  std::array<T, N> cells{};
};

template <class... T>
class Row {
  IRONPICKLE_FRIEND;
  std::tuple<T...> values_{T{3}...};
  std::shared_ptr<Row> next_;

 public:
  auto& values() { return values_; }
};

}  // namespace declaring

IRONPICKLE_FIELDS(declaring::Ping);
IRONPICKLE_FIELDS(declaring::Counter, count);
IRONPICKLE_TYPE(declaring::Shape, "declaring.Shape");
IRONPICKLE_TEMPLATE((class T, int N), (declaring::Grid<T, N>), "declaring.Grid",
                    was("declaring.Table"), base<declaring::Shape>(), field("cells", &Self::cells));
IRONPICKLE_REGISTER(declaring::Grid<std::string, 1>);
IRONPICKLE_TEMPLATE((class... T), (declaring::Row<T...>), "declaring.Row",
                    field("values", &Self::values_), field("next", &Self::next_));

namespace declaring {
namespace {

TEST(Declare, AStructWithNoFieldsTravels) {
  using Message = std::variant<int, Ping>;
  EXPECT_EQ(round_trip(Message(Ping())).index(), 1);
}

TEST(Declare, EachInstanceOfATemplateArrivesAsItselfBehindItsBase) {
  Grid<int, 2> numbers;
  numbers.cells = {1, 2};
  EXPECT_EQ(round_trip(numbers).cells, numbers.cells);

  using Words = Grid<std::string, 1>;
  const auto words = std::make_shared<Words>();
  words->cells = {"one"};
  const auto shapes = round_trip(
      std::vector<std::shared_ptr<Shape>>{std::make_shared<Grid<int, 2>>(numbers), words});
  EXPECT_EQ((dynamic_cast<Grid<int, 2>&>(*shapes[0]).cells), numbers.cells);
  EXPECT_EQ(dynamic_cast<Words&>(*shapes[1]).cells, words->cells);
}

TEST(Declare, AnInstanceIsNamedByItsArguments) {
  EXPECT_EQ(ip::find_type("declaring.Grid<std::string, 1>").name(),
            "declaring.Grid<std::string, 1>");
  EXPECT_EQ(ip::internal::find_stored("declaring.Table<int, 2>", nullptr)->name,
            "declaring.Grid<int, 2>");
}

TEST(Declare, AValueEvolvesIntoAnotherInstance) {
  Row<int, float> row;
  row.values() = {1, 2.F};
  EXPECT_EQ((reload_as<Row<long, double>>(row).values()), std::tuple(1L, 2.0));
}

TEST(MemberClosure, ItTravelsWithItsObjectAndKeepsTheSharing) {
  const auto counter = std::make_shared<Counter>(Counter{10});
  const auto [add, loaded] = round_trip(std::pair(ip::closure<&Counter::add>(counter), counter));
  EXPECT_EQ(add(5), 15);
  EXPECT_EQ(loaded->count, 15);
  EXPECT_EQ(counter->count, 10);
  EXPECT_EQ(round_trip(ip::closure<&Counter::plus>(*counter, 2))(), 12);
  EXPECT_EQ(round_trip(ip::closure<&Counter::add>())(*counter, 1), 11);
  expect_error<ip::Error>([] { ip::closure<&Counter::add>(std::shared_ptr<Counter>())(1); },
                          {"null"});
}

}  // namespace
}  // namespace declaring
