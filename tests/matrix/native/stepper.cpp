// A host for steps.cpp. Given its two builds, it writes a message. Given none, it runs one.
#include <iostream>
#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

int main(int count, char** arguments) try {
  if (count == 3) {
    const ip::Plugin steps = ip::load_plugin(arguments[1], {.builds = {arguments[2]}});
    ip::dump(steps.create<ip::Layer>("Steps", 3), std::cout);
    return 0;
  }
  const auto steps = ip::load<std::shared_ptr<ip::Layer>>(std::cin, {.trust = ip::Trust::all()});
  const ip::Tensor results = (*steps)(ip::Tensor::of<float>({1}, {10}));
  for (const float result : results.values<float>()) std::cout << result << ' ';
  return 0;
} catch (const ip::Error& error) {
  std::cerr << error.what();
  return 1;
}
