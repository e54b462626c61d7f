// A plugin of ordinary classes, which only IRONPICKLE_REFLECT declares.
#ifdef __cpp_impl_reflection
#include <cereal/types/vector.hpp>
#include <ctime>
#include <functional>
#include <ironpickle/ironpickle.hpp>
#include <mutex>
#include <thread>
namespace ip = ironpickle;

namespace app {

enum class Colour { red, green };
struct Undefined;

template <class T, int N>
struct Grid {
  struct Cell {
    T value{};
  };
  void never_compiles() { cells.no_such_member(); }
  std::array<Cell, N> cells{};
};
using Row = Grid<int, 2>;

struct Root {
  int root = 0;
};
struct Left : virtual Root {
  int left = 0;
};
struct Right : virtual Root {
  int right = 0;
};
struct Secret {
  int secret = 0;
};

class Everything : public Left, public Right, Secret, std::vector<int> {
 public:
  enum State { idle, busy };
  struct Inner {
    std::string text;
  };

  Everything() = default;
  explicit Everything(int seed, Colour colour = Colour::green) : colour_(colour), bits_(5) {
    root = left = right = secret = point.x = cache = seed;
    push_back(seed);
    grid_.cells[1].value = 0.5F;
    next_ = std::make_shared<Everything>();
    next_->inner_.text = "next";
    state_ = busy;
  }
  auto state() const {
    const std::scoped_lock lock(mutex_);
    return std::tuple(root, left, right, secret, point.x, at(0), colour_, +bits_, state_,
                      grid_.cells[1].value, next_->inner_.text, cache);
  }

  struct {
    int x = 0;
  } point;
  [[= ip::transient]] int cache = -1;

 private:
  Colour colour_ = Colour::red;
  unsigned bits_ : 3 = 0;
  unsigned : 2;
  State state_ = idle;
  Inner inner_;
  Grid<float, 2> grid_;
  std::shared_ptr<Everything> next_;
  mutable std::mutex mutex_;
};

struct Calls {
  int add(int first, int second = 10) const noexcept { return first + second; }
  std::string add(const std::string& text) const { return text + "!"; }
  Calls& bump(int /*unnamed*/, int by) & {
    count += by;
    return *this;
  }
  int twice(this const Calls& self) { return 2 * self.count; }
  int operator()(int in) const { return -in; }
  static int limit(int scale = 2) { return 4 * scale; }
  [[deprecated]] int old() const { return 1; }

  void gone() = delete;
  void moved() && {}
  consteval int early() const { return 1; }
  void print(const char*, ...) {}
  void lock(std::mutex) {}
  void call(void (&)()) {}
  Undefined undefined(std::vector<Undefined>);
  [[= ip::transient]] void never_defined();
  template <class T>
  void generic(T) {}
  bool operator==(const Calls&) const = default;

  int count = 0;

