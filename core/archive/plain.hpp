// Plain data from Python, which loads with no unpickler, in either language.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

namespace ironpickle::internal {

struct Plain {
  /// The first byte of each value. docs/format.md says what follows it.
  enum class Tag : std::uint8_t {
    none,
    boolean,
    natural,
    negative,
    real,
    text,
    bytes,
    list,
    dict,
    tensor,
    object,
    typed,
    again,
  };

  Tag tag = Tag::none;
  /// By the tag: an integer (complemented if it is negative), the bits of a float, a tensor's row
  /// or an object's number.
  std::uint64_t number = 0;
  /// Text or bytes, or the type name of a typed value.
  std::string_view text{};
  /// For a dict, keys and values in turn. A typed value has at least one.
  std::vector<const Plain*> items{};
  /// The number of values in its tree, and the tree's height. A shared value counts at every use,
  /// as it does in a recursion.
  std::uint64_t weight = 1;
  int height = 1;

  /// Text and bytes of this size can be shared, as containers can.
  static constexpr std::size_t long_string = 64;
  bool is_shareable() const { return tag >= Tag::list || text.size() >= long_string; }

  /// C++ reads a typed value, such as a tuple or a torch tensor, as its first item.
  const Plain& untyped() const { return tag == Tag::typed ? items[0]->untyped() : *this; }
};

/// Has no cycles, and bounded depth and weight, so that any recursion over it ends soon.
class PlainTree {
 public:
  static constexpr int deepest = 200;

  /// The bytes must outlive it. Throws CorruptError.
  explicit PlainTree(std::string_view bytes);

  const Plain& root() const { return *root_; }

 private:
  const Plain* parse(class Parser& in, int depth);

  std::deque<Plain> nodes_;
  std::vector<const Plain*> shareable_;
  std::uint64_t heaviest_;
  const Plain* root_;
};

}  // namespace ironpickle::internal
