// One native object at a time, for picklers that are not ours, and for `copy`.
//
// Such a pickler gives us no context for a whole dump. So each object is a node of its own, whose
// pointers and storages are Python objects: the pickler's memo then keeps sharing and cycles.
#include <pybind11/stl.h>

#include <set>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/lending.hpp"
#include "bindings/native/interpreter/upcalls.hpp"
#include "bindings/native/objects/bound_class.hpp"
#include "bindings/native/objects/instance.hpp"
#include "bindings/native/objects/loans.hpp"
#include "bindings/native/pickling/bind.hpp"
#include "core/message/message.hpp"
#include "core/tensor/pattern.hpp"
#include "ironpickle/plugins/plugin.hpp"
#include "reflect/cast.hpp"

namespace ironpickle::python {
namespace {

/// One Python object for each stretch of memory, for as long as a pickler's memo holds it.
py::object interned(const std::shared_ptr<Storage>& storage) {
  static const py::handle living =
      py::module_::import("weakref").attr("WeakValueDictionary")().release();
  const py::tuple key =
      py::make_tuple(reinterpret_cast<std::uintptr_t>(storage->data), storage->size);
  return living.attr("setdefault")(key, StorageObject{storage});
}

/// `part` is `part_of` in _objects/storages.py.
py::object covered_part(const TensorView& view, py::handle part) {
  const Pattern covered = simplified(pattern_of(view));
  const auto word = static_cast<std::int64_t>(alignment_of(view.dtype));
  py::list shape;
  py::list strides;
  for (const auto& axis : covered.axes) {
    shape.insert(0, axis.length);
    strides.insert(0, axis.stride);
  }
  shape.append(covered.run / word);
  strides.append(word);
  return part(interned(view.storage), view.extent.data() - view.storage->data, py::tuple(shape),
              py::tuple(strides));
}

/// A storage goes whole only if one of these tensors covers it.
py::list export_views(const std::vector<Tensor>& tensors, py::handle part) {
  std::set<std::pair<std::byte*, std::size_t>> covered;
  for (const Tensor& tensor : tensors) {
    const TensorView& view = tensor.view();
    if (!has_gaps(view)) covered.emplace(view.extent.data(), view.extent.size());
  }
  py::list exported;
  for (const Tensor& tensor : tensors) {
    const TensorView& view = tensor.view();
    std::shared_ptr<Storage> storage = view.storage;
    if (view.size == 0) storage = std::make_shared<Storage>(Storage{view.data, 0, storage});
    const bool is_whole = covered.contains({storage->data, storage->size});
    exported.append(py::make_tuple(
        is_whole ? interned(storage) : covered_part(view, part), view.data - storage->data,
        static_cast<std::uint16_t>(view.dtype), view.shape, view.strides));
  }
  return exported;
}

Tensor import_view(py::handle exported) {
  const auto [memory, offset, dtype, shape, strides] = exported.cast<
      std::tuple<py::object, std::int64_t, std::uint16_t, Tensor::Shape, Tensor::Shape>>();
  // A shallow copy hands a part back as it was exported.
  const auto storage =
      (py::isinstance<StorageObject>(memory) ? memory : py::getattr(memory, "whole", memory))
          .cast<StorageObject>();
  std::optional<Tensor> tensor =
      make_view(storage.storage, offset, static_cast<DType>(dtype), shape, strides);
  if (!tensor || !storage.storage->writable) throw_corrupt("a tensor does not fit its storage");
  return std::move(*tensor);
}

/// What must load first, the object's own fields, and the objects and tensors that they refer to.
py::tuple export_node(py::handle self, py::handle part) {
  const Object object = native_of(*half_of(self));
  flush_loans();
  std::vector<Object> pointees;
  MessageWriter message;
  message.graph.externals = &pointees;
  if (!object.extended) require_buildable(*object.type->record);
  message.graph.write_root(*object.type->record, object.owner.get());
  message.seal_bare();

  py::list needs = bound_classes_in(message.graph.types);
  for (const Module* module : message.modules())
    needs.append(upcalls().namespace_of(Plugin(*module)));
  py::list objects;
  for (const Object& pointee : pointees) objects.append(wrap(pointee));
  return py::make_tuple(needs, py::bytes(as_text(message.container.take())), objects,
                        export_views(message.graph.tensors.tensors(), part));
}

class NodeReader {
 public:
  explicit NodeReader(py::handle node) try {
    const auto [needs, fields, objects, tensors] =
        node.cast<std::tuple<py::list, py::bytes, py::list, py::list>>();
    bytes_ = fields;
    GraphReader& graph =
        message_
            .emplace(ContainerReader(as_bytes(std::string_view(bytes_))), trusted_without_limits())
            .graph;
    for (const py::handle object : objects) {
      Half* half = half_of(object);
      if (half == nullptr || half->parent) throw py::cast_error();
      pointees_.push_back(native_of(*half));
    }
    for (const py::handle tensor : tensors) graph.tensors.push_back(import_view(tensor));
    graph.externals = pointees_;
  } catch (const py::cast_error&) {
    throw_corrupt("this is not the state of a native object");
  } catch (const py::type_error&) {
    throw_corrupt("this is not the state of a native object");
  }

