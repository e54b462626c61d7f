// Built under ThreadSanitizer too.
#include <latch>
#include <thread>

#include "tests/cpp/support/expect.hpp"
#include "tests/cpp/support/scratch.hpp"

namespace threads {

struct Base {
  virtual ~Base() = default;
  std::vector<std::shared_ptr<Base>> children;
  ip::Tensor tensor;
};

/// Registered while the test runs, as the types of a library are when it is opened.
template <int N>
struct Late : Base {
  int number = N;
};

}  // namespace threads

IRONPICKLE_FIELDS(threads::Base, children, tensor);

template <int N>
struct IronpickleDescription<threads::Late<N>> : ip::detail::IronpickleWords {
  static constexpr std::array<char, 6> text{'L', 'a', 't', 'e', '0' + N};
  static constexpr const char* type_name = text.data();
  static constexpr auto items() {
    return std::make_tuple(base<threads::Base>(), field("number", &threads::Late<N>::number));
  }
};

namespace threads {
namespace {

template <int N>
void work(std::latch& start, const std::shared_ptr<Base>& shared) {
  start.arrive_and_wait();
  const char* name = ip::detail::Description<Late<N>>::type_name;
  for (int round = 0; round != 30; ++round) {
    if (round == N)
      ip::abi::register_type(ip::detail::record_of<Late<N>>(), ip::abi::Naming::declared, name);
    const auto root = round >= N ? ip::create<Base>(name) : std::make_shared<Base>();
    root->children = {shared, shared};
    const auto loaded = round_trip(root);
    const Base& object = *loaded;
    EXPECT_EQ(typeid(object), round >= N ? typeid(Late<N>) : typeid(Base));
    EXPECT_EQ(loaded->children[0], loaded->children[1]);

    const auto layer = ip::load_plugin(LAYERS_PLUGIN).create<ip::Layer>("layers.Linear", 2, 2, N);
    EXPECT_EQ(floats(round_trip(layer)->state_dict().at("weight")),
              floats(layer->state_dict().at("weight")));
    for (const ip::Type& type : ip::types()) EXPECT_FALSE(type.name().empty());
  }
}

TEST(Threads, EightSaveLoadAndRegisterTypesAtOnce) {
  const auto shared = std::make_shared<Base>();
  shared->tensor = ip::Tensor::zeros({100});
  std::latch start(8);
  [&]<int... N>(std::integer_sequence<int, N...>) {
    const std::array workers{std::jthread(work<N>, std::ref(start), shared)...};
  }(std::make_integer_sequence<int, 8>{});
}

TEST(Threads, ShareTheWorkOfALargeUpdateWhichTwoDecodersLoadAtOnce) {
  constexpr std::int64_t size = 3 << 20;
  ip::Tensor weight = ip::Tensor::zeros({size});
  ip::Encoder encoder;
  const ip::Bytes whole = encoder.dumps_parameters({{"w", weight}});
  for (std::size_t i = 0; i < weight.size(); i += 1000) weight.values<float>()[i] = 1;
  const ip::Bytes update = encoder.dumps_parameters({{"w", weight}});
  const auto follow = [&] {
    const ip::StateDict own{{"w", ip::Tensor::zeros({size})}};
    ip::Decoder decoder;
    decoder.load_parameters(own, whole);
    decoder.load_parameters(own, update);
    EXPECT_EQ(std::memcmp(own.at("w").data(), weight.data(), size * sizeof(float)), 0);
  };
  const std::array workers{std::jthread(follow), std::jthread(follow)};
}

using Files = Scratch;

TEST_F(Files, AreSavedOverAndReadByFourThreadsAtOnce) {
  const std::filesystem::path path = folder / "shared.ipk";
  const ip::Tensor tensor = ip::Tensor::zeros({3 << 20});
  ip::save(tensor, path);
  const ip::Archive archive = ip::open(path);
  const auto work = [&] {
    ip::save(archive.tensor("value"), path);
    EXPECT_EQ(archive.load<ip::Tensor>().size(), ip::restore<ip::Tensor>(path).size());
  };
  const std::array workers{std::jthread(work), std::jthread(work), std::jthread(work),
                           std::jthread(work)};
}

}  // namespace
}  // namespace threads
