// These types are written as a cereal user has them, and only one is declared to ironpickle.
#include "tests/cpp/support/expect.hpp"
// ironpickle comes first, as an archive must before CEREAL_REGISTER_TYPE.
#include <cereal/archives/binary.hpp>
#include <cereal/types/bitset.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/polymorphic.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

namespace legacy {

struct Member {
  std::map<std::string, std::vector<double>> table;
  std::vector<bool> flags;
  std::bitset<70> bits;
  enum class Mode : std::uint8_t { off, on } mode = Mode::off;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(CEREAL_NVP(table), flags) & bits;
    archive(mode);
  }
};

struct Split {
  int value = 0;
};
template <class Archive>
void save(Archive& archive, const Split& split) {
  archive << split.value + 1;
}
template <class Archive>
void load(Archive& archive, Split& split) {
  archive >> split.value;
  if (--split.value < 0) throw cereal::Exception("negative");
}

struct Minimal {
  std::string text;
  template <class Archive>
  std::string save_minimal(const Archive& /*archive*/) const {
    return text;
  }
  template <class Archive>
  void load_minimal(const Archive& /*archive*/, const std::string& value) {
    text = value;
  }
};

template <int Version>
struct Versioned {
  int old = 0;
  int added = -1;
  std::uint32_t seen = 0;
  template <class Archive>
  void serialize(Archive& archive, std::uint32_t version) {
    seen = version;
    archive(old);
    if (version >= 2 && Version >= 2) archive(added);
  }
};

class Constructed : public std::enable_shared_from_this<Constructed> {
 public:
  explicit Constructed(int size) : size(size) {}
  int size;
  std::weak_ptr<Constructed> self;

 private:
  friend class cereal::access;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(size, self);
  }
  template <class Archive>
  static void load_and_construct(Archive& archive, cereal::construct<Constructed>& construct) {
    int size = 0;
    archive(size);
    construct(size);
    archive(construct->self);
  }
};

struct Shape {
  virtual ~Shape() = default;
  virtual double area() const = 0;
};
struct Named {
  virtual ~Named() = default;
  std::string name;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(name);
  }
};
class Square : public virtual Named, public Shape {
 public:
  explicit Square(double side) : side_(side) {}
  double area() const override { return side_ * side_; }

 private:
  friend class cereal::access;
  Square() = default;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(cereal::virtual_base_class<Named>(this), side_);
  }
  double side_ = 0;
};

struct Declared {
  std::shared_ptr<Shape> shape;
  int loads = 0;
};
struct Mixed {
  Declared declared;
  std::shared_ptr<Shape> shape;
  ip::Tensor tensor;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(declared, shape, tensor);
  }
};

struct Deferring {
  std::shared_ptr<Shape> now;
  std::shared_ptr<Shape> later;
  std::vector<int> never_flushed;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(cereal::defer(later), now);
    archive.serializeDeferments();
    archive(cereal::defer(never_flushed));
  }
};

struct HalfMoved : Named {};

}  // namespace legacy

CEREAL_CLASS_VERSION(legacy::Versioned<1>, 1)
CEREAL_CLASS_VERSION(legacy::Versioned<2>, 2)
IRONPICKLE_TYPE(legacy::HalfMoved, "legacy.HalfMoved", transient<legacy::Named>());
CEREAL_REGISTER_TYPE(legacy::Square)
CEREAL_REGISTER_POLYMORPHIC_RELATION(legacy::Shape, legacy::Square)
IRONPICKLE_TYPE(legacy::Declared, "legacy.Declared", field("shape", &legacy::Declared::shape),
                after_load([](legacy::Declared& declared) { ++declared.loads; }));

