// The library's side of a virtual call on an extended object: see ironpickle/core/extended.hpp.
//
// `super().step()` has to reach the C++ function that the override replaces, and a member pointer
// can only make a virtual call, which leads back to the override. So Python leaves a note for this
// thread first, and the call that finds the note answers that there is no override.
#pragma once

#include <utility>

#include "ironpickle/reflect/call_records.hpp"
#include "ironpickle/reflect/error.hpp"

namespace ironpickle::internal {

/// While one exists, this thread's next call of that function of the object runs the C++ one.
class SkipOverride {
 public:
  SkipOverride(const void* object, const char* name, abi::List<abi::Parameter> parameters);
  SkipOverride(const SkipOverride&) = delete;
  SkipOverride& operator=(const SkipOverride&) = delete;
  ~SkipOverride();

  /// Whether the call is the one that is meant. That is so once.
  static bool claims(const void* object, const char* name, abi::List<abi::Parameter> parameters);

 private:
  const void* object_;
  const char* name_;
  abi::List<abi::Parameter> parameters_;
  SkipOverride* outer_;
};

/// A pure virtual function was called.
class PureCall : public Error {
 public:
  using Error::Error;
};

}  // namespace ironpickle::internal
