// The bytes that a view covers, as plain numbers.
//
// A pattern is a run of bytes, repeated along some axes. Columns 2 and 3 of a float32[100, 50] at
// the address 1000 are a run of 8 bytes that starts at 1008, repeated 100 times, 200 bytes apart.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/tensor/tensor_view.hpp"

namespace ironpickle::internal {

struct Pattern {
  struct Axis {
    std::int64_t length;
    /// Never negative.
    std::int64_t stride;
  };

  /// Its lowest byte.
  std::int64_t start;
  std::int64_t run;
  std::vector<Axis> axes{};

  /// One past its highest byte.
  std::int64_t end() const;
};

/// The run is one element, and the axes are the view's own. The view must not be empty.
Pattern pattern_of(const TensorView& view);

/// The same bytes, with the longest run and few axes, whose strides ascend. If there are no gaps
/// between the bytes, no axis is left.
Pattern simplified(Pattern pattern);

/// Whether the view leaves out a byte between its lowest and its highest.
bool has_gaps(const TensorView& view);

// Views of one array repeat at its strides. The rest of this file sees memory as a matrix whose
// rows are one such *period* long, so that patterns have columns as well as addresses.

/// The periods that are worth trying for these simplified patterns, longest first. At most 63.
std::vector<std::int64_t> periods_of(std::span<const Pattern> patterns);

/// Where to begin a row so that no pattern crosses the side of the matrix, and so that the most
/// columns are unused at its end. It is below every pattern. Nothing if there is no such place.
std::optional<std::int64_t> origin_for(std::span<const Pattern> patterns, std::int64_t period);

/// The columns that a pattern covers in that matrix, and the rows.
Pattern columns_of(Pattern pattern, std::int64_t origin, std::int64_t period);
Pattern rows_of(Pattern pattern, std::int64_t origin, std::int64_t period);

}  // namespace ironpickle::internal
