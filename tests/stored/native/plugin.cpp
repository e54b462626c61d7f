// The plugin of cases/compiled.py. It is built against each release's headers.
#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

namespace stored {

struct Scale : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override {
    ip::Tensor y = x.clone();
    for (float& value : y.values<float>()) value = finish(value * weight.values<float>()[0]);
    return next ? (*next)(y) : y;
  }

  void shift_by(float amount) {
    finish = ip::closure([](float by, float x) { return x + by; }, amount);
  }

  ip::Tensor weight;
  ip::Function<float(float)> finish;
  std::shared_ptr<ip::Layer> next;
};

/// It has no default constructor.
struct Sized {
  explicit Sized(int size) : size(size) {}
  const int size;
};

}  // namespace stored

IRONPICKLE_TYPE(stored::Scale, "stored.Scale", base<ip::Layer>(),
                field("weight", &stored::Scale::weight), field("finish", &stored::Scale::finish),
                field("next", &stored::Scale::next), method("shift_by", &stored::Scale::shift_by));
IRONPICKLE_TYPE(stored::Sized, "stored.Sized", field("size", &stored::Sized::size),
                construct_from("size"));
IRONPICKLE_PLUGIN("stored");
