// Eigen's types, properties and adapters, for test_adapters.py.
#include <Eigen/Geometry>
#include <Eigen/SparseCore>
#include <atomic>
#include <ironpickle/eigen.hpp>
#include <thread>

namespace ip = ironpickle;

template <class T>
struct Row : std::vector<T> {};
template <class T>
struct ip::Adapter<Row<T>> : ip::AsSequence {};

struct Body {
  void scale(double by) { dense = Eigen::MatrixXd(dense * by); }
  void grow(int rows) { dense = Eigen::MatrixXd::Ones(rows, rows); }
  double total() const { return dense.sum() + position.sum(); }
  std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(dense.data()); }
  Eigen::VectorXd times(const Eigen::VectorXd& x) const { return dense * x; }
  /// Holds a pointer into the matrix while Python runs.
  double around(const ip::Function<Eigen::VectorXd(const Eigen::VectorXd&)>& call) {
    double* first = dense.data();
    const double result = call(dense.col(0)).sum();
    *first += 100;
    return result;
  }

  Eigen::MatrixXd dense;
  Eigen::Vector3d position = Eigen::Vector3d::Zero();
  Eigen::Array<std::uint8_t, Eigen::Dynamic, 2, Eigen::RowMajor> pixels;
  Eigen::Quaternionf turn = Eigen::Quaternionf::Identity();
  Eigen::SparseMatrix<double> links;
  Eigen::SparseVector<float> few;
  Row<Eigen::Vector3d> path;
};
IRONPICKLE_TYPE(Body, "matrices.Body", field("dense", &Body::dense),
                field("position", &Body::position), field("pixels", &Body::pixels),
                field("turn", &Body::turn), field("links", &Body::links), field("few", &Body::few),
                field("path", &Body::path), method("scale", &Body::scale),
                method("grow", &Body::grow), method("total", &Body::total),
                method("address", &Body::address), method("times", &Body::times),
                method("around", &Body::around));

/// Counts in its first element, and can stay in C++ until it is told to leave.
struct Tally {
  void count() { counts[0] += 1; }
  void stay() {
    count();
    is_inside = true;
    while (is_inside) std::this_thread::yield();
  }
  void wait() const {
    while (!is_inside) std::this_thread::yield();
  }
  void leave() { is_inside = false; }
  void follow(Body& body) { followed = &body; }

  Body* followed = nullptr;
  Eigen::VectorXd counts = Eigen::VectorXd::Zero(2);
  static inline std::atomic<bool> is_inside = false;
};
IRONPICKLE_TYPE(Tally, "matrices.Tally", field("counts", &Tally::counts),
                method("count", &Tally::count), method("stay", &Tally::stay),
                method("wait", &Tally::wait), method("leave", &Tally::leave),
                method("follow", &Tally::follow));

struct Pilot {
  virtual ~Pilot() = default;
  virtual void steer(Body& body, Eigen::VectorXd& force) = 0;

  /// Its arguments are gone once it has returned.
  Eigen::Vector3d fly() {
    Body body;
    body.grow(2);
    Eigen::VectorXd force = Eigen::VectorXd::Zero(2);
    const double* first = force.data();
    steer(body, force);
    return {body.position.sum(), body.dense.sum(), *first};
  }
  static void negate(Eigen::VectorXd& force) { force = -force; }
};
IRONPICKLE_VIRTUALS(Pilot, steer);
IRONPICKLE_TYPE(Pilot, "matrices.Pilot", method("fly", &Pilot::fly),
                method("negate", &Pilot::negate));

class Net : public ip::Layer {
 public:
  ip::Tensor forward(const ip::Tensor& /*x*/) override {
    return ip::Tensor::of<double>({3}, {stack.at(0).sum(), state_->bias.sum(), state_->gain.sum()});
  }
  void clear() { stack = {}; }

  std::vector<Eigen::MatrixXd> stack{Eigen::MatrixXd::Ones(2, 3)};

 private:
  IRONPICKLE_FRIEND;
  struct State {
    Eigen::VectorXd bias = Eigen::VectorXd::Zero(2);
    Eigen::VectorXd gain = Eigen::VectorXd::Ones(2);
    std::shared_ptr<ip::Layer> next;
    int depth = 0;
  };
  std::unique_ptr<State> state_ = std::make_unique<State>();
};
IRONPICKLE_TYPE(Net, "matrices.Net", base<ip::Layer>(), field("stack", &Net::stack),
                method("clear", &Net::clear),
                property(
                    "bias", [](const Net& net) -> auto& { return net.state_->bias; },
                    [](Net& net, Eigen::VectorXd bias) { net.state_->bias = std::move(bias); }),
                property(
                    "gain", [](const Net& net) { return net.state_->gain; },
                    [](Net& net, Eigen::VectorXd gain) { net.state_->gain = std::move(gain); }),
                property(
                    "next", [](const Net& net) -> auto& { return net.state_->next; },
                    [](Net& net, std::shared_ptr<ip::Layer> next) {
                      net.state_->next = std::move(next);
                    }),
                property(
                    "depth", [](const Net& net) { return net.state_->depth; },
                    [](Net& net, int depth) {
                      if (depth < 0) throw std::invalid_argument("a depth is not negative");
                      net.state_->depth = depth;
                    }));

struct Rig {
  void grow_spare(int rows) const { spare->grow(rows); }

  Body body;
  std::shared_ptr<Body> spare;
};
IRONPICKLE_TYPE(Rig, "Rig", field("body", &Rig::body), field("spare", &Rig::spare),
                method("grow_spare", &Rig::grow_spare));

/// Reads what Python or C++ has saved, as types that it was not saved from.
struct Reader {
  double sum_of(const std::string& path) const {
    return ip::open(path).load<Eigen::MatrixXd>("m", {}).sum();
  }
  ip::Tensor through_matrix(const ip::Tensor& tensor) const {
    return ip::loads<ip::Tensor>(ip::dumps(ip::loads<Eigen::MatrixXd>(ip::dumps(tensor))));
  }
};
IRONPICKLE_TYPE(Reader, "matrices.Reader", method("sum_of", &Reader::sum_of),
                method("through_matrix", &Reader::through_matrix));

struct Filter {
  virtual ~Filter() = default;
  virtual void apply(const Eigen::Ref<const Eigen::VectorXd>& x, Eigen::Ref<Eigen::VectorXd> y,
                     Body& /*body*/) {
    y = 2 * x;
  }
};
IRONPICKLE_VIRTUALS(Filter, apply);
IRONPICKLE_TYPE(Filter, "matrices.Filter");

/// Filters the first column into the second. The first element gets the body's position.
Eigen::MatrixXd filter_columns(Filter& filter, Eigen::MatrixXd table) {
  Body body;
  filter.apply(table.col(0), table.col(1), body);
  table(0, 0) = body.position.sum();
  return table;
}
IRONPICKLE_FUNCTION(filter_columns);

void halve(Eigen::VectorXd& values) { values /= 2; }
IRONPICKLE_FUNCTION(halve);

/// The override gets the body, and one of its own matrices too.
void apply_to_own(Filter& filter, Body& body) { filter.apply(body.position, body.position, body); }
IRONPICKLE_FUNCTION(apply_to_own);

IRONPICKLE_PLUGIN("matrices");
