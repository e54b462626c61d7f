// Times one C++ workload beside its peers, and prints one line of JSON.
//
//   native_benchmark records|graph|cereal-graph|points|versioned-points|message COUNT
#include <malloc.h>

#include <chrono>
#include <fstream>
#include <iostream>

#include "peers.hpp"

namespace {

using Clock = std::chrono::steady_clock;

class Timer {
 public:
  /// Freeing the last result is not timed, so a large one never is.
  template <class Work>
  auto run(std::size_t calls, Work work) {
    const Clock::time_point start = Clock::now();
    for (std::size_t i = 1; i < calls; ++i) work();
    auto result = work();
    samples_.push_back(std::chrono::duration<double>(Clock::now() - start).count() /
                       static_cast<double>(calls));
    return result;
  }

  std::string as_json() const {
    std::ostringstream text;
    for (const double& sample : samples_)
      text << (&sample == samples_.data() ? '[' : ',') << sample;
    return text.str() + ']';
  }

 private:
  std::vector<double> samples_;
};

/// Empties the processor's caches and malloc's, which a small workload fits in and a large one does
/// not.
void chill() {
  static std::vector<char> ballast(std::size_t{128} << 20U);
  malloc_trim(0);
  for (char& byte : ballast) ++byte;
}

std::size_t status_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::size_t kilobytes = 0;
  for (std::string word; status >> word && word != field;) {
  }
  status >> kilobytes;
  return kilobytes * 1024;
}

/// How far the resident memory rises during one save and one load.
template <class Contender, class T>
std::size_t peak_memory(const T& value) {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";
  const std::size_t before = status_bytes("VmRSS:");
  auto bytes = Contender::save(value);
  const T loaded = Contender::load(bytes);
  return status_bytes("VmHWM:") - before;
}

template <class T>
class Race {
 public:
  Race(T value, std::size_t calls) : value_(std::move(value)), calls_(calls) {}

  const T& value() const { return value_; }

  template <class Contender>
  void turn(const std::string& name, Contender&& contender, void (*prepare)() = [] {}) {
    auto& [save, load] = timers_[name];
    {
      // Nobody pays for the state in which the contender before has left the heap.
      auto bytes = contender.save(value_);
      contender.load(bytes);
    }
    prepare();
    auto bytes = save.run(calls_, [&] { return contender.save(value_); });
    prepare();
    if (bench::fingerprint(load.run(calls_, [&] { return contender.load(bytes); })) != expected_)
      throw std::runtime_error(name + " gave a wrong value");
  }

  void print() {
    char separator = '{';
    for (auto& [name, timers] : timers_) {
      std::cout << std::exchange(separator, ',') << '"' << name << R"(": {"save": )"
                << timers.first.as_json() << R"(, "load": )" << timers.second.as_json();
      if (peaks_.contains(name)) std::cout << R"(, "peak": [)" << peaks_[name] << ']';
      std::cout << '}';
    }
    std::cout << "}\n";
  }

 private:
  T value_;
  std::size_t calls_;
  double expected_ = bench::fingerprint(value_);
  std::map<std::string, std::size_t> peaks_{{"ironpickle", peak_memory<bench::Ours<T>>(value_)},
                                            {"cereal", peak_memory<bench::Cereal<T>>(value_)}};
  std::map<std::string, std::pair<Timer, Timer>> timers_;
};

template <class T>
void race_large(T value, bool all_peers) {
  Race<T> race(std::move(value), 1);
  for (int round = 0; round != 15; ++round) {
    race.turn("ironpickle", bench::Ours<T>());
    race.turn("cereal", bench::Cereal<T>());
    if (!all_peers) continue;
    constexpr bool are_records = std::is_same_v<T, std::vector<bench::Record>>;
    if constexpr (are_records || std::is_same_v<T, bench::Link>)
      race.turn("Boost", bench::Boost<T>());
    if constexpr (are_records) {
      race.turn("msgpack", bench::Msgpack<T>());
      race.turn("a codec by hand", bench::ByHand());
    }
  }
  for (int round = 0; round != 7; ++round) race.turn("cold", bench::Ours<T>(), chill);
  race.print();
}

void race_message(std::size_t calls) {
  Race race(bench::make_request(), calls);
  bench::Connected connected(race.value());
  for (int round = 0; round != 21; ++round) {
    race.turn("ironpickle", bench::Ours<bench::Link>());
    race.turn("Encoder", connected);
    race.turn("cereal", bench::Cereal<bench::Link>());
  }
  race.print();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::size_t count = std::stoul(words.at(1));
  if (words[0] == "records") {
    race_large(bench::make_records(count), count <= 100'000);
  } else if (words[0] == "graph") {
    race_large(bench::make_graph(count), count <= 100'000);
  } else if (words[0] == "cereal-graph") {
    race_large(bench::make_graph<bench::undeclared::Node, bench::undeclared::Op>(count), false);
  } else if (words[0] == "points") {
    race_large(bench::make_points<bench::undeclared::Point>(count), false);
  } else if (words[0] == "versioned-points") {
    race_large(bench::make_points<bench::undeclared::VersionedPoint>(count), false);
  } else {
    race_message(count);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\nusage: native_benchmark WORKLOAD COUNT\n";
  return 1;
}
