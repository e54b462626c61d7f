// The part that makes a witness a plugin. It is compiled once, and linked in many ways.
#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

struct Witness : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override { return x; }
  /// It loads only where the library is recognised as the sender's build.
  ip::Function<int()> closure = ip::closure([] { return 1; });
};

IRONPICKLE_TYPE(Witness, "Witness", base<ip::Layer>(), field("closure", &Witness::closure));
IRONPICKLE_PLUGIN("witness");
