// Digests of Python values, which tell whether a class has changed since it was last sent.
//
// A digest depends on values and not on addresses. It is checked for every message, so the common
// parts of a class are read here, and only other objects go to a callback.
//
// Nothing here recurses, so the depth of a value does not depend on the thread's stack. An object
// that has parts counts by its number, in the order of meeting, and waits its turn to be read.
#include <boost/container/small_vector.hpp>
#include <optional>
#include <unordered_map>

#include "bindings/native/pickling/bind.hpp"
#include "bindings/native/pickling/notes.hpp"
#include "core/system/checksum.hpp"

namespace ironpickle::python {
namespace {

class ChangeHash {
 public:
  /// `describer` makes the callback, which most classes never need.
  ChangeHash(py::handle describer, py::handle met) : describer_(describer), met_(met) {}

  /// Reads all that was added. Empty if that has no end.
  std::optional<std::uint64_t> finish() {
    while (!waiting_.empty()) {
      const Waiting next = waiting_.back();
      waiting_.pop_back();
      if (next.depth == most_depth) return std::nullopt;
      depth_ = next.depth + 1;
      add_compound(next.object);
    }
    return digest();
  }

  void add(PyObject* object) {
    if (object == nullptr || object == Py_None) return word(0);
    const PyTypeObject* type = Py_TYPE(object);
    if (type == &PyUnicode_Type) {
      return bytes('s', PyUnicode_DATA(object),
                   static_cast<std::size_t>(PyUnicode_GET_LENGTH(object) * PyUnicode_KIND(object)),
                   PyUnicode_KIND(object));
    }
    if (type == &PyBool_Type) return word(object == Py_True ? 'T' : 'F');
    if (type == &PyFloat_Type) return number('f', PyFloat_AS_DOUBLE(object));
    if (type == &PyLong_Type) return add_integer(object);
    if (type == &PyCode_Type) return add(note_of(object, Note::digest).ptr());
    if (type == &PyGetSetDescr_Type || type == &PyMemberDescr_Type) return word('d');
    if (is_new(object)) waiting_.push_back({object, depth_});
  }

  /// What the classes consist of. `add` would only identify them.
  void add_definitions(const py::tuple& classes) {
    for (const py::handle cls : classes) {
      if (!PyType_Check(cls.ptr())) throw py::type_error("expected a class.");
      is_new(cls.ptr());
    }
    for (const py::handle cls : classes)
      add_definition(*reinterpret_cast<PyTypeObject*>(cls.ptr()));
  }

 private:
  struct Waiting {
    PyObject* object;
    std::size_t depth;
  };

  std::uint64_t digest() const { return checksum(std::as_bytes(std::span(words_.data(), used_))); }

  void add_definition(PyTypeObject& cls) {
    add(reinterpret_cast<PyObject*>(Py_TYPE(&cls)));
    add(cls.tp_bases);
    add_annotations(cls);
    for_each_item(cls.tp_dict, [&](const py::object& key, const py::object& value) {
      if (ascii_of(key) == "__slotnames__") return;  // A cache, which pickling fills.
      if (ascii_of(key) == annotate_name || ascii_of(key) == annotations_name) return;
      add(key.ptr());
      add(ascii_of(key) == "_abc_impl"
              ? upcalls().virtual_subclasses(py::handle(reinterpret_cast<PyObject*>(&cls))).ptr()
              : value.ptr());
    });
  }

  void add_annotations(PyTypeObject& cls) {
    static PyObject* const annotate_key = PyUnicode_InternFromString(annotate_name);
    static PyObject* const annotations_key = PyUnicode_InternFromString(annotations_name);
    add_annotations(reinterpret_cast<PyObject*>(&cls), [&] {
      return Declarations{item_of(cls.tp_dict, annotations_key),
                          item_of(cls.tp_dict, annotate_key)};
    });
  }

  /// Lazy ones count by their values if they have any, so that reading them changes no digest.
  template <class Reader>
  void add_annotations(PyObject* owner, Reader read) {
    const auto is_lazy = [](const Declarations& one) {
      return one.annotations == nullptr && one.annotate != nullptr && one.annotate != Py_None;
    };
    Declarations found = read();
    if (is_lazy(found)) {
      upcalls().cache_annotations(py::handle(owner));
      found = read();
    }
    if (is_lazy(found)) return add(found.annotate);
    if (found.annotations != nullptr && !PyDict_Check(found.annotations))
      return add(found.annotations);
    add_dict(found.annotations);
  }

