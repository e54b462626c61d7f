// An object of a native class has two halves. The native half is the C++ object, with the fields.
// The Python half is the instance that Python code sees, with the class and the `__dict__`. A
// `Half` sits in the Python one and joins the two. All of this is guarded by the GIL.
//
// The Python half owns the native one through a shared_ptr, and a table leads back from the native
// address. Often the Python half has nothing of its own, so it can be freed and made again on
// demand. But here it must outlive its last Python reference:
//
//   model = Sequential([Clipped(4)])     # Only a C++ vector holds the Clipped now,
//   model(x)                             # and C++ calls its Python `forward`.
//
// So the Python half of a subclass's instance, or one that has attributes, is pinned: it holds a
// reference to itself, on behalf of the C++ owners. While there are such owners, that reference is
// hidden from Python's collector, to which the object therefore looks in use. Once they are gone,
// `traverse` reports it, and the object is an ordinary cycle of one. collector.hpp deals with
// cycles in which the C++ owners are themselves garbage.
#pragma once

#include <vector>

#include "bindings/native/interpreter/gil.hpp"
#include "bindings/native/interpreter/versions.hpp"
#include "reflect/calls.hpp"

namespace ironpickle::python {

struct Half {
  struct Referred {
    std::shared_ptr<void> object;
    bool is_for_good;
  };

  PyObject* self = nullptr;
  /// The arguments that it may have stored a pointer to. Its destructor may use them, so they are
  /// freed later.
  std::vector<Referred> referred{};
  /// Empty until the object is built, and for a view.
  Object object{};
  /// How many of the native object's owners belong to `self`.
  long own_count = 1;
  bool pinned = false;
  /// Its place in the list of pinned halves.
  std::size_t pin_index = 0;
  /// Whether a constructor call made it, so that it may get a default native half.
  bool was_called = false;
  /// A copy of something inside a container. A change to it would be lost, so it refuses them.
  bool frozen = false;
  /// It shows an argument that C++ has passed by reference, and does not own it: see
  /// values/lent_arguments.hpp.
  bool lent = false;
  /// Follows the generation of `self`. Before the oldest, it has a place in the list of the young.
  int generation = oldest_generation;
  std::size_t young_index = 0;
  /// What stands for the native object during a collection: see collector.hpp.
  PyObject* stand_in = nullptr;

  /// Inside an extended native half, which finds this through it.
  abi::Extension* extension = nullptr;
  /// A dict of what its overrides have returned references to.
  py::object kept{};

  // A view shows a class that is held by value, or by unique_ptr, in a field of its parent.
  py::object parent{};
  const Field* field = nullptr;
  std::vector<Half*> views{};

  /// Whether it stands for a part or a copy of something else, and so has no identity to share.
  bool is_dependent() const { return parent || frozen || lent; }

  void attach(Object native);
  void pin();
  void unpin();
  /// For the type's slots.
  int traverse(visitproc visit, void* arg) const;
  void clear();
  void release();
};

/// Null unless it is an instance of a generated or a bound class.
Half* half_of(py::handle object);
/// The same, or raises TypeError.
Half& required_half(py::handle self);

/// What it has that a copy of its native half would lack, as a clause. Empty if nothing.
std::string python_state_of(const Half& half);

/// Frees pinned objects that nothing else holds, looking at about `effort` of them. The collector
/// counts objects and not bytes, so without this a loop could pile up hundreds of dropped models.
void free_unused_halves(std::size_t effort = 64);

std::size_t count_pinned_halves();

/// The Python half of a native object, if it has one.
Half* find_half(const void* address, const TypeEntry* type = nullptr);

/// Those of this generation and the younger ones.
std::vector<Half*> halves_up_to(int generation);
/// Moves them on, as a collection of this generation does with its survivors.
void age_halves(int generation);

void* whole_of(const void* polymorphic);

/// The native object, built now if `__init__` did not. For a view, `owner` keeps its root alive.
Object native_of(Half& half);
/// The same, for something that is about to change it.
Object mutable_native_of(Half& half);

/// Raises unless Python may change this field of the object.
void require_assignable(Half& half, const Field& field);

/// The Python object for a native one: the one that it has, or a new one.
py::object wrap(const Object& object);
/// A new instance of `cls` for the object. `__init__` does not run.
py::object wrap_as(py::handle cls, const Object& object);

/// The generated or bound class of a native type.
py::object class_of(const TypeEntry& type);
/// Makes `class_of` ask again, since a class may now have a bound base.
void forget_classes();
/// The native type behind a generated class, a bound one, or a subclass of either.
const TypeEntry& type_of_class(py::handle cls);
/// Whether instances of `cls` need a native object whose virtual functions call Python.
bool needs_extension(py::handle cls);

}  // namespace ironpickle::python
