// What the library needs from the guest: the language, today Python, in which a user's code extends
// native objects. The library links no interpreter. The bindings implement this interface, and
// `set_guest` hands it over when the package is imported.
#pragma once

#include <atomic>
#include <exception>
#include <string>

#include "core/value/member_graph.hpp"
#include "ironpickle/messages/load_options.hpp"
#include "ironpickle/reflect/call_records.hpp"
#include "reflect/guest_types.hpp"

namespace ironpickle::internal {

class ArchiveFile;
class GuestLayers;

/// Every `object` is the address of a whole object. Calls may come from any thread.
class Guest : public GuestTypes {
 public:
  /// Calls a method of the object's Python half. `function` is the record of a Function with the
  /// method's signature. The result is constructed in `result_memory`, unless that is null.
  virtual void call(const void* object, const char* method, const abi::TypeRecord& function,
                    void* const* arguments, void* result_memory) = 0;
  virtual abi::Outcome call_override(const abi::OverrideCall& call) = 0;
  /// For an error that a noexcept function cannot throw.
  virtual void report_later(const std::exception_ptr& error) noexcept = 0;
  virtual std::string class_name(const void* object) = 0;
  /// What the object's Python half has that its native half lacks, as a clause. Empty if nothing.
  virtual std::string state_of(const void* object, const TypeEntry& type) = 0;
  /// The object in a file that holds a pickle, or in one entry of its dict.
  virtual Object load(const std::shared_ptr<const ArchiveFile>& file, std::string_view key,
                      const LoadOptions& options) = 0;
  /// Adds the parameters and children that only the guest can see.
  virtual void add_members(MemberGraph& graph, MemberGraph::Node& node) = 0;
  virtual GuestLayers& layers() = 0;
};

/// The guest must live as long as the process.
void set_guest(Guest& guest);
/// Null in a process that has none.
Guest* guest();
/// The same, or throws Error.
Guest& required_guest();

/// The guest marks each object whose Python half may have state, once for each such half. A save
/// asks it about no others, as that needs its lock, which a thread that waits for the save may
/// hold.
void mark_guest_state(const void* object);
void unmark_guest_state(const void* object);
/// Why C++ alone cannot save this object, with the remedy. Empty if it can.
std::string guest_refusal(const void* object, const TypeEntry& type);
/// How many marks there are.
extern std::atomic<std::size_t> guest_marks;

/// The native half of a guest's callable, when a Function holds one. It has no state, and its
/// Python half has the callable as this attribute.
inline constexpr const char* callable_attribute = "function";
const TypeEntry& guest_callable_type();

}  // namespace ironpickle::internal