namespace legacy {
namespace {

TEST(Cereal, SerializeSaveLoadAndMinimalFormsWork) {
  const Member member{{{"a", {1, 2}}}, {true, false}, std::bitset<70>().set(69), Member::Mode::on};
  const auto [loaded, split, minimal] =
      round_trip(std::tuple(member, Split{4}, std::vector{Minimal{"text"}}));
  EXPECT_EQ(std::tie(loaded.table, loaded.flags, loaded.bits, loaded.mode),
            std::tie(member.table, member.flags, member.bits, member.mode));
  EXPECT_EQ(split.value, 4);
  EXPECT_EQ(minimal.at(0).text, "text");
}

TEST(Cereal, AClassVersionIsStoredAndGivenBack) {
  const auto loaded = reload_as<std::vector<Versioned<2>>>(std::vector<Versioned<1>>{{5}, {6}});
  EXPECT_EQ(std::tuple(loaded[1].old, loaded[1].added, loaded[1].seen), std::tuple(6, -1, 1));
  EXPECT_EQ(round_trip(Versioned<2>{1, 2}).added, 2);
}

TEST(Cereal, AFunctionThatReadsTooLittleIsCaught) {
  expect_error<ip::SchemaError>([] { reload_as<Versioned<1>>(Versioned<2>{}); },
                                {"read less", "CEREAL_CLASS_VERSION"});
}

TEST(Cereal, AnExceptionFromALoadFunctionIsALoadError) {
  expect_error<ip::LoadError>([] { round_trip(Split{-5}); }, {"legacy::Split", "negative"});
}

TEST(Cereal, LoadAndConstructWorksBehindPointersAndInContainers) {
  const auto shared = std::make_shared<Constructed>(3);
  shared->self = shared;
  const auto loaded = round_trip(shared);
  EXPECT_EQ(loaded->size, 3);
  EXPECT_EQ(loaded->self.lock(), loaded->shared_from_this());
  EXPECT_EQ(round_trip(std::make_unique<Constructed>(4))->size, 4);
  EXPECT_EQ(round_trip(std::vector{Constructed(5)}).at(0).size, 5);
}

TEST(Cereal, ARegisteredTypeLoadsThroughEachOfItsBases) {
  const auto square = std::make_shared<Square>(3);
  square->name = "square";
  const auto [shape, named] =
      round_trip(std::pair<std::shared_ptr<Shape>, std::shared_ptr<Named>>(square, square));
  EXPECT_EQ(shape->area(), 9);
  EXPECT_EQ(named->name, "square");
  EXPECT_EQ(dynamic_cast<Named*>(shape.get()), named.get());
  EXPECT_EQ(round_trip(std::unique_ptr<Shape>(std::make_unique<Square>(2)))->area(), 4);
}

TEST(Cereal, ItsOwnArchivesStillWorkInTheSameProgram) {
  std::stringstream stream;
  std::shared_ptr<Shape> shape = round_trip(std::shared_ptr<Shape>(std::make_shared<Square>(5)));
  cereal::BinaryOutputArchive{stream}(shape);
  shape.reset();
  cereal::BinaryInputArchive{stream}(shape);
  EXPECT_EQ(shape->area(), 25);
}

TEST(Cereal, DeclaredTypesTensorsAndSharingWorkInsideACerealType) {
  const auto square = std::make_shared<Square>(2);
  const Mixed mixed = round_trip(Mixed{{square}, square, ip::Tensor::of<float>({1}, {8})});
  EXPECT_EQ(mixed.declared.shape, mixed.shape);
  EXPECT_EQ(mixed.declared.loads, 1);
  EXPECT_THAT(floats(mixed.tensor), testing::ElementsAre(8));
}

TEST(Cereal, DeferredValuesKeepTheirSharingAndAreNeverDropped) {
  const auto square = std::make_shared<Square>(2);
  const Deferring loaded = round_trip(Deferring{square, square, {1}});
  EXPECT_EQ(loaded.now, loaded.later);
  EXPECT_THAT(loaded.never_flushed, testing::ElementsAre(1));
}

TEST(Cereal, ADeclarationThatLeavesOutACerealBaseIsRefused) {
  expect_error<ip::SaveError>(
      [] { ip::dumps(std::shared_ptr<Named>(std::make_shared<HalfMoved>())); },
      {"Declare that base"});
}

}  // namespace
}  // namespace legacy
