// A plugin to reload. BUILD is 1 or 2.
#include "troupe.hpp"

#ifndef BUILD
#define BUILD 1
#endif

struct Plain : Player {
  int play() const override { return (100 * BUILD) + state; }
#if BUILD == 2
  void upgrade(ip::StoredFields& /*old*/) {
    if (weight) weight.values<float>()[0] *= 2;
    if (state < 0) throw std::runtime_error("a negative state");
  }
  int added = 7;
#endif
};
#if BUILD == 1
IRONPICKLE_TYPE(Plain, "Plain", base<Player>(), method("play", &Plain::play));
#else
IRONPICKLE_TYPE(Plain, "Plain", base<Player>(), method("play", &Plain::play),
                field("added", &Plain::added), migrate(&Plain::upgrade));
#endif

#if BUILD == 1
struct Retired : Player {
  int play() const override { return 1; }
};
IRONPICKLE_TYPE(Retired, "Retired", base<Player>());
#endif

namespace {
int line(int state) { return (100 * BUILD) + state; }
}  // namespace

struct Calling : Player {
  Calling() = default;
  explicit Calling(bool is_lambda)
      : code(is_lambda ? ip::closure([] { return BUILD; }) : ip::closure<&line>(5)) {}
  int play() const override { return code(); }
  ip::Function<int()> code;
};
IRONPICKLE_TYPE(Calling, "Calling", base<Player>(), init<bool>("is_lambda"),
                field("code", &Calling::code), method("play", &Calling::play));

enum class Mood : std::uint8_t { calm = BUILD, wild = BUILD + 1 };
IRONPICKLE_TYPE(Mood, "Mood", value("calm", Mood::calm), value("wild", Mood::wild));

struct Shift : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override {
    return inner ? (*inner)(x) : ip::Tensor::of<float>({1}, {x.values<float>()[0] + BUILD});
  }
  std::shared_ptr<ip::Layer> inner;
  Stage scene;
};
IRONPICKLE_TYPE(Shift, "Shift", base<ip::Layer>(), field("inner", &Shift::inner),
                field("scene", &Shift::scene));

int edition() { return BUILD; }
IRONPICKLE_FUNCTION(edition);

struct Part {
  virtual ~Part() = default;
  virtual int speak() { return BUILD; }
  int perform() { return speak(); }
#if BUILD == 1
  int rest() const { return 0; }
#endif
};
IRONPICKLE_VIRTUALS(Part, speak);
#if BUILD == 1
IRONPICKLE_TYPE(Part, "Part", method("perform", &Part::perform), method("rest", &Part::rest));
#else
IRONPICKLE_TYPE(Part, "Part", method("perform", &Part::perform));
#endif

struct Dance {
  virtual ~Dance() = default;
#if BUILD == 1
  virtual int turn() { return 0; }
#else
  virtual int turn() = 0;
#endif
};
IRONPICKLE_VIRTUALS(Dance, turn);
IRONPICKLE_TYPE(Dance, "Dance");

IRONPICKLE_PLUGIN("troupe");
