// Says where the code of a cell has crashed, before the process ends.
//
//   ironpickle: segmentation fault in C++ code. The innermost call is first:
//     Grid::at, line 4 of the cell Grid
//       return cells[i];
//     Grid::total, line 7 of the cell Grid
//
// A plugin that Python has compiled holds a table from its addresses to such text (lines.hpp).
// The signal handler walks the stack, and looks each frame up. It allocates nothing, since the heap
// may be what is broken. It then hands the signal to whoever had it before, so the process ends as
// it would have. A crash with no such frame on the stack passes through in silence.
#pragma once

#include <string_view>

namespace ironpickle::internal {

/// Installs the handlers, once, and gives this thread a stack for them to run on when its own is
/// full. A load never calls this.
void watch_for_crashes();

/// The same, but only if some library has a table. It is cheap enough for every call.
void watch_for_crashes_if_known();

/// `show` gets each report in the signal handler, and returns false if it should go to stderr. For
/// an abort elsewhere, it gets an empty one.
void show_crashes_with(bool (*show)(std::string_view report));

}  // namespace ironpickle::internal
