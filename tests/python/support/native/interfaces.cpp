// A plugin with interfaces for Python to implement, and the C++ code that calls them.
#include <ironpickle/ironpickle.hpp>
#include <sstream>
#include <thread>
namespace ip = ironpickle;

struct Frame {
  int time = 0;
  std::vector<double> pixels;
  int undeclared = 0;
};
IRONPICKLE_FIELDS(Frame, time, pixels);

struct Step {
  Step(double reward, bool done) : reward(reward), done(done) {}
  double reward;
  bool done;
};
IRONPICKLE_TYPE(Step, "rl.Step", field("reward", &Step::reward), field("done", &Step::done),
                construct_from("reward", "done"));

struct OutOfBounds : std::out_of_range {
  using std::out_of_range::out_of_range;
};

struct Env {
  virtual ~Env() = default;
  virtual Step step(int action, Frame& frame) = 0;
  virtual void reset() { ++resets; }
  virtual void reset(int new_seed) { seed = new_seed; }
  virtual int size() const noexcept { return 3; }
  virtual const std::string& name() const { return label; }
  virtual Frame& last() { return own; }
  virtual void check(int action) const {
    if (action > size()) throw OutOfBounds("no such action");
  }
  int twice() const { return 2 * size(); }

  int seed = 0;
  int resets = 0;
  std::string label = "env";
  Frame own;
};
IRONPICKLE_VIRTUALS(Env, step, (reset, void()), (reset, void(int)), size, name, last, check);
IRONPICKLE_TYPE(Env, "rl.Env", field("seed", &Env::seed), field("resets", &Env::resets),
                method("twice", &Env::twice), method("step", &Env::step, "action", "frame"));

/// Its destructor is protected, and one of its virtuals is private.
class Observer {
 public:
  int notify(int event) { return weigh(event) + bonus(); }
  virtual void fill(std::vector<int>& values, std::string& text, std::span<double> view) {
    values.push_back(1);
    text += 'c';
    view[0] = 1;
  }
  virtual const char* describe(std::string_view word, const Frame* frame, std::ostream& log) {
    log << word << (frame != nullptr ? frame->time : -1);
    return "native";
  }

 protected:
  ~Observer() = default;
  virtual int bonus() const { return 100; }

 private:
  IRONPICKLE_FRIEND;
  virtual int weigh(int event) { return event; }
};
IRONPICKLE_VIRTUALS(Observer, fill, describe, bonus, weigh);
IRONPICKLE_TYPE(Observer, "rl.Observer");

struct Walk : Observer, Env {
  Walk() = default;
  Walk(int length, std::string word) : length(length) { label = std::move(word); }
  Step step(int action, Frame& frame) noexcept override {
    frame.time += action;
    return {1, frame.time >= length};
  }
  int size() const noexcept override { return length; }
  static int longest(int limit) { return 2 * limit; }
  double scaled(double by, const std::vector<int>& extra) const {
    return (by * length) + static_cast<double>(extra.size());
  }

  int length = 5;
};
IRONPICKLE_TYPE(Walk, "rl.Walk", base<Observer>(), base<Env>(), field("length", &Walk::length),
                init<int, std::string>("length", arg("word", "walk")),
                method("longest", &Walk::longest, arg("limit", 4)),
                method("scaled", &Walk::scaled, arg("by", 0.5),
                       arg("extra", [] { return std::vector{1, 2}; })));

/// It keeps a reference to what it was made with.
struct Watcher {
  explicit Watcher(Frame& frame) : frame(&frame) {}
  int time() const { return frame->time; }
  Frame* frame;
};
IRONPICKLE_TYPE(Watcher, "rl.Watcher", init<Frame&>("frame"), method("time", &Watcher::time));

/// It stores what it is passed, and its thread calls an override until it is destroyed.
struct Pacer {
  explicit Pacer(const Frame& frame) : frame(&frame) {}
  void follow(Env* next) { env = next; }
  int total() const { return frame->time + env->size(); }
  void start() {
    thread = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) env->size();
    });
  }

  const Frame* frame;
  Env* env = nullptr;
  std::jthread thread;
};
IRONPICKLE_TYPE(Pacer, "rl.Pacer", init<const Frame&>(), method("follow", &Pacer::follow),
                method("total", &Pacer::total), method("start", &Pacer::start));

class Cost {
 public:
  virtual ~Cost() = default;
  virtual double operator()(double x) const = 0;
  virtual Cost* clone() const { return nullptr; }
  virtual const std::vector<std::unique_ptr<Frame>>& frames() const { return owned; }

  double scale = 1;
  std::vector<std::unique_ptr<Frame>> owned;

