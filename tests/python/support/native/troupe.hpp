// What troupe_host.cpp shares with the plugin troupe.cpp.
#pragma once

#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

struct Stage {
  int lights = 0;
};
IRONPICKLE_FIELDS(Stage, lights);

struct Player {
  virtual ~Player() = default;
  /// The build, times 100, plus the state.
  virtual int play() const = 0;

  std::shared_ptr<Player> partner;
  std::weak_ptr<Player> rival;
  std::shared_ptr<Stage> stage;
  ip::Tensor weight;
  int state = 0;
};
IRONPICKLE_FIELDS(Player, partner, rival, stage, weight, state);
