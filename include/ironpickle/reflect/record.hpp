// The plain structs through which a module (a plugin, or the program itself) describes its C++
// types to the library. The library is compiled without those types, so a TypeRecord gives it all
// that it knows of one: its kind, the types inside it, and functions that construct, visit and fill
// a value. The record of vector<float> has the kind `sequence`, and float's record as its one part.
//
// This is plugin ABI, and stored messages hold compiled plugins. A record that begins with
// `record_size` may grow at its end; nothing else here may change. Users never name any of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <typeinfo>

#include "ironpickle/reflect/visibility.hpp"

#define IRONPICKLE_ABI_VERSION 1

namespace ironpickle {
class StoredFields;
class Tensor;
}  // namespace ironpickle

namespace ironpickle::abi {

struct CallRecords;
struct Reader;
struct Writer;
struct TypeRecord;
struct LayoutRecord;

/// Records refer to each other through functions, so that a type can contain itself.
using RecordOf = const TypeRecord& (*)();
using LayoutOf = const LayoutRecord& (*)();

template <class T>
struct List {
  const T* items = nullptr;
  std::size_t size = 0;

  constexpr const T* begin() const { return items; }
  constexpr const T* end() const { return items + size; }
  constexpr const T& operator[](std::size_t index) const { return items[index]; }
};

/// A reference to a callable that outlives it.
template <class... Args>
struct Callback {
  void* context;
  void (*function)(void*, Args...);

  template <class F>
  static Callback to(F& callable) {
    return {&callable, [](void* context, Args... args) { (*static_cast<F*>(context))(args...); }};
  }
  void operator()(Args... args) const { function(context, args...); }
};

/// The numbers are also the tags in a stored schema. The comments list `TypeRecord::parts`.
enum class Kind : std::uint8_t {
  none = 0,  // void, or a parameter that only C++ can pass
  boolean = 1,
  signed_integer = 2,
  unsigned_integer = 3,
  floating = 4,
  complex = 5,  // the real type
  string = 6,
  path = 7,
  enumeration = 8,  // the underlying integer
  duration = 9,     // the tick count
  time_point = 10,  // the duration
  sequence = 11,    // the element
  set = 12,         // the element
  map = 13,         // the key, the value
  array = 14,       // the element
  tuple = 15,       // each member
  optional = 16,    // the value
  variant = 17,     // each alternative
  shared = 18,      // the pointee
  weak = 19,        // the pointee
  unique = 20,      // the pointee
  function = 21,    // the base class of callables, the result
  structure = 22,
  cereal = 23,  // saved by its own cereal functions
  tensor = 24,
  type = 25,
  adapted = 26,  // the form. No schema has this tag: see conversion.hpp.
};

namespace flag {
inline constexpr std::uint16_t polymorphic = 1U << 0U;
inline constexpr std::uint16_t abstract = 1U << 1U;
inline constexpr std::uint16_t sealed = 1U << 2U;  // Python cannot subclass it
inline constexpr std::uint16_t character = 1U << 3U;
inline constexpr std::uint16_t system_clock = 1U << 4U;
inline constexpr std::uint16_t repeats = 1U << 5U;       // a multiset or a multimap
inline constexpr std::uint16_t pointer_free = 1U << 6U;  // loading it never reaches an object
inline constexpr std::uint16_t builtin = 1U << 7U;       // declared by the library itself
inline constexpr std::uint16_t found = 1U << 8U;         // see found/members.hpp
}  // namespace flag

struct FieldRecord {
  const char* name;
  List<const char*> earlier_names;
  RecordOf type;
  void* (*locate)(void* object);
  bool is_const;
};

struct BaseRecord {
  RecordOf type;
  void* (*upcast)(void* object);
  bool is_virtual;
};

struct Enumerator {
  const char* name;
  std::uint64_t value;  // sign-extended
};

/// How a function takes an argument. The callee may move from one that it takes by value.
enum class Passing : std::uint8_t { value, const_reference, reference };

struct Parameter {
  const char* name;  // may be null
  RecordOf type;
  Passing passing;
};

struct ConstructorRecord {
  List<Parameter> parameters;
  /// With `extended`, builds the subclass whose virtual functions call Python's overrides.
  void (*construct)(void* memory, void* const* arguments, bool extended);
};

struct MethodRecord {
  const char* name;
  List<Parameter> parameters;
  RecordOf result;
  void (*call)(void* object, void* const* arguments, void* result_memory);
  bool is_const;
  /// The result is then a copy of what it refers to.
  bool returns_reference;
};

/// A base or a member that a declaration names, whether it is saved or transient.
struct NamedPart {
  /// The base, or the class that has the member.
  const std::type_info* type;
  /// The address of a pointer to the member. Null for a base.
  const void* member;
  /// Without a base's virtual bases and the padding at its end.
  std::size_t size;
};

/// What the library needs to look for forgotten bases: see reflect/forgotten_bases.cpp.
struct Coverage {
  List<NamedPart> parts;
  /// Of the class, without the padding at its end.
  std::size_t data_size;
};

/// A part of a found class because of which a save refuses it.
struct Unsaved {
  /// `unread` is source text that the parser did not understand, and has no type.
  enum What : std::uint8_t { member, base, unread };

