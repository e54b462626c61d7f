#include "bindings/native/values/references.hpp"

#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/values/convert.hpp"
#include "bindings/native/values/scalars.hpp"
#include "ironpickle/core/call_signature.hpp"
#include "reflect/cast.hpp"
#include "reflect/factory.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::python {
namespace {

void* address_in(const Opaque& opaque, const abi::TypeRecord& type, bool writable) {
  if (opaque.address == nullptr) {
    py::set_error(PyExc_ReferenceError,
                  "C++ lent this value for one call, which has returned. Pass it on in that call.");
    throw py::error_already_set();
  }
  if ((writable && opaque.is_const) || *type.cpp_type == typeid(detail::Unstorable)) return nullptr;
  return upcast(*opaque.type, opaque.address, type);
}

}  // namespace

void bind_opaque(py::module_& module) {
  py::class_<Opaque>(module, "Opaque", "A C++ argument that Python can only pass on.",
                     py::module_local())
      .def("__repr__",
           [](const Opaque& opaque) { return "<C++ " + demangle(*opaque.type->cpp_type) + ">"; });
}

bool changes_in_place(const abi::TypeRecord& record) {
  const abi::Kind kind = seen_as(record).kind;
  return (kind >= abi::Kind::sequence && kind <= abi::Kind::array) || kind == abi::Kind::tensor;
}

std::shared_ptr<void> object_behind(py::handle object, const abi::TypeRecord& type, bool writable) {
  if (Half* half = is_class(type) || type.kind == abi::Kind::none ? half_of(object) : nullptr) {
    Object native = writable ? mutable_native_of(*half) : native_of(*half);
    void* address = upcast(*native.type->record, native.owner.get(), type);
    return {std::move(native.owner), address};
  }
  if (is_class(type) || !py::isinstance<Opaque>(object)) return nullptr;
  return {std::shared_ptr<void>(), address_in(object.cast<const Opaque&>(), type, writable)};
}

std::shared_ptr<void> pointee_behind(py::handle object, const abi::TypeRecord& pointer) {
  if (object.is_none()) return nullptr;
  std::shared_ptr<void> pointee =
      object_behind(object, pointer.parts[0](), !abi::points_to_const(pointer));
  if (!pointee)
    throw_wrong_type(pointer, object, " Pass an instance of a declared class, or None.");
  return pointee;
}

Object referred_object(const abi::TypeRecord& record, void* address) {
  if (record.has(abi::flag::polymorphic)) {
    if (const DynamicType found = find_dynamic(dynamic_type_of(address)); found.type != nullptr)
      return {{std::shared_ptr<void>(), whole_of(address)}, found.type, found.extended};
  }
  return {{std::shared_ptr<void>(), address}, &entry_of(record)};
}

py::object known_object(const Object& object) {
  if (object.extended) return wrap(object);
  const Half* half = find_half(object.owner.get(), object.type);
  return py::reinterpret_borrow<py::object>(half != nullptr ? half->self : nullptr);
}

}  // namespace ironpickle::python
