// Seeded random graphs, loaded by seeded random versions of their node type.
#include <random>

#include "tests/cpp/support/expect.hpp"

namespace property {

constexpr unsigned mix(unsigned seed, unsigned salt) {
  unsigned bits = (seed * 0x9E3779B1U) ^ (salt * 0x85EBCA6BU);
  bits = (bits ^ (bits >> 15U)) * 0x2C1B3C6DU;
  return bits >> 13U;
}

constexpr std::size_t field_count = 7;

/// Version 0 has every field. Each other drops, reorders, renames and widens some.
template <unsigned Version>
struct Node {
  static constexpr bool has(std::size_t field) {
    return Version == 0 || mix(Version, static_cast<unsigned>(field)) % 4 != 0;
  }
  using Integer = std::conditional_t<mix(Version, 20) % 2 == 0, std::int16_t, std::int64_t>;
  using Real = std::conditional_t<mix(Version, 21) % 2 == 0, float, double>;
  using Link = std::shared_ptr<Node>;

  Integer number = -1;
  std::vector<Real> reals{-1};
  std::optional<std::string> text;
  std::vector<Link> children;
  std::map<Integer, Link> table;
  std::weak_ptr<Node> back;
  std::variant<Integer, Link> either;
};

template <unsigned Version>
constexpr auto stored_fields() {
  std::array<std::size_t, field_count> order{};
  std::size_t count = 0;
  for (std::size_t field = 0; field != field_count; ++field) {
    if (!Node<Version>::has(field)) continue;
    order.at(count) = field;
    std::swap(order.at(count),
              order.at(mix(Version, 30 + static_cast<unsigned>(field)) % (count + 1)));
    ++count;
  }
  return std::pair(order, count);
}

}  // namespace property

template <unsigned Version>
struct IronpickleDescription<property::Node<Version>> : ip::detail::IronpickleWords {
  using Node = property::Node<Version>;
  static constexpr const char* type_name = "property.Node";
  static constexpr auto items() {
    constexpr bool renamed = Version % 2 == 1;
    constexpr auto all = std::make_tuple(
        field(renamed ? "count" : "number", &Node::number).was(renamed ? "number" : "count"),
        field("reals", &Node::reals), field("text", &Node::text),
        field(renamed ? "kids" : "children", &Node::children).was(renamed ? "children" : "kids"),
        field("table", &Node::table), field("back", &Node::back), field("either", &Node::either));
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return std::make_tuple(std::get<property::stored_fields<Version>().first[I]>(all)...);
    }(std::make_index_sequence<property::stored_fields<Version>().second>{});
  }
};

namespace property {
namespace {

/// Shared pointers lead only to later nodes, so that nothing leaks. Weak ones lead anywhere.
template <class N>
std::vector<typename N::Link> random_graph(unsigned seed) {
  std::mt19937 random(seed);
  std::vector<typename N::Link> nodes(1 + (random() % 60));
  for (auto& node : nodes) node = std::make_shared<N>();
  for (std::size_t i = 0; i != nodes.size(); ++i) {
    const auto later = [&] {
      return i + 1 < nodes.size() ? nodes[i + 1 + (random() % (nodes.size() - i - 1))] : nullptr;
    };
    const auto integer = [&] { return static_cast<std::int16_t>(random()); };
    N& node = *nodes[i];
    node.number = integer();
    node.reals.assign(random() % 4, static_cast<float>(random()) / 7);
    if (random() % 2 == 0) node.text = std::to_string(random());
    while (random() % 3 != 0) node.children.push_back(later());
    while (random() % 3 == 0) node.table[integer()] = later();
    if (random() % 2 == 0) node.back = nodes[random() % nodes.size()];
    node.either = integer();
    if (random() % 2 == 0) node.either = later();
  }
  std::shuffle(nodes.begin(), nodes.end(), random);
  return nodes;
}

/// The graph as text, with links as positions. A field that is not `kept` has its default.
template <class N>
std::string picture(const std::vector<typename N::Link>& nodes,
                    const std::function<bool(std::size_t)>& kept) {
  const auto place = [&](const auto& link) {
    return std::find(nodes.begin(), nodes.end(), link) - nodes.begin();
  };
  const N blank;
  std::ostringstream out;
  out.precision(17);
  for (const auto& node : nodes) {
    const auto from = [&](std::size_t field) -> const N& { return kept(field) ? *node : blank; };
    out << from(0).number << " reals";
    for (const double real : from(1).reals) out << ' ' << real;
    out << " text " << from(2).text.value_or("none") << " children";
    for (const auto& child : from(3).children) out << ' ' << place(child);
    for (const auto& [key, link] : from(4).table) out << ' ' << key << ':' << place(link);
    out << " back " << place(from(5).back.lock()) << " either " << from(6).either.index() << ' ';
    out << (from(6).either.index() == 0 ? std::get<0>(from(6).either)
                                        : place(std::get<1>(from(6).either)))
        << '\n';
  }
  return out.str();
}

template <unsigned From, unsigned... To>
void expect_loads_as() {
  for (unsigned seed = 0; seed != 25; ++seed) {
    const auto nodes = random_graph<Node<From>>(seed);
    const ip::Bytes message = ip::dumps(nodes);
    (
        [&] {
          const auto loaded = ip::loads<std::vector<typename Node<To>::Link>>(message);
          ASSERT_EQ(picture<Node<To>>(loaded, [](std::size_t) { return true; }),
                    picture<Node<From>>(nodes,
                                        [](std::size_t field) {
                                          return Node<From>::has(field) && Node<To>::has(field);
                                        }))
              << "version " << From << " as " << To << ", seed " << seed;
        }(),
        ...);
  }
}

template <unsigned... Version>
void expect_every_pair_loads() {
  (expect_loads_as<Version, Version...>(), ...);
}

TEST(Property, EveryVersionOfATypeLoadsRandomGraphsOfEveryOther) {
  expect_every_pair_loads<0, 1, 2, 3, 4>();
}

}  // namespace
}  // namespace property
