#include "core/tensor/strided_copy.hpp"

#include <algorithm>
#include <cstring>

#include "core/system/interruption.hpp"

namespace ironpickle::internal {
namespace {

/// An axis of both views, with its strides in bytes.
struct Loop {
  std::int64_t length;
  std::int64_t to;
  std::int64_t from;
};

/// The first loop is over adjacent bytes, and at least two more follow. With `Run`, the compiler
/// knows how many bytes those are. `runs` counts what has been copied since a chance to stop.
template <std::size_t Run = 0>
void copy_loops(std::byte* target, const std::byte* source, std::span<const Loop> loops,
                std::int64_t& runs) {
  const std::size_t run = Run != 0 ? Run : static_cast<std::size_t>(loops[0].length);
  const auto stretch = static_cast<std::int64_t>((std::size_t{1} << 20U) / run) + 1;
  const Loop inner = loops[1];
  const Loop outer = loops.back();
  for (std::int64_t i = 0; i != outer.length; ++i) {
    std::byte* into = target + (i * outer.to);
    const std::byte* out_of = source + (i * outer.from);
    if (loops.size() > 3) {
      copy_loops<Run>(into, out_of, loops.first(loops.size() - 1), runs);
      continue;
    }
    for (std::int64_t j = 0; j != inner.length;) {
      const std::int64_t count = std::min(inner.length - j, stretch);
      for (const std::int64_t end = j + count; j != end; ++j)
        std::memcpy(into + (j * inner.to), out_of + (j * inner.from), run);
      runs += count;
      if (runs >= stretch) {
        runs = 0;
        allow_interruption();
      }
    }
  }
}

/// Innermost first. A loop that only carries on where the one inside it goes is joined to that.
std::vector<Loop> joined(std::vector<Loop> axes, std::int64_t item) {
  std::ranges::sort(axes, {}, &Loop::to);
  std::vector<Loop> loops{{item, 1, 1}};
  for (const Loop& axis : axes) {
    Loop& inner = loops.back();
    const std::int64_t steps = inner.to == 0 ? 0 : axis.to / inner.to;
    if (steps <= inner.length && axis.to == steps * inner.to && axis.from == steps * inner.from) {
      inner.length += (axis.length - 1) * steps;
    } else {
      loops.push_back(axis);
    }
  }
  if (loops.size() < 3) loops.resize(3, {1, 0, 0});
  return loops;
}

}  // namespace

void copy_values(const TensorView& to, const TensorView& from) {
  if (to.size == 0) return;
  if (to.contiguous && from.contiguous) {
    std::memcpy(to.data, from.data, to.extent.size());
    return;
  }
  const auto item = static_cast<std::int64_t>(size_of(to.dtype));
  std::byte* target = to.data;
  const std::byte* source = from.data;
  std::vector<Loop> axes;
  for (std::size_t axis = 0; axis != to.shape.size(); ++axis) {
    Loop loop{to.shape[axis], to.strides[axis] * item, from.strides[axis] * item};
    if (loop.length == 1) continue;
    if (loop.to < 0) {
      target += (loop.length - 1) * loop.to;
      source += (loop.length - 1) * loop.from;
      loop = {loop.length, -loop.to, -loop.from};
    }
    axes.push_back(loop);
  }

  const std::vector<Loop> loops = joined(std::move(axes), item);
  std::int64_t runs = 0;
  switch (loops[0].length) {
    case 1:
      return copy_loops<1>(target, source, loops, runs);
    case 2:
      return copy_loops<2>(target, source, loops, runs);
    case 4:
      return copy_loops<4>(target, source, loops, runs);
    case 8:
      return copy_loops<8>(target, source, loops, runs);
    default:
      return copy_loops(target, source, loops, runs);
  }
}

}  // namespace ironpickle::internal
