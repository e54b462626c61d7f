// The methods of generated classes, and the free functions of plugins. Each is one Python object
// for all of its overloads, which Python calls by vectorcall, with no frame in between.
#include <structmember.h>

#include <array>
#include <map>
#include <optional>

#include "bindings/native/classes/bind.hpp"
#include "bindings/native/classes/shapes.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/objects/open_loads.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "bindings/native/values/arguments.hpp"
#include "bindings/native/values/convert.hpp"
#include "bindings/native/values/references.hpp"
#include "core/value/overrides.hpp"
#include "ironpickle/core/function.hpp"
#include "ironpickle/reflect/type.hpp"
#include "reflect/cast.hpp"
#include "reflect/factory.hpp"

namespace ironpickle::python {
namespace {

/// What a raw pointer points to is the Python object that it has, or else a frozen copy.
py::object pointee_to_python(const abi::TypeRecord& pointee, void* address) {
  if (address == nullptr) return py::none();
  if (!is_class(pointee)) return to_python(pointee, address, Copies::frozen);
  const Object object = referred_object(pointee, address);
  if (py::object known = known_object(object)) return known;
  if (pointee.has(abi::flag::polymorphic) &&
      dynamic_type_of(address) != *object.type->record->cpp_type) {
    throw py::type_error("this " + describe(pointee) +
                         " is of a class that is not declared. Declare it with IRONPICKLE_TYPE.");
  }
  return to_python(*object.type->record, object.owner.get(), Copies::frozen);
}

/// `call` gets the memory for the result.
template <class Call>
py::object call_native(const RunningCall& running, const Arguments& arguments,
                       const abi::TypeRecord& type, Copies copies, Call call) {
  // A raw pointer to a number may be an array. A reference is to one value.
  const bool is_pointer = abi::is_raw_pointer(type) &&
                          (is_class(type.parts[0]()) ||
                           (copies == Copies::frozen && type.parts[0]().kind != abi::Kind::none));
  if (type.kind == abi::Kind::none && type.size != 0 && !is_pointer)
    return to_python(type, nullptr);
  Word word = 0;
  const bool fits_word = type.size == 0 || is_pointer || is_plain_number(type);
  Value result = fits_word ? Value() : Value(type);
  void* memory = type.size == 0 ? nullptr : fits_word ? &word : result.get();
  const auto work = [&] {
    call(memory);
    result.mark_constructed();
  };
  running.run(std::cref(work));
  arguments.give_back();

  if (type.size == 0) return py::none();
  if (is_pointer) return pointee_to_python(type.parts[0](), std::bit_cast<void*>(word));
  if (fits_word) return plain_number_to_python(type, &word);
  if (!is_class(type)) return to_python(std::move(result), copies);
  py::object object = wrap({std::move(result).share(), &entry_of(type)});
  half_of(object)->frozen = copies == Copies::frozen;
  return object;
}

class Overloads {
 public:
  explicit Overloads(const abi::TypeRecord& owner) : owner_(&owner) {}

  /// A virtual that a `method` item names too keeps the names and defaults of that item.
  void add(const abi::MethodRecord& method, bool is_static) {
    const auto is_twin = [&](const abi::MethodRecord* other) {
      return other->is_const == method.is_const &&
             same_parameters(other->parameters, method.parameters);
    };
    if (std::ranges::any_of(methods_, is_twin)) return;
    methods_.push_back(&method);
    parameters_.push_back(method.parameters);
    is_static_ &= is_static;
  }

  bool is_static() const { return is_static_; }

  py::object call(PythonCall call) {
    const char* name = methods_[0]->name;
    py::handle self;
    if (!is_static_) {
      if (call.positional == 0)
        throw py::type_error(std::string(name) + "() is a method. Call it on an instance.");
      self = *call.values++;
      --call.positional;
    }
    const RunningCall running;
    const Arguments arguments(name, *owner_, parameters_, call);
    const abi::MethodRecord& method = *methods_[arguments.overload()];
    OpenLoad::finish_all();
    const Object object = !self             ? Object()
                          : method.is_const ? native_of(required_half(self))
                                            : mutable_native_of(required_half(self));
    void* address = self ? owner_in(object) : nullptr;
    std::optional<SkipOverride> own;
    if (object.extended) own.emplace(object.owner.get(), name, method.parameters);
    py::object result =
        call_native(running, arguments, method.result(),
                    method.returns_reference ? Copies::frozen : Copies::plain,
                    [&](void* memory) { method.call(address, arguments.addresses(), memory); });
    if (self && !method.is_const) arguments.keep_alive_in(required_half(self), false);
    return result;
  }

