// Finds how a class differs between two modules, in a way that would make one misuse the other's
// objects.
#pragma once

#include "reflect/layout/class_layouts.hpp"

namespace ironpickle::internal {

/// The first change from `before`, one of `old_classes`, to `now`, one of `new_classes`, or in a
/// class that they reach. It is a clause: "rl.Env has gained the virtual function 'close'". Empty
/// if there is none that matters.
std::string layout_change(const ClassLayouts& old_classes, const ClassLayout& before,
                          const ClassLayouts& new_classes, const ClassLayout& now);

/// The same for the offsets of a class's direct bases, which only its type_info has.
std::string base_change(const std::string& label, const std::type_info& before,
                        const std::type_info& now);

}  // namespace ironpickle::internal
