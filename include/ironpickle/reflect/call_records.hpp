// The records of what can be called: static methods, virtual functions and default arguments. They
// continue record.hpp, and are plugin ABI as that is.
#pragma once

#include <atomic>

#include "ironpickle/reflect/record.hpp"

namespace ironpickle::abi {

/// A parameter or a result that cannot be saved has a record of the kind `none`. That of a raw
/// pointer has the pointee as its one part, and an extent of 1 if the pointee is const.
constexpr bool is_raw_pointer(const TypeRecord& record) {
  return record.kind == Kind::none && record.parts.size == 1;
}
constexpr bool points_to_const(const TypeRecord& raw_pointer) { return raw_pointer.extent == 1; }

struct BackwardRecord;

struct DefaultRecord {
  const Parameter* parameter;
  void (*construct)(void* memory);
};

struct VirtualRecord {
  const char* name;
  bool is_pure;
};

/// What an extended object knows of its Python half: see core/extended.hpp. Null without one.
struct Extension {
  /// A number that changes whenever the Python class, or one of its bases, does.
  std::atomic<const unsigned*> class_version = nullptr;
  void* half = nullptr;
};

/// The last versions of the class in which one virtual function had no override, and had one.
struct OverrideSlot {
  std::atomic<unsigned> absent_in = ~0U;
  unsigned present_in = ~0U;
};

struct CallRecords {
  std::uint32_t record_size = sizeof(CallRecords);
  /// They take a null object.
  List<MethodRecord> static_methods{};
  /// Those that the type's own IRONPICKLE_VIRTUALS names.
  List<MethodRecord> virtual_methods{};
  /// Those and the inherited ones. Purity is known only if the type can be extended.
  List<VirtualRecord> virtuals{};
  /// Of the constructors and the methods.
  List<DefaultRecord> defaults{};
  /// How to allocate and destroy an extended object, which is larger than a plain one.
  const TypeRecord* extended = nullptr;
  Extension* (*extension_of)(void* extended_object) = nullptr;
  /// For a layer that has a `backward`: see core/backward_of.hpp.
  const BackwardRecord* backward = nullptr;
};

/// An argument of `create`. With `Passing::value` it is a temporary, and otherwise the caller's
/// own.
struct Given {
  const TypeRecord* type;
  void* value;
  Passing passing;
  /// Null for a temporary, and where there is no way to copy.
  void (*copy)(void* memory, const void* source);
};

/// One call of a virtual function on an extended object.
struct OverrideCall {
  const void* object;
  Extension* extension;
  OverrideSlot* slot;
  const MethodRecord* method;
  void* const* arguments;
  /// Gets the result, to move from. What a reference refers to lasts, and must stay as it is.
  Callback<void*> take;
  bool is_noexcept;
  /// The result is a reference or a view through which the caller may write.
  bool result_is_writable;
};

/// `failed` is only for a noexcept function: the library has passed the exception on to Python.
enum class Outcome : std::uint8_t { not_overridden, returned, failed };

IRONPICKLE_API Outcome call_override(const OverrideCall& call);
/// Throws Error, unless the function is noexcept: then it reports the error, and returns.
IRONPICKLE_API void refuse_pure_call(const char* type_name, const char* name, bool is_noexcept);
[[noreturn]] IRONPICKLE_API void throw_resized_view(std::size_t before, std::size_t after);

}  // namespace ironpickle::abi