 private:
  void hidden() {}
};
struct MoreCalls : Calls {
  using Calls::add;
  int add(int first, int second, int third) const { return first + second + third; }
};

struct Pool {
  Pool& self() { return *this; }
  [[= ip::transient]] std::vector<std::thread> threads;
};
struct Pools {
  Pool& first() { return pool; }
  Pool pool;
};

struct Circle {
  explicit Circle(double radius, std::vector<int> marks = {})
      : radius_(2 * radius), marks_(std::move(marks)) {
    marks_.push_back(1);
  }
  const double radius_;
  std::vector<int> marks_;
  int moves = 0;
};
struct Percent {
  explicit Percent(double share) : share(static_cast<int>(100 * share)) {}
  int share;
};
struct Ring : Circle {
  using Circle::Circle;
};
struct Key {
  const int id;
  std::string note;
};
struct Wheel {
  Circle rim;
  std::shared_ptr<Wheel> next;
};
struct Loop {
  std::weak_ptr<Loop> self;
  const int id;
};
struct KeyedRoot : Root {
  const int id;
};
inline KeyedRoot keyed(int id) { return {{id + 1}, id}; }
struct Linear {
  Linear(int rows, int columns) : weights(rows * columns) {}
  std::vector<float> weights;
};
struct Counted {
  explicit Counted(std::shared_ptr<int> users) : users(users) { ++*users; }
  std::shared_ptr<int> users;
};

struct Awkward : timespec {
  int fine = 0;
  int* raw = nullptr;
  int& alias = fine;
  std::function<void()> callback;
  std::shared_ptr<Undefined> pimpl;
  timespec handle;
  const int flag : 1 = 0;
  union {
    int whole;
    float real;
  };
};
struct Tidy : [[= ip::transient]] timespec {
  [[= ip::transient]] int* raw = nullptr;
  [[= ip::named("size")]] int size_ = 0;
};
struct[[= ip::transient]] Scratch {};

struct ByMacro {
  int kept = 0, left_out = 0;
};
struct ByCereal {
  template <class Archive>
  void serialize(Archive& archive) {
    archive(kept);
  }
  int sum() const { return kept + left_out; }
  int kept = 0, left_out = 0;
};
struct InheritsCereal : ByCereal {
  int own = 0;
};
struct FreeBase {};
struct ByFreeCereal : FreeBase {
  int kept = 0, left_out = 0;
};
template <class Archive>
void serialize(Archive& /*archive*/, FreeBase& /*value*/) {}
template <class Archive>
void serialize(Archive& archive, ByFreeCereal& value) {
  archive(value.kept);
}
struct ByAdapter {
  int kept = 0, left_out = 0;
};
struct Winners {
  void fill() {
    std::apply([](auto&... one) { ((one.kept = one.left_out = 1), ...); }, all), derived.own = 2;
  }
  auto sums() const {
    return std::apply(
        [&](auto&... one) { return std::tuple(one.kept + one.left_out..., derived.own); }, all);
  }
  std::tuple<ByMacro, ByCereal, ByFreeCereal, ByAdapter> all;
  InheritsCereal derived;
};

struct Env {
  explicit Env(int seed) : seed(seed) {}
  virtual ~Env() = default;
  virtual int step(int action, int repeat = 1) { return action * repeat; }
  virtual int size() const = 0;
  int seed;
};
struct Fixed : Env {
  Fixed() : Env(0) {}
  int size() const final { return 1; }
};
inline int play(Env& env) { return env.step(2) + env.size() + env.seed; }

struct Scale : ip::Layer {
  explicit Scale(ip::Tensor weight) : weight(std::move(weight)) {}
  ip::Tensor forward(const ip::Tensor& /*x*/) override { return weight; }
  ip::Tensor backward(const ip::Tensor& /*x*/, const ip::Tensor& gradient) { return gradient; }
  ip::Tensor weight;
};

namespace maths {
inline double area(double width, double height = 2) { return width * height; }
inline double area(const Circle& circle) { return circle.radius_; }
inline int renamed(int value) { return value; }
}  // namespace maths

}  // namespace app

IRONPICKLE_REFLECT(app::Root);
IRONPICKLE_REFLECT(app);
IRONPICKLE_REFLECT(app);

IRONPICKLE_FIELDS(app::ByMacro, kept);
IRONPICKLE_VIRTUALS(app::Env, step, size);
IRONPICKLE_FUNCTION(app::maths::renamed, "number");
template <>
struct ip::Adapter<app::ByAdapter> {
  static int save(const app::ByAdapter& value) { return value.kept; }
  static app::ByAdapter load(int kept) { return {kept}; }
};

// One type brings its bases and the types of its members.
template <class T>
struct Box {
  T get() const { return content; }
  T content{};
};
struct Part {
  int number = 0;
};
struct Unused {};
struct Whole : Part {
  std::vector<Box<Part>> boxes{{{7}}};
};
IRONPICKLE_REFLECT(Whole);
IRONPICKLE_REFLECT(Box<int>);

IRONPICKLE_PLUGIN("reflected");
#endif