  void word(std::uint64_t value) {
    if (used_ == words_.size()) {
      words_[0] = digest();
      used_ = 1;
    }
    words_[used_++] = value;
  }

  template <class T>
  void number(char tag, T value) {
    word(static_cast<std::uint64_t>(tag));
    word(std::bit_cast<std::uint64_t>(value));
  }

  void bytes(char tag, const void* data, std::size_t size, std::uint64_t width = 1) {
    word((size << 16U) | (width << 8U) | static_cast<std::uint64_t>(tag));
    const ByteSpan all(static_cast<const std::byte*>(data), size);
    if (size > sizeof(std::uint64_t)) return word(checksum(all));
    std::uint64_t packed = 0;  // Most are short names, which are their own hash.
    for (const std::byte one : all) packed = (packed << 8U) | std::to_integer<std::uint64_t>(one);
    word(packed);
  }

  void add_integer(PyObject* object) {
    int overflow = 0;
    number('i', PyLong_AsLongLongAndOverflow(object, &overflow));
    if (overflow != 0) add(py::reinterpret_steal<py::object>(PyNumber_ToBase(object, 16)).ptr());
  }

  /// Adds the object's number. It is kept, so that no temporary value can take its address.
  bool is_new(PyObject* object) {
    const std::size_t count = first_seen_.size() + later_seen_.size();
    std::size_t index = 0;
    while (index != first_seen_.size() && first_seen_[index].ptr() != object) ++index;
    if (index == few) {
      index = later_seen_.try_emplace(object, count, py::reinterpret_borrow<py::object>(object))
                  .first->second.first;
    } else if (index == count) {
      first_seen_.push_back(py::reinterpret_borrow<py::object>(object));
    }
    word((index << 8U) | 'r');
    return index == count;
  }

  void meet(PyObject* object) {
    if (!met_.is_none() && PyList_Append(met_.ptr(), object) != 0) throw py::error_already_set();
  }

  void add_compound(PyObject* object) {
    const PyTypeObject* type = Py_TYPE(object);
    const bool is_constant = type == &PyTuple_Type || type == &PyFrozenSet_Type ||
                             type == &PyBytes_Type || type == &PyFunction_Type ||
                             PyType_Check(object) || PyModule_Check(object);
    if (!is_constant) meet(object);
    if (type == &PyDict_Type) return add_dict(object);
    if (type == &PyTuple_Type || type == &PyList_Type || PyAnySet_CheckExact(object)) {
      const py::tuple items(py::reinterpret_borrow<py::object>(object));
      number(type->tp_name[0], items.size());
      for (const py::handle item : items) add(item.ptr());
      return;
    }
    if (type == &PyBytes_Type || type == &PyByteArray_Type || type == &PyMemoryView_Type) {
      const py::memoryview view(py::reinterpret_borrow<py::object>(object));
      const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(view.ptr());
      if (PyBuffer_IsContiguous(&buffer, 'C') == 0) return add(view.attr("tobytes")().ptr());
      return bytes('b', buffer.buf, static_cast<std::size_t>(buffer.len), type == &PyBytes_Type);
    }
    auto* cls = PyType_Check(object) != 0 ? reinterpret_cast<PyTypeObject*>(object) : nullptr;
    if (cls != nullptr && PyType_HasFeature(cls, Py_TPFLAGS_HEAPTYPE) == 0)
      return bytes('t', cls->tp_name, std::strlen(cls->tp_name));
    if (PyObject* name = name_if_imported(object)) return add(name);
    if (!is_function_of_main(object)) {
      if (!describe_) describe_ = describer_(met_).attr("describe");
      const py::object description = describe_(py::handle(object));
      if (description.ptr() != object) return add(description.ptr());
    }
    if (type == &PyFunction_Type) add_function(*reinterpret_cast<PyFunctionObject*>(object));
  }

  /// Null unless it is a module that surely goes by reference.
  static PyObject* name_if_imported(PyObject* object) {
    static PyObject* const key = PyUnicode_InternFromString("__name__");
    if (!PyModule_CheckExact(object) || PySet_GET_SIZE(upcalls().by_value_modules.ptr()) != 0)
      return nullptr;
    PyObject* name = item_of(PyModule_GetDict(object), key);
    return name != nullptr && item_of(PyImport_GetModuleDict(), name) == object ? name : nullptr;
  }

