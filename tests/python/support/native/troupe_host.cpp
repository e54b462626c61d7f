// `host CASE`, in a folder with one.so and two.so, the builds of troupe.cpp. A case asserts.
#include <dlfcn.h>

#include <cassert>
#include <fstream>
#include <iostream>

#include "troupe.hpp"

using Pointer = std::shared_ptr<Player>;
using Pointers = std::vector<Pointer>;

struct Hidden {
  template <class Archive>
  void serialize(Archive& archive) {
    archive(player);
  }
  Pointer player;
};

struct Company {
  std::unique_ptr<Player> owned;
  std::shared_ptr<Hidden> hidden;
  std::shared_ptr<int> part;
  ip::Type kind;
  Pointer lead;
};
IRONPICKLE_FIELDS(Company, owned, hidden, part, kind, lead);

struct Extra : Player {
  int play() const override { return 0; }
};
IRONPICKLE_TYPE(Extra, "Extra", base<Player>());

namespace {

template <class Error, class Work>
std::string error_of(Work work) {
  try {
    static_cast<void>(work());
  } catch (const Error& error) {
    return error.what();
  }
  std::abort();
}

bool has(const std::string& text, const char* word) {
  if (text.find(word) == std::string::npos) std::cerr << text << '\n';
  return text.find(word) != std::string::npos;
}

ip::Plugin one() { return ip::load_plugin("one.so"); }
ip::Plugin two() { return ip::load_plugin("two.so"); }

Pointer old(const char* name, int state = 0) {
  Pointer player = one().create<Player>(name);
  player->state = state;
  return player;
}

void graph() {
  const Pointer a = old("Plain", 1), b = old("Plain", 2), outsider = old("Plain", 3);
  const Pointer bystander = std::make_shared<Extra>(), holder = std::make_shared<Extra>();
  a->partner = b, b->partner = a, a->rival = b, b->rival = outsider, holder->partner = a;
  a->stage = b->stage = std::make_shared<Stage>();
  a->weight = bystander->weight = ip::Tensor::of<float>({1}, {3});

  const Pointers moved = ip::reload(Pointers{a, b, a, bystander, holder}, two());
  assert(moved[0]->play() == 201 && moved[1]->play() == 202 && moved[2] == moved[0]);
  assert(moved[0]->partner == moved[1] && moved[1]->partner == moved[0]);
  assert(moved[0]->rival.lock() == moved[1] && moved[1]->rival.lock() == outsider);
  assert(moved[0]->stage == a->stage && moved[1]->stage == a->stage && moved[3] == bystander);
  assert(moved[4]->partner == moved[0] && holder->partner == a && a->play() == 101);
  assert(moved[0]->weight.data() == bystander->weight.data());
  assert(moved[0]->weight.values<float>()[0] == 6);
  assert(ip::reload(moved, two()) == moved);
  assert(ip::reload(moved[0], one())->partner->play() == 102);
}

void holders() {
  const auto company = std::make_shared<Company>();
  company->hidden = std::make_shared<Hidden>(Hidden{old("Plain", 1)});
  company->lead = old("Plain", 2);
  company->part = {company->lead, &company->lead->state};
  company->kind = one().type("Plain");
  auto moved = ip::reload(company, two());
  assert(moved->hidden->player->play() == 201 && moved->kind == two().type("Plain"));
  assert(moved->part.get() == &moved->lead->state && moved->lead->play() == 202);

  const auto owner = std::make_shared<Company>();
  owner->owned = std::make_unique<Extra>();
  owner->owned->partner = old("Plain", 4);
  assert(ip::reload(owner, two())->owned->partner->play() == 204);
}

void closures() {
  const Pointer named = one().create<Player>("Calling", false);
  const Pointer lambda = one().create<Player>("Calling", true);
  const ip::Plugin build = two();
  const auto load = [](const Pointer& player) {
    return ip::loads<Pointer>(ip::dumps(player), {.prefer_local_plugins = true});
  };
  assert(ip::reload(named, build)->play() == 205 && load(named)->play() == 205);
  for (const std::string& error :
       {error_of<ip::SchemaError>([&] { return ip::reload(lambda, build); }),
        error_of<ip::SchemaError>([&] { return load(lambda); })}) {
    assert(has(error, "closures of lambdas cannot move"));
    assert(error.find("define it in a plugin") == std::string::npos);
  }
}

void refusals() {
  Pointers players{old("Plain", 1), old("Retired"), one().create<Player>("Calling", true)};
  players[0]->weight = ip::Tensor::of<float>({1}, {3});
  players[0]->partner = players[0];
  const auto move = [&] { return ip::reload(players, two()); };
  const std::string error = error_of<ip::SchemaError>(move);
  assert(has(error, "'Retired' at value[1]") && has(error, "at value[2].code"));

  players = {players[0], old("Plain", -1)};
  assert(has(error_of<std::runtime_error>(move), "a negative state"));
  assert(players[0]->play() == 101 && players[0]->partner == players[0]);
  assert(players[0]->weight.values<float>()[0] == 3);

  assert(has(error_of<ip::Error>([&] { return ip::reload(players, one(), two()); }), "two builds"));
  assert(has(error_of<ip::Error>([&] { return ip::reload(players, ip::find_type("Extra")); }),
             "Pass a Plugin"));
}

void send() {
  ip::dump(old("Plain", 1), std::cout);
  ip::dump(two().type("Plain"), std::cout);
}

void receive() {
  const auto live = ip::load<Pointer>(std::cin, {.trust = ip::Trust::all()});
  const auto preferring = [&] {
    return ip::loads<Pointer>(ip::dumps(live),
                              {.trust = ip::Trust::all(), .prefer_local_plugins = true});
  };
  assert(preferring()->play() == 101);
  const auto build = ip::load<ip::Type>(std::cin, {.trust = ip::Trust::all()});
  assert(has(error_of<ip::LoadError>(preferring), "pass it to reload"));
  assert(ip::reload(live, build)->play() == 201);
}

/// Leaves a reply for `strangers`.
void replies() {
  const std::size_t plugin_size = std::filesystem::file_size("one.so");
  ip::Encoder host;
  ip::Decoder requests;
  ip::Encoder worker(requests);
  const auto player = requests.loads<Pointer>(host.dumps(old("Plain", 1)));
  const ip::Bytes reply = worker.dumps(player);
  assert(reply.size() < 1000 && ip::Decoder().loads<Pointer>(reply)->play() == 101);
  assert(ip::dumps(player).size() > plugin_size);
  assert(worker.dumps(two().type("Plain")).size() > plugin_size / 2);
  worker.reset();
  assert(worker.dumps(player).size() > plugin_size);

  // None of these says that the peer has the build which is then sent.
  const auto is_carried_after = [&](ip::Decoder decoder, const std::vector<const ip::Bytes*>& all) {
    Pointer last;
    for (const ip::Bytes* message : all) {
      if (const auto got = decoder.loads<Pointer>(*message)) last = got;
    }
    return ip::Encoder(decoder).dumps(last).size() > plugin_size / 2;
  };
  const ip::Bytes plain = ip::dumps(player), first = ip::Encoder().dumps(player);
  const ip::Bytes restarted = ip::Encoder().dumps(Pointer());
  assert(!is_carried_after(ip::Decoder(), {&first}));
  assert(is_carried_after(ip::Decoder(), {&plain}));
  assert(is_carried_after(ip::Decoder(), {&first, &restarted}));
  assert(is_carried_after(ip::Decoder({.prefer_local_plugins = true}), {&first}));
  std::cout.write(reinterpret_cast<const char*>(reply.data()), std::ssize(reply));
}

void strangers() {
  ip::Decoder decoder({.trust = ip::Trust::all()});
  assert(has(error_of<ip::LoadError>([&] { return decoder.load<Pointer>(std::cin); }), "reset()"));
}

void opened() {
  assert(dlopen("./one.so", RTLD_NOW) != nullptr);
  const Pointer first = ip::create<Player>("Plain");
  assert(dlopen("./two.so", RTLD_NOW) != nullptr);
  const Pointer second = ip::create<Player>("Plain");
  assert(first->play() == 100 && second->play() == 200 && ip::clone(first)->play() == 100);
  for (const std::string& error :
       {error_of<ip::SaveError>([&] { return ip::dumps(first); }),
        error_of<ip::SaveError>([&] { return ip::Encoder().dumps(ip::find_type("Plain")); }),
        error_of<ip::SaveError>([&] { return ip::save(second, "file.ipk"), 0; })})
    assert(has(error, "'troupe' was opened with dlopen") && has(error, "load_plugin"));
  const Pointer own = std::make_shared<Extra>();
  assert(ip::loads<Pointer>(ip::dumps(own))->play() == 0);
  assert(ip::loads<Pointer>(ip::dumps(old("Plain", 1)))->play() == 101);
}

/// liblinking.so is no plugin, and links one.so.
void linked() {
  assert(dlopen("./liblinking.so", RTLD_NOW) != nullptr);
  assert(ip::loads<Pointer>(ip::dumps(ip::create<Player>("Plain")))->play() == 100);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::map<std::string, void (*)()> cases{
      {"graph", graph},   {"holders", holders}, {"closures", closures}, {"refusals", refusals},
      {"send", send},     {"receive", receive}, {"replies", replies},   {"strangers", strangers},
      {"opened", opened}, {"linked", linked}};
  cases.at(argv[1])();
}
