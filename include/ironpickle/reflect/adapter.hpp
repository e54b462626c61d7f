// Says how to store somebody else's type. docs/adapters.md has the forms.
#pragma once

namespace ironpickle {

/// Specialise this, fully or partially, before the first use of the class T. Either give it
///
///   static Form save(const T& value);          // or a const reference to a part of the value
///   static T load(Form form);                  // or: static void load(T& value, Form form);
///
/// where Form is any type that can be saved, or derive it from one of the classes below. T is then
/// stored exactly as its form is, and Python sees the form. `load` throws to refuse a value.
///
/// It is ignored for a class that has a declaration or cereal functions.
template <class T>
struct Adapter {};

/// T has a standard container's members: `value_type`, `begin`, `end`, `size`, `clear`, and
/// `resize` and `push_back`.
struct AsSequence {};
/// The same, with `key_type` and `emplace_hint` in place of the last two.
struct AsSet {};
/// Like a set, with `mapped_type` too.
struct AsMap {};
/// T has `element_type`, `get`, `use_count`, and a constructor from a pointer and a deleter.
struct AsSharedPointer {};

}  // namespace ironpickle