  /// Not one that may compute annotations: such a function has one positional-only parameter.
  static bool is_function_of_main(PyObject* object) {
    return PyFunction_Check(object) && ascii_of(PyFunction_GET_MODULE(object)) == "__main__" &&
           reinterpret_cast<PyCodeObject*>(PyFunction_GET_CODE(object))->co_posonlyargcount != 1;
  }

  /// A dictionary that Python makes on first use counts as empty until then.
  void add_dict(PyObject* dict) {
    if (dict == nullptr || PyDict_GET_SIZE(dict) == 0) return word('e');
    number('D', PyDict_GET_SIZE(dict));
    for_each_item(dict, [&](const py::object& key, const py::object& value) {
      add(key.ptr());
      add(value.ptr());
    });
  }

  void add_function(PyFunctionObject& function) {
    meet(reinterpret_cast<PyObject*>(&function));
    const auto code = py::reinterpret_borrow<py::object>(function.func_code);
    add(code.ptr());
    add(function.func_qualname);
    add(function.func_doc);
    add(function.func_defaults);
    add_dict(function.func_kwdefaults);
    add_dict(function.func_dict);
    add_annotations(reinterpret_cast<PyObject*>(&function),
                    [&] { return declarations_of(function); });
    if (PyObject* parameters = declarations_of(function).type_parameters) add(parameters);
    PyObject* cells = function.func_closure;
    for (Py_ssize_t i = 0; cells != nullptr && i != PyTuple_GET_SIZE(cells); ++i)
      add(PyCell_GET(PyTuple_GET_ITEM(cells, i)));
    for (PyObject* name : items_of(note_of(code, Note::globals))) {
      PyObject* global = item_of(function.func_globals, name);
      global != nullptr ? add(global) : word('u');
    }
  }

  /// Where a class has its lazy annotations, and their values once they have been read.
  static constexpr const char* annotate_name = "__annotate_func__";
  static constexpr const char* annotations_name = "__annotations_cache__";
  static constexpr std::size_t few = 48;
  /// A reducer may make a new object at every level. A link of a chain takes three.
  static constexpr std::size_t most_depth = std::size_t{1} << 20U;

  py::handle describer_;
  py::object describe_;
  py::handle met_;
  std::array<std::uint64_t, 512> words_;
  std::size_t used_ = 0;
  boost::container::small_vector<py::object, few> first_seen_;
  std::unordered_map<PyObject*, std::pair<std::size_t, py::object>> later_seen_;
  boost::container::small_vector<Waiting, few> waiting_;
  std::size_t depth_ = 0;
};

/// Whether `gc.get_referents(*objects)` would give those very objects again.
bool still_refer_to(const py::tuple& objects, const py::tuple& referents) {
  using Rest = std::span<PyObject*>;
  Rest rest(PySequence_Fast_ITEMS(referents.ptr()), referents.size());
  const visitproc differs = [](PyObject* referent, void* state) {
    Rest& expected = *static_cast<Rest*>(state);
    if (expected.empty() || expected.front() != referent) return 1;
    expected = expected.subspan(1);
    return 0;
  };
  for (const py::handle object : objects) {
    const traverseproc traverse = Py_TYPE(object.ptr())->tp_traverse;
    if (traverse != nullptr && PyObject_IS_GC(object.ptr()) != 0 &&
        traverse(object.ptr(), differs, &rest) != 0)
      return false;
  }
  return rest.empty();
}

py::object checked_notes_of(py::handle code) {
  if (!PyCode_Check(code.ptr())) throw py::type_error("expected a code object.");
  return retained(notes_of(code));
}

}  // namespace

void bind_change_hash(py::module_& module) {
  module.def("change_hash",
             [](py::handle value, const py::tuple& classes, py::handle describer, py::handle met) {
               ChangeHash hash(describer, met);
               hash.add_definitions(classes);
               hash.add(value.ptr());
               const std::optional<std::uint64_t> digest = hash.finish();
               return digest ? py::object(py::int_(*digest)) : py::none();
             });
  module.def("still_refer_to", still_refer_to);
  add_function(module, "notes_of", fast_call<checked_notes_of>);
}

}  // namespace ironpickle::python
