// How the registry sees the classes of a guest: another language that runs in the process and
// subclasses C++ types. The only guest is Python, for which the bindings implement this.
#pragma once

#include <string>
#include <vector>

#include "ironpickle/reflect/call_records.hpp"
#include "reflect/value.hpp"

namespace ironpickle::internal {

class GuestTypes {
 public:
  struct Class {
    std::string name;
    const TypeEntry* native_base;
  };

  virtual ~GuestTypes() = default;

  /// The classes that are alive now. They come and go, so the registry asks and keeps no list.
  virtual std::vector<Class> classes() = 0;
  virtual Object create(const std::string& name, abi::List<abi::Given> arguments) = 0;
};

/// The guest must live as long as the process.
void set_guest_types(GuestTypes& guest);

/// The entry that stands for a guest's class in a `Type`.
const TypeEntry& guest_entry(const GuestTypes::Class& guest_class);

}  // namespace ironpickle::internal
