#include "bindings/native/values/lent_arguments.hpp"

#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/objects/instance.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "bindings/native/values/convert.hpp"
#include "bindings/native/values/references.hpp"
#include "ironpickle/core/tensor.hpp"

namespace ironpickle::python {
namespace {

bool holds_classes(const abi::TypeRecord& record) {
  if (record.pointer != nullptr && record.kind != abi::Kind::unique) return false;
  return is_class(record) || std::ranges::any_of(record.parts, [](abi::RecordOf part) {
           return holds_classes(part());
         });
}

void end_loan(py::handle object) noexcept {
  Half* half = generated_half(object);
  if (half == nullptr) {
    object.cast<Opaque&>().address = nullptr;
    return;
  }
  end_loans(half->object);
  if (Py_REFCNT(object.ptr()) == 1) return;
  try {
    const ExclusiveChange changing(*half);
    const abi::TypeRecord& record = *half->object.type->record;
    const bool is_whole = !record.has(abi::flag::polymorphic) ||
                          dynamic_type_of(half->object.owner.get()) == *record.cpp_type;
    if (is_whole) {
      half->attach(copy_of(*half->object.type, half->object.owner.get()));
      half->frozen = true;
      half->lent = false;
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): using it will raise.
  }
  if (half->lent) half->object.owner.reset();
}

}  // namespace

LentArguments::~LentArguments() {
  for (const std::size_t index : loans_) end_loan(objects_[index]);
}

void LentArguments::add(const abi::Parameter& parameter, void* value) {
  const abi::TypeRecord& record = parameter.type();
  const bool is_const = parameter.passing == abi::Passing::const_reference;
  const bool writable = parameter.passing == abi::Passing::reference;
  py::object object = writable ? py::object() : plain_number_to_python(record, value);
  if (object) {
    objects_.push_back(std::move(object));
  } else if (abi::is_raw_pointer(record) && !writable) {
    void* pointee = *static_cast<void**>(value);
    objects_.push_back(pointee != nullptr
                           ? lend(record.parts[0](), pointee, abi::points_to_const(record))
                           : py::none());
  } else if (record.kind == abi::Kind::none || (is_class(record) && (is_const || writable))) {
    objects_.push_back(lend(record, value, is_const));
  } else {
    objects_.push_back(writable ? convert_reference(record, value) : to_python(record, value));
  }
}

/// A pointer to anything but a class may be the start of an array, so it stays opaque.
py::object LentArguments::lend(const abi::TypeRecord& record, void* address, bool is_const) {
  py::object lent;
  if (is_class(record)) {
    const Object object = referred_object(record, address);
    if (py::object known = known_object(object)) return known;
    lent = make_lent(*object.type, object.owner.get(), is_const);
    if (!lent) {  // pybind11 could not take it back.
      py::object copy = to_python(*object.type->record, object.owner.get(),
                                  is_const ? Copies::frozen : Copies::plain);
      if (!is_const) changes_.push_back({object.type->record, object.owner.get(), copy, {}});
      return copy;
    }
  } else {
    lent = py::cast(Opaque{&record, address, is_const});
  }
  objects_.reserve(objects_.size() + 1);
  loans_.push_back(objects_.size());
  return lent;
}

py::object LentArguments::convert_reference(const abi::TypeRecord& record, void* value) {
  if (*record.cpp_type == typeid(Tensor)) return to_python(record, value);
  // A class that is copied back loses the members that it does not declare. So the classes in a
  // container refuse changes.
  const bool is_guarded = holds_classes(record);
  py::object object = to_python(record, value, is_guarded ? Copies::frozen : Copies::plain);
  if (!changes_in_place(record)) {
    object = upcalls().reference(object);
  } else if (is_guarded) {
    object = object.attr("copy")();
  }
  changes_.push_back({&record, value, object, upcalls().snapshot(object)});
  return object;
}

py::object LentArguments::call(py::handle self, py::handle name) const {
  PerParameter<PyObject*> values{self.ptr()};
  for (const py::object& object : objects_) values.push_back(object.ptr());
  return checked(PyObject_VectorcallMethod(name.ptr(), values.data(), values.size(), nullptr));
}

void LentArguments::give_back() const {
  for (const Change& change : changes_) {
    const bool is_cell = !is_class(*change.type) && !changes_in_place(*change.type);
    const py::object now = is_cell ? change.given.attr("value") : change.given;
    if (change.before && change.before.equal(upcalls().snapshot(now))) continue;
    const Value value = from_python(*change.type, now, false, change.value);
    assign(*change.type, change.value, value.get());
  }
}

}  // namespace ironpickle::python
