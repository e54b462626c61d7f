#include "bindings/native/values/scalars.hpp"

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/objects/half.hpp"
#include "ironpickle/reflect/type.hpp"
#include "reflect/factory.hpp"
#include "reflect/number.hpp"

namespace ironpickle::python {
namespace {

using abi::Kind;

Number integer_from(py::handle object) {
  const auto index = py::reinterpret_steal<py::object>(PyNumber_Index(object.ptr()));
  if (!index) throw py::error_already_set();
  int overflow = 0;
  const long long small = PyLong_AsLongLongAndOverflow(index.ptr(), &overflow);
  if (overflow == 0) return static_cast<Number>(small);
  const unsigned long long large = PyLong_AsUnsignedLongLong(index.ptr());
  if (PyErr_Occurred() == nullptr) return static_cast<Number>(large);
  PyErr_Clear();
  return std::numeric_limits<Number>::max();
}

Number real_from(py::handle object) {
  if (!PyFloat_Check(object.ptr()) && is_numpy(object, "longdouble")) {
    return read_number(Kind::floating, sizeof(Number),
                       object.attr("tobytes")().cast<std::string_view>().data());
  }
  const double real = PyFloat_AsDouble(object.ptr());
  if (PyErr_Occurred() != nullptr) throw py::error_already_set();
  return real;
}

void load_number(const abi::TypeRecord& record, py::handle object, void* value, bool exact) {
  const bool is_bool = PyBool_Check(object.ptr());
  const bool is_integer = PyIndex_Check(object.ptr()) != 0;
  Number number = 0;
  if (record.has(abi::flag::character) && PyUnicode_Check(object.ptr()) && py::len(object) == 1) {
    const Py_UCS4 code = PyUnicode_ReadChar(object.ptr(), 0);
    number = code < 256 ? read_number(record.kind, 1, &code) : static_cast<Number>(code);
  } else if (record.kind == Kind::floating) {
    if (PyNumber_Check(object.ptr()) == 0 ||
        (!PyFloat_Check(object.ptr()) && is_numpy(object, "complexfloating")) ||
        (exact && !PyFloat_Check(object.ptr()) && !is_numpy(object, "floating")))
      throw_wrong_type(record, object);
    number = real_from(object);
  } else {
    if (!is_integer || (exact && (is_bool || record.has(abi::flag::character))))
      throw_wrong_type(record, object);
    number = integer_from(object);
  }
  if (!(exact ? write_number_exactly : write_number)(record, value, number)) {
    throw std::overflow_error(std::string(py::repr(object)) + " does not fit " + describe(record) +
                              ".");
  }
}

void load_text(const abi::TypeRecord& record, py::handle object, void* value) {
  auto text = py::reinterpret_borrow<py::object>(object);
  if (record.kind == Kind::path && py::hasattr(text, "__fspath__"))
    text = text.attr("__fspath__")();
  if (PyUnicode_Check(text.ptr())) {
    text = record.extent == 1 ? text.attr("encode")("utf-8", "surrogateescape")
                              : text.attr("encode")(record.extent == 2 ? "utf-16-le" : "utf-32-le",
                                                    "surrogatepass");
  } else if (record.extent != 1 || !PyBytes_Check(text.ptr())) {
    throw_wrong_type(record, object);
  }
  void* characters = PyBytes_AS_STRING(text.ptr());
  record.fill(value, py::len(text) / record.extent, &characters);
}

void load_enumeration(const abi::TypeRecord& record, py::handle object, void* value) {
  auto member = py::reinterpret_borrow<py::object>(object);
  if (record.declaration != nullptr)
    member = upcalls().member_named(class_of(entry_of(record)), object);
  load_number(record.parts[0](), member, value, false);
}

void load_time(const abi::TypeRecord& record, py::handle object, void* value) {
  const abi::TypeRecord& duration = record.kind == Kind::duration ? record : record.parts[0]();
  const py::object ticks = upcalls().to_ticks(object, duration.extent, duration.denominator,
                                              record.has(abi::flag::system_clock),
                                              duration.parts[0]().kind != Kind::floating);
  load_number(duration.parts[0](), ticks, value, false);
}

}  // namespace

void throw_wrong_type(const abi::TypeRecord& record, py::handle object, const std::string& remedy) {
  throw py::type_error("expected " + describe(record) + ", and got " + type_name(object) + "." +
                       remedy);
}

bool is_numpy(py::handle object, const char* name) {
  return py::isinstance(object, py::module_::import("numpy").attr(name));
}

void load_scalar(const abi::TypeRecord& record, py::handle object, void* value, bool exact) {
  switch (record.kind) {
    case Kind::boolean:
      if (!PyBool_Check(object.ptr()) && !is_numpy(object, "bool_"))
        throw_wrong_type(record, object);
      *static_cast<bool*>(value) = PyObject_IsTrue(object.ptr()) == 1;
      return;
    case Kind::complex:
      if (PyNumber_Check(object.ptr()) == 0 || (exact && !PyComplex_Check(object.ptr())))
        throw_wrong_type(record, object);
      load_number(record.parts[0](), object.attr("real"), value, exact);
      return load_number(record.parts[0](), object.attr("imag"),
                         static_cast<std::byte*>(value) + (record.size / 2), exact);
    case Kind::string:
    case Kind::path:
      if (exact && record.kind == Kind::path && !py::hasattr(object, "__fspath__"))
        throw_wrong_type(record, object);
      return load_text(record, object, value);
    case Kind::enumeration:
      if (exact && record.declaration != nullptr &&
          !py::isinstance(object, class_of(entry_of(record))))
        throw_wrong_type(record, object);
      return load_enumeration(record, object, value);
    case Kind::duration:
    case Kind::time_point:
      return load_time(record, object, value);
    case Kind::tensor:
      *static_cast<Tensor*>(value) = to_tensor(object);
      return;
    case Kind::type:
      *static_cast<Type*>(value) =
          object.is_none() ? Type() : upcalls().type_of(object).cast<Type>();
      return;
    default:
      return load_number(record, object, value, exact);
  }
}

}  // namespace ironpickle::python
