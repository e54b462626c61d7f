// The C type under every generated class: one that we make from a declaration, with no binding code
// of the user's. Each instance holds its Half. bound_class.hpp has the other kind of class.
#pragma once

#include "bindings/native/objects/half.hpp"

namespace ironpickle::python {

/// `initialise` is its `__init__`.
py::object make_instance_type(initproc initialise);

/// Null unless it is an instance of a generated class.
Half* generated_half(py::handle object);

py::object make_generated(py::handle cls, const Object& object);
/// An instance that shows an object which it does not own. Null if the class is a bound one.
py::object make_lent(const TypeEntry& type, void* address, bool is_const);
/// The live view of a class-typed field. There is one at a time for each field.
py::object view_of(Half& parent, const Field& field, const TypeEntry& type);

/// Runs `call`, which makes an instance of `cls`, and sees that the instance has its native half.
py::object instantiate(py::handle cls, py::handle call, const py::args& args,
                       const py::kwargs& keywords);

/// Gives an instance the native object that was built for it.
void attach_built(Half& half, Object object);

/// For an instance whose `__init__` built nothing. Raises TypeError if it has no default
/// constructor.
void build_by_default(Half& half);

/// Whether an instance can exist before its fields do, which a cycle through it needs.
bool has_blank(py::handle cls);
/// A default-constructed native object that suits the class, which must have one.
Object blank_for(py::handle cls);

}  // namespace ironpickle::python