  What what;
  const char* name;
  const char* type;
};

/// Reads and changes a part of a container, and leaves its other elements as they are. `parts` are
/// as for `TypeRecord::fill`, and a visitor is called as by `TypeRecord::visit`.
struct EditCalls {
  std::uint32_t record_size = sizeof(EditCalls);
  std::size_t (*size)(void* container) = nullptr;
  void (*visit_at)(void* container, std::size_t index, Callback<std::size_t, void*>) = nullptr;
  /// Replaces `removed` elements from `first` on with `count` new ones. Returns false, and changes
  /// nothing, if the container has to be built again for that.
  bool (*splice)(void* container, std::size_t first, std::size_t removed, std::size_t count,
                 void* const* parts) = nullptr;

  /// For a set or a map with unique keys. `put` replaces the value of a key that it finds.
  void (*visit_key)(void* container, void* key, Callback<std::size_t, void*>) = nullptr;
  void (*put)(void* container, void* const* parts) = nullptr;
  void (*erase_key)(void* container, void* key) = nullptr;
};

/// What IRONPICKLE_TYPE said about a class or an enum.
struct Declaration {
  std::uint32_t record_size = sizeof(Declaration);
  const char* name = nullptr;
  List<const char*> earlier_names{};
  List<BaseRecord> bases{};
  List<FieldRecord> fields{};
  List<Enumerator> enumerators{};
  List<ConstructorRecord> constructors{};
  List<MethodRecord> methods{};
  /// What a load calls: the default constructor, or one whose parameters are fields.
  const ConstructorRecord* rebuild = nullptr;
  void (*after_load)(void* object) = nullptr;
  void (*migrate)(void* object, StoredFields& stored) = nullptr;
  /// For a class whose virtuals Python can override: the dynamic type of its extended objects.
  const std::type_info* extended_type = nullptr;
  /// Only a concrete layer of 0.1.0 has it: calls its own `forward`, and not an override.
  void (*native_forward)(void* object, const Tensor& input, Tensor& output) = nullptr;

  // Release 0.1.0 ends here.

  /// Null if the compiler has proved that no base is forgotten.
  const Coverage* coverage = nullptr;
  /// For each field: the calls for its container, also inside an optional or a unique_ptr, or null.
  const EditCalls* const* edits = nullptr;
  /// See call_records.hpp. Null if it would be empty.
  const CallRecords* calls = nullptr;
  /// Null unless the class has a vtable: see layout.hpp.
  LayoutOf layout = nullptr;

  // The rest is read only of a record that has the flag `found`.

  List<Unsaved> unsaved{};
  /// Null unless `rebuild` stands in for a default constructor that the class lacks. Then these are
  /// the names of the fields that it leaves empty, each between spaces.
  const char* unfinished_fields = nullptr;
  /// The copy constructor, if a copy of the fields would leave something out.
  void (*copy)(void* memory, const void* source) = nullptr;
};

/// How objects of a class get onto the heap, as its own `new` and `delete` would have it.
struct HeapCalls {
  std::uint32_t record_size = sizeof(HeapCalls);
  void* (*allocate)() = nullptr;
  void (*deallocate)(void* memory) = nullptr;
  /// Takes over an object that was constructed in allocated memory.
  std::shared_ptr<void> (*share)(void* object) = nullptr;
  std::shared_ptr<void> (*make_shared)() = nullptr;
  /// Set with `share`: makes `shared_from_this` use an owner that is older than the object.
  void (*adopt)(const std::shared_ptr<void>& object) = nullptr;
};

/// For a container whose rules (its comparator, or its hash and its equality) have state.
struct RuleCalls {
  std::uint32_t record_size = sizeof(RuleCalls);
  /// The type of each rule. It is null for one that is not stored.
  List<RecordOf> rules{};
  /// Whether a default-constructed container has a null rule.
  bool blank_is_null = false;
  /// Passes each rule to `editor`, with its index. It may empty the container.
  void (*edit)(void* container, Callback<std::size_t, void*> editor) = nullptr;
  /// Throws if a rule is null.
  void (*require)(const void* container) = nullptr;
  /// The codec of the elements. With `checked`, it throws unless they stay in their order.
  void (*load)(Reader&, void* container, bool checked) = nullptr;
  /// The same check, for what `fill` is about to get.
  void (*check)(Reader&, const void* container, std::size_t count, void* const* parts) = nullptr;
  /// Constructs an empty container with the rules of another.
  void (*construct_like)(void* memory, const void* model) = nullptr;
};

/// For an adapted type or a property: see conversion.hpp. A property's subject is its object.
struct ConversionCalls {
  std::uint32_t record_size = sizeof(ConversionCalls);
  /// Whether `read` may give a part of the subject.
  bool in_place = false;
  /// Whether moving the subject leaves its memory on the heap where it is.
  bool moves_memory = false;
  /// Its name. Null for an adapter.
  const char* property = nullptr;
  /// The form. The pointer has an owner only if that is a copy.
  std::shared_ptr<void> (*read)(void* subject) = nullptr;
  /// These two may move from the form.
  void (*write)(void* subject, void* form) = nullptr;
  void (*make)(void* memory, void* form) = nullptr;
  /// The bytes that they would allocate for it.
  std::uint64_t (*memory_for)(void* form) = nullptr;
};

/// The whole object that a pointer points into.
struct Pointee {
  void* address = nullptr;
  const std::type_info* dynamic_type = nullptr;  // null unless the pointee is polymorphic
};

/// For a shared, weak or unique pointer, or a function. Pointers are to the type in `parts[0]`.
struct PointerCalls {
  std::uint32_t record_size = sizeof(PointerCalls);
  /// Also gives `owner`, unless that is null or the pointer is unique.
  Pointee (*get)(const void* pointer, std::shared_ptr<void>* owner) = nullptr;
  /// A unique pointer ignores `owner`, and takes over `target`.
  void (*set)(void* pointer, std::shared_ptr<void>&& owner, void* target) = nullptr;
};

/// One C++ type, as one module sees it. A function is null where it does not apply.
struct TypeRecord {
  std::uint32_t record_size = sizeof(TypeRecord);
  Kind kind = Kind::none;
  std::uint16_t flags = 0;
  std::size_t size = 0;
  std::size_t alignment = 1;
  const std::type_info* cpp_type = nullptr;
  List<RecordOf> parts{};
  /// An array's length, a character's size, or the numerator of a duration's period.
  std::uint64_t extent = 0;
  std::uint64_t denominator = 0;
  const Declaration* declaration = nullptr;
  const HeapCalls* heap = nullptr;
  const PointerCalls* pointer = nullptr;
  List<Parameter> parameters{};  // of a function

