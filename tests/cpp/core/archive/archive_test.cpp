#include <fstream>

#include "core/archive/file_writer.hpp"
#include "core/system/file.hpp"
#include "tests/cpp/support/expect.hpp"
#include "tests/cpp/support/forge.hpp"
#include "tests/cpp/support/scratch.hpp"

namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using LayerPointer = std::shared_ptr<ip::Layer>;
using Archives = Scratch;

LayerPointer make_model() {
  const ip::Plugin layers = ip::load_plugin(LAYERS_PLUGIN);
  const LayerPointer linear = layers.create<ip::Layer>("layers.Linear", 3, 3, 7);
  return layers.create<ip::Layer>("layers.Sequential", std::vector{linear, linear});
}

std::vector<std::string> names_in(const ip::Archive& archive) {
  std::vector<std::string> names;
  for (const ip::TensorInfo& info : archive.tensors()) names.push_back(info.name);
  return names;
}

void overwrite(const fs::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

TEST_F(Archives, ListWhatTheyHoldAndLoadIt) {
  const LayerPointer model = make_model();
  ip::save(std::map<std::string, LayerPointer>{{"model", model}}, folder / "new/model.ipk");
  const ip::Archive archive = ip::open(folder / "new/model.ipk");
  EXPECT_THAT(names_in(archive), ElementsAre("model.layers.0.weight", "model.layers.0.bias",
                                             "model.layers.1.weight", "model.layers.1.bias"));
  EXPECT_EQ(archive.code().at(0).digest, ip::load_plugin(LAYERS_PLUGIN).digest());
  EXPECT_EQ(archive.types().back().fields.at(0),
            (std::pair<std::string, std::string>("weight", "Tensor")));
  EXPECT_EQ(floats(archive.tensor("model.layers.1.bias")),
            floats(model->state_dict()["layers.0.bias"]));
  expect_error<ip::SchemaError>([&] { archive.tensor("weight"); }, {"no tensor 'weight'"});

  const ip::Tensor x = ip::Tensor::of<float>({3}, {1, 2, 3});
  const auto loaded = archive.load<std::map<std::string, LayerPointer>>();
  EXPECT_EQ(floats((*loaded.at("model"))(x)), floats((*model)(x)));
}

TEST_F(Archives, AreNotChangedByWritesToTheirTensorsAndCanBeSavedOver) {
  const fs::path path = folder / "big.ipk";
  ip::save(ip::Tensor::zeros({1 << 20}), path);
  auto mapped = ip::restore<ip::Tensor>(path, {.mmap = true});
  mapped.values<float>()[5] = 1;
  ip::open(path).tensor("value").values<float>()[6] = 1;
  ip::open(path).verify();
  ip::save(mapped, path);
  EXPECT_EQ(floats(ip::restore<ip::Tensor>(path)), floats(mapped));
  expect_error<ip::SaveError>([&] { ip::save(1, path, {.overwrite = false}); },
                              {"exists", "overwrite"});
}

TEST_F(Archives, VerifyOnlyTheBlocksThatARowNeeds) {
  const fs::path path = folder / "rows.ipk";
  ip::Tensor table = ip::Tensor::zeros({100, 16384});
  table.values<float>()[std::size_t{40} * 16384] = 4;
  ip::save(ip::StateDict{{"table", table}}, path);
  std::string bytes = ip::internal::read_file(path);
  bytes.back() ^= 1;
  overwrite(path, bytes);

  const ip::Archive archive = ip::open(path);
  EXPECT_EQ(floats(archive.rows("table", 40, 41)), floats(table.slice(0, 40, 41)));
  EXPECT_EQ(floats(archive.rows("table", 1, 99)), floats(table.slice(0, 1, 99)));
  expect_error<ip::CorruptError>([&] { archive.rows("table", 99, 100); }, {"'table'", "checksum"});
  EXPECT_THROW(archive.load<ip::StateDict>(), ip::CorruptError);
  EXPECT_THROW(archive.digest(), ip::CorruptError);
}

TEST_F(Archives, NoticeEveryFlippedByteAndEveryCut) {
  const fs::path path = folder / "small.ipk";
  ip::save(std::vector{ip::Tensor::zeros({3}), ip::Tensor::zeros({0}), ip::Tensor::zeros({5})},
           path);
  const std::string whole = ip::internal::read_file(path);
  for (std::size_t i = 0; i != whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 0x10;
    for (const std::string& damaged : {flipped, whole.substr(0, i)}) {
      overwrite(path, damaged);
      EXPECT_THROW(ip::open(path).verify(), ip::CorruptError) << i;
    }
  }
}

TEST_F(Archives, ThatAreSignedNoticeEveryChangeThoughItsChecksumsFit) {
  const fs::path path = folder / "signed.ipk";
  const std::string key = ip::generate_key(folder / "key");
  ip::save(ip::StateDict{{"w", ip::Tensor::zeros({16})}}, path, {.sign = folder / "key"});
  EXPECT_EQ(ip::open(path).signer(), key);
  ip::open(path).verify();

  const std::string whole = ip::internal::read_file(path);
  for (std::size_t i = sizeof(ip::internal::ContainerHeader); i != whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 1;
    forge::reseal(std::as_writable_bytes(std::span(changed)));
    overwrite(path, changed);
    if (changed != whole) {
      EXPECT_THROW(ip::open(path).verify(), ip::LoadError) << i;
    }
  }
}

TEST_F(Archives, CanBeMadeOfAMessage) {
  overwrite(folder / "message", ip::internal::as_text(ip::dumps(ip::Tensor::of<float>({1}, {3}))));
  EXPECT_THAT(floats(ip::open(folder / "message").tensor("#0")), ElementsAre(3));
}

TEST_F(Archives, HoldTheBytesThatMemoryDoesWithZerosAsPadding) {
  // Storages that end at and beside the ends of blocks, chunks and batches, and empty ones.
  std::vector<ip::Tensor> tensors;
  for (const int size : {0, 3, 1 << 16, 0, (1 << 20) + 1, (33 << 20) - 1, 1 << 20, 5, 0}) {
    const ip::Tensor& tensor = tensors.emplace_back(ip::Tensor::zeros({size}, ip::DType::uint8));
    if (size != 0) std::memset(tensor.data(), size % 251, tensor.size());
  }
  ip::internal::MessageWriter message;
  message.graph.write_root(ip::detail::record_of<decltype(tensors)>(), &tensors);
  message.seal();
  std::string memory(message.container.size(), '\xFF');
  message.container.write_to(reinterpret_cast<std::byte*>(memory.data()));
  ip::internal::write_file(message.container, folder / "file.ipk", {});
  EXPECT_TRUE(ip::internal::read_file(folder / "file.ipk") == memory);
  EXPECT_TRUE(memory.ends_with(std::string(5, '\5') + std::string(59, '\0')));
  EXPECT_TRUE(ip::internal::as_text(
                  ip::dumps(ip::restore<decltype(tensors)>(folder / "file.ipk"))) == memory);

  memory.back() = 1;
  overwrite(folder / "file.ipk", memory);
  expect_error<ip::CorruptError>([&] { ip::open(folder / "file.ipk").verify(); }, {"padding"});
  expect_error<ip::CorruptError>(
      [&] { ip::loads<decltype(tensors)>(ip::internal::as_bytes(memory)); }, {"padding"});
}

TEST_F(Archives, HoldParametersTogetherOrApart) {
  const LayerPointer model = make_model();
  const ip::StateDict state = model->state_dict();
  for (const bool separate : {false, true}) {
    const fs::path path = folder / (separate ? "apart" : "together.ipk");
    ip::save_parameters(state, path,
                        {.only = {"layers.1"},
                         .prefix = "model",
                         .dtype = ip::DType::bfloat16,
                         .separate = separate});
    EXPECT_EQ(ip::read_parameters(path).at("model.layers.1.bias").describe(), "bfloat16[3]");

    ip::StateDict live{{"layers.1.bias", ip::Tensor::zeros({3})},
                       {"layers.1.weight", ip::Tensor::zeros({2})},
                       {"other", ip::Tensor::zeros({1})}};
    expect_error<ip::SchemaError>([&] { ip::load_parameters(live, path, {.prefix = "model"}); },
                                  {"missing: other", "layers.1.weight is float32[2]"});
    EXPECT_THAT(floats(live["layers.1.bias"]), ElementsAre(0, 0, 0));
    ip::load_parameters(live, path, {.only = {"layers.1.bias"}, .prefix = "model"});
    EXPECT_THAT(floats(live["layers.1.bias"]),
                testing::Pointwise(testing::FloatNear(0.004F), floats(state.at("layers.1.bias"))));
  }
  expect_error<ip::SaveError>(
      [&] { ip::save_parameters(state, folder / "x", {.only = {"layer"}}); }, {"'layer'"});
}

}  // namespace
