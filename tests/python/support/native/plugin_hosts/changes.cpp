// Interfaces as a plugin was built for them and, with -DCHANGED, as they are now. Each namespace
// makes one kind of change.
//
// The plugin's names begin with "old-", and the others with "new-". A test gives the plugin one
// interface in common with its host by rewriting those bytes, so two builds serve every case.
#include <fstream>
#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

#ifdef CHANGED
#define THEN(...)
#define NOW(...) __VA_ARGS__
#define NAME(type) "new-" #type
#else
#define THEN(...) __VA_ARGS__
#define NOW(...)
#define NAME(type) "old-" #type
#endif

#define ENV(...)              \
  struct Env {                \
    virtual ~Env() = default; \
    __VA_ARGS__               \
  }
#define DECLARE(type, ...) IRONPICKLE_TYPE(type, NAME(type), __VA_ARGS__)
#define FIELD(type, name) field(#name, &type::name)
#ifdef IRONPICKLE_VIRTUALS
#define VIRTUALS(...) IRONPICKLE_VIRTUALS(__VA_ARGS__)
#else
#define VIRTUALS(...) static_assert(true)
#endif
#define INTERFACE(space, ...)        \
  VIRTUALS(space::Env, __VA_ARGS__); \
  DECLARE(space::Env, sealed())

// clang-format off
namespace before { ENV(NOW(virtual void open() {}) virtual int step() = 0;); }
INTERFACE(before, step NOW(, open));

namespace after { ENV(virtual int step() = 0; NOW(virtual void close() {})); }
INTERFACE(after, step NOW(, close));

namespace unnamed { ENV(virtual int step() = 0; NOW(virtual void close() {})); }
DECLARE(unnamed::Env);

namespace removed { ENV(THEN(virtual void open() {}) virtual int step() = 0;); }
INTERFACE(removed, step THEN(, open));

namespace reordered { ENV(THEN(virtual void open() {}) virtual int step() = 0; NOW(virtual void open() {})); }
INTERFACE(reordered, open, step);

namespace replaced { ENV(virtual int step() = 0; virtual void THEN(open) NOW(close)() {}); }
INTERFACE(replaced, step, THEN(open) NOW(close));

namespace retyped { ENV(virtual int step() = 0; virtual void seed(THEN(int) NOW(double)) {}); }
DECLARE(retyped::Env, method("seed", &retyped::Env::seed));

namespace inherited {
struct Root { virtual ~Root() = default; int seed = 0; NOW(int steps = 0;) };
struct Env : Root { virtual int step() = 0; };
}
DECLARE(inherited::Root, FIELD(inherited::Root, seed) NOW(, FIELD(inherited::Root, steps)));
DECLARE(inherited::Env, base<inherited::Root>());

namespace argument {
struct Frame { long time; int width; NOW(int height;) };
ENV(virtual int step() = 0; virtual void draw(Frame&) {});
}
INTERFACE(argument, draw);
DECLARE(argument::Frame, FIELD(argument::Frame, time), FIELD(argument::Frame, width) NOW(, FIELD(argument::Frame, height)));

namespace nested {
struct Cell { THEN(int x; int y;) NOW(int y; int x;) };
struct Grid { std::vector<std::shared_ptr<Cell>> cells; };
ENV(virtual int step() = 0; virtual Grid look() { return {}; });
}
DECLARE(nested::Cell, FIELD(nested::Cell, x), FIELD(nested::Cell, y));
DECLARE(nested::Grid, FIELD(nested::Grid, cells));
INTERFACE(nested, look);

namespace undeclared {
struct Step { double reward; bool done; NOW(bool truncated;) };
ENV(virtual int step() = 0; virtual void record(const std::map<int, Step*>&) {});
}
INTERFACE(undeclared, record);

namespace passed {
struct Handle { int number; NOW(~Handle() {}) };
ENV(virtual int step() = 0; virtual void take(Handle) {});
}
INTERFACE(passed, take);

