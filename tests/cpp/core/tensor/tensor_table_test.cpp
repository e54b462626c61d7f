#include "core/tensor/tensor_table.hpp"

#include <cstring>
#include <map>
#include <numeric>
#include <random>

#include "tests/cpp/support/expect.hpp"

namespace {

using ip::DType;
using ip::Tensor;
using ip::internal::TensorTable;
using testing::ElementsAre;

/// No byte of it is zero.
Tensor noise(const Tensor::Shape& shape, DType dtype = DType::float32) {
  Tensor tensor = Tensor::zeros(shape, dtype);
  std::size_t count = 0;
  for (std::byte& byte : tensor.view().extent) byte = static_cast<std::byte>(1 + (count++ % 251));
  return tensor;
}

Tensor viewed_as(const Tensor& base, DType dtype, std::int64_t byte_offset,
                 const Tensor::Shape& shape, const Tensor::Shape& strides) {
  return make_view(base.view().storage, byte_offset, dtype, shape, strides).value();
}

struct Arrival {
  explicit Arrival(const TensorTable& table) {
    const TensorTable::Layout layout = table.lay_out();
    for (const auto& part : layout.storages) {
      written.push_back(part.storage);
      sizes.push_back(part.storage->size);
    }
    storages = copy_storages(written);
    tensors = read_views(layout.views, storages);
  }

  ip::internal::Storages written;
  std::vector<std::size_t> sizes;
  ip::internal::Storages storages;
  std::vector<Tensor> tensors;
};

Arrival arrival_of(const std::vector<Tensor>& views) {
  TensorTable table;
  for (const Tensor& view : views) table.add(view, false);
  return Arrival(table);
}

/// The address of each byte of each element, in row-major order.
std::vector<std::byte*> bytes_of(const Tensor& tensor) {
  const auto item = static_cast<std::int64_t>(size_of(tensor.dtype()));
  std::vector<std::byte*> all;
  for (std::int64_t element = 0; element != static_cast<std::int64_t>(tensor.size()); ++element) {
    std::byte* at = tensor.view().data;
    std::int64_t rest = element;
    for (std::size_t axis = tensor.shape().size(); axis-- != 0; rest /= tensor.shape()[axis])
      at += rest % tensor.shape()[axis] * tensor.strides()[axis] * item;
    for (std::int64_t i = 0; i != item; ++i) all.push_back(at + i);
  }
  return all;
}

/// Compares what arrives with the views, byte by byte.
void check_against_model(const std::vector<Tensor>& views) {
  const Arrival got = arrival_of(views);
  std::vector<std::size_t> group(views.size());
  std::iota(group.begin(), group.end(), 0);
  std::map<std::byte*, std::size_t> first_user;
  for (std::size_t i = 0; i != views.size(); ++i) {
    for (std::byte* byte : bytes_of(views[i])) {
      const std::size_t theirs = group[first_user.emplace(byte, i).first->second];
      std::ranges::replace(group, std::size_t{group[i]}, theirs);
    }
  }

  std::map<std::byte*, std::byte*> origin_of;
  std::map<std::byte*, std::byte*> copy_of;
  for (std::size_t i = 0; i != views.size(); ++i) {
    ASSERT_EQ(got.tensors[i].shape(), views[i].shape());
    bool shares = false;
    for (std::size_t j = 0; j != views.size(); ++j) {
      ASSERT_EQ(got.tensors[i].view().storage == got.tensors[j].view().storage,
                group[i] == group[j]);
      const bool is_twin = ip::internal::key_of(views[i]) == ip::internal::key_of(views[j]);
      shares |= group[i] == group[j] && !is_twin;
      if (is_twin && views[i].size() != 0) {
        ASSERT_EQ(bytes_of(got.tensors[i]), bytes_of(got.tensors[j]));
      }
    }
    const std::vector<std::byte*> before = bytes_of(views[i]);
    const std::vector<std::byte*> after = bytes_of(got.tensors[i]);
    for (std::size_t k = 0; k != before.size(); ++k) {
      ASSERT_EQ(*after[k], *before[k]);
      ASSERT_EQ(origin_of.emplace(after[k], before[k]).first->second, before[k]);
      if (shares) {
        ASSERT_EQ(copy_of.emplace(before[k], after[k]).first->second, after[k]);
      }
    }
    if (!shares) {
      ASSERT_LE(got.tensors[i].view().storage->size, before.size());
      ASSERT_THAT(got.tensors[i].strides(), testing::Each(testing::Ge(0)));
    }
  }
  for (const auto& storage : got.storages) {
    for (std::byte& byte : std::span(storage->data, storage->size))
      ASSERT_TRUE(byte == std::byte{0} || origin_of.contains(&byte));
  }
}

class RandomViews {
 public:
  explicit RandomViews(unsigned seed) : random_(seed) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
  }

