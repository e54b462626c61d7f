// A binding that exposes only an interface, and factories. With -DPLUGIN, a plugin for it.
#include "envs.hpp"

/// It comes first, so that an Env is not at the start of its object.
struct Logger {
  virtual ~Logger() = default;
};

#ifdef PLUGIN

struct Maze : Logger, Env {
  explicit Maze(int walls = 1) : walls(walls) {}
  int reset() override { return seed + walls; }
  int walls;
};
IRONPICKLE_TYPE(Maze, "mazes.Maze", base<Env>(), transient<Logger>(), init<int>("walls"),
                field("walls", &Maze::walls));

struct Labyrinth : Maze {
  int reset() override { return -Maze::reset(); }
  std::shared_ptr<Env> next;
};
IRONPICKLE_TYPE(Labyrinth, "mazes.Labyrinth", base<Maze>(), field("next", &Labyrinth::next));
IRONPICKLE_PLUGIN("mazes");

#else

#include <ironpickle/pybind11.hpp>

namespace py = pybind11;

struct Walk : Logger, Env {
  int reset() override { return seed + ++resets; }
  int resets = 100;
};
IRONPICKLE_TYPE(Walk, "envs.Walk", base<Env>(), transient<Logger>(),
                field("resets", &Walk::resets));

struct Fixed : Env {
  explicit Fixed(int value) : value(value) {}
  int reset() override { return value; }
  int value;
};
IRONPICKLE_TYPE(Fixed, "envs.Fixed", base<Env>(), construct_from("value"),
                field("value", &Fixed::value));

struct Runner {
  std::shared_ptr<Env> env;
};
IRONPICKLE_TYPE(Runner, "envs.Runner", field("env", &Runner::env));

PYBIND11_MODULE(envs, module) {
  py::class_<Env, std::shared_ptr<Env>>(module, "Env")
      .def(ip::pickling())
      .def("reset", &Env::reset)
      .def_readwrite("seed", &Env::seed);
  py::class_<Runner, std::shared_ptr<Runner>>(module, "Runner")
      .def(ip::pickling())
      .def(py::init<std::shared_ptr<Env>>())
      .def_readwrite("env", &Runner::env);
  module.def("walk", []() -> std::shared_ptr<Env> { return std::make_shared<Walk>(); });
  module.def("fixed", []() -> std::shared_ptr<Env> { return std::make_shared<Fixed>(7); });
  module.def("play", [](Env& env) { return env.reset(); });
  module.def("advance", [](Env& env) { return env.step(1); });
}

#endif