  GraphReader& graph() { return message_.value().graph; }

 private:
  py::bytes bytes_;
  std::vector<Object> pointees_;
  std::optional<MessageReader> message_;
};

/// The instance's class, unless that is a bound one which holds an object of a derived class.
py::object real_class(py::handle self) {
  const py::object cls = py::type::of(self);
  const TypeEntry& type = *native_of(required_half(self)).type;
  return same_type(*type.record, *type_of_class(cls).record) ? cls : class_of(type);
}

/// `real` is what `real_class` gave.
py::object allocate(py::handle cls, py::handle real) {
  free_unused_halves();
  if (!has_blank(real))
    throw SchemaError("cannot construct " + type_of_class(real).label() +
                      ", which had a default constructor when it was saved.");
  return wrap_as(cls, blank_for(real));
}

py::object construct_node(py::handle cls, py::handle node, py::handle real) {
  const TypeEntry& type = type_of_class(real);
  NodeReader reader(node);
  reader.graph().read_root(*type.record, needs_extension(cls));
  reader.graph().finish();
  return wrap_as(cls, {reader.graph().take_root().share(), &type, needs_extension(cls)});
}

void fill_node(py::handle self, py::handle node) {
  Half* half = half_of(self);
  if (half == nullptr)
    throw_corrupt("the state of a native object was given to a " + type_name(self));
  const Object object = mutable_native_of(*half);
  const LoansRecalled recalled(std::array{half});
  NodeReader reader(node);
  reader.graph().read_root_into(*object.type->record, object.owner.get());
  reader.graph().finish();
}

/// Uses the buffer in place if C++ can, and copies it otherwise.
StorageObject import_storage(py::handle buffer, bool copy) {
  const std::shared_ptr<Storage> given = storage_of_buffer(buffer);
  if (!copy && given->writable &&
      reinterpret_cast<std::uintptr_t>(given->data) % alignof(std::max_align_t) == 0)
    return {given};
  const std::shared_ptr<Storage> own = allocate_storages(std::array{given->size})[0];
  without_gil([&] { std::copy_n(given->data, given->size, own->data); },
              given->size >= worth_releasing_gil);
  return {own};
}

/// An array's whole storage, which frameworks take only if it claims to be writable, and its
/// offset.
py::tuple storage_under(py::handle array) {
  const std::optional<Tensor> tensor = view_of_array(array);
  if (!tensor) throw py::type_error("expected an array of numbers.");
  const TensorView& view = tensor->view();
  const Storage whole{view.storage->data, view.storage->size, view.storage};
  return py::make_tuple(StorageObject{std::make_shared<Storage>(whole)}, view.data - whole.data);
}

}  // namespace

void bind_nodes(py::module_& module) {
  py::class_<StorageObject>(module, "Storage", py::buffer_protocol(), py::module_local())
      .def_buffer([](const StorageObject& self) {
        return py::buffer_info(reinterpret_cast<std::uint8_t*>(self.storage->data),
                               static_cast<py::ssize_t>(self.storage->size),
                               !self.storage->writable);
      })
      .def_property_readonly("address",
                             [](const StorageObject& self) {
                               return reinterpret_cast<std::uintptr_t>(self.storage->data);
                             })
      .def_property_readonly("size", [](const StorageObject& self) { return self.storage->size; })
      .def_property_readonly("is_copy",
                             [](const StorageObject& self) { return self.storage->is_copy; })
      .def("__reduce_ex__",
           [](py::handle self, int protocol) { return upcalls().reduce_storage(self, protocol); })
      .def("__deepcopy__",
           [](py::handle self, py::handle /*memo*/) { return import_storage(self, true); });
  module.def("import_storage", [](py::handle buffer) { return import_storage(buffer, false); });
  module.def("as_array", [](py::handle tensor) { return to_array(to_tensor(tensor)); });
  module.def("lend_array", lend_array);
  module.def("storage_of", storage_under);
  module.def("export_node", export_node);
  module.def("real_class", real_class);
  module.def("has_blank", has_blank);
  module.def("allocate", allocate);
  module.def("construct_node", construct_node);
  module.def("fill_node", fill_node);
}

}  // namespace ironpickle::python
