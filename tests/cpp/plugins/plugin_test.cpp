// What one process can show. The Python tests send plugins between processes.
#include <fcntl.h>

#include <fstream>

#include "core/system/file.hpp"
#include "plugins/cache.hpp"
#include "tests/cpp/support/expect.hpp"
#include "tests/cpp/support/scratch.hpp"

namespace {

std::filesystem::path written(const std::string& bytes) {
  const std::filesystem::path path =
      testing::TempDir() + "ironpickle-" + std::to_string(getpid()) + ".so";
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

class Plugin : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(written("")); }
};

TEST_F(Plugin, ItsTypesAreListedCreatedAndLoadedWithoutTrust) {
  const ip::Plugin layers = ip::load_plugin(LAYERS_PLUGIN);
  EXPECT_EQ(layers.name(), "layers");
  EXPECT_EQ(layers.types().size(), 6);
  EXPECT_EQ(ip::find_type("layers.Linear").origin(), "plugin layers");
  const auto linear = layers.create<ip::Layer>("layers.Linear", 2, 3);
  const ip::Tensor x = ip::Tensor::of<float>({2}, {1, 2});
  EXPECT_EQ(floats((*round_trip(linear))(x)), floats((*linear)(x)));
  expect_error<ip::Error>([&] { layers.type("layers.Nope"); },
                          {"no type 'layers.Nope'", "layers.Linear"});
}

TEST_F(Plugin, ACopyUnderAnotherNameIsTheSamePlugin) {
  EXPECT_EQ(ip::load_plugin(written(ip::internal::read_file(LAYERS_PLUGIN))),
            ip::load_plugin(LAYERS_PLUGIN));
}

TEST_F(Plugin, AFileThatIsNoPluginSaysSo) {
  expect_error<ip::LoadError>([] { ip::load_plugin("/nonexistent/libnone.so"); },
                              {"cannot read", "No such file"});
  expect_error<ip::LoadError>([] { ip::load_plugin(testing::TempDir()); }, {"directory"});
  expect_error<ip::LoadError>([] { ip::load_plugin(written("")); }, {"is not a plugin"});
  expect_error<ip::LoadError>([] { ip::load_plugin(written("int main() {}")); },
                              {"is not a plugin"});
  expect_error<ip::LoadError>([] { ip::load_plugin("/proc/self/exe"); },
                              {"is not a plugin", "IRONPICKLE_PLUGIN"});
}

TEST_F(Plugin, ATruncatedLibraryIsAnErrorAndNotASignal) {
  const std::string bytes = ip::internal::read_file(LAYERS_PLUGIN);
  for (std::size_t size = 1; size < bytes.size(); size += 1 + (size / 20)) {
    ASSERT_THROW(ip::load_plugin(written(bytes.substr(0, size))), ip::CorruptError) << size;
  }
  EXPECT_THROW(ip::load_plugin(written(bytes.substr(0, bytes.size() - 1))), ip::CorruptError);
}

using Cache = Scratch;

TEST_F(Cache, NeverWritesIntoAnOpenFileAndMakesNoFolder) {
  namespace internal = ip::internal;
  ASSERT_TRUE(internal::store_in_cache(folder / "a.so", "damaged"));
  const internal::Descriptor in_use(open((folder / "a.so").c_str(), O_RDONLY));
  EXPECT_TRUE(internal::store_in_cache(folder / "a.so", "whole"));
  EXPECT_EQ(internal::read_file(folder / "a.so"), "whole");
  EXPECT_EQ(internal::read_file(in_use.path()), "damaged");

  EXPECT_FALSE(internal::store_in_cache(folder / "deleted/a.so", "whole"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);
}

TEST(Trust, TakesOnlyWellFormedDigests) {
  const std::string digest = "blake2b:" + std::string(64, 'a');
  EXPECT_TRUE(ip::Trust{digest}.allows(digest));
  EXPECT_FALSE(ip::Trust{digest}.allows("blake2b:" + std::string(64, 'b')));
  EXPECT_FALSE(ip::Trust().allows(digest));
  expect_error<ip::Error>([] { ip::Trust{"layers"}.allows(""); },
                          {"entry 1 of trust", "64 hex digits"});
}

}  // namespace
