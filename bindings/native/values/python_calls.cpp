#include "bindings/native/values/python_calls.hpp"

#include <unordered_map>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "bindings/native/values/convert.hpp"
#include "bindings/native/values/lent_arguments.hpp"
#include "bindings/native/values/references.hpp"
#include "ironpickle/reflect/error.hpp"
#include "reflect/factory.hpp"

namespace ironpickle::python {
namespace {

using abi::Kind;

[[noreturn]] void throw_no_python_half() {
  throw Error(
      "the Python half of this object has been freed, or is still being loaded. Keep a "
      "shared_ptr to it for as long as C++ calls it.");
}

/// The name is a literal, of a library that is never unloaded.
py::handle interned(const char* name) {
  static auto& known = *new std::unordered_map<const char*, py::handle>;
  py::handle& text = known[name];
  if (!text) text = checked(PyUnicode_InternFromString(name)).release();
  return text;
}

/// A method of a Python half, with the C++ type of its result.
struct Callee {
  Half* half;
  const char* name;
  const abi::TypeRecord* result;

  std::string label() const {
    return half->object.extended ? type_name(half->self) + "." + name : "a Python callable";
  }

  Value convert(py::handle returned) const {
    if (result->kind == Kind::tensor) {
      // A hook may return nothing, but an override that does so has forgotten its `return`.
      if (returned.is_none() && half->object.extended)
        throw py::type_error(label() + " returned None. Return an array.");
      if (PyTuple_Check(returned.ptr()) || holds_arrays(returned)) {
        throw py::type_error(label() + " returned a " + type_name(returned) +
                             " of several values, and C++ takes one array. Return one, such as "
                             "numpy.stack(values).");
      }
    }
    try {
      return from_python(*result, returned);
    } catch (const py::type_error& error) {
      throw py::type_error("C++ cannot take the result of " + label() + ": " + error.what());
    }
  }

