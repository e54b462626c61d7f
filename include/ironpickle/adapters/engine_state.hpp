// The state of a standard random engine or distribution, as the text of its stream operators.
//
// The standard library reads that text without a check, and then uses some of its numbers as
// indices. So a state is refused unless the engine could have reached it.
#pragma once

#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "ironpickle/reflect/error.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class Engine>
std::string state_of_engine(const Engine& engine) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << engine;
  return text.str();
}

template <class Engine>
bool is_within_bounds(const Engine& engine) {
  static_assert(sizeof(typename Engine::result_type) <= 8,
                "ironpickle: an engine of over 64 bits needs an Adapter of your own");
  std::istringstream text(state_of_engine(engine));
  text.imbue(std::locale::classic());
  std::vector<unsigned long long> numbers;
  for (unsigned long long number = 0; text >> number;) numbers.push_back(number);
  const auto are_outputs = [&](std::size_t first, std::size_t count) {
    for (std::size_t i = first; i != first + count; ++i) {
      if (numbers[i] < Engine::min() || numbers[i] > Engine::max()) return false;
    }
    return true;
  };
  if constexpr (requires { Engine::table_size; }) {
    constexpr std::size_t own = Engine::table_size + 1;
    return is_within_bounds(engine.base()) && are_outputs(numbers.size() - own, own);
  } else if constexpr (requires { engine.base(); }) {
    return is_within_bounds(engine.base());
  } else if constexpr (requires { Engine::long_lag; }) {
    // The words, the carry, and in libstdc++ the position.
    return are_outputs(0, Engine::long_lag) && numbers[Engine::long_lag] <= 1 &&
           numbers.back() < Engine::long_lag;
  } else if constexpr (requires { Engine::state_size; }) {
    return are_outputs(0, Engine::state_size);
  } else if constexpr (requires { Engine::word_count; }) {
    return are_outputs(0, numbers.size()) && numbers.back() < Engine::word_count;
  } else {
    return are_outputs(0, 1);
  }
}

/// Empty unless the result has just that state.
template <class T>
std::optional<T> read_state(const std::string& state) {
  std::istringstream text(state);
  text.imbue(std::locale::classic());
  T value;
  text >> value;
  if (text.fail() || state_of_engine(value) != state) return std::nullopt;
  return value;
}

template <class Engine>
Engine engine_from(const std::string& state) {
  const std::optional<Engine> engine = read_state<Engine>(state);
  if (!engine || !is_within_bounds(*engine))
    throw Error("it is not a state of this kind of random engine, in this standard library");
  return *engine;
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
