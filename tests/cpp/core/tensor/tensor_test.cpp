#include <numeric>

#include "core/tensor/tensor_view.hpp"
#include "tests/cpp/support/expect.hpp"

namespace {

using ip::Tensor;
using testing::ElementsAre;

Tensor counting(const Tensor::Shape& shape) {
  Tensor tensor = Tensor::zeros(shape);
  std::iota(tensor.values<float>().begin(), tensor.values<float>().end(), 0.0F);
  return tensor;
}

TEST(Tensor, ViewsShowTheRightElements) {
  const Tensor matrix = counting({2, 3});
  EXPECT_THAT(floats(matrix.transpose(0, 1)), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(floats(matrix.slice(1, 1, 3)), ElementsAre(1, 2, 4, 5));
  EXPECT_THAT(floats(matrix.as_strided({3}, {-2}, 5)), ElementsAre(5, 3, 1));
}

TEST(Tensor, EveryLayoutReturnsWithEqualValuesAndAligned) {
  const Tensor base = counting({4, 6});
  for (const Tensor& view : {base, base.transpose(0, 1), base.slice(1, 2, 3),
                             base.as_strided({4, 3}, {-6, -2}, 23), base.as_strided({5, 6}, {0, 1}),
                             base.slice(0, 4, 4), base.as_strided({}, {}, 7), counting({0, 3})}) {
    const Tensor loaded = round_trip(view);
    EXPECT_EQ(loaded.shape(), view.shape());
    EXPECT_EQ(floats(loaded), floats(view));
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(loaded.view().storage->data) % 64, 0);
  }
  EXPECT_FALSE(round_trip(Tensor()));
}

TEST(Tensor, EveryDTypeReturns) {
  for (const ip::DType dtype : ip::internal::all_dtypes()) {
    const Tensor tensor = Tensor::zeros({3}, dtype);
    std::memset(tensor.data(), 1, 3 * ip::size_of(dtype));
    const Tensor loaded = round_trip(tensor);
    EXPECT_EQ(loaded.dtype(), dtype);
    EXPECT_EQ(std::memcmp(loaded.data(), tensor.data(), 3 * ip::size_of(dtype)), 0);
  }
}

TEST(Tensor, ViewsOfOneStorageAreWrittenOnceAndStillShareIt) {
  const Tensor weight = counting({100, 100});
  const std::vector views{weight.slice(0, 5, 6), weight, weight.transpose(0, 1)};
  EXPECT_LT(ip::dumps(views).size(), 41'000);
  for (std::vector<Tensor> loaded : {round_trip(views), ip::clone(views)}) {
    loaded[0].values<float>()[1] = -1;
    EXPECT_EQ(floats(loaded[1])[501], -1);
    EXPECT_EQ(floats(loaded[2])[105], -1);
  }
  EXPECT_EQ(floats(weight)[501], 501);
}

TEST(Tensor, ALoneSliceDoesNotCarryItsParent) {
  const Tensor weight = counting({100, 1000});
  EXPECT_LT(ip::dumps(weight.slice(0, 50, 51)).size(), 4'200);
  EXPECT_LT(ip::dumps(weight.slice(1, 50, 51)).size(), 600);
}

TEST(Tensor, LargeTensorsOutliveThoseThatLoadedWithThem) {
  std::vector loaded =
      round_trip(std::vector{counting({1'500'000}), counting({20'000}), counting({1'500'000})});
  const Tensor kept = loaded[1];
  EXPECT_EQ(floats(loaded[2]), floats(counting({1'500'000})));
  loaded.clear();
  EXPECT_EQ(floats(kept), floats(counting({20'000})));
}

TEST(Tensor, CopyingFromAnOverlappingViewReadsTheOldValues) {
  Tensor square = counting({2, 2});
  square.copy_from(square.transpose(0, 1));
  EXPECT_THAT(floats(square), ElementsAre(0, 2, 1, 3));
}

TEST(Tensor, WrappedMemoryIsSharedAndKeptAlive) {
  auto memory = std::make_shared<std::array<float, 2>>(std::array{1.0F, 2.0F});
  const Tensor tensor = Tensor::wrap(memory->data(), {2}, ip::DType::float32, memory);
  (*memory)[1] = 5;
  memory.reset();
  EXPECT_THAT(floats(tensor), ElementsAre(1, 5));
}

TEST(Tensor, MisuseIsAnError) {
  const Tensor matrix = counting({2, 3});
  expect_error<ip::Error>([&] { matrix.values<double>(); }, {"float64", "float32[2, 3]"});
  expect_error<ip::Error>([&] { matrix.transpose(0, 1).values<float>(); }, {"contiguous()"});
  expect_error<ip::Error>([&] { matrix.transpose(0, 2); }, {"no axis 2"});
  expect_error<ip::Error>([&] { matrix.slice(0, 1, 3); }, {"no slice"});
  expect_error<ip::Error>([&] { matrix.as_strided({7}, {1}); }, {"does not fit"});
  expect_error<ip::Error>([] { Tensor::zeros({-1}); }, {"negative"});
  expect_error<ip::Error>([] { Tensor::zeros({INT64_MAX, 2}); }, {"too large"});
  expect_error<ip::Error>([] { Tensor::of<float>({2}, {1}); }, {"1 values"});
  expect_error<ip::Error>([] { Tensor().size(); }, {"undefined"});
}

}  // namespace
