// A small library with a manifest, versioned imports, a unique static and layouts: the ELF
// fuzzer's seed.
#include <ironpickle/plugins/plugin.hpp>
#include <ironpickle/reflect/layout_of.hpp>

[[gnu::visibility("default")]] inline std::string& greeting() {
  static std::string text(40, 'x');
  return text;
}

[[gnu::visibility("default")]] std::size_t greeting_size() { return greeting().size(); }

// The descriptions are written out, since their records would make the seed far larger.
struct Frame {
  int width;
};
struct Env {
  virtual ~Env() = default;
  virtual Frame step(Env* other) = 0;
  Frame last{};
};
IRONPICKLE_VIRTUALS(Env, step);
template <>
struct IRONPICKLE_LOCAL IronpickleDescription<Env> : ironpickle::detail::IronpickleWords {
  static constexpr const char* type_name = "seed.Env";
  static constexpr auto items() { return std::make_tuple(field("last", &Env::last).was("old")); }
};

[[gnu::visibility("default")]] const void* layout() {
  return &ironpickle::detail::layout_if_polymorphic<Env>()();
}

IRONPICKLE_PLUGIN("seed");