 protected:
  explicit Cost(double scale) : scale(scale) { owned.push_back(std::make_unique<Frame>()); }
};
IRONPICKLE_VIRTUALS(Cost, operator(), clone, frames);
IRONPICKLE_TYPE(Cost, "rl.Cost", init<double>("scale"), field("scale", &Cost::scale));

struct Runner {
  /// The sum of the rewards, and the frame as it is at the end.
  std::tuple<double, int, std::vector<double>, int> run(int steps) const {
    Frame frame{.pixels = {}, .undeclared = 7};
    double total = 0;
    env->reset();
    for (int i = 0; i != steps; ++i) total += env->step(1, frame).reward;
    return {total, frame.time, frame.pixels, frame.undeclared};
  }
  double run_on_threads(int count) const {
    std::vector<double> rewards(static_cast<std::size_t>(count));
    std::vector<std::jthread> threads;
    threads.reserve(rewards.size());
    for (double& reward : rewards) {
      threads.emplace_back([&] {
        Frame frame;
        for (int i = 0; i != 50; ++i) reward += env->step(1, frame).reward * env->size();
      });
    }
    threads.clear();
    double total = 0;
    for (const double reward : rewards) total += reward;
    return total;
  }
  std::string attempt(int action) const try {
    env->check(action);
    return "passed";
  } catch (const OutOfBounds& error) {
    return std::string("OutOfBounds: ") + error.what();
  } catch (const std::exception& error) {
    return error.what();
  }

  std::shared_ptr<Env> env;
};
IRONPICKLE_TYPE(Runner, "rl.Runner", field("env", &Runner::env),
                method("run", &Runner::run, "steps"),
                method("run_on_threads", &Runner::run_on_threads),
                method("attempt", &Runner::attempt));

namespace rl {

void check(const Env& env, int action) { env.check(action); }
void reseed(Env* env, int seed) {
  if (env != nullptr) env->reset(seed);
}
int touch_last(Env& env) { return ++env.last().time; }
std::string names(const Env& env) {
  const std::string& first = env.name();
  return env.name() + first;
}
int notify(Observer& observer) { return observer.notify(5); }
auto fill(Observer& observer) {
  std::tuple<std::vector<int>, std::string, std::vector<double>> filled{{0}, "a", {0, 0}};
  observer.fill(std::get<0>(filled), std::get<1>(filled), std::get<2>(filled));
  return filled;
}
std::string describe(Observer& observer, const Frame* frame) {
  std::ostringstream log;
  const std::string result = observer.describe("at", frame, log);
  return result + ":" + log.str();
}

double evaluate(const Cost& cost, const char* note) {
  delete cost.clone();
  return (cost.scale * cost(2)) + (note == nullptr ? 0 : 100);
}
void halve(ip::Tensor& values, bool anew) {
  if (anew) values = values.clone();
  for (double& value : values.values<double>()) value /= 2;
}

void repeat(std::vector<int>& first, std::vector<int>& second) {
  first.push_back(1);
  second.push_back(2);
}
void add_keys(std::set<std::variant<int, double>>& set, std::multiset<int>& bag,
              std::map<int, int>& map, std::multimap<int, int>& pairs) {
  set.emplace(1);
  bag.emplace(1);
  map.emplace(1, 2);
  pairs.emplace(1, 2);
}

double discount(double reward, int steps = 1) { return reward / (1 << steps); }
std::string kind(int /*value*/) { return "int"; }
std::string kind(double /*value*/, const std::string& suffix) { return "double" + suffix; }

}  // namespace rl

IRONPICKLE_FUNCTION(rl::check);
IRONPICKLE_FUNCTION(rl::reseed);
IRONPICKLE_FUNCTION(rl::touch_last);
IRONPICKLE_FUNCTION(rl::names);
IRONPICKLE_FUNCTION(rl::evaluate, "cost", arg("note", nullptr));
IRONPICKLE_FUNCTION(rl::halve);
IRONPICKLE_FUNCTION(rl::repeat);
IRONPICKLE_FUNCTION(rl::add_keys, "set", "bag", "map", "pairs");
IRONPICKLE_FUNCTION(rl::notify);
IRONPICKLE_FUNCTION(rl::fill);
IRONPICKLE_FUNCTION(rl::describe, "observer", arg("frame", nullptr));
IRONPICKLE_FUNCTION(rl::discount, "reward", "steps");
IRONPICKLE_FUNCTION(rl::kind, overload<int>("value"),
                    overload<double, const std::string&>("value", arg("suffix", "")));
IRONPICKLE_PLUGIN("rl");
