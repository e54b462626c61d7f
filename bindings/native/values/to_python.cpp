#include <pybind11/complex.h>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/objects/half.hpp"
#include "bindings/native/objects/loans.hpp"
#include "bindings/native/values/convert.hpp"
#include "core/graph/copy.hpp"
#include "core/value/form.hpp"
#include "core/value/guest.hpp"
#include "core/value/walk.hpp"
#include "ironpickle/reflect/type.hpp"
#include "reflect/cast.hpp"
#include "reflect/factory.hpp"
#include "reflect/number.hpp"

namespace ironpickle::python {
namespace {

using abi::Kind;

/// Python's own numbers have too few digits for a long double.
py::object numpy_scalar(const char* dtype, const void* value, std::size_t size) {
  return py::module_::import("numpy").attr("frombuffer")(
      py::bytes(static_cast<const char*>(value), size), dtype)[py::int_(0)];
}

py::object string_to_python(const abi::TypeRecord& record, const void* value) {
  py::object text;
  auto decode = [&](std::size_t count, void* characters) {
    text = text_to_python(record.kind, record.extent, characters, count);
  };
  record.visit(value, abi::Callback<std::size_t, void*>::to(decode));
  return text;
}

py::object time_to_python(const abi::TypeRecord& record, const void* value) {
  const abi::TypeRecord& duration = record.kind == Kind::duration ? record : record.parts[0]();
  return upcalls().from_ticks(to_python(duration.parts[0](), value), duration.extent,
                              duration.denominator, record.has(abi::flag::system_clock));
}

py::object container_to_python(const abi::TypeRecord& record, const void* value, Copies copies) {
  const bool keyed =
      (record.kind == Kind::set || record.kind == Kind::map) && !record.has(abi::flag::repeats);
  py::list items;
  py::object key;
  for_each_part(record, const_cast<void*>(value), [&](const Part& part) {
    py::object item =
        to_python(*part.record, part.value, keyed && part.key == nullptr ? Copies::key : copies);
    if (record.kind == Kind::map && part.key == nullptr) {
      key = std::move(item);
    } else {
      items.append(record.kind == Kind::map ? py::make_tuple(key, item) : item);
    }
  });
  if (record.kind == Kind::optional || record.kind == Kind::variant)
    return items.empty() ? py::none() : py::object(items[0]);
  if (record.kind == Kind::tuple && items.empty()) return py::none();
  if (copies == Copies::key && keyed) return py::frozenset(items);
  if (copies == Copies::key || record.kind == Kind::tuple) return py::tuple(items);

  py::object plain = items;
  if (keyed)
    plain = record.kind == Kind::map ? py::object(py::dict(items)) : py::object(py::set(items));
  if (py::len(plain) != items.size())
    plain = std::move(items);  // Python takes some keys as equal that C++ does not.
  return copies == Copies::frozen ? upcalls().guard(plain) : plain;
}

py::object copy_to_python(const TypeEntry& type, const void* value, Copies copies) {
  py::object copy = wrap(copy_of(type, value));
  half_of(copy)->frozen = copies != Copies::plain;
  return copy;
}

/// Replaces each tensor in a form that is on its subject's memory with a copy.
void copy_borrowed(const abi::TypeRecord& record, void* value, Copies copies) {
  if (record.kind != Kind::tensor) {
    for_each_part(record, value,
                  [&](const Part& part) { copy_borrowed(*part.record, part.value, copies); });
  } else if (Tensor& tensor = *static_cast<Tensor*>(value); is_borrowed(tensor)) {
    tensor = clone_with_layout(tensor);
    tensor.view().storage->writable = copies == Copies::plain;
  }
}

py::object adapted_to_python(const abi::TypeRecord& record, const void* value, Copies copies) {
  const LiveForm form(record, value);
  if (!form.is_copy()) return to_python(*form.record, form.value.get(), copies);
  const auto* tensor =
      form.record->kind == Kind::tensor ? static_cast<Tensor*>(form.value.get()) : nullptr;
  if (copies != Copies::plain && tensor != nullptr && *tensor && !is_borrowed(*tensor)) {
    // If each reading makes a new tensor, a change to one would be lost.
    const LiveForm again(record, value);
    const Tensor& second = *static_cast<Tensor*>(again.value.get());
    py::object array = to_array(*tensor);
    if (!second || second.data() != tensor->data()) array.attr("setflags")(false);
    return array;
  }
  copy_borrowed(*form.record, form.value.get(), copies);
  return to_python(*form.record, form.value.get(), copies);
}

py::object pointer_to_python(const abi::TypeRecord& record, const void* pointer, Copies copies) {
  const Object object = pointee_of(record, pointer);
  if (object.owner.get() == nullptr) return py::none();
  if (object.type == nullptr) {
    throw py::type_error("this " + describe(record) +
                         " is of a class that is not declared. Declare it with IRONPICKLE_TYPE.");
  }
  const Kind kind = object.type->record->kind;
  if (record.kind == Kind::unique && (kind == Kind::structure || kind == Kind::cereal))
    return copy_to_python(*object.type, object.owner.get(), copies);
  return object_to_python(object, copies);
}

}  // namespace

py::object number_to_python(Kind kind, std::size_t size, const void* value) {
  if (size > sizeof(double)) return numpy_scalar("longdouble", value, size);
  const Number number = read_number(kind, size, value);
  if (kind == Kind::floating) return py::float_(static_cast<double>(number));
  return number < 0 ? py::int_(static_cast<std::int64_t>(number))
                    : py::int_(static_cast<std::uint64_t>(number));
}

py::object text_to_python(Kind kind, std::size_t width, const void* characters, std::size_t count) {
  const char* encoding = width == 1 ? "utf-8" : width == 2 ? "utf-16-le" : "utf-32-le";
  const py::object text = checked(
      PyUnicode_Decode(static_cast<const char*>(characters), static_cast<Py_ssize_t>(count * width),
                       encoding, width == 1 ? "surrogateescape" : "surrogatepass"));
  return kind == Kind::path ? py::module_::import("pathlib").attr("Path")(text) : text;
}

py::object object_to_python(const Object& object, Copies copies) {
  if (object.type == &guest_callable_type()) return wrap(object).attr(callable_attribute);
  const abi::TypeRecord& target = *object.type->record;
  if (target.kind == Kind::structure || target.kind == Kind::cereal) return wrap(object);
  return to_python(target, object.owner.get(), copies);
}

Object copy_of(const TypeEntry& type, const void* value) {
  flush_loans();
  return {shallow_copy(*type.record, value).share(), &type};
}

py::object to_python(Value&& value, Copies copies) {
  const abi::TypeRecord& record = value.record();
  const Tensor tensor = borrowed_tensor(record, value.get());
  if (!tensor) return to_python(record, value.get(), copies);
  const std::span<std::byte> extent = tensor.view().extent;
  return to_array(on_storage(
      tensor, {extent.data(), extent.size(), std::move(value).share(), copies == Copies::plain}));
}

py::object to_python(const abi::TypeRecord& record, const void* value, Copies copies) {
  switch (record.kind) {
    case Kind::none:
      if (record.size == 0) return py::none();
      throw py::type_error(
          "a C++ value of a type that is not declared cannot pass to Python. Declare it with "
          "IRONPICKLE_TYPE.");
    case Kind::boolean:
      return py::bool_(*static_cast<const bool*>(value));
    case Kind::signed_integer:
    case Kind::unsigned_integer:
    case Kind::floating:
      if (record.has(abi::flag::character))
        return checked(PyUnicode_DecodeLatin1(static_cast<const char*>(value), 1, nullptr));
      return number_to_python(record.kind, record.size, value);
    case Kind::complex:
      if (record.size == sizeof(std::complex<float>))
        return py::cast(*static_cast<const std::complex<float>*>(value));
      if (record.size == sizeof(std::complex<double>))
        return py::cast(*static_cast<const std::complex<double>*>(value));
      return numpy_scalar("clongdouble", value, record.size);
    case Kind::string:
    case Kind::path:
      return string_to_python(record, value);
    case Kind::enumeration: {
      const py::object number = number_to_python(record.parts[0]().kind, record.size, value);
      return record.declaration != nullptr ? upcalls().member_of(class_of(entry_of(record)), number)
                                           : number;
    }
    case Kind::duration:
    case Kind::time_point:
      return time_to_python(record, value);
    case Kind::structure:
    case Kind::cereal:
      return copy_to_python(entry_of(record), value, copies);
    case Kind::tensor:
      return to_array(*static_cast<const Tensor*>(value));
    case Kind::adapted:
      return adapted_to_python(record, value, copies);
    case Kind::type: {
      const Type& type = *static_cast<const Type*>(value);
      return type ? upcalls().class_of(type) : py::none();
    }
    default:
      return record.pointer != nullptr ? pointer_to_python(record, value, copies)
                                       : container_to_python(record, value, copies);
  }
}

}  // namespace ironpickle::python