  /// For each overload, its parameters' shapes and its result's.
  py::list shapes() const {
    py::list all;
    for (const abi::MethodRecord* method : methods_)
      all.append(
          py::make_tuple(shapes_of(*owner_, method->parameters), shape_of(method->result())));
    return all;
  }

 private:
  /// The part of an object that has these methods. The way there is kept for its class.
  void* owner_in(const Object& object) {
    if (object.type != last_type_) {
      const abi::TypeRecord& record = *object.type->record;
      const Ancestor* found = find_ancestor(*object.type, *owner_);
      if (found == nullptr) throw py::type_error(explain_not_a(record, *owner_) + ".");
      last_ancestor_ = found;
      last_type_ = object.type;
    }
    return last_ancestor_->locate(object.owner.get());
  }

  const abi::TypeRecord* owner_;
  std::vector<const abi::MethodRecord*> methods_;
  std::vector<abi::List<abi::Parameter>> parameters_;
  bool is_static_ = true;
  const TypeEntry* last_type_ = nullptr;
  const Ancestor* last_ancestor_ = nullptr;
};

struct MethodObject {
  PyObject base;
  vectorcallfunc vectorcall;
  /// `_objects/classes.py` puts its names here.
  PyObject* dict;
  PyObject* weak_references;
  Overloads* overloads;
};

MethodObject& method_object(PyObject* self) { return *reinterpret_cast<MethodObject*>(self); }

PyObject* call_method(PyObject* self, PyObject* const* values, std::size_t count, PyObject* names) {
  try {
    const PythonCall call{values, static_cast<std::size_t>(PyVectorcall_NARGS(count)), names};
    return method_object(self).overloads->call(call).release().ptr();
  } catch (py::error_already_set& error) {
    error.restore();
#ifdef __GLIBCXX__
  } catch (const ::abi::__forced_unwind&) {
    throw;
#endif
  } catch (...) {
    py::detail::try_translate_exceptions();
    CallFromCpp::note_translation();
  }
  return nullptr;
}

PyObject* bind_method(PyObject* self, PyObject* instance, PyObject* /*cls*/) {
  const bool binds =
      instance != nullptr && instance != Py_None && !method_object(self).overloads->is_static();
  return binds ? PyMethod_New(self, instance) : Py_NewRef(self);
}

void deallocate_method(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  if (method_object(self).weak_references != nullptr) PyObject_ClearWeakRefs(self);
  Py_CLEAR(method_object(self).dict);
  delete method_object(self).overloads;
  type->tp_free(self);
  Py_DECREF(type);
}

/// These attributes are computed in Python, when they are asked for.
PyObject* described(PyObject* self, void* attribute) {
  return in_slot<PyObject*>(nullptr, [&] {
    return upcalls()
        .describe_method(py::handle(self), static_cast<const char*>(attribute))
        .release()
        .ptr();
  });
}

PyObject* method_repr(PyObject* self) { return described(self, const_cast<char*>("__repr__")); }

PyObject* reduce_method(PyObject* self, PyObject* /*unused*/) {
  return described(self, const_cast<char*>("__reduce__"));
}

PyObject* method_shapes(PyObject* self, void* /*unused*/) {
  return in_slot<PyObject*>(
      nullptr, [&] { return method_object(self).overloads->shapes().release().ptr(); });
}

py::object make_method_type(const char* name, unsigned flags) {
  static std::array members{
      PyMemberDef{"__dictoffset__", T_PYSSIZET, offsetof(MethodObject, dict), READONLY, nullptr},
      PyMemberDef{"__weaklistoffset__", T_PYSSIZET, offsetof(MethodObject, weak_references),
                  READONLY, nullptr},
      PyMemberDef{"__vectorcalloffset__", T_PYSSIZET, offsetof(MethodObject, vectorcall), READONLY,
                  nullptr},
      PyMemberDef{}};
  static std::array properties{
      PyGetSetDef{"__doc__", described, nullptr, nullptr, const_cast<char*>("__doc__")},
      PyGetSetDef{"__signature__", described, nullptr, nullptr, const_cast<char*>("__signature__")},
      PyGetSetDef{"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr},
      PyGetSetDef{"_shapes", method_shapes, nullptr, nullptr, nullptr}, PyGetSetDef{}};
  static std::array methods{PyMethodDef{"__reduce__", reduce_method, METH_NOARGS, nullptr},
                            PyMethodDef{}};
  std::array slots{PyType_Slot{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                   PyType_Slot{Py_tp_descr_get, reinterpret_cast<void*>(bind_method)},
                   PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(deallocate_method)},
                   PyType_Slot{Py_tp_repr, reinterpret_cast<void*>(method_repr)},
                   PyType_Slot{Py_tp_members, members.data()},
                   PyType_Slot{Py_tp_getset, properties.data()},
                   PyType_Slot{Py_tp_methods, methods.data()},
                   PyType_Slot{}};
  constexpr auto always =
      static_cast<unsigned>(Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                            Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION);
  PyType_Spec spec{name, sizeof(MethodObject), 0, always | flags, slots.data()};
  return checked(PyType_FromSpec(&spec));
}

/// The methods that the class itself declares, by name.
py::dict methods_of(const Type& type, py::handle method_type, py::handle function_type) {
  const abi::TypeRecord& record = *type.entry().record;
  py::dict methods;
  if (record.declaration == nullptr || record.has(abi::flag::builtin)) return methods;
  std::map<std::string, Overloads> by_name;
  for (const auto& [method, is_static] : every_method(record))
    by_name.try_emplace(method->name, record).first->second.add(*method, is_static);
  for (auto& [name, overloads] : by_name) {
    auto* cls = reinterpret_cast<PyTypeObject*>(
        (overloads.is_static() ? function_type : method_type).ptr());
    const py::object method = checked(cls->tp_alloc(cls, 0));
    method_object(method.ptr()).vectorcall = call_method;
    method_object(method.ptr()).overloads = new Overloads(std::move(overloads));
    methods[name.c_str()] = method;
  }
  return methods;
}

py::object call_closure(py::handle self, const py::args& args) {
  const RunningCall running;
  const Object object = native_of(required_half(self));
  if (object.type->naming != abi::Naming::closure)
    throw py::type_error("this " + type_name(self) + " is not a closure.");
  const auto* closure = static_cast<const abi::Callable*>(object.owner.get());
  const abi::TypeRecord& function = *closure->function_type();
  const Arguments arguments("closure", function, {&function.parameters, 1},
                            {PySequence_Fast_ITEMS(args.ptr()), args.size(), nullptr});
  return call_native(running, arguments, function.parts[1](), Copies::plain,
                     [&](void* result) { closure->call(function, arguments.addresses(), result); });
}

py::list constructor_shapes(const Type& type) {
  py::list all;
  for (const abi::ConstructorRecord* constructor : constructors_of(type.entry()))
    all.append(shapes_of(*type.entry().record, constructor->parameters));
  return all;
}

}  // namespace

void bind_methods(py::module_& module) {
  const py::handle method_type =
      make_method_type("ironpickle._native.Method", Py_TPFLAGS_METHOD_DESCRIPTOR).release();
  const py::handle function_type = make_method_type("ironpickle._native.Function", 0).release();
  module.attr("Method") = method_type;
  module.attr("Function") = function_type;
  module.def("methods_of",
             [=](const Type& type) { return methods_of(type, method_type, function_type); });
  module.def("constructor_shapes", constructor_shapes);
  module.def("call_closure", call_closure);
  bind_opaque(module);
}

}  // namespace ironpickle::python