namespace renumbered {
enum class Mode : std::uint8_t { NOW(idle,) train };
ENV(virtual int step() = 0; virtual void enter(Mode) {});
}
DECLARE(renumbered::Mode, value("train", renumbered::Mode::train));
INTERFACE(renumbered, enter);

namespace swapped {
struct Left { int left = 0; };
struct Right { int right = 0; };
struct Env : THEN(Left, Right) NOW(Right, Left) { virtual ~Env() = default; virtual int step() = 0; };
}
DECLARE(swapped::Left);
DECLARE(swapped::Right);
DECLARE(swapped::Env, base<swapped::Left>(), base<swapped::Right>());

namespace held { ENV(virtual int step() = 0; NOW(virtual void close() {})); }
INTERFACE(held, step NOW(, close));

namespace unused { ENV(virtual int step() = 0; NOW(virtual void close() {})); }
INTERFACE(unused, step NOW(, close));
namespace unused { struct Stub : Env { int step() override { return 0; } }; struct Holder { std::shared_ptr<Env> env; }; }
DECLARE(unused::Holder, FIELD(unused::Holder, env));
DECLARE(unused::Stub, base<unused::Env>(), sealed());

namespace harmless {
struct Opaque;
NOW(struct Opaque { int inside; };)
template <class T, int Size> struct Ring { std::array<T, Size> items; };
struct Frame { std::string name; std::optional<unsigned long> time; };
ENV(
  virtual int step() = 0;
  virtual int add(int THEN(first) NOW(left), long THEN(second) NOW(right)) const noexcept { return THEN(first + second) NOW(left + right); }
  virtual void draw(const Frame&, Opaque*, Ring<float, 3>&, std::unordered_map<std::string, ip::Tensor>*, ip::Function<void(Env&)>*) {}
  virtual void close() {}
  NOW(int twice() { return 2 * step(); })
);
}
VIRTUALS(harmless::Env, THEN(step, add, draw) NOW(close, draw, add, step));
DECLARE(harmless::Env, sealed() NOW(, method("twice", &harmless::Env::twice)));
NOW(DECLARE(harmless::Frame, FIELD(harmless::Frame, name), FIELD(harmless::Frame, time));)
// clang-format on

#ifdef CHANGED

extern "C" [[gnu::visibility("default")]] const char* play(const char* plugin) {
  static std::string result;
  try {
    const ip::Plugin loaded = ip::load_plugin(plugin);
    const auto env = loaded.create<harmless::Env>("plugin.Walk");
    result = std::to_string(env->add(env->twice(), 2));
    loaded.create<unused::Env>("new-unused::Stub");
  } catch (const ip::IncompatibleError& error) {
    result += std::string(", and then ") + error.what();
  }
  return result.c_str();
}

IRONPICKLE_PLUGIN("today");

#else

// clang-format off
struct Walk : before::Env, after::Env, unnamed::Env, removed::Env, reordered::Env, replaced::Env, retyped::Env,
              inherited::Env, argument::Env, nested::Env, undeclared::Env, passed::Env, renumbered::Env,
              swapped::Env, harmless::Env {
  int step() override { return 20; }
  std::vector<std::shared_ptr<held::Env>> others;
};
IRONPICKLE_TYPE(Walk, "plugin.Walk", sealed(), FIELD(Walk, others), base<before::Env>(), base<after::Env>(),
                base<unnamed::Env>(), base<removed::Env>(), base<reordered::Env>(), base<replaced::Env>(),
                base<retyped::Env>(), base<inherited::Env>(), base<argument::Env>(), base<nested::Env>(),
                base<undeclared::Env>(), base<passed::Env>(), base<renumbered::Env>(), base<swapped::Env>(),
                base<harmless::Env>());
// clang-format on

static const bool has_run = std::ofstream("has-run").good();

IRONPICKLE_PLUGIN("yesterday");

#endif
