// What core needs from another language that extends native objects. The bindings implement it.
#pragma once

#include <functional>
#include <string>
#include <variant>

#include "ironpickle/core/layer.hpp"
#include "ironpickle/core/load_options.hpp"
#include "reflect/guest_types.hpp"

namespace ironpickle::internal {

class ArchiveFile;

/// Gets a parameter or a child, with its dotted name inside the layer.
using MemberVisitor = std::function<void(const std::string&, const std::variant<Tensor, Object>&)>;

/// Every `object` is the address of a whole object. Calls may come from any thread.
class Guest : public GuestTypes {
 public:
  virtual Tensor forward(const void* object, const Tensor& x) = 0;
  virtual void call(const void* object, const abi::TypeRecord& function, void* const* arguments,
                    void* result_memory) = 0;
  virtual std::string class_name(const void* object) = 0;
  /// The object in a file that holds a pickle, or in one entry of its dict.
  virtual Object load(const std::shared_ptr<const ArchiveFile>& file, std::string_view key,
                      const LoadOptions& options) = 0;
  /// Reports the parameters and children that only the guest's half of a layer holds.
  virtual void visit_members(const void* object, const MemberVisitor& visitor) = 0;
};

/// The guest must live as long as the process.
void set_guest(Guest& guest);
/// Null in a process that has none.
Guest* guest();

/// The native half of a guest's callable, when a Function holds one. It has no state.
const TypeEntry& guest_callable_type();

}  // namespace ironpickle::internal
