// Our archives call the function that cereal would, and store versions and bases where it does.
#include "tests/cpp/support/expect.hpp"
// The archive to compare with.
#include <cereal/archives/binary.hpp>
#include <cereal/types/base_class.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/tuple.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

namespace dispatched {

template <int Number>
struct Versioned {
  template <class Archive>
  void serialize(Archive& archive, std::uint32_t version) {
    archive(value);
    seen = version;
  }
  std::int32_t value = Number;
  std::uint32_t seen = UINT32_MAX;
};

struct Minimal {
  template <class Archive>
  std::int32_t save_minimal(const Archive& /*archive*/, std::uint32_t version) const {
    return value + static_cast<std::int32_t>(version);
  }
  template <class Archive>
  void load_minimal(const Archive& /*archive*/, const std::int32_t& stored, std::uint32_t version) {
    value = stored - static_cast<std::int32_t>(version);
  }
  std::int32_t value = 0;
};

struct Empty {};

template <int Side>
struct Middle : virtual Versioned<0> {
  template <class Archive>
  void serialize(Archive& archive, std::uint32_t /*version*/) {
    archive(cereal::virtual_base_class<Versioned<0>>(this));
  }
};

/// It has more versioned types than an archive has room for in place, and each of them twice.
struct Everything : Middle<1>, Middle<2> {
  template <class Archive>
  void serialize(Archive& archive, std::uint32_t /*version*/) {
    archive(cereal::base_class<Middle<1>>(this), cereal::base_class<Middle<2>>(this));
    archive(first, minimal, empty, second);
  }
  using Row = std::tuple<Versioned<0>, Versioned<1>, Versioned<2>, Versioned<3>, Versioned<4>,
                         Versioned<5>, Versioned<6>, Versioned<7>, Versioned<8>>;
  Row first, second;
  Minimal minimal;
  Empty empty;
};

struct Linked {
  template <class Archive>
  void serialize(Archive& archive) {
    archive(target);
  }
  std::shared_ptr<Versioned<8>> target;
};

struct Shape {
  virtual ~Shape() = default;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(sides);
  }
  std::int32_t sides = 0;
};

struct CallsCereal {
  template <class Archive>
  void save(Archive& archive) const {
    cereal::save(archive, shape);
  }
  template <class Archive>
  void load(Archive& archive) {
    cereal::load(archive, shape);
  }
  std::shared_ptr<Shape> shape;
};

struct Before {
  std::vector<Linked> links;
  std::shared_ptr<Versioned<8>> last;
};
struct After {
  std::shared_ptr<Versioned<8>> last;
};

}  // namespace dispatched

CEREAL_CLASS_VERSION(dispatched::Versioned<8>, 88)
CEREAL_CLASS_VERSION(dispatched::Minimal, 5)
IRONPICKLE_FIELDS(dispatched::Before, links, last);
IRONPICKLE_TYPE(dispatched::After, "dispatched.After", was("dispatched::Before"),
                field("last", &dispatched::After::last));

namespace dispatched {

TEST(CerealDispatch, AValueHasTheBytesOfCerealsBinaryArchive) {
  Everything value;
  value.minimal.value = 7;
  std::get<8>(value.second).value = -3;
  std::ostringstream theirs;
  cereal::BinaryOutputArchive{theirs}(value);
  const ironpickle::Bytes ours = ironpickle::dumps(value);
  const std::string_view text(reinterpret_cast<const char*>(ours.data()), ours.size());
  EXPECT_NE(text.find(theirs.str()), std::string_view::npos);

  const auto loaded = ironpickle::loads<Everything>(ours);
  EXPECT_EQ(loaded.minimal.value, 7);
  EXPECT_EQ(std::get<8>(loaded.second).value, -3);
  EXPECT_EQ(std::get<8>(loaded.second).seen, 88U);
  EXPECT_EQ(std::get<7>(loaded.second).seen, 0U);
}

TEST(CerealDispatch, AFunctionMayCallCerealsOwnForAPolymorphicPointer) {
  const CallsCereal value{std::make_shared<Shape>()};
  value.shape->sides = 5;
  EXPECT_EQ(ironpickle::loads<CallsCereal>(ironpickle::dumps(value)).shape->sides, 5);
}

TEST(CerealDispatch, AnObjectThatASkippedVectorDefinesIsStillFound) {
  Before before;
  for (std::int32_t i = 0; i != 4; ++i) {
    before.last = std::make_shared<Versioned<8>>(Versioned<8>{.value = i});
    before.links.insert(before.links.end(), {{before.last}, {}});
  }
  const ironpickle::Bytes message = ironpickle::dumps(before);
  const auto same = ironpickle::loads<Before>(message);
  EXPECT_EQ(same.links[6].target, same.last);
  EXPECT_EQ(same.links[4].target->value, 2);
  EXPECT_EQ(ironpickle::loads<After>(message).last->value, 3);
}

}  // namespace dispatched
