// A simulator of a cart on a track. It has an interface of its own, and its state is in Eigen.
#include <ironpickle/eigen.hpp>
#include <random>

struct Step {
  double reward = 0;
  bool done = false;
};
IRONPICKLE_FIELDS(Step, reward, done);

/// The physics is here, and a subclass supplies the task.
struct Env {
  virtual ~Env() = default;

  /// Draws a new start.
  virtual void reset(std::uint32_t seed) {
    std::mt19937 random(seed);
    state << (static_cast<double>(random()) / std::mt19937::max()) - 0.5, 0;
  }
  /// May change the force before it acts.
  virtual void disturb(Eigen::Vector2d& /*force*/) {}
  virtual Step judge(const Eigen::Vector2d& after, int time) = 0;

  Eigen::Vector2d state = Eigen::Vector2d::Zero();
  Eigen::Matrix2d dynamics{{1, 0.1}, {0, 0.95}};
};
IRONPICKLE_VIRTUALS(Env, reset, disturb, judge);
IRONPICKLE_TYPE(Env, "simulator.Env", field("state", &Env::state),
                field("dynamics", &Env::dynamics));

/// One episode under a linear policy. Returns the sum of the rewards.
double roll_out(Env& env, const Eigen::Vector2d& gains, std::uint32_t seed, int most_steps) {
  env.reset(seed);
  double total = 0;
  for (int time = 0; time != most_steps; ++time) {
    Eigen::Vector2d force(0, -gains.dot(env.state));
    env.disturb(force);
    env.state = (env.dynamics * env.state) + force;
    const Step step = env.judge(env.state, time);
    total += step.reward;
    if (step.done) break;
  }
  return total;
}
IRONPICKLE_FUNCTION(roll_out, "env", "gains", "seed", arg("most_steps", 200));
IRONPICKLE_PLUGIN("simulator");
