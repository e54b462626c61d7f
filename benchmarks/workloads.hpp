// The data of the C++ benchmarks. Each type has cereal functions. Those in `undeclared` have
// nothing else, like the types of a program that has changed nothing for ironpickle.
#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/polymorphic.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <ironpickle/ironpickle.hpp>
#include <numeric>
#include <random>

namespace bench {

struct Record {
  std::int64_t id = 0;
  double score = 0;
  std::int32_t count = 0;
  std::string name;
  std::vector<float> samples;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(id, score, count, name, samples);
  }
};

struct Node {
  virtual ~Node() = default;
  virtual double weight() const = 0;

  std::int64_t id = 0;
  std::shared_ptr<Node> left;
  std::shared_ptr<Node> right;
  std::shared_ptr<Node> peer;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(id, left, right, peer);
  }
};

template <int Kind>
struct Op : Node {
  double weight() const override { return Kind * value; }
  double value = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(cereal::base_class<Node>(this), value);
  }
};

struct Request : Node {
  double weight() const override { return std::accumulate(payload.begin(), payload.end(), 0.0); }
  std::array<float, 48> payload{};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(cereal::base_class<Node>(this), payload);
  }
};

namespace undeclared {

struct Node {
  virtual ~Node() = default;
  virtual double weight() const = 0;

  std::int64_t id = 0;
  std::shared_ptr<Node> left;
  std::shared_ptr<Node> right;
  std::shared_ptr<Node> peer;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(id, left, right, peer);
  }
};

template <int Kind>
struct Op : Node {
  double weight() const override { return Kind * value; }
  double value = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(cereal::base_class<Node>(this), value);
  }
};

struct Point {
  float x = 0, y = 0, z = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(x, y, z);
  }
};

struct VersionedPoint {
  float x = 0, y = 0, z = 0;

  template <class Archive>
  void serialize(Archive& archive, std::uint32_t /*version*/) {
    archive(x, y, z);
  }
};

}  // namespace undeclared
}  // namespace bench

IRONPICKLE_FIELDS(bench::Record, id, score, count, name, samples);
IRONPICKLE_FIELDS(bench::Node, id, left, right, peer);

#define BENCH_NODE(Type, member)                                                    \
  IRONPICKLE_TYPE(Type, #Type, base<bench::Node>(), field(#member, &Type::member)); \
  CEREAL_REGISTER_TYPE(Type)

BENCH_NODE(bench::Op<1>, value)
BENCH_NODE(bench::Op<2>, value)
BENCH_NODE(bench::Op<3>, value)
BENCH_NODE(bench::Op<4>, value)
BENCH_NODE(bench::Op<5>, value)
BENCH_NODE(bench::Op<6>, value)
BENCH_NODE(bench::Op<7>, value)
BENCH_NODE(bench::Op<8>, value)
BENCH_NODE(bench::Request, payload)

CEREAL_REGISTER_TYPE(bench::undeclared::Op<1>)
CEREAL_REGISTER_TYPE(bench::undeclared::Op<2>)
CEREAL_REGISTER_TYPE(bench::undeclared::Op<3>)
CEREAL_REGISTER_TYPE(bench::undeclared::Op<4>)
CEREAL_REGISTER_TYPE(bench::undeclared::Op<5>)
CEREAL_REGISTER_TYPE(bench::undeclared::Op<6>)
CEREAL_REGISTER_TYPE(bench::undeclared::Op<7>)
CEREAL_REGISTER_TYPE(bench::undeclared::Op<8>)

namespace bench {

using Link = std::shared_ptr<Node>;

inline std::vector<Record> make_records(std::size_t count) {
  std::mt19937 random(1);
  std::vector<Record> records(count);
  for (Record& record : records) {
    record = {static_cast<std::int64_t>(random()), static_cast<double>(random()) / 7,
              static_cast<std::int32_t>(random() % 1000),
              "record-" + std::to_string(random() % 100'000),
              std::vector<float>(1 + (random() % 8), 0.5F)};
  }
  return records;
}

template <class Point>
std::vector<Point> make_points(std::size_t count) {
  std::mt19937 random(1);
  const auto next = [&] { return static_cast<float>(random() % 1000); };
  std::vector<Point> points(count);
  for (Point& point : points) point = {next(), next(), next()};
  return points;
}

template <class Base, class Derived>
std::shared_ptr<Base> make_op(double value) {
  auto op = std::make_shared<Derived>();
  op->value = value;
  return op;
}

/// A balanced tree, built from its leaves up. One node in ten also points at a random earlier one.
template <class Base = Node, template <int> class Derived = Op>
std::shared_ptr<Base> make_graph(std::size_t count) {
  using Link = std::shared_ptr<Base>;
  constexpr auto makers = []<int... Kind>(std::integer_sequence<int, Kind...>) {
    return std::array{make_op<Base, Derived<Kind + 1>>...};
  }(std::make_integer_sequence<int, 8>());
  std::mt19937 random(1);
  std::vector<Link> made;
  const auto build = [&](const auto& self, std::size_t size) -> Link {
    if (size == 0) return nullptr;
    Link left = self(self, size / 2);
    Link right = self(self, size - 1 - (size / 2));
    Link node = makers[random() % makers.size()](static_cast<double>(random() % 1000));
    node->id = static_cast<std::int64_t>(made.size());
    node->left = std::move(left);
    node->right = std::move(right);
    if (!made.empty() && random() % 10 == 0) node->peer = made[random() % made.size()];
    return made.emplace_back(std::move(node));
  };
  return build(build, count);
}

inline Link make_request() {
  auto request = std::make_shared<Request>();
  std::iota(request->payload.begin(), request->payload.end(), 1.0F);
  return request;
}

/// A number that depends on every value, to check what a load gave.
inline double fingerprint(const std::vector<Record>& records) {
  double sum = 0;
  for (const Record& record : records) {
    sum += static_cast<double>(record.id + record.count) + record.score +
           static_cast<double>(std::hash<std::string>{}(record.name) % 1000) +
           std::accumulate(record.samples.begin(), record.samples.end(), 0.0);
  }
  return sum;
}

template <class Point>
double fingerprint(const std::vector<Point>& points) {
  double sum = 0;
  for (const Point& point : points) sum += point.x + (2.0 * point.y) + (3.0 * point.z);
  return sum;
}

template <class Base>
double fingerprint(const std::shared_ptr<Base>& node) {
  if (!node) return 0;
  const double peer = node->peer ? static_cast<double>(node->peer->id * node->peer.use_count()) : 0;
  return static_cast<double>(node->id) + node->weight() + peer + fingerprint(node->left) +
         (1.5 * fingerprint(node->right));
}

}  // namespace bench
