// Compares types, and casts objects, across plugins. cast.cpp says why `typeid` and `dynamic_cast`
// cannot.
#pragma once

#include "reflect/type_entry.hpp"
#include "reflect/value.hpp"

namespace ironpickle::internal {

/// Whether code compiled for one record can safely use a value of the other.
bool same_type(const abi::TypeRecord& first, const abi::TypeRecord& second);

/// The declared class itself, or a base that it names. Null unless just one of those is `base`.
const Ancestor* find_ancestor(const TypeEntry& derived, const abi::TypeRecord& base);

/// Whether `base` is `derived` itself, or one of its bases that it has only once.
bool is_a(const abi::TypeRecord& derived, const abi::TypeRecord& base);

/// The `base` inside an object, or null unless `is_a(derived, base)`.
void* upcast(const abi::TypeRecord& derived, void* object, const abi::TypeRecord& base);

/// Whether `upcast` needs the object to have been constructed, to find its virtual bases.
bool upcast_reads_object(const abi::TypeRecord& derived, const abi::TypeRecord& base);

/// For an error: why `is_a` is false. If an interface has changed, it throws that as an
/// IncompatibleError, which no caller can put more aptly.
std::string explain_not_a(const abi::TypeRecord& derived, const abi::TypeRecord& base);

/// What a pointer points to. Its type is null if the pointer is null, or the type is undeclared.
/// For a unique pointer, `owner` points at the object without owning it.
Object pointee_of(const abi::TypeRecord& pointer_record, const void* pointer);

/// Points a shared or weak pointer, or a function, at an object. False if the types do not fit.
bool point_at(const abi::TypeRecord& pointer_record, void* pointer, const Object& object);

}  // namespace ironpickle::internal