  void (*construct)(void* memory) = nullptr;
  void (*destroy)(void* value) = nullptr;
  void (*move_into)(void* existing, void* source) = nullptr;

  /// The compiled fast path. Where these are null, the library does the work from the record.
  void (*save)(Writer&, const void* value) = nullptr;
  void (*load)(Reader&, void* value) = nullptr;
  /// For cereal's `load_and_construct`: reports the moment at which the object exists.
  void (*load_new)(Reader&, void* memory, Callback<> constructed) = nullptr;

  /// Reports each contained value with its index in `parts`; or a string's length and characters.
  void (*visit)(const void* value, Callback<std::size_t, void*> visitor) = nullptr;
  /// Replaces the contents, moving from `count` elements (for a map, keys and values in turn). For
  /// a variant, `count` is the alternative; for a string, `parts[0]` has the characters. Returns
  /// false if two keys were equal.
  bool (*fill)(void* value, std::size_t count, void* const* parts) = nullptr;
  /// Like `fill`, in raw memory: for an array, tuple or variant that has no default constructor.
  void (*assemble)(void* memory, std::size_t count, void* const* parts) = nullptr;
  /// Sorts a set or map again, once the objects that its keys point to have loaded. Returns false
  /// if two keys are then equal.
  bool (*reorder)(void* value) = nullptr;

  /// The library's TypeEntry for this record, which it makes on first use.
  mutable void* entry = nullptr;

  /// For an enum with cereal functions: the type that its codec stores in its place.
  RecordOf stand_in = nullptr;
  const RuleCalls* rules = nullptr;
  const ConversionCalls* conversion = nullptr;

  constexpr bool has(std::uint16_t flag) const { return (flags & flag) != 0; }
};

/// A value of any type, which the callee may move from.
struct Argument {
  const TypeRecord* type;
  void* value;
};

/// How the registry names a type.
enum class Naming : std::uint8_t {
  declared,  // by `name`, from IRONPICKLE_TYPE or CEREAL_REGISTER_TYPE
  unlisted,  // by its C++ name: an undeclared type that a pointer points to
  closure,   // by the place of its record in this build of its module
};

/// Called by static initialisers. A conflict is reported when the name is used.
IRONPICKLE_API bool register_type(const TypeRecord& record, Naming naming,
                                  const char* name) noexcept;
/// Called by them too, for a type that has an adapter: whether one file stores it through that.
IRONPICKLE_API bool report_form(const TypeRecord& record, bool is_adapted) noexcept;
/// A file says that it cannot save this part of a found class, and the library then refuses it.
IRONPICKLE_API bool report_unsaved(const TypeRecord& record, const Unsaved& part) noexcept;

}  // namespace ironpickle::abi

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

/// This module's record of T. The definition is in core/record_of.hpp, as it includes the codecs.
template <class T>
const abi::TypeRecord& record_of();

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