  /// What indexing, flipping and transposing give, and sometimes a narrower dtype on top.
  Tensor slice_of(const Tensor& base) {
    Tensor::Shape shape = base.shape();
    Tensor::Shape strides = base.strides();
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis != shape.size(); ++axis) {
      const std::int64_t step = between(0, 1) == 0 ? 1 : between(1, 3);
      const std::int64_t first = between(0, 1) == 0 ? 0 : between(0, shape[axis] - 1);
      shape[axis] = between(1, ((shape[axis] - 1 - first) / step) + 1);
      const bool flip = between(0, 5) == 0;
      offset += (first + (flip ? (shape[axis] - 1) * step : 0)) * strides[axis];
      strides[axis] *= flip ? -step : step;
    }
    if (between(0, 3) != 0) return base.as_strided(shape, strides, offset).transpose(0, axis());
    const auto item = static_cast<std::int64_t>(size_of(base.dtype()));
    for (std::int64_t& stride : strides) stride *= item;
    return viewed_as(base, DType::uint8, (offset * item) + between(0, item - 1), shape, strides);
  }

  /// Any strides at all, so it may overlap itself.
  Tensor anything_in(const Tensor& base) {
    constexpr std::array dtypes{DType::uint8, DType::int16, DType::float32, DType::complex128};
    while (true) {
      Tensor::Shape shape(static_cast<std::size_t>(between(0, 3)));
      Tensor::Shape strides(shape.size());
      for (std::int64_t& length : shape) length = between(0, 20) == 0 ? 0 : between(1, 5);
      for (std::int64_t& stride : strides) stride = between(-2, 4) * between(1, 4);
      const auto made =
          make_view(base.view().storage, between(0, std::ssize(base.view().extent)),
                    dtypes.at(static_cast<std::size_t>(between(0, 3))), shape, strides);
      if (made) return *made;
    }
  }

 private:
  std::size_t axis() { return static_cast<std::size_t>(between(0, 2)); }

  std::mt19937_64 random_;
};

TEST(TensorTable, RandomViewsKeepTheirValuesAndTheirAliasingAndCarryNothingElse) {
  for (unsigned seed = 0; seed != 1500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomViews random(seed);
    const Tensor base = noise({random.between(1, 5), random.between(2, 7), random.between(4, 9)},
                              seed % 4 == 0 ? DType::complex64 : DType::float32);
    std::vector<Tensor> views;
    for (std::int64_t left = random.between(1, 5); left != 0; --left) {
      const bool is_odd = random.between(0, 1) < seed % 3;
      views.push_back(is_odd ? random.anything_in(base) : random.slice_of(base));
      if (random.between(0, 9) == 0) views.push_back(Tensor(views.back()));
    }
    check_against_model(views);
  }
}

TEST(TensorTable, ViewsThatOverlapTakeLittleMoreThanTheyCover) {
  const Tensor wide = noise({40, 1001});
  const Tensor column = wide.slice(1, 7, 8);
  EXPECT_THAT(arrival_of({column, column.slice(0, 5, 20)}).sizes, ElementsAre(40 * 4));
  EXPECT_THAT(
      arrival_of({wide.as_strided({10, 10}, {1001, 1}), wide.as_strided({10, 10}, {1001, 1}, 5010)})
          .sizes,
      ElementsAre(15 * 15 * 4));
  const Tensor grid = wide.as_strided({4, 11}, {10010, 100});
  EXPECT_THAT(arrival_of({grid, grid.slice(0, 1, 3)}).sizes, ElementsAre(4 * 11 * 4));
  const Tensor diagonal = wide.as_strided({40}, {1002});
  EXPECT_THAT(arrival_of({diagonal, diagonal.slice(0, 0, 9)}).sizes, ElementsAre(40 * 4));
  const Tensor box = noise({20, 30, 40}).as_strided({5, 4, 3}, {1200, 40, 1}, 1250);
  EXPECT_THAT(arrival_of({box, box.slice(1, 1, 2).transpose(0, 2)}).sizes, ElementsAre(60 * 4));
  const Tensor windows = column.as_strided({31, 10}, {1001, 1001});
  EXPECT_THAT(arrival_of({windows}).sizes, ElementsAre(40 * 4));
}

