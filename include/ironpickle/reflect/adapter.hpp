// Says how to store somebody else's type. docs/adapters.md has the forms.
#pragma once

namespace ironpickle {

/// Says how to store a class T that you cannot edit. Specialise it, fully or partially, before the
/// first use of T. Either give it
///
///   static Form save(const T& value);          // or a const reference to a part of the value
///   static T load(Form form);                  // or: static void load(T& value, Form form);
///
/// where Form is any type that can be saved, or derive it from one of the `As` classes. T is then
/// stored exactly as its form is, and Python sees the form. `load` throws to refuse a value.
///
/// It is ignored for a class that has a declaration or cereal functions.
template <class T>
struct Adapter {};

/// An adapter's base, for a T with a sequence's members: `value_type`, `begin`, `end`, `size`,
/// `clear`, `resize` and `push_back`.
struct AsSequence {};
/// An adapter's base, for a T with a set's members: `value_type`, `key_type`, `begin`, `end`,
/// `size`, `clear` and `emplace_hint`.
struct AsSet {};
/// An adapter's base, for a T with the members of AsSet, and `mapped_type`.
struct AsMap {};
/// An adapter's base, for a T with `element_type`, `get`, `use_count`, and a constructor from a
/// pointer and a deleter.
struct AsSharedPointer {};

}  // namespace ironpickle
