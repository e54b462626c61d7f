// Builds containers from values whose types are known only by their records.
#pragma once

#include <vector>

#include "core/graph/copy.hpp"
#include "ironpickle/core/tensor.hpp"
#include "reflect/type_entry.hpp"

namespace ironpickle::internal {

/// Gives an existing value the contents of another, which it may move from.
void assign(const abi::TypeRecord& record, void* existing, void* source,
            Settle settle = Settle::now);

/// The same for a field of an object. `source` is of the field's `value_type`.
void assign(const Field& field, void* object, void* source, Settle settle = Settle::now);

/// An adapted value's form, if that is a tensor on the value's own memory. Otherwise undefined.
Tensor borrowed_tensor(const abi::TypeRecord& record, const void* value);

// These three may move from the form, and throw Mismatch if the adapter or the setter refuses it.
void write_form(const abi::TypeRecord& adapted, void* subject, void* form);
void make_from_form(const abi::TypeRecord& adapted, void* memory, void* form);
/// Not for a property, which is no value of its own.
Value from_form(const abi::TypeRecord& adapted, void* form);

/// A default-constructed value. But a container gets the comparator or the hash of `model`, if that
/// is not null, so that it can replace the model.
Value blank_like(const abi::TypeRecord& record, const void* model);

/// A container, tuple, optional or variant. `count` is as for `TypeRecord::fill`. Throws Mismatch.
Value compose(const abi::TypeRecord& record, std::size_t count, const std::vector<Value>& parts,
              Settle settle = Settle::now, const void* model = nullptr);

}  // namespace ironpickle::internal
