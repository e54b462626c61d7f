#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/objects/half.hpp"
#include "bindings/native/values/convert.hpp"
#include "bindings/native/values/scalars.hpp"
#include "core/graph/copy.hpp"
#include "core/graph/evolution.hpp"
#include "core/value/form.hpp"
#include "core/value/guest.hpp"
#include "reflect/cast.hpp"
#include "reflect/factory.hpp"

namespace ironpickle::python {
namespace {

using abi::Kind;

/// A native object that is copied must have nothing but its native half.
Object copyable_object(const abi::TypeRecord& record, py::handle object) {
  Half* half = half_of(object);
  if (half == nullptr) throw_wrong_type(record, object);
  const Object native = native_of(*half);
  if (!is_a(*native.type->record, record))
    throw_wrong_type(record, object, " " + explain_not_a(*native.type->record, record) + ".");
  if (!python_state_of(*half).empty()) {
    throw_wrong_type(
        record, object,
        " C++ keeps a copy of it, which would lose its Python half. Hold it in a shared_ptr.");
  }
  return native;
}

Object shared_object(const abi::TypeRecord& record, py::handle object) {
  const abi::TypeRecord& target = record.parts[0]();
  Half* half = half_of(object);
  if (record.kind == Kind::function &&
      (half == nullptr || !is_a(*native_of(*half).type->record, target))) {
    if (PyCallable_Check(object.ptr()) == 0) throw_wrong_type(record, object);
    const Object callable{Value::blank(*guest_callable_type().record).share(),
                          &guest_callable_type()};
    wrap(callable).attr(callable_attribute) = object;
    return callable;
  }
  if (target.kind != Kind::structure && target.kind != Kind::cereal && target.kind != Kind::none) {
    if (record.kind == Kind::weak)
      throw_wrong_type(record, object, " Nothing would own a copy of it.");
    return {from_python(target, object).share(), &entry_of(target)};
  }
  if (half == nullptr) throw_wrong_type(record, object);
  if (half->is_dependent())
    throw_wrong_type(
        record, object,
        " It is part of another object, so it cannot be shared. Pass a copy.copy() of it.");
  return native_of(*half);
}

void load_pointer(const abi::TypeRecord& record, py::handle object, void* pointer) {
  const abi::TypeRecord& target = record.parts[0]();
  if (object.is_none()) return;
  if (record.kind != Kind::unique) {
    const Object pointee = shared_object(record, object);
    if (!point_at(record, pointer, pointee))
      throw_wrong_type(record, object, " " + explain_not_a(*pointee.type->record, target) + ".");
    const abi::TypeRecord* signature =
        record.kind == Kind::function
            ? static_cast<abi::Callable*>(pointee.owner.get())->function_type()
            : nullptr;
    if (signature != nullptr && !same_type(*signature, record))
      throw_wrong_type(record, object, " It has another signature.");
  } else if (target.has(abi::flag::polymorphic)) {
    const Object source = copyable_object(target, object);
    void* copy = shallow_copy(*source.type->record, source.owner.get()).release();
    record.pointer->set(pointer, nullptr, upcast(*source.type->record, copy, target));
  } else {
    record.pointer->set(pointer, nullptr, from_python(target, object).release());
  }
}

Value composed(const abi::TypeRecord& record, std::size_t count, const std::vector<Value>& parts,
               const void* model = nullptr) try {
  return compose(record, count, parts, Settle::now, model);
} catch (const Mismatch& mismatch) {
  if (record.fill == nullptr) throw py::type_error(std::string(mismatch.what()) + ".");
  throw py::value_error(std::string(mismatch.what()) + ".");
}

Value variant_from(const abi::TypeRecord& record, py::handle object, bool only_exact) {
  // An integer that no alternative takes as it is goes to one that holds it with no rounding.
  py::object as_real = py::reinterpret_borrow<py::object>(object);
  if (PyLong_CheckExact(object.ptr()) && !only_exact && py::float_(as_real).equal(as_real))
    as_real = py::float_(as_real);
  for (const auto& [value, exact] :
       {std::pair{object, true}, {as_real, true}, {object, only_exact}}) {
    for (std::size_t index = 0; index != record.parts.size; ++index) {
      const Kind kind = seen_as(record.parts[index]()).kind;
      if (exact && kind == Kind::tensor && !is_numpy(object, "ndarray")) continue;
      std::vector<Value> alternative;
      try {
        alternative.push_back(from_python(record.parts[index](), value, exact));
      } catch (const std::exception&) {
        if (!is_conversion_error()) throw;
        continue;
      }
      return composed(record, index, alternative);
    }
  }
  throw_wrong_type(record, object);
}

/// The object as an array of the dtype that a blank of the adapted type has, or null. An array is
/// cast only if no value can change. Python's own numbers convert as they do for a scalar.
py::object in_usual_dtype(const abi::TypeRecord& adapted, py::handle object, const Tensor& given) {
  if (adapted.construct == nullptr || !given) return {};
  const Value blank = Value::blank(adapted);
  const LiveForm form(adapted, blank.get());
  const Tensor& usual = *static_cast<const Tensor*>(form.value.get());
  if (!usual || usual.dtype() == given.dtype()) return {};

  const py::module_ numpy = py::module_::import("numpy");
  const py::object from = to_array(given);
  const py::object to = to_array(Tensor::zeros({0}, usual.dtype())).attr("dtype");
  if (py::hasattr(object, "dtype")) {
    return numpy.attr("can_cast")(from.attr("dtype"), to).cast<bool>() ? from.attr("astype")(to)
                                                                       : py::object();
  }
  const auto rank = [](const py::object& dtype) {
    const auto kind = dtype.attr("kind").cast<char>();
    return std::string_view("bifc").find(kind == 'u' ? 'i' : kind);
  };
  if (given.size() != 0 && rank(from.attr("dtype")) > rank(to)) return {};
  const py::object cast = from.attr("astype")(to);
  if (rank(to) <= 1 && !numpy.attr("array_equal")(cast, from).cast<bool>())
    throw std::overflow_error("a value does not fit " + std::string(name_of(usual.dtype())) + ".");
  return cast;
}

Value adapted_from(const abi::TypeRecord& record, py::handle object, bool exact) {
  const Value form = from_python(record.parts[0](), object, exact);
  const Tensor given =
      form.record().kind == Kind::tensor ? *static_cast<Tensor*>(form.get()) : Tensor();
  try {
    return from_form(record, form.get());
  } catch (const Mismatch& mismatch) {
    const py::object cast = exact ? py::object() : in_usual_dtype(record, object, given);
    if (!cast) throw py::value_error(std::string(mismatch.what()) + ".");
    return adapted_from(record, cast, true);
  }
}

Value container_from(const abi::TypeRecord& record, py::handle object, bool exact,
                     const void* model) {
  std::vector<Value> parts;
  if (record.kind == Kind::optional) {
    if (!object.is_none()) parts.push_back(from_python(record.parts[0](), object, exact));
    return composed(record, parts.size(), parts);
  }
  if (record.parts.size == 0) {
    if (!object.is_none()) throw_wrong_type(record, object, " Pass None.");
    return Value::blank(record);
  }
  const bool is_mapping = py::hasattr(object, "keys");
  if (PyUnicode_Check(object.ptr()) || !py::isinstance<py::iterable>(object) ||
      (is_mapping && record.kind != Kind::map))
    throw_wrong_type(record, object);

  const py::tuple items(is_mapping ? object.attr("items")()
                                   : py::reinterpret_borrow<py::object>(object));
  const std::size_t expected = record.kind == Kind::array   ? record.extent
                               : record.kind == Kind::tuple ? record.parts.size
                                                            : items.size();
  if (items.size() != expected) {
    throw py::value_error("expected " + std::to_string(expected) + " values for " +
                          describe(record) + ", and got " + std::to_string(items.size()) + ".");
  }
  for (std::size_t i = 0; i != items.size(); ++i) {
    if (record.kind == Kind::tuple) {
      parts.push_back(from_python(record.parts[i](), items[i], exact));
    } else {
      add_element(parts, record, items[i], exact);
    }
  }
  return composed(record, items.size(), parts, model);
}

}  // namespace

Value from_python(const abi::TypeRecord& record, py::handle object, bool exact, const void* model) {
  if (record.kind == Kind::none) {
    throw py::type_error("Python cannot pass a value of the C++ type " + entry_of(record).label() +
                         ", which is not declared. "
                         "Declare it with IRONPICKLE_TYPE, or take another, such as an "
                         "ip::Function for a std::function.");
  }
  if (record.kind == Kind::structure || record.kind == Kind::cereal) {
    const Object source = copyable_object(record, object);
    if (!same_type(*source.type->record, record))
      throw_wrong_type(record, object, " C++ keeps a copy of it, which would have only the base.");
    return shallow_copy(record, source.owner.get());
  }
  if (record.kind == Kind::adapted) return adapted_from(record, object, exact);
  if (record.kind == Kind::variant) return variant_from(record, object, exact);
  if (record.kind >= Kind::sequence && record.kind <= Kind::optional)
    return container_from(record, object, exact, model);
  Value value = Value::blank(record);
  record.pointer != nullptr ? load_pointer(record, object, value.get())
                            : load_scalar(record, object, value.get(), exact);
  return value;
}

void add_element(std::vector<Value>& parts, const abi::TypeRecord& container, py::handle element,
                 bool exact) {
  if (container.kind != Kind::map)
    return parts.push_back(from_python(container.parts[0](), element, exact));
  const py::tuple pair{py::reinterpret_borrow<py::object>(element)};
  if (pair.size() != 2) throw_wrong_type(container, element, " Pass a dict, or pairs.");
  parts.push_back(from_python(container.parts[0](), pair[0], exact));
  parts.push_back(from_python(container.parts[1](), pair[1], exact));
}

bool is_conversion_error() {
  try {
    throw;
  } catch (const py::error_already_set& error) {
    return error.matches(PyExc_TypeError) || error.matches(PyExc_ValueError) ||
           error.matches(PyExc_OverflowError);
  } catch (const std::exception& error) {
    return dynamic_cast<const py::builtin_exception*>(&error) != nullptr ||
           dynamic_cast<const std::overflow_error*>(&error) != nullptr;
  }
}

}  // namespace ironpickle::python
