// Attacks: the checksums are valid, and the content is not.
#include <cereal/types/vector.hpp>

#include "core/message/message.hpp"
#include "tests/cpp/support/expect.hpp"
#include "tests/cpp/support/forge.hpp"

namespace hostile {

struct Pair {
  std::shared_ptr<std::string> text;
  std::shared_ptr<std::vector<int>> numbers;
};

struct Tree {
  std::vector<Tree> branches;
};

struct Loop {
  std::shared_ptr<Loop> next;
  std::shared_ptr<int> witness;
  std::vector<std::shared_ptr<int>> last;
};

struct Wrapped {
  std::vector<std::array<char, 4096>> pages;
  template <class Archive>
  void save(Archive& archive) const {
    archive(cereal::make_size_tag(cereal::size_type{1} << 40U));
  }
  template <class Archive>
  void load(Archive& archive) {
    cereal::size_type count = 0;
    archive(cereal::make_size_tag(count));
    pages.resize(count);
  }
};

}  // namespace hostile

IRONPICKLE_FIELDS(hostile::Pair, text, numbers);
IRONPICKLE_FIELDS(hostile::Tree, branches);
IRONPICKLE_FIELDS(hostile::Loop, next, witness, last);

namespace {

using namespace std::string_literals;
using ip::internal::Section;

/// A message with these sections, and a valid checksum.
ip::Bytes forged(const std::string& graph, const std::string& schema) {
  ip::internal::MessageWriter message;
  message.graph.append(ip::internal::as_bytes("\0"s + graph));
  message.container.end_section(Section::graph);
  message.graph.append(ip::internal::as_bytes("\0\0\0"s));
  message.graph.counted(schema);
  message.container.end_section(Section::types);
  message.container.seal({}, false);
  return message.container.take();
}

template <class T>
T load_graph(const std::string& graph, const ip::LoadOptions& options = {}) {
  return ip::loads<T>(
      forged(graph, ip::internal::entry_of(ip::detail::record_of<T>()).schema_bytes()), options);
}

const std::string huge = "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F";

TEST(Hostile, AnEnlargedLengthIsRefusedBeforeAnyAllocation) {
  EXPECT_EQ(load_graph<std::string>("\2hi"), "hi");
  EXPECT_THROW(load_graph<std::string>(huge + "hi"), ip::CorruptError);
  EXPECT_THROW(load_graph<std::vector<double>>(huge), ip::CorruptError);
  EXPECT_THROW(load_graph<std::vector<std::string>>(huge), ip::CorruptError);
  EXPECT_THROW((load_graph<std::map<int, int>>(huge)), ip::CorruptError);
  EXPECT_THROW(load_graph<std::vector<std::monostate>>(huge), ip::CorruptError);
  EXPECT_THROW(round_trip(hostile::Wrapped{}), ip::CorruptError);
}

TEST(Hostile, NestedLengthsCannotMultiplyTheInput) {
  std::string graph;
  for (int i = 0; i != 20'000; ++i) graph += "\xFF\x7F";  // 16,383 branches at each level
  expect_error<ip::LoadError>([&] { load_graph<hostile::Tree>(graph); }, {"max_memory"});
}

TEST(Hostile, BoolsAndIndicesAreValidated) {
  EXPECT_THROW(load_graph<bool>("\2"), ip::CorruptError);
  EXPECT_THROW(load_graph<std::vector<bool>>("\1\2"), ip::CorruptError);
  EXPECT_THROW(load_graph<std::optional<char>>("\2x"), ip::CorruptError);
  EXPECT_THROW((load_graph<std::variant<char, bool>>("\2x")), ip::CorruptError);
  EXPECT_THROW(load_graph<std::set<char>>("\2xx"), ip::CorruptError);
  EXPECT_THROW(load_graph<ip::Tensor>("\1"), ip::CorruptError);
  EXPECT_THROW(load_graph<ip::Type>("\5"), ip::CorruptError);
  EXPECT_THROW(load_graph<std::shared_ptr<int>>("\2"), ip::CorruptError);
  EXPECT_THROW(load_graph<char>("xy"), ip::CorruptError);
}

TEST(Hostile, ABackReferenceToAnotherTypeIsRefused) {
  ip::Bytes message = ip::dumps(hostile::Pair{std::make_shared<std::string>("text"), nullptr});
  forge::section(message, Section::graph).back() = std::byte{2};
  forge::reseal(message);
  expect_error<ip::CorruptError>([&] { ip::loads<hostile::Pair>(message); }, {"refers back to"});
}

TEST(Hostile, ShapesAndStridesMustFitTheStorage) {
  // The view is its dtype (2 bytes), storage, offset, rank, length and stride.
  for (const auto& [place, value] :
       {std::pair{1, 9}, {2, 1}, {3, 4}, {3, 1}, {5, 5}, {6, 4}, {6, 1}}) {
    ip::Bytes message = ip::dumps(ip::Tensor::zeros({4}));
    forge::section(message, Section::tensors)[static_cast<std::size_t>(place)] =
        static_cast<std::byte>(value);
    forge::reseal(message);
    EXPECT_THROW(ip::loads<ip::Tensor>(message), ip::CorruptError) << place << " " << value;
  }
}

TEST(Hostile, ASchemaCannotContainItselfOrNestWithoutEnd) {
  EXPECT_THROW(ip::loads<int>(forged("", "\x16\1\1A\1\1x\0\x1A\0"s)), ip::CorruptError);
  EXPECT_THROW(ip::loads<int>(forged("", std::string(100'000, '\x10') + "\1")), ip::CorruptError);
}

TEST(Hostile, NamesFromTheInputCannotPutControlCharactersInAnError) {
  expect_error<ip::SchemaError>([] { ip::loads<int>(forged("\0"s, "\x16\1\4\x1B[2J\0"s)); },
                                {"'\\x1b[2J'"});
}

TEST(Hostile, AFailedLoadFreesTheCyclesThatItMade) {
  auto loop = std::make_shared<hostile::Loop>();
  loop->next = loop;
  ip::Bytes message = ip::dumps(loop);
  loop->next.reset();
  forge::section(message, Section::graph).back() = std::byte{1};
  forge::reseal(message);
  EXPECT_THROW(ip::loads<std::shared_ptr<hostile::Loop>>(message),
               ip::CorruptError);  // LeakSanitizer checks the rest.
}

TEST(Limits, EachIsAdjustableAndNamesItself) {
  using Numbers = std::vector<std::shared_ptr<int>>;
  const ip::Bytes message = ip::dumps(Numbers{std::make_shared<int>(1), std::make_shared<int>(2)});
  expect_error<ip::LoadError>([&] { ip::loads<Numbers>(message, {.max_depth = 1}); },
                              {"max_depth"});
  expect_error<ip::LoadError>([&] { ip::loads<Numbers>(message, {.max_objects = 1}); },
                              {"max_objects"});
  expect_error<ip::LoadError>([&] { ip::loads<Numbers>(message, {.max_memory = 40}); },
                              {"max_memory"});
  EXPECT_EQ(*ip::loads<Numbers>(message, {.max_depth = 3, .max_objects = 2, .max_memory = 200})[1],
            2);
}

}  // namespace
