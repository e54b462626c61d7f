#include "core/tensor/pattern.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace ironpickle::internal {

std::int64_t Pattern::end() const {
  std::int64_t past = start + run;
  for (const Axis& axis : axes) past += (axis.length - 1) * axis.stride;
  return past;
}

Pattern pattern_of(const TensorView& view) {
  Pattern pattern{reinterpret_cast<std::intptr_t>(view.extent.data()),
                  static_cast<std::int64_t>(size_of(view.dtype))};
  pattern.axes.reserve(view.shape.size());
  for (std::size_t axis = 0; axis != view.shape.size(); ++axis) {
    const std::int64_t length = view.shape[axis];
    pattern.axes.push_back({length, length == 1 ? 0 : std::abs(view.strides[axis]) * pattern.run});
  }
  return pattern;
}

Pattern simplified(Pattern pattern) {
  std::ranges::sort(pattern.axes, {},
                    [](const Pattern::Axis& axis) { return std::pair(axis.stride, axis.length); });
  std::size_t kept = 0;
  for (const Pattern::Axis axis : pattern.axes) {
    Pattern::Axis* inner = kept == 0 ? nullptr : &pattern.axes[kept - 1];
    if (axis.stride <= pattern.run) {
      pattern.run += (axis.length - 1) * axis.stride;
    } else if (inner != nullptr && axis.stride % inner->stride == 0 &&
               axis.stride / inner->stride <= inner->length) {
      inner->length += (axis.length - 1) * (axis.stride / inner->stride);
    } else {
      pattern.axes[kept++] = axis;
    }
  }
  pattern.axes.resize(kept);
  return pattern;
}

bool has_gaps(const TensorView& view) {
  return !view.contiguous && !simplified(pattern_of(view)).axes.empty();
}

std::vector<std::int64_t> periods_of(std::span<const Pattern> patterns) {
  std::vector<std::int64_t> strides;
  for (const Pattern& pattern : patterns) {
    for (const Pattern::Axis& axis : pattern.axes) strides.push_back(axis.stride);
  }
  std::ranges::sort(strides, std::greater());
  // Every second row and every third have the period of one row.
  std::vector<std::int64_t> periods;
  for (const std::int64_t stride : strides) {
    const std::int64_t period = periods.empty() ? stride : std::gcd(periods.back(), stride);
    if (period == 1) break;
    if (periods.empty() || period != periods.back()) periods.push_back(period);
  }
  return periods;
}

std::optional<std::int64_t> origin_for(std::span<const Pattern> patterns, std::int64_t period) {
  const std::int64_t lowest = std::ranges::min_element(patterns, {}, &Pattern::start)->start;
  std::vector<std::pair<std::int64_t, std::int64_t>> used;
  std::int64_t reach = INT64_MIN;  // To begin with, what runs over from the row above.
  for (const Pattern& pattern : patterns) {
    const Pattern columns = columns_of(pattern, lowest, period);
    used.emplace_back(columns.start, columns.end());
    reach = std::max(reach, columns.end() - period);
  }
  std::ranges::sort(used);

  std::optional<std::int64_t> origin;
  std::int64_t widest = -1;
  for (const auto& [start, end] : used) {
    if (start - reach > widest) {
      widest = start - reach;
      origin = lowest + start - period;
    }
    reach = std::max(reach, end);
  }
  return origin;
}

Pattern columns_of(Pattern pattern, std::int64_t origin, std::int64_t period) {
  pattern.start = (pattern.start - origin) % period;
  for (Pattern::Axis& axis : pattern.axes) axis.stride %= period;
  return pattern;
}

Pattern rows_of(Pattern pattern, std::int64_t origin, std::int64_t period) {
  pattern.start = (pattern.start - origin) / period;
  pattern.run = 1;
  for (Pattern::Axis& axis : pattern.axes) axis.stride /= period;
  return pattern;
}

}  // namespace ironpickle::internal
