// Times one C++ workload beside cereal's binary archive, and prints one line of JSON.
//
//   native_benchmark records|graph|message COUNT
#include <malloc.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <sstream>

#include "workloads.hpp"

namespace {

namespace ip = ironpickle;
using Clock = std::chrono::steady_clock;

/// Lets cereal read a message in place, as ironpickle does.
struct InputBuffer : std::streambuf {
  explicit InputBuffer(std::string& bytes) {
    setg(bytes.data(), bytes.data(), bytes.data() + bytes.size());
  }
};

template <class T>
std::string cereal_dumps(const T& value) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive{stream}(value);
  return std::move(stream).str();
}

template <class T>
T cereal_loads(std::string& bytes) {
  InputBuffer buffer(bytes);
  std::istream stream(&buffer);
  T value;
  cereal::BinaryInputArchive{stream}(value);
  return value;
}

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

  double median() {
    std::sort(samples_.begin(), samples_.end());
    return samples_[samples_.size() / 2];
  }

 private:
  std::vector<double> samples_;
};

std::size_t status_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::size_t kilobytes = 0;
  for (std::string word; status >> word && word != field;) {
  }
  status >> kilobytes;
  return kilobytes * 1024;
}

/// Empties the processor's caches and malloc's, which a small workload fits in and a large one does
/// not.
void chill() {
  static std::vector<char> ballast(std::size_t{128} << 20U);
  malloc_trim(0);
  for (char& byte : ballast) ++byte;
}

/// How far the resident memory rises during one save and one load.
template <class T>
std::size_t peak_memory(const T& value) {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";
  const std::size_t before = status_bytes("VmRSS:");
  const T loaded = ip::loads<T>(ip::dumps(value));
  return status_bytes("VmHWM:") - before;
}

template <class T>
void compare(const T& value, std::size_t calls) {
  const std::size_t memory = peak_memory(value);
  const auto check = [expected = bench::fingerprint(value)](const T& loaded) {
    if (bench::fingerprint(loaded) != expected)
      throw std::runtime_error("a load gave a wrong value");
  };
  Timer cold_save;
  Timer cold_load;
  Timer save;
  Timer load;
  Timer peer_save;
  Timer peer_load;
  for (int round = 0; round != 21; ++round) {
    {
      const ip::Bytes bytes = save.run(calls, [&] { return ip::dumps(value); });
      check(load.run(calls, [&] { return ip::loads<T>(bytes); }));
    }
    std::string bytes = peer_save.run(calls, [&] { return cereal_dumps(value); });
    check(peer_load.run(calls, [&] { return cereal_loads<T>(bytes); }));
  }
  for (int round = 0; round != 11; ++round) {
    chill();
    const ip::Bytes bytes = cold_save.run(1, [&] { return ip::dumps(value); });
    chill();
    check(cold_load.run(1, [&] { return ip::loads<T>(bytes); }));
  }
  std::cout << R"({"save": )" << save.median() << R"(, "load": )" << load.median()
            << R"(, "peer_save": )" << peer_save.median() << R"(, "peer_load": )"
            << peer_load.median() << R"(, "cold_save": )" << cold_save.median()
            << R"(, "cold_load": )" << cold_load.median() << R"(, "memory": )" << memory << "}\n";
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::size_t count = std::stoul(words.at(1));
  if (words[0] == "records") {
    compare(bench::make_records(count), 1);
  } else if (words[0] == "graph") {
    compare(bench::make_graph(count), 1);
  } else {
    compare(bench::make_request(), count);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\nusage: native_benchmark records|graph|message COUNT\n";
  return 1;
}
