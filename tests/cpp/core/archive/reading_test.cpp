// Files that change while they are open, and callers who name a key.
#include <fstream>

#include "core/system/file.hpp"
#include "tests/cpp/support/expect.hpp"
#include "tests/cpp/support/forge.hpp"
#include "tests/cpp/support/scratch.hpp"

namespace {

namespace fs = std::filesystem;

class Reading : public Scratch {
 protected:
  static ip::StateDict filled(float value) {
    ip::Tensor weight = ip::Tensor::zeros({1 << 19});
    std::ranges::fill(weight.values<float>(), value);
    return {{"w", weight}};
  }
  static float last(const ip::Tensor& tensor) { return tensor.values<float>().back(); }
  bool is_mapped() const {
    std::ifstream maps("/proc/self/maps");
    return std::string(std::istreambuf_iterator<char>(maps), {}).find(path.string()) !=
           std::string::npos;
  }
  ip::Bytes as_message() const {
    return ip::Bytes(ip::internal::as_bytes(ip::internal::read_file(path)));
  }

  fs::path path = folder / "state.ipk";
};

TEST_F(Reading, GivesTensorsThatOutliveACutOfTheirFile) {
  ip::save(filled(1), path);
  const ip::Archive archive = ip::open(path);
  const std::vector<ip::Tensor> tensors{archive.tensor("w"), archive.rows("w", 1, 1 << 19),
                                        archive.load<ip::StateDict>().at("w"),
                                        ip::read_parameters(path).at("w")};
  ASSERT_FALSE(is_mapped());
  fs::resize_file(path, 0);
  for (const ip::Tensor& tensor : tensors) EXPECT_EQ(last(tensor), 1);
  expect_error<ip::CorruptError>([&] { archive.tensor("w"); }, {"cut short since it was opened"});
}

TEST_F(Reading, MapsTheFileWhereAnOptionAsksForThat) {
  ip::save(filled(1), path);
  for (const std::function<ip::Tensor()>& read : std::vector<std::function<ip::Tensor()>>{
           [&] { return ip::open(path, {.mmap = true}).tensor("w"); },
           [&] { return ip::open(path, {.mmap = true}).load<ip::StateDict>().at("w"); },
           [&] { return ip::restore<ip::StateDict>(path, {.mmap = true}).at("w"); },
           [&] { return ip::read_parameters(path, {.mmap = true}).at("w"); },
       }) {
    EXPECT_FALSE(is_mapped());
    ip::Tensor tensor = read();
    EXPECT_TRUE(is_mapped());
    EXPECT_EQ(std::exchange(tensor.values<float>().back(), 2), 1);
  }
}

TEST_F(Reading, WithAKeyGivesOnlyWhatItSignedOrWhatADigestCovers) {
  const std::string key = ip::generate_key(folder / "mine");
  ip::generate_key(folder / "other");
  for (const auto& load : std::vector<std::function<ip::StateDict(const ip::LoadOptions&)>>{
           [&](const auto& options) { return ip::restore<ip::StateDict>(path, options); },
           [&](const auto& options) { return ip::loads<ip::StateDict>(as_message(), options); },
           [&](const auto& options) {
             return ip::Decoder(options).loads<ip::StateDict>(as_message());
           },
       }) {
    for (const fs::path& signer : {fs::path(), folder / "other"}) {
      ip::save(filled(2), path, {.sign = signer});
      expect_error<ip::TrustError>([&] { load({.trust = {key}}); },
                                   {signer.empty() ? "It is not signed" : "It is signed by"});
      EXPECT_EQ(last(load({.trust = {key, ip::open(path).digest()}}).at("w")), 2);
    }
    ip::save(filled(1), path, {.sign = folder / "mine"});
    EXPECT_EQ(last(load({.trust = {key}}).at("w")), 1);

    ip::Bytes changed = as_message();
    std::span(changed).back() ^= std::byte{1};
    forge::reseal(changed);
    std::ofstream(path, std::ios::binary) << ip::internal::as_text(changed);
    expect_error<ip::TrustError>([&] { load({.trust = {key}}); }, {"changed after it was signed"});
  }
}

TEST_F(Reading, WithAKeyRefusesPlainMessagesAndThoseOfAnEncoder) {
  const ip::LoadOptions options{.trust = {ip::generate_key(folder / "key")}};
  EXPECT_THROW(ip::loads<int>(ip::dumps(1), options), ip::TrustError);
  EXPECT_THROW(ip::Decoder(options).loads<int>(ip::Encoder().dumps(1)), ip::TrustError);
}

TEST_F(Reading, NeverShowsASecretKeyThatWasGivenInTheWrongPlace) {
  ip::generate_key(folder / "key");
  const std::string secret = ip::internal::read_file(folder / "key");
  const std::string digits = secret.substr(secret.find(':') + 1, 16);
  const std::string typed = "\xEF\xBB\xBF\"" + secret + "\"";
  ip::save(filled(1), path);
  for (const std::function<void()>& call : std::vector<std::function<void()>>{
           [&] { const ip::Trust trust{typed}; },
           [&] { const ip::Trust trust{secret.substr(secret.find(':') + 1)}; },
           [&] { ip::save(1, path, {.sign = typed}); },
           [&] { ip::save(1, path, {.sign = secret.substr(secret.find(':') + 1)}); },
           [&] { ip::open(typed); },
           [&] { ip::open(folder / "key"); },
           [&] { ip::open(path).tensor(typed); },
           [&] { ip::read_parameters(path, {.only = {typed}}); },
           [&] { ip::load_plugin(typed); },
       }) {
    EXPECT_THAT(call, testing::ThrowsMessage<ip::Error>(testing::Not(testing::HasSubstr(digits))));
  }
}

}  // namespace
