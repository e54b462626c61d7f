// Gives a plugin's closures names that mean the same in each build of its package.
//
// A closure is normally known by the place of its record in one library (reflect/registry.cpp). A
// package that has several builds, or its source, runs different libraries on different machines.
// Its closures are known by the package's digest and by their C++ types instead.
//
// A lambda's type has a number, and compilers count differently. So the number is replaced by the
// lambda's rank among those that look alike, and by how many those are:
//
//   make()::{lambda(float)#2}   make()::{lambda(float)#5}    ->    1 of 2, 2 of 2
//
// If an #ifdef gives one build a third such lambda, none of them is found in the other build. That
// is an error, where going by the number would call the wrong code.
#pragma once

#include "reflect/registry.hpp"

namespace ironpickle::internal {

/// For a module whose library has registered its types, and which is not yet published.
void name_closures_for_all_builds(Module& module);

}  // namespace ironpickle::internal
