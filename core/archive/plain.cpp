#include "core/archive/plain.hpp"

#include <algorithm>

#include "core/system/stack.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {

using Tag = Plain::Tag;

namespace {

void require_plain_height(int height) {
  if (height > PlainTree::deepest) throw_corrupt("plain data may nest 200 levels deep");
}

}  // namespace

PlainTree::PlainTree(std::string_view bytes)
    : heaviest_((std::uint64_t{1} << 22U) + (16 * bytes.size())) {
  Parser in(bytes, "the plain data");
  root_ = parse(in, 0);
  in.require(in.done());
}

const Plain* PlainTree::parse(Parser& in, int depth) {
  const auto tag = static_cast<Tag>(in.take(1)[0]);
  in.require(tag <= Tag::again);
  require_plain_height(depth + 1);
  if (tag == Tag::again) {
    const std::uint64_t index = in.varint();
    in.require(index < shareable_.size());
    return shareable_[index];
  }

  Plain& node = nodes_.emplace_back(Plain{tag});
  if (tag == Tag::text || tag == Tag::bytes || tag == Tag::typed) node.text = in.counted();
  if (tag == Tag::real) {
    node.number = in.word();
  } else if (tag == Tag::list || tag == Tag::dict || tag == Tag::typed) {
    with_enough_stack([&] {
      for (std::size_t left = in.count() * (tag == Tag::dict ? 2 : 1); left != 0; --left) {
        const Plain* item = node.items.emplace_back(parse(in, depth + 1));
        node.weight += item->weight;
        node.height = std::max(node.height, item->height + 1);
        require_plain_height(node.height);
        if (node.weight > heaviest_)
          throw_corrupt("plain data may stand for 4,194,304 values, and 16 more for each byte");
      }
    });
    in.require(tag != Tag::typed || !node.items.empty());
  } else if (tag != Tag::none && tag != Tag::text && tag != Tag::bytes) {
    node.number = in.varint();
    in.require((tag != Tag::boolean || node.number <= 1) &&
               (tag != Tag::negative || node.number <= INT64_MAX));
  }
  node.weight += node.text.size() / 16;
  if (node.is_shareable()) shareable_.push_back(&node);
  return &node;
}

}  // namespace ironpickle::internal
