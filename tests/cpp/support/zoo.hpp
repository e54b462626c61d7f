// One graph with every kind of stored value, for the tests and fuzzers that damage messages.
// With ZOO_REFLECTED, reflection declares it in place of the macros.
#pragma once

#include <cereal/types/map.hpp>
#include <cereal/types/vector.hpp>
#include <ironpickle/ironpickle.hpp>

#ifdef ZOO_REFLECTED
#define ZOO_NOTE(note) [[= ip::note]]
#else
#define ZOO_NOTE(note)
#endif

namespace zoo {

namespace ip = ironpickle;

struct Animal;

/// Hostile bytes can ask for a cycle of shared pointers, which only the program can break.
inline std::set<Animal*>& living() {
  static std::set<Animal*> animals;
  return animals;
}

enum class ZOO_NOTE(named("zoo.Diet")) Diet : std::uint8_t { plants, meat };

enum class Mood : std::uint8_t { calm, cross };
template <class Archive>
std::string save_minimal(const Archive& /*archive*/, const Mood& mood) {
  return mood == Mood::calm ? "calm" : "cross";
}
template <class Archive>
void load_minimal(const Archive& /*archive*/, Mood& mood, const std::string& name) {
  mood = name == "calm" ? Mood::calm : Mood::cross;
}

struct Pecking {
  bool operator()(int a, int b) const { return reversed ? a > b : a < b; }
  bool reversed = false;
};

struct ZOO_NOTE(named("zoo.Tag")) Tag {
  explicit Tag(std::string text) : text(std::move(text)) {}
  std::string text;
  int count = 0;
};

struct Ledger {
  std::vector<Ledger> pages;
  std::map<int, std::string> notes;
  std::shared_ptr<Animal> about;

  template <class Archive>
  void serialize(Archive& archive, std::uint32_t /*version*/) {
    archive(pages, notes, about);
  }
};

struct ZOO_NOTE(named("zoo.Animal")) Animal {
  Animal() { living().insert(this); }
  Animal(const Animal&) = delete;
  Animal& operator=(const Animal&) = delete;
  virtual ~Animal() { living().erase(this); }

  std::string name;
  bool tame = false;
  Diet diet = Diet::plants;
  std::vector<std::shared_ptr<Animal>> friends;
  std::weak_ptr<Animal> mother;
  ZOO_NOTE(transient) int loads = 0;
};

struct ZOO_NOTE(named("zoo.Bird")) Bird : Animal {
  std::variant<int, std::string, std::vector<double>> song;
  std::optional<std::pair<std::int16_t, float>> nest;
  std::map<std::string, std::array<std::uint8_t, 2>> rings;
  std::vector<Tag> tags;
  std::unique_ptr<Animal> egg;
  std::shared_ptr<int> age;
  ip::Tensor wings;
  ip::Function<int(int)> call;
  ip::Type kind;
  Ledger ledger;
  std::chrono::seconds sleep{};
  std::map<int, Mood, Pecking> rivals;
};

}  // namespace zoo

#ifdef ZOO_REFLECTED
IRONPICKLE_REFLECT(zoo);
#else
IRONPICKLE_TYPE(zoo::Diet, "zoo.Diet", value("plants", zoo::Diet::plants),
                value("meat", zoo::Diet::meat));
IRONPICKLE_FIELDS(zoo::Pecking, reversed);
IRONPICKLE_TYPE(zoo::Tag, "zoo.Tag", field("count", &zoo::Tag::count),
                field("text", &zoo::Tag::text), construct_from("text"));
IRONPICKLE_TYPE(zoo::Animal, "zoo.Animal", field("name", &zoo::Animal::name),
                field("tame", &zoo::Animal::tame), field("diet", &zoo::Animal::diet),
                field("friends", &zoo::Animal::friends), field("mother", &zoo::Animal::mother),
                after_load([](zoo::Animal& animal) { ++animal.loads; }),
                migrate([](zoo::Animal& animal, zoo::ip::StoredFields& old) {
                  if (old.holds<std::shared_ptr<zoo::Animal>>("mother"))
                    animal.mother = old.get<std::shared_ptr<zoo::Animal>>("mother");
                  if (old.holds<std::vector<std::shared_ptr<zoo::Animal>>>("fiends")) {
                    animal.friends = old.get<std::vector<std::shared_ptr<zoo::Animal>>>("fiends");
                  }
                }));
IRONPICKLE_TYPE(zoo::Bird, "zoo.Bird", base<zoo::Animal>(), field("song", &zoo::Bird::song),
                field("nest", &zoo::Bird::nest), field("rings", &zoo::Bird::rings),
                field("tags", &zoo::Bird::tags), field("egg", &zoo::Bird::egg),
                field("age", &zoo::Bird::age), field("wings", &zoo::Bird::wings),
                field("call", &zoo::Bird::call), field("kind", &zoo::Bird::kind),
                field("ledger", &zoo::Bird::ledger), field("sleep", &zoo::Bird::sleep),
                field("rivals", &zoo::Bird::rivals));
#endif

namespace zoo {

inline int add(int first, int second) { return first + second; }

inline std::shared_ptr<Animal> sample() {
  auto bird = std::make_shared<Bird>();
  auto chick = std::make_shared<Animal>();
  bird->name = "wren";
  chick->mother = bird;
  bird->friends = {chick, chick, nullptr};
  bird->song = std::vector{1.5, 2.5};
  bird->nest = {3, 0.5F};
  bird->rings = {{"left", {1, 2}}, {"right", {3, 4}}};
  bird->tags.emplace_back("seen");
  bird->rivals = {{{1, Mood::calm}, {2, Mood::cross}}, Pecking{true}};
  bird->egg = std::make_unique<Animal>();
  bird->age = std::make_shared<int>(2);
  bird->wings = ip::Tensor::of<float>({2, 2}, {1, 2, 3, 4}).transpose(0, 1);
  bird->call = ip::closure<&add>(1);
  bird->kind = ip::find_type("zoo.Animal");
  bird->ledger = {{Ledger{{}, {{1, "fed"}}, std::make_shared<Animal>()}}, {}, chick};
  return bird;
}

/// Its pointers lead to parts of another bird.
inline std::shared_ptr<Animal> sample_with_parts() {
  const auto other = std::static_pointer_cast<Bird>(sample());
  other->song = 5;
  auto bird = std::make_shared<Bird>();
  bird->friends = {{other, other->egg.get()}, other};
  bird->age = {other, &std::get<int>(other->song)};
  return bird;
}

/// Loads a message, uses what came, and frees it. Returns false for a LoadError.
inline bool loads_safely(std::span<const std::byte> message) {
  const std::set<Animal*> before = living();
  bool loaded = true;
  try {
    const auto animal = ip::loads<std::shared_ptr<Animal>>(message, {.max_depth = 200});
    const auto* bird = dynamic_cast<const Bird*>(animal.get());
    if (bird != nullptr && bird->wings && bird->wings.size() < 100'000) bird->wings.clone();
  } catch (const ip::LoadError&) {
    loaded = false;
  }
  for (Animal* animal : std::set(living())) {
    if (before.contains(animal) || !living().contains(animal)) continue;
    // Taken out first: dropping them may free the animal itself.
    const std::vector<std::shared_ptr<Animal>> friends = std::move(animal->friends);
    if (auto* bird = dynamic_cast<Bird*>(animal)) {
      const Ledger ledger = std::move(bird->ledger);
      const std::shared_ptr<int> age = std::move(bird->age);
    }
  }
  return loaded;
}

}  // namespace zoo
