// Types whose stored form has changed since 0.1.0. It is built against each release's headers, and
// against today's: as a host, or with -DPLUGIN as a plugin that implements the host's interface.
//
//   ledger write    ledger write PLUGIN    ledger read
#include <cereal/types/map.hpp>
#include <iostream>
#include <ironpickle/ironpickle.hpp>

#include "tests/cpp/support/intrusive.hpp"

namespace ip = ironpickle;

namespace counted {

enum class Access : std::uint8_t { read, write };
template <class Archive>
std::string save_minimal(const Archive& /*archive*/, const Access& access) {
  return access == Access::read ? "read" : "write";
}
template <class Archive>
void load_minimal(const Archive& /*archive*/, Access& access, const std::string& name) {
  access = name == "read" ? Access::read : Access::write;
}

struct Coin {
  template <class Archive>
  void serialize(Archive& archive) {
    archive(value);
  }
  int owners = 0;
  int value = 0;
};
using Link = boost::intrusive_ptr<Coin>;

/// `inner` gets an archive of its own. In 0.1.0 its coin then had the same number as `first`.
struct Purse {
  template <class Archive>
  void serialize(Archive& archive) {
    archive(first, inner, again, entries);
  }
  Link first, again;
  std::shared_ptr<Link> inner;
  std::multimap<int, int> entries;
};

inline bool descending(int a, int b) { return a > b; }

struct Ledger {
  virtual ~Ledger() = default;
  virtual std::string keeper() const { return "host"; }

  std::map<std::string, Access> rights;
  std::set<int, bool (*)(int, int)> scores{descending};
  Purse purse;
};

}  // namespace counted

IRONPICKLE_FIELDS(counted::Ledger, rights, scores, purse);

#ifdef PLUGIN

struct Audited : counted::Ledger {
  std::string keeper() const override { return "plugin"; }
};
IRONPICKLE_TYPE(Audited, "Audited", base<counted::Ledger>());
IRONPICKLE_PLUGIN("ledger");

#else

int main(int count, char** arguments) {
  using counted::Ledger;
  if (arguments[1] == std::string("write")) {
    const auto ledger = count == 2 ? std::make_shared<Ledger>()
                                   : ip::load_plugin(arguments[2]).create<Ledger>("Audited");
    const counted::Link one(new counted::Coin{0, 1});
    ledger->rights["bob"] = counted::Access::write;
    ledger->scores.insert({1, 2});
    ledger->purse = {
        one, one, std::make_shared<counted::Link>(new counted::Coin{0, 2}), {{0, 5}, {0, 6}}};
    const ip::Bytes bytes = ip::dumps(ledger);
    std::cout.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    return 0;
  }
  const std::string bytes(std::istreambuf_iterator<char>(std::cin), {});
  const auto ledger = ip::loads<std::shared_ptr<Ledger>>(std::as_bytes(std::span(bytes)),
                                                         {.trust = ip::Trust::all()});
  const counted::Purse& purse = ledger->purse;
  std::cout << ledger->keeper()
            << " writes=" << (ledger->rights.at("bob") == counted::Access::write)
            << " top=" << *ledger->scores.begin() << " shared=" << (purse.first == purse.again)
            << " coins=" << purse.again->value << (*purse.inner)->value
            << " entry=" << purse.entries.begin()->second;
}

#endif
