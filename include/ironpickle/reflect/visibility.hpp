// Which symbols a module shares with the process, and which it keeps to itself.
#pragma once

#define IRONPICKLE_API __attribute__((visibility("default")))

// Every module keeps its own copy of our templates, whatever its compiler flags are. Otherwise two
// builds of one plugin would share the records that describe their types.
#define IRONPICKLE_LOCAL __attribute__((visibility("hidden")))
// GCC does not hide generic lambdas, and then warns that they capture hidden ones.
#define IRONPICKLE_BEGIN_LOCAL                                          \
  _Pragma("GCC visibility push(hidden)") _Pragma("GCC diagnostic push") \
      _Pragma("GCC diagnostic ignored \"-Wattributes\"")
#define IRONPICKLE_END_LOCAL _Pragma("GCC diagnostic pop") _Pragma("GCC visibility pop")
