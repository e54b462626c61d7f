// Accidents: the checksums are those of the original.
#include "tests/cpp/support/expect.hpp"
#include "tests/cpp/support/forge.hpp"
#include "tests/cpp/support/zoo.hpp"

namespace {

using AnimalPointer = std::shared_ptr<zoo::Animal>;
using ip::internal::Section;

TEST(Corruption, EverySingleBitFlipIsACorruptError) {
  ip::Bytes message = ip::dumps(zoo::sample());
  for (std::size_t bit = 0; bit != message.size() * 8; ++bit) {
    const auto mask = static_cast<std::byte>(1U << (bit % 8));
    message.data()[bit / 8] ^= mask;
    ASSERT_THROW(ip::loads<AnimalPointer>(message), ip::CorruptError) << "bit " << bit;
    message.data()[bit / 8] ^= mask;
  }
  EXPECT_EQ(ip::loads<AnimalPointer>(message)->name, "wren");
}

TEST(Corruption, EveryTruncationIsACorruptError) {
  const ip::Bytes message = ip::dumps(zoo::sample());
  for (std::size_t size = 0; size != message.size(); ++size) {
    ASSERT_THROW(ip::loads<AnimalPointer>(ip::Bytes(std::span(message).first(size))),
                 ip::CorruptError)
        << size;
  }
}

TEST(Corruption, AFlipInAnyBlockOfALargeTensorIsFound) {
  ip::Bytes message = ip::dumps(ip::Tensor::zeros({3'000'001}));
  for (const std::size_t place : {message.size() / 7, message.size() / 2, message.size() - 1}) {
    message.data()[place] ^= std::byte{4};
    expect_error<ip::CorruptError>([&] { ip::loads<ip::Tensor>(message); }, {"tensor's checksum"});
    message.data()[place] ^= std::byte{4};
  }
}

TEST(Corruption, ExtraBytesAreRefused) {
  ip::Bytes message = ip::dumps(1);
  message.resize(message.size() + 1);
  *(message.end() - 1) = std::byte{0};
  expect_error<ip::CorruptError>([&] { ip::loads<int>(message); }, {"its header says"});
}

TEST(Corruption, ForeignBytesAreNamedAsSuch) {
  const std::string text(100, 'x');
  expect_error<ip::CorruptError>([&] { ip::loads<int>(std::as_bytes(std::span(text))); },
                                 {"not ironpickle data"});
}

TEST(Corruption, ANewerFormatAsksForAnUpgrade) {
  ip::Bytes message = ip::dumps(1);
  message.data()[offsetof(ip::internal::ContainerHeader, version)] = std::byte{9};
  forge::reseal(message);
  expect_error<ip::IncompatibleError>([&] { ip::loads<int>(message); }, {"version 9", "Upgrade"});
}

TEST(Corruption, AnUnknownTypeIsNamed) {
  ip::Bytes message = ip::dumps(zoo::sample());
  const std::span<std::byte> types = forge::section(message, Section::types);
  types[ip::internal::as_text(types).find("zoo.Bird") + 4] = std::byte{'W'};
  forge::reseal(message);
  expect_error<ip::SchemaError>([&] { ip::loads<AnimalPointer>(message); },
                                {"'zoo.Wird' is not registered", "--whole-archive"});
}

TEST(Corruption, EveryChangedByteUnderValidChecksumsLoadsOrIsALoadError) {
  const ip::Bytes original = ip::dumps(zoo::sample());
  std::size_t refused = 0;
  for (std::size_t place = 0; place != original.size(); ++place) {
    for (const unsigned change : {1U, 4U, 0x80U, 0xFFU}) {
      ip::Bytes message = original;
      message.data()[place] ^= static_cast<std::byte>(change);
      forge::reseal(message);
      refused += zoo::loads_safely(message) ? 0 : 1;
      ASSERT_TRUE(zoo::living().empty()) << "byte " << place;
    }
  }
  EXPECT_GT(refused, original.size());
}

}  // namespace
