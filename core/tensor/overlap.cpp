#include "core/tensor/overlap.hpp"

#include <algorithm>
#include <numeric>
#include <queue>
#include <utility>

#include "core/tensor/pattern.hpp"

namespace ironpickle::internal {
namespace {

struct Range {
  std::int64_t start;
  std::int64_t end;
  std::size_t member;
};

/// The runs of some simplified patterns, in the order of their starts.
class Runs {
 public:
  explicit Runs(std::span<const Pattern> patterns) {
    for (std::size_t member = 0; member != patterns.size(); ++member) add(patterns[member], member);
  }

  /// The caller knows that all is covered up to `reach`. A pattern that ends there gives this run
  /// and no more, so a column beside its whole matrix costs one step.
  std::optional<Range> next(std::int64_t reach) {
    if (queue_.empty()) return std::nullopt;
    const auto [start, number] = queue_.top();
    queue_.pop();
    Walk& walk = walks_[number];
    std::int64_t following = start;
    for (std::size_t axis = 0; walk.end > reach && axis != walk.index.size(); ++axis) {
      const auto [length, stride] = walk.pattern.axes[axis];
      if (++walk.index[axis] != length) {
        queue_.emplace(following + stride, number);
        break;
      }
      walk.index[axis] = 0;
      following -= (length - 1) * stride;
    }
    return Range{start, start + walk.pattern.run, walk.member};
  }

 private:
  /// A walk must only go forwards. So an axis that steps back into what the inner ones span is
  /// dealt out to several walks, each of which takes longer steps.
  void add(const Pattern& pattern, std::size_t member) {
    std::int64_t spanned = pattern.run;
    for (std::size_t axis = 0; axis != pattern.axes.size(); ++axis) {
      const auto [length, stride] = pattern.axes[axis];
      if (length > 1 && stride < spanned) {
        const std::int64_t count = std::min(length, (spanned + stride - 1) / stride);
        for (std::int64_t first = 0; first != count; ++first) {
          Pattern share = pattern;
          share.start += first * stride;
          share.axes[axis] = {(length - first + count - 1) / count, count * stride};
          add(share, member);
        }
        return;
      }
      spanned += (length - 1) * stride;
    }
    queue_.emplace(pattern.start, walks_.size());
    walks_.push_back({pattern, pattern.end(), member, Tensor::Shape(pattern.axes.size())});
  }

  struct Walk {
    Pattern pattern;
    std::int64_t end;
    std::size_t member;
    Tensor::Shape index;
  };
  /// The start of a walk's next run, and the walk's number.
  using Next = std::pair<std::int64_t, std::size_t>;

  std::vector<Walk> walks_;
  std::priority_queue<Next, std::vector<Next>, std::greater<>> queue_;
};

Pattern simple_pattern_of(const Tensor& tensor) { return simplified(pattern_of(tensor.view())); }

std::vector<Pattern> patterns_of(std::span<const Tensor> tensors, const Group& group) {
  std::vector<Pattern> patterns;
  patterns.reserve(group.size());
  for (const std::size_t member : group) patterns.push_back(simple_pattern_of(tensors[member]));
  return patterns;
}

void split_by_range(std::vector<Range> ranges, std::vector<Group>& out) {
  std::ranges::sort(ranges, {}, &Range::start);
  std::int64_t reach = INT64_MIN;
  for (const Range& range : ranges) {
    if (range.start >= reach) out.emplace_back();
    out.back().push_back(range.member);
    reach = std::max(reach, range.end);
  }
}

void split_by_column(std::span<const Tensor> tensors, const Group& group, std::int64_t period,
                     std::vector<Group>& out) {
  const std::vector<Pattern> patterns = patterns_of(tensors, group);
  const std::optional<std::int64_t> origin = origin_for(patterns, period);
  if (!origin) return out.push_back(group);
  std::vector<Range> ranges;
  for (std::size_t i = 0; i != group.size(); ++i) {
    const Pattern columns = columns_of(patterns[i], *origin, period);
    ranges.push_back({columns.start, columns.end(), group[i]});
  }
  split_by_range(std::move(ranges), out);
}

void split_by_run(std::span<const Tensor> tensors, const Group& group, std::vector<Group>& out) {
  std::vector<std::size_t> leaders(group.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](std::size_t i) {
    while (leaders[i] != i) i = leaders[i] = leaders[leaders[i]];
    return i;
  };

  Runs runs(patterns_of(tensors, group));
  Range furthest{0, INT64_MIN, 0};
  for (std::size_t left = group.size(); left != 1;) {
    const std::optional<Range> run = runs.next(furthest.end);
    if (!run) break;
    if (run->start < furthest.end && leader_of(run->member) != leader_of(furthest.member)) {
      leaders[leader_of(run->member)] = leader_of(furthest.member);
      --left;
    }
    if (run->end > furthest.end) furthest = *run;
  }

  std::vector<Group> by_leader(group.size());
  for (std::size_t i = 0; i != group.size(); ++i) by_leader[leader_of(i)].push_back(group[i]);
  for (Group& led : by_leader) {
    if (!led.empty()) out.push_back(std::move(led));
  }
}

}  // namespace

std::vector<Group> group_by_overlap(std::span<const Tensor> tensors, const Group& members) {
  std::vector<Range> ranges;
  ranges.reserve(members.size());
  for (const std::size_t member : members) {
    const std::span<std::byte> extent = tensors[member].view().extent;
    const auto start = reinterpret_cast<std::intptr_t>(extent.data());
    ranges.push_back({start, start + std::ssize(extent), member});
  }
  std::vector<Group> by_range;
  split_by_range(std::move(ranges), by_range);

  std::vector<Group> groups;
  groups.reserve(by_range.size());
  for (Group& near : by_range) {
    if (near.size() == 1) {
      groups.push_back(std::move(near));
      continue;
    }
    std::vector<Group> by_column{near};
    for (const std::int64_t period : periods_of(patterns_of(tensors, near))) {
      for (const Group& group : std::exchange(by_column, {}))
        split_by_column(tensors, group, period, by_column);
    }
    for (const Group& group : by_column) split_by_run(tensors, group, groups);
  }
  return groups;
}

bool have_gaps(std::span<const Tensor> tensors) {
  if (tensors.size() == 1) return has_gaps(tensors[0].view());
  std::vector<Pattern> patterns(tensors.size());
  std::ranges::transform(tensors, patterns.begin(), simple_pattern_of);
  std::int64_t reach = std::ranges::min_element(patterns, {}, &Pattern::start)->start;
  for (Runs runs(patterns); const std::optional<Range> run = runs.next(reach);) {
    if (run->start > reach) return true;
    reach = std::max(reach, run->end);
  }
  return false;
}

}  // namespace ironpickle::internal