TEST(TensorTable, AViewWithGapsOrNegativeStridesThatSharesNothingArrivesDense) {
  const Tensor image = noise({4, 5, 3});
  const Tensor flipped = image.as_strided({4, 5, 3}, {15, 3, -1}, 2);
  EXPECT_TRUE(arrival_of({flipped}).tensors[0].is_contiguous());
  for (const Tensor& channel : arrival_of({image.slice(2, 0, 1), image.slice(2, 1, 3)}).tensors)
    EXPECT_TRUE(channel.is_contiguous());
}

TEST(TensorTable, AnExpandedColumnStaysExpandedAndCarriesOnlyItself) {
  const Arrival got = arrival_of({noise({10, 10}).as_strided({1000, 10}, {0, 10})});
  EXPECT_THAT(got.tensors[0].strides(), ElementsAre(0, 1));
  EXPECT_THAT(got.sizes, ElementsAre(10 * 4));
}

TEST(TensorTable, ViewsThatLeaveNoGapsKeepTheirStridesAndAreNotCopied) {
  const Tensor base = noise({2, 3, 4});
  for (const std::vector<Tensor>& views : {std::vector{base.transpose(0, 2)},
                                           {base.as_strided({2, 4, 3}, {12, 1, 4})},
                                           {base.as_strided({7, 24}, {0, 1})},
                                           {base.as_strided({20, 5}, {1, 1})},
                                           {base.slice(2, 0, 3), base.slice(2, 2, 4)},
                                           {base.as_strided({12}, {-2}, 23), base}}) {
    const Arrival got = arrival_of(views);
    EXPECT_EQ(got.written.at(0)->data, base.data());
    for (std::size_t i = 0; i != views.size(); ++i)
      EXPECT_EQ(got.tensors[i].strides(), views[i].strides());
  }
}

TEST(TensorTable, TheBytesThatAlignAStorageAreZeros) {
  const Tensor base = noise({4});
  const Arrival got = arrival_of({viewed_as(base, DType::uint8, 3, {4}, {1}), base.slice(0, 1, 2)});
  ASSERT_THAT(got.sizes, ElementsAre(8));
  EXPECT_EQ(std::memcmp(got.storages[0]->data, "\0\0\0\4\5\6\7\10", 8), 0);
}

TEST(TensorTable, EachOfManyColumnsAndRowsGetsItsOwnStorageUnlessTheMatrixComesToo) {
  constexpr std::int64_t count = 20'000;
  for (const std::size_t axis : {0U, 1U}) {
    const Tensor matrix = axis == 0 ? noise({count, 3}) : noise({3, count});
    std::vector<Tensor> views;
    for (std::int64_t i = 0; i != count; ++i) views.push_back(matrix.slice(axis, i, i + 1));
    EXPECT_EQ(arrival_of(views).sizes, std::vector<std::size_t>(count, 3 * sizeof(float)));
    views.push_back(matrix);
    EXPECT_THAT(arrival_of(views).sizes, ElementsAre(count * 3 * 4));
  }
}

TEST(TensorTable, ARowThatIsAloneSharesNothingAndIsNotCopied) {
  const Tensor matrix = noise({2, 3});
  TensorTable table;
  table.add(matrix, false);
  table.add(matrix.transpose(0, 1), false, true);
  table.add(matrix, false);
  const Arrival got(table);
  EXPECT_THAT(got.sizes, ElementsAre(24, 24));
  EXPECT_EQ(got.written.at(1)->data, matrix.data());
  EXPECT_EQ(got.tensors[0].data(), got.tensors[2].data());
}

TEST(TensorTable, AChecksumChangesWithTheRowsOwnValuesOnly) {
  Tensor matrix = noise({3, 3});
  TensorTable table;
  const std::uint64_t row = table.add(matrix.as_strided({9, 3}, {0, 3}), false);
  const std::uint64_t before = table.checksum_of(row);
  matrix.values<float>()[1] = 0;
  EXPECT_EQ(table.checksum_of(row), before);
  matrix.values<float>()[3] = 0;
  EXPECT_NE(table.checksum_of(row), before);
}

}  // namespace
