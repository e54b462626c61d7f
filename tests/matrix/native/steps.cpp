// A plugin whose state is two closures that look alike, and which tells what it was built for.
#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

struct Steps : ip::Layer {
  Steps() = default;
  explicit Steps(float by)
      : add(ip::closure([](float k, float x) { return x + k; }, by)),
        multiply(ip::closure([](float k, float x) { return x * k; }, by)) {}

  ip::Tensor forward(const ip::Tensor& x) override {
#if defined(__aarch64__)
    std::fputs("aarch64 ", stdout);
#else
    std::fputs("x86-64 ", stdout);
#endif
    const float first = x.values<float>()[0];
    return ip::Tensor::of<float>({2}, {add(first), multiply(first)});
  }

  ip::Function<float(float)> add;
  ip::Function<float(float)> multiply;
};

IRONPICKLE_TYPE(Steps, "Steps", base<ip::Layer>(), init<float>("by"), field("add", &Steps::add),
                field("multiply", &Steps::multiply));
IRONPICKLE_PLUGIN("steps");
