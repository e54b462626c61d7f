// The types that differ between x86-64 and aarch64. tests/matrix moves real files between the two.
#include <cereal/types/vector.hpp>

#include "tests/cpp/support/expect.hpp"

namespace processors {

using Words = std::vector<std::uint64_t>;
constexpr std::uint64_t leading_digit = std::uint64_t{1} << 63U;

/// It saves the words that another processor would have written for its number.
struct Forged {
  template <class Archive>
  void save(Archive& archive) const {
    for (const std::uint64_t word : words) archive(word);
  }
  template <class Archive>
  void load(Archive& archive) {
    archive(number);
  }
  Words words;
  long double number = 0;
};

struct Numbers {
  template <class Archive>
  void serialize(Archive& archive) {
    archive(one, many);
  }
  long double one = 0;
  std::vector<long double> many;
};

TEST(Processors, ACerealFunctionReadsEitherFormOfALongDouble) {
  EXPECT_EQ(round_trip(Forged{{leading_digit | 1U, 0xBFFF}}).number, -1 - 0x1p-63L);
  EXPECT_EQ(round_trip(Forged{{0, 0x7FFF, 1ULL << 49U, 0xBFFFULL << 48U}}).number, -1 - 0x1p-63L);
}

TEST(Processors, ALongDoubleIsNotRounded) {
  const Forged precise{{0, 0x7FFF, 1, 0x3FFFULL << 48U}};
  if (std::numeric_limits<long double>::digits == 113) {
    EXPECT_EQ(round_trip(precise).number - 1, 0x1p-112L);
  } else {
    expect_error<ip::SchemaError>([&] { round_trip(precise); }, {"long double", "more digits"});
  }
}

TEST(Processors, ACerealFunctionKeepsEveryDigitOnItsOwnProcessor) {
  using Limits = std::numeric_limits<long double>;
  const Numbers sent{1.0L / 3, {0, -2, Limits::denorm_min(), Limits::max(), Limits::infinity()}};
  const Numbers received = round_trip(sent);
  EXPECT_EQ(received.one, sent.one);
  EXPECT_EQ(received.many, sent.many);
}

TEST(Processors, ACharIsStoredAsSignedEverywhere) { EXPECT_EQ(reload_as<int>('\xE9'), -23); }

TEST(Processors, ACharThatWasStoredAsUnsignedKeepsItsBitsAndItsAlternative) {
  using Now = std::variant<char, unsigned>;
  EXPECT_EQ(reload_as<Now>(std::variant<std::uint8_t, unsigned>(std::uint8_t{0xE9})), Now('\xE9'));
  EXPECT_THROW(reload_as<char>(256), ip::SchemaError);
}

}  // namespace processors