  /// Calls it, and hands what it returns to `use` while the arguments are still lent.
  template <class Use>
  void call(abi::List<abi::Parameter> parameters, void* const* arguments, Use use) const {
    const auto self = py::reinterpret_borrow<py::object>(half->self);
    const CallFromCpp calling(half->object.owner.get());
    LentArguments lent;
    try {
      for (std::size_t i = 0; i != parameters.size; ++i) lent.add(parameters[i], arguments[i]);
      const py::object returned = lent.call(self, interned(name));
      finish_reads();
      lent.give_back();
      use(returned);
      finish_reads();
    } catch (const py::error_already_set& error) {
      finish_reads();  // C++ may catch this, and go on to change a field.
      calling.throw_original(error);
      throw;
    } catch (...) {
      finish_reads();
      throw;
    }
  }
};

/// Asks Python only once for each version of the class.
bool is_overridden(const Half& half, const abi::OverrideCall& call) {
  const unsigned& version = version_of(Py_TYPE(half.self));
  if (version == call.slot->present_in) return true;
  if (version == call.slot->absent_in) return false;
  const py::handle name = interned(call.method->name);
  std::ignore = py::hasattr(py::type::handle_of(half.self), name);  // It gives the class a version.
  const unsigned asked = version;
  const auto self = py::reinterpret_borrow<py::object>(half.self);
  const py::handle attributes = attributes_of(self);
  const bool found = (attributes && attributes.contains(name)) ||
                     upcalls().is_overridden(py::type::handle_of(self), name).cast<bool>();
  if (asked != 0 && found) call.slot->present_in = asked;
  if (asked != 0 && !found) call.slot->absent_in = asked;
  return found;
}

/// What the last call of this override on this thread has returned a reference to: a list of the
/// Python value and its conversion.
py::list last_result(Half& half, const abi::OverrideCall& call) {
  if (!half.kept) half.kept = py::dict();
  const py::tuple key =
      py::make_tuple(reinterpret_cast<std::uintptr_t>(call.method), PyThread_get_thread_ident());
  return half.kept.attr("setdefault")(key, py::list(py::make_tuple(py::none(), py::none())));
}

/// The address of a result that C++ refers to. A converted one keeps its address from call to call.
void* lasting_result(const Callee& callee, const abi::OverrideCall& call,
                     const py::object& returned) {
  const abi::TypeRecord& type = *callee.result;
  const bool is_pointer = abi::is_raw_pointer(type);
  const py::list last = last_result(*callee.half, call);
  const std::shared_ptr<void> object = is_pointer
                                           ? pointee_behind(returned, type)
                                           : object_behind(returned, type, call.result_is_writable);
  if (object || (is_pointer && !call.method->returns_reference)) {
    const Half* half = half_of(returned);
    const bool is_fresh = half != nullptr && !call.method->returns_reference && !half->parent &&
                          !half->lent && object.use_count() == half->own_count + 1 &&
                          Py_REFCNT(returned.ptr()) == 1 + int{half->pinned};
    if (is_fresh) {
      throw py::type_error(
          callee.label() + " returned a new " + type_name(returned) +
          " as a raw pointer, and C++ cannot take it over. Let the function return "
          "a shared_ptr, or return an object that Python keeps.");
    }
    if (half != nullptr && half != callee.half && !half->lent) last[0] = returned;
    return object.get();
  }
  if (is_pointer || call.result_is_writable) {
    throw py::type_error("C++ takes the result of " + callee.label() + " as a reference to a " +
                         describe(is_pointer ? type.parts[0]() : type) +
                         ", and cannot refer to a " + type_name(returned) +
                         ". Only an instance of a declared class can be that.");
  }
  const bool is_same_text = PyUnicode_CheckExact(returned.ptr()) && returned.equal(last[0]);
  if (last[1].is_none()) {
    auto value = std::make_unique<Value>(callee.convert(returned));
    last[1] = py::capsule(value.get(), [](void* kept) { delete static_cast<Value*>(kept); });
    std::ignore = value.release();
  } else if (!is_same_text) {
    assign(type, py::capsule(last[1]).get_pointer<Value>()->get(), callee.convert(returned).get());
  }
  last[0] = returned;
  return py::capsule(last[1]).get_pointer<Value>()->get();
}

void hand_over(const Callee& callee, const abi::OverrideCall& call, const py::object& returned) {
  const abi::TypeRecord& type = *callee.result;
  Word word = 0;
  if (type.size == 0) {
    call.take(nullptr);
  } else if (abi::is_raw_pointer(type)) {
    call.take(::new (&word) void*(lasting_result(callee, call, returned)));
  } else if (call.method->returns_reference) {
    call.take(lasting_result(callee, call, returned));
  } else if (read_plain_number(type, returned.ptr(), word)) {
    call.take(&word);
  } else {
    call.take(callee.convert(returned).get());
  }
}

}  // namespace

py::object python_half(const void* object) {
  const Half* half = find_half(object);
  if (half == nullptr) throw_no_python_half();
  return py::reinterpret_borrow<py::object>(half->self);
}

abi::Outcome call_if_overridden(const abi::OverrideCall& call) {
  auto* half = static_cast<Half*>(call.extension->half);
  if (half == nullptr) throw_no_python_half();
  if (!is_overridden(*half, call)) return abi::Outcome::not_overridden;
  if (!call.is_noexcept) raise_postponed();
  const Callee callee{half, call.method->name, &call.method->result()};
  callee.call(call.method->parameters, call.arguments,
              [&](const py::object& returned) { hand_over(callee, call, returned); });
  return abi::Outcome::returned;
}

void call_callable(const void* object, const char* method, const abi::TypeRecord& function,
                   void* const* arguments, void* result_memory) {
  const py::object self = python_half(object);
  const Callee callee{half_of(self), method, &function.parts[1]()};
  Value value;
  callee.call(function.parameters, arguments, [&](const py::object& returned) {
    if (result_memory != nullptr) value = callee.convert(returned);
  });
  if (result_memory == nullptr) return;
  if (callee.result->construct == nullptr)
    throw py::type_error(
        "a Python callable cannot return a C++ type that has no default constructor.");
  callee.result->construct(result_memory);
  assign(*callee.result, result_memory, value.get());
}

}  // namespace ironpickle::python
