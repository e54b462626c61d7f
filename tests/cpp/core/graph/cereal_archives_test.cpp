// What cereal functions ask of their archive, beyond passing it values.
#include "tests/cpp/support/expect.hpp"
// ironpickle comes before the calls of get_user_data.
#define CEREAL_FUTURE_EXPERIMENTAL
#include <cereal/archives/adapters.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>
#include <thread>

// mlpack defines these, and lists cereal's own archives in them.
// NOLINTBEGIN(readability-identifier-naming)
namespace cereal {
template <class Archive>
struct is_cereal_archive : std::is_same<Archive, BinaryInputArchive> {};
template <class Archive>
struct is_cereal_archive_saving : std::is_same<Archive, BinaryOutputArchive> {};
}  // namespace cereal
// NOLINTEND(readability-identifier-naming)

namespace asking {

struct Matrix {
  template <class Archive>
  void serialize(Archive& archive) {
    std::size_t size = cereal::is_cereal_archive_saving<Archive>::value ? values.size() : 0;
    archive(size);
    if (cereal::is_cereal_archive<Archive>::value) values.resize(size);
    for (double& value : values) archive(value);
  }
  std::vector<double> values;
};

struct Sparse {
  using value_type = double;
  template <class Archive>
  void serialize(Archive& archive) {
    cereal::size_type width = columns;
    archive(entries, cereal::make_size_tag(rows), cereal::make_size_tag(width));
    columns = width;
  }
  std::vector<int> entries;
  cereal::size_type rows = 0;
  cereal::size_type columns = 0;
};

struct Overlong {
  template <class Archive>
  void save(Archive& archive) const {
    archive(cereal::make_size_tag(cereal::size_type{1000}));
  }
  template <class Archive>
  void load(Archive& archive) {
    archive(numbers);
  }
  static inline std::vector<int> numbers;
};

struct Pool {
  int offset = 0;
};
struct Buffer {
  template <class Archive>
  void save(Archive& archive) const {
    archive(place - cereal::get_user_data<const Pool>(archive).offset);
  }
  template <class Archive>
  void load(Archive& archive) {
    archive(place);
    place += cereal::get_user_data<Pool>(archive).offset;
  }
  int place = 0;
};

namespace {

TEST(CerealArchives, TheyAnswerWhenMlpackAsksWhetherTheyLoadOrSave) {
  EXPECT_THAT(round_trip(Matrix{{1, 2, 3}}).values, testing::ElementsAre(1, 2, 3));
}

TEST(CerealArchives, ASizeTagMayBeADimension) {
  const Sparse sparse{{3}, cereal::size_type{1} << 50U, 10'000'000};
  const Sparse loaded = round_trip(std::vector(20, sparse)).back();
  EXPECT_EQ(std::tie(loaded.entries, loaded.rows, loaded.columns),
            std::tie(sparse.entries, sparse.rows, sparse.columns));
}

TEST(CerealArchives, AHugeSizeTagInAVariableNeedsARaisedLimit) {
  const ip::Bytes bytes = ip::dumps(Sparse{{}, 0, 1U << 30U});
  expect_error<ip::LoadError>([&] { ip::loads<Sparse>(bytes); }, {"size tag", "max_memory"});
  EXPECT_EQ(ip::loads<Sparse>(bytes, {.max_memory = 1U << 31U}).columns, 1U << 30U);
}

TEST(CerealArchives, AContainersCountIsRefusedBeforeItIsAllocated) {
  EXPECT_THROW(round_trip(Overlong{}), ip::CorruptError);
  EXPECT_TRUE(Overlong::numbers.empty());
}

TEST(CerealArchives, SavesAndLoadsGetTheLatestUserData) {
  Pool outer{10};
  Pool inner{100};
  const ip::UserData given(outer);
  const ip::Bytes bytes = ip::dumps(std::make_shared<Buffer>(Buffer{13}));
  const auto load = [&] { return ip::loads<std::shared_ptr<Buffer>>(bytes)->place; };
  {
    const ip::UserData nearer(inner);
    const ip::UserData unrelated(bytes);
    EXPECT_EQ(load(), 103);
  }
  EXPECT_EQ(load(), 13);
  std::thread([&] {
    expect_error<ip::LoadError>(load, {"asking::Pool", "ironpickle::UserData"});
  }).join();
}

TEST(CerealArchives, ConstUserDataIsNotHandedOutAsWritable) {
  const Pool pool{1};
  const ip::UserData given(pool);
  const ip::Bytes bytes = ip::dumps(Buffer{});
  expect_error<ip::LoadError>([&] { ip::loads<Buffer>(bytes); }, {"found no asking::Pool"});
}

TEST(CerealArchives, CerealsOwnAdapterStillWorks) {
  Pool pool{5};
  std::stringstream stream;
  cereal::BinaryOutputArchive{stream}(2);
  Buffer buffer;
  cereal::UserDataAdapter<Pool, cereal::BinaryInputArchive>{pool, stream}(buffer);
  EXPECT_EQ(buffer.place, 7);
}

}  // namespace
}  // namespace asking
