// A plugin whose values are as large, as deep or as oddly named as a test asks.
#include <csignal>
#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

namespace bounds {

template <int Levels>
struct Nested {
  using Type = std::array<typename Nested<Levels - 1>::Type, 1>;
};
template <>
struct Nested<1> {
  using Type = int;
};

struct Longest {};
struct TooLong {};

struct Link {
  std::shared_ptr<Link> next;
};

struct Sole {
  std::unique_ptr<Sole> next;
};

/// Takes a byte in a message, and 64 KiB in memory.
struct Page {
  std::array<char, 65536> not_saved{};
};

/// Sends Ctrl-C when the count reaches `interrupt_at`.
struct Tripwire {
  static inline int saved = 0;
  static inline int interrupt_at = -1;

  template <class Archive>
  void save(Archive& archive) const {
    if (++saved == interrupt_at) std::raise(SIGINT);
    archive(cereal::binary_data(bytes.data(), bytes.size()));
  }
  template <class Archive>
  void load(Archive& archive) {
    archive(cereal::binary_data(bytes.data(), bytes.size()));
  }
  std::array<char, 1024> bytes{};
};

struct Load {
  void fill(std::size_t count, int interrupt_at) {
    wires.resize(count);
    Tripwire::interrupt_at = interrupt_at;
  }
  int saved() const { return std::exchange(Tripwire::saved, 0); }
  std::size_t size() const { return wires.size(); }

  std::vector<Tripwire> wires;
  std::shared_ptr<Link> chain;
  ip::Tensor weight;
};

std::shared_ptr<Link> chain_of(int length) {
  std::shared_ptr<Link> chain;
  while (length-- != 0) chain = std::make_shared<Link>(Link{chain});
  return chain;
}

struct Attempts {
  void chain(int length, std::uint64_t max_objects) const {
    ip::LoadOptions options;
    options.max_objects = max_objects;
    ip::loads<std::shared_ptr<Link>>(ip::dumps(chain_of(length)), options);
  }
  void save_two(const std::string& path) const { ip::save(Sole{std::make_unique<Sole>()}, path); }
  void restore(const std::string& path) const { ip::restore<Sole>(path); }
  void pages(std::size_t count) const {
    const ip::Bytes message = ip::dumps(std::vector<Page>(count));
    ip::loads<std::vector<Page>>(message);
  }
  void nested(bool too_deep) const {
    too_deep ? void(ip::dumps(Nested<65>::Type())) : void(ip::clone(Nested<64>::Type()));
  }
  void named(bool too_long) const {
    too_long ? void(ip::dumps(TooLong())) : void(ip::clone(Longest()));
  }
  void dimensions(std::size_t count) const {
    ip::clone(ip::Tensor::zeros(ip::Tensor::Shape(count, 1)));
  }
  void create(const std::string& name) const { ip::create<ip::Layer>(name); }
};

struct Größe {  // NOLINT(readability-identifier-naming)
  void grow(int) {}
  const int size = 0;
};

struct Box {
  std::shared_ptr<Größe> part;
};

}  // namespace bounds

#define TWICE(text) text text
#define TIMES_32(text) TWICE(TWICE(TWICE(TWICE(TWICE(text)))))

using bounds::Attempts;
using bounds::Größe;
using bounds::Load;

IRONPICKLE_TYPE(bounds::Longest, TIMES_32(TIMES_32("n")));
IRONPICKLE_TYPE(bounds::TooLong, TIMES_32(TIMES_32("n")) "n");
IRONPICKLE_FIELDS(bounds::Link, next);
IRONPICKLE_FIELDS(bounds::Sole, next);
IRONPICKLE_TYPE(bounds::Page, "bounds.Page");
IRONPICKLE_TYPE(Load, "bounds.Load", field("wires", &Load::wires), field("chain", &Load::chain),
                field("weight", &Load::weight), method("fill", &Load::fill),
                method("saved", &Load::saved), method("size", &Load::size));
IRONPICKLE_TYPE(Attempts, "bounds.Attempts", method("chain", &Attempts::chain),
                method("save_two", &Attempts::save_two), method("restore", &Attempts::restore),
                method("pages", &Attempts::pages), method("nested", &Attempts::nested),
                method("named", &Attempts::named), method("dimensions", &Attempts::dimensions),
                method("create", &Attempts::create));
IRONPICKLE_TYPE(Größe, "red\033[31m.Größe", field("size\033[31m", &Größe::size),
                construct_from("size\033[31m"), method("grow\033[31m", &Größe::grow, "by\033[31m"));
IRONPICKLE_FIELDS(bounds::Box, part);
IRONPICKLE_PLUGIN("bounds\033[31m");
