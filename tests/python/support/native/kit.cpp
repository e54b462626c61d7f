// The plugin of most Python tests. Its first three classes mirror examples/shapes.
#include <future>
#include <ironpickle/ironpickle.hpp>
#include <thread>

namespace ip = ironpickle;

namespace kit {

struct Group;
using LayerPointer = std::shared_ptr<ip::Layer>;

ip::Tensor scalar(double value) { return ip::Tensor::of<double>({}, {value}); }
double run(ip::Layer& layer) { return layer(scalar(1)).values<double>()[0]; }

struct Shape : ip::Layer {
  std::weak_ptr<Group> parent;
};

struct Square : Shape {
  Square() = default;
  explicit Square(double side) : side(side) {}
  ip::Tensor forward(const ip::Tensor& x) override {
    return scalar(side * side * x.values<double>()[0]);
  }
  void reset() { side = 1; }

  double side = 1;
  ip::Tensor weight;
};

struct Group {
  double total() const {
    double sum = 0;
    for (const auto& member : members) sum += run(*member);
    return sum;
  }

  std::vector<std::shared_ptr<Shape>> members;
};

struct Final final : Shape {
  ip::Tensor forward(const ip::Tensor& x) override { return x; }
};

struct Sized : ip::Layer {
  explicit Sized(int size) : size(size) {}
  ip::Tensor forward(const ip::Tensor& /*x*/) override { return scalar(cached); }
  const int size;
  double cached = 0;
};

struct Point {
  int x = 0;
  double y = 0;
  void shift(int by) { x += by; }
  double sum() const { return x + y; }
  Point& forward() { return *this; }
};

struct Segment {
  Point from;
  Point to;
};

struct Marker {
  void aim(const std::shared_ptr<Segment>& segment) { at = {segment, &segment->to}; }
  std::shared_ptr<Point> at;
};

struct Legacy {
  int value = 0;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(value);
  }
};

enum class Colour : std::int8_t { red = -1, green = 5 };

struct Values {
  bool flag = false;
  char letter = 'a';
  std::int8_t small = 0;
  std::uint64_t large = 0;
  float single = 0;
  long double extended = 0;
  std::complex<double> complex;
  Colour colour = Colour::red;
  std::string text;
  std::u16string wide;
  std::filesystem::path path;
  std::chrono::milliseconds timeout{};
  std::chrono::system_clock::time_point moment;
  std::chrono::sys_seconds date;
  std::vector<int> list;
  std::array<float, 2> array{};
  std::set<std::vector<int>> set;
  std::map<std::string, std::vector<int>> map;
  std::multimap<int, int> multimap;
  std::optional<int> optional;
  std::variant<std::monostate, float, double, int, bool, std::string> variant;
  std::tuple<int, std::string> tuple;
  Segment segment;
  std::vector<Point> points;
  std::unique_ptr<Shape> owned;
  std::shared_ptr<std::vector<int>> shared;
  std::shared_ptr<std::vector<int>> also_shared;
  ip::Function<double(double)> function;
  ip::Type type;
  Legacy legacy;

  void share() { also_shared = shared; }
  bool is_shared() const { return also_shared == shared; }
  void scale_by(double k) {
    function = ip::closure([](double by, double x) { return by * x; }, k);
  }
  double apply(double x) const { return function(x); }
  void disown() { owned.reset(); }
  void set_legacy(int value) { legacy.value = value; }
  int get_legacy() const { return legacy.value; }
};

/// What a C++ host does with layers.
struct Host {
  double on_threads(const LayerPointer& layer, int count) const {
    std::vector<std::future<double>> results;
    results.reserve(static_cast<std::size_t>(count));
    for (int i = 0; i != count; ++i)
      results.push_back(std::async(std::launch::async, [=] { return run(*layer); }));
    double sum = 0;
    for (auto& result : results) sum += result.get();
    return sum;
  }

  /// The process waits at its end for the thread, which only an error stops.
  void run_for_ever(const LayerPointer& layer) const {
    static const std::jthread thread([=] {
      try {
        while (run(*layer) >= 0) {
        }
      } catch (const ip::Error& error) {
        std::fputs(error.what(), stderr);
      }
    });
  }

  LayerPointer create(const std::string& name, double argument) const {
    return ip::create<ip::Layer>(name, argument);
  }
  std::size_t dumps(const LayerPointer& layer) const { return ip::dumps(layer).size(); }
  void keep(LayerPointer layer) const { kept() = std::move(layer); }
  double run_kept() const { return run(*kept()); }
  void move(Point& point) const { point.shift(1); }
  void append(std::vector<int>& list) const { list.push_back(1); }

  static LayerPointer& kept() {
    static LayerPointer layer;
    return layer;
  }
};

}  // namespace kit

using kit::Host;
using kit::Point;
using kit::Segment;
using kit::Values;

IRONPICKLE_TYPE(kit::Shape, "kit.Shape", base<ip::Layer>(), field("parent", &kit::Shape::parent));
IRONPICKLE_TYPE(kit::Square, "kit.Square", base<kit::Shape>(), init<double>("side"),
                field("side", &kit::Square::side), field("weight", &kit::Square::weight),
                method("reset", &kit::Square::reset));
IRONPICKLE_TYPE(kit::Group, "kit.Group", field("members", &kit::Group::members),
                method("total", &kit::Group::total));
IRONPICKLE_TYPE(kit::Final, "kit.Final", base<kit::Shape>());
IRONPICKLE_TYPE(kit::Sized, "kit.Sized", base<ip::Layer>(), field("size", &kit::Sized::size),
                construct_from("size"),
                after_load([](kit::Sized& sized) { sized.cached = 10.0 * sized.size; }));
IRONPICKLE_TYPE(Point, "kit.Point", field("x", &Point::x), field("y", &Point::y),
                method("shift", &Point::shift, "by"), method("sum", &Point::sum),
                method("forward", &Point::forward));
IRONPICKLE_TYPE(Segment, "kit.Segment", field("start", &Segment::from), field("end", &Segment::to));
IRONPICKLE_TYPE(kit::Marker, "kit.Marker", field("at", &kit::Marker::at),
                method("aim", &kit::Marker::aim));
IRONPICKLE_TYPE(kit::Colour, "kit.Colour", value("red", kit::Colour::red),
                value("green", kit::Colour::green));
IRONPICKLE_TYPE(Values, "kit.Values",
                IRONPICKLE_DETAIL_SCAN(IRONPICKLE_DETAIL_FIELDS(
                    Values, flag, letter, small, large, single, extended, complex, colour, text,
                    wide, path, timeout, moment, date, list, array, set, map, multimap, optional,
                    variant, tuple, segment, points, owned, shared, also_shared, function, type,
                    legacy)),
                method("share", &Values::share), method("is_shared", &Values::is_shared),
                method("scale_by", &Values::scale_by), method("apply", &Values::apply),
                method("disown", &Values::disown), method("set_legacy", &Values::set_legacy),
                method("get_legacy", &Values::get_legacy));
IRONPICKLE_TYPE(Host, "kit.Host", method("on_threads", &Host::on_threads),
                method("run_for_ever", &Host::run_for_ever), method("create", &Host::create),
                method("dumps", &Host::dumps), method("keep", &Host::keep),
                method("run_kept", &Host::run_kept), method("move", &Host::move),
                method("append", &Host::append));
IRONPICKLE_PLUGIN("kit");
