#include <pthread.h>

#include <cereal/types/memory.hpp>
#include <cereal/types/vector.hpp>

#include "tests/cpp/support/expect.hpp"
#include "tests/cpp/support/forge.hpp"

namespace depth {

struct Shared {
  int value = 0;
  std::shared_ptr<Shared> next;
};
struct Unique {
  int value = 0;
  std::unique_ptr<Unique> next;
};
struct Bare {
  ~Bare() {
    while (next) next = std::move(next->next);
  }
  std::unique_ptr<Bare> next;
};
struct Counted {
  Counted() { ++made; }
  ~Counted() {
    while (next) next = std::move(next->next);
  }
  std::unique_ptr<Counted> next;
  std::vector<std::shared_ptr<int>> after;
  static inline int made = 0;
};
struct Nested {
  std::vector<Nested> inside;
};
struct Cereal {
  int value = 0;
  std::shared_ptr<Cereal> next;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(value, next);
  }
};
struct Holder {
  std::shared_ptr<Shared> dropped;
  int kept = 0;
};
struct SmallerHolder {
  int kept = 0;
};

}  // namespace depth

IRONPICKLE_FIELDS(depth::Shared, value, next);
IRONPICKLE_FIELDS(depth::Unique, value, next);
IRONPICKLE_FIELDS(depth::Bare, next);
IRONPICKLE_FIELDS(depth::Counted, next, after);
IRONPICKLE_FIELDS(depth::Nested, inside);
IRONPICKLE_FIELDS(depth::Holder, dropped, kept);
IRONPICKLE_TYPE(depth::SmallerHolder, "depth.SmallerHolder", was("depth::Holder"),
                field("kept", &depth::SmallerHolder::kept));

namespace depth {
namespace {

/// Unoptimised and sanitized frames are many times the size of real ones.
const ip::LoadOptions roomy{.max_memory = std::uint64_t{8} << 30U};

#ifdef IRONPICKLE_SANITIZED
const ip::LoadOptions& usual = roomy;
#else
const ip::LoadOptions usual{};
#endif

void on_small_stack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, std::size_t{256} << 10U), 0);
  pthread_t thread{};
  const auto run = [](void* context) -> void* {
    EXPECT_NO_THROW((*static_cast<std::function<void()>*>(context))());
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

template <class Pointer>
Pointer chain(int length) {
  Pointer head;
  while (length-- != 0) head = Pointer(new typename Pointer::element_type{length, std::move(head)});
  return head;
}

/// Frees the chain without recursion, and returns how many links had the right value.
template <class Pointer>
int unlink(Pointer head) {
  int right = 0;
  for (; head; head = Pointer(std::move(head->next))) right += head->value == right ? 1 : 0;
  return right;
}

template <class Pointer>
void expect_chain_returns(int length, const ip::LoadOptions& options = roomy) {
  on_small_stack([&] {
    auto head = chain<Pointer>(length);
    EXPECT_EQ(unlink(ip::loads<Pointer>(ip::dumps(head), options)), length);
    unlink(std::move(head));
  });
}

TEST(Depth, AMillionSharedNodesReturnOnASmallStack) {
  expect_chain_returns<std::shared_ptr<Shared>>(1'000'000, {});
}

TEST(Depth, ChainsOfUniquePointersAndOfCerealTypesReturn) {
  expect_chain_returns<std::unique_ptr<Unique>>(100'000);
  expect_chain_returns<std::shared_ptr<Cereal>>(50'000);
}

template <class Link>
ip::Bytes message_of_links(int length) {
  std::unique_ptr<Link> head;
  while (length-- != 0) {
    auto link = std::make_unique<Link>();
    link->next = std::move(head);
    head = std::move(link);
  }
  return ip::dumps(head);
}

TEST(Depth, AChainOfOneByteLinksLoadsWithinTheDefaultLimits) {
  const auto head = ip::loads<std::unique_ptr<Bare>>(message_of_links<Bare>(300'000), usual);
  int length = 0;
  for (const Bare* link = head.get(); link != nullptr; link = link->next.get()) ++length;
  EXPECT_EQ(length, 300'000);
}

TEST(Depth, AChainThatIsTooDeepIsRefusedBeforeMostOfItIsBuilt) {
  const ip::Bytes message = message_of_links<Counted>(100'000);
  const auto load = [&](std::uint64_t depth) {
    Counted::made = 0;
    ip::loads<std::unique_ptr<Counted>>(message,
                                        {.max_depth = depth, .max_memory = roomy.max_memory});
  };
  on_small_stack([&] {
    expect_error<ip::LoadError>([&] { load(100'000); }, {"max_depth", "100000"});
    EXPECT_LT(Counted::made, 10'000);
    load(100'002);  // The root and the last link's vector are levels too.
    EXPECT_EQ(Counted::made, 100'000);
  });
}

TEST(Depth, ContainersThatNestByValueReturn) {
  on_small_stack([] {
    const auto flatten = [](Nested nested) {
      int levels = 0;
      for (; !nested.inside.empty(); ++levels) nested = Nested(std::move(nested.inside[0]));
      return levels;
    };
    Nested root;
    Nested* innermost = &root;
    for (int i = 0; i != 100'000; ++i) innermost = &innermost->inside.emplace_back();
    EXPECT_EQ(flatten(ip::loads<Nested>(ip::dumps(root), roomy)), 100'000);
    flatten(std::move(root));
  });
}

TEST(Depth, ADamagedChainIsACleanErrorWhereverTheFaultLies) {
  on_small_stack([] {
    using Pointer = std::shared_ptr<Shared>;
    auto head = chain<Pointer>(200'000);
    ip::Bytes message = ip::dumps(std::pair(head, true));
    unlink(std::move(head));
    const auto load = [&](std::span<const std::byte> bytes) {
      ip::loads<std::pair<Pointer, bool>>(bytes, roomy);
    };
    EXPECT_THROW(load(std::span(message).first(message.size() / 2)), ip::CorruptError);

    const std::span<std::byte> graph = forge::section(message, ip::internal::Section::graph);
    for (const std::size_t from_end : {1, 2}) {  // After the whole chain, and at its deepest link.
      graph[graph.size() - from_end] = std::byte{0x7D};
      forge::reseal(message);
      EXPECT_THROW(load(message), ip::CorruptError);
    }
  });
}

TEST(Depth, ADeepFieldCanBeDroppedOrCloned) {
  on_small_stack([] {
    Holder holder{chain<std::shared_ptr<Shared>>(100'000), 7};
    EXPECT_EQ(ip::loads<SmallerHolder>(ip::dumps(holder), roomy).kept, 7);
    EXPECT_EQ(unlink(ip::clone(holder.dropped)), 100'000);
    unlink(std::move(holder.dropped));
  });
}

}  // namespace
}  // namespace depth
