// The plugin "derived", which links the plugin "base".
#include "adder.hpp"

struct Doubler : Adder {
  int read() const override { return 2 * Adder::read(); }
};

struct Secret : Meter {
  int read() const override { return 0; }
};

struct Factory {
  void make_secret() { made = std::make_shared<Secret>(); }
  std::shared_ptr<Meter> made;
};

IRONPICKLE_TYPE(Doubler, "derived.Doubler", base<Adder>());
IRONPICKLE_TYPE(Factory, "derived.Factory", field("made", &Factory::made),
                method("make_secret", &Factory::make_secret));
IRONPICKLE_PLUGIN("derived");
