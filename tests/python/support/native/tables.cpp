// The plugin of the tests that edit fields, and that save from C++.
#include <ironpickle/ironpickle.hpp>
#include <thread>

namespace ip = ironpickle;

/// `warm` is not declared. Its key is const in Fixed, so that a vector cannot assign one.
template <class Key>
struct Cell {
  explicit Cell(int key = 0) : key(key) {}
  Key key;
  bool warm = false;
};
using Entry = Cell<int>;
using Fixed = Cell<const int>;
IRONPICKLE_TYPE(Entry, "tables.Entry", init<int>("key"), field("key", &Entry::key));
IRONPICKLE_TYPE(Fixed, "tables.Fixed", init<int>("key"), field("key", &Fixed::key),
                construct_from("key"));

/// Counts how often one is made, moved or assigned.
struct Counted {
  Counted() { ++touches; }
  Counted(Counted&& other) noexcept : key(other.key) { ++touches; }
  Counted& operator=(Counted&& other) noexcept {
    key = other.key;
    ++touches;
    return *this;
  }
  int key = 0;
  static inline int touches = 0;
};
IRONPICKLE_FIELDS(Counted, key);

struct Table {
  std::vector<Entry> vector;
  std::vector<Fixed> fixed;
  std::deque<Entry> deque;
  std::list<Entry> list;
  std::forward_list<Entry> forward;
  std::optional<std::vector<Entry>> optional;
  std::array<Entry, 3> array{Entry(0), Entry(1), Entry(2)};
  std::map<int, Entry> map;
  std::vector<bool> bits;
  std::priority_queue<int> heap;
  std::multiset<int> bag;
  std::unordered_set<int> set;
  using Order = bool (*)(int, int);
  std::multiset<int, Order> falling{+[](int a, int b) { return a > b; }};
  std::vector<Counted> counted;
  std::map<int, Counted> counted_map;

  /// Returns the keys of those that were cold.
  std::vector<int> warm() {
    std::vector<int> cold;
    const auto one = [&](auto& cell) {
      if (!std::exchange(cell.warm, true)) cold.push_back(cell.key);
    };
    const auto all = [&](auto&... cells) { (std::ranges::for_each(cells, one), ...); };
    all(vector, fixed, deque, list, forward, array);
    if (optional) all(*optional);
    for (auto& [key, cell] : map) one(cell);
    return cold;
  }
  int touches() const { return std::exchange(Counted::touches, 0); }
  void grow() { bits.push_back(true); }
};
IRONPICKLE_TYPE(Table, "tables.Table",
                IRONPICKLE_DETAIL_SCAN(IRONPICKLE_DETAIL_FIELDS(Table, vector, fixed, deque, list,
                                                                forward, optional, array, map, bits,
                                                                heap, bag, set, falling, counted,
                                                                counted_map)),
                method("warm", &Table::warm), method("touches", &Table::touches),
                method("grow", &Table::grow));

struct Node {
  virtual ~Node() = default;

  /// Calls `during` between two looks at the numbers of a node: 0 is this, 1 its child, 2 its
  /// parent.
  bool is_steady(int which, const ip::Function<void()>& during) const {
    const Node* node = which == 0 ? this : which == 1 ? child.get() : parent.lock().get();
    const std::size_t before = node->numbers.size();
    during();
    return node->numbers.size() == before;
  }
  void clear_after(const ip::Function<void()>& work) {
    try {
      work();
    } catch (const std::exception&) {
      numbers.clear();
    }
  }
  void on_a_thread(const ip::Function<void()>& work) const { std::jthread{work}.join(); }

  void dumps() const { ip::dumps(*this); }
  void clone() const { ip::clone(*this); }
  void encode() const { ip::Encoder().dumps(*this); }
  void save(const std::string& path) const { ip::save(*this, path); }

  std::vector<int> numbers;
  int flag = 0;
  std::shared_ptr<Node> child;
  std::weak_ptr<Node> parent;
};
IRONPICKLE_TYPE(Node, "tables.Node", field("numbers", &Node::numbers), field("flag", &Node::flag),
                field("child", &Node::child), field("parent", &Node::parent),
                method("is_steady", &Node::is_steady), method("on_a_thread", &Node::on_a_thread),
                method("clear_after", &Node::clear_after), method("dumps", &Node::dumps),
                method("clone", &Node::clone), method("encode", &Node::encode),
                method("save", &Node::save));
IRONPICKLE_PLUGIN("tables");
