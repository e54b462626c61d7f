#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bound_class.hpp"
#include "bindings/convert.hpp"
#include "bindings/half.hpp"
#include "bindings/messages.hpp"
#include "core/message.hpp"
#include "ironpickle/plugins/plugin.hpp"

namespace ironpickle::python {
namespace {

class Dump final : public ObjectObserver {
 public:
  Dump() { message_.graph.observer = this; }

  /// The object's number, and the Python objects found under it for the first time, children first.
  py::tuple add_object(py::handle object) {
    Half& half = *half_of(object);
    const Object native = native_of(half);
    halves_ = py::list();
    const std::uint64_t id =
        message_.graph.write_root(half.parent ? copy_of(*native.type, native.owner.get()) : native);
    return py::make_tuple(id, halves_);
  }

  std::optional<std::uint64_t> add_array(py::handle array, bool needs_writing) {
    const std::optional<Tensor> tensor = view_of_array(array);
    return tensor ? std::optional(message_.graph.tensors.add(*tensor, needs_writing))
                  : std::nullopt;
  }

  void add_plugin(const Plugin& plugin) { message_.require(plugin.module()); }

  bool is_empty() {
    return message_.graph.types.empty() && message_.graph.tensors.empty() &&
           message_.modules().empty();
  }

  py::list bound_classes() const { return bound_classes_in(message_.graph.types); }

  /// The container between `prefix`, its size and `suffix`; and the storages, if they go beside it.
  py::tuple finish(const py::bytes& pickle, bool out_of_band, std::string_view prefix,
                   std::string_view suffix) {
    const MessageWriter::Sealed sealed =
        message_.seal(std::string_view(pickle), out_of_band ? Carry::beside : Carry::inside);
    const std::uint64_t size = sealed.size;
    const std::size_t before = prefix.empty() ? 0 : prefix.size() + sizeof(size);
    const py::bytes bytes(nullptr, before + size + suffix.size());
    char* start = PyBytes_AS_STRING(bytes.ptr());
    if (!prefix.empty())
      std::memcpy(std::copy(prefix.begin(), prefix.end(), start), &size, sizeof(size));
    without_gil([&] { message_.container.write_to(reinterpret_cast<std::byte*>(start + before)); },
                size >= worth_releasing_gil);
    std::copy(suffix.begin(), suffix.end(), start + before + size);

    py::list buffers;
    for (const StoragePart& part : sealed.storages) {
      if (out_of_band) buffers.append(StorageObject{part.storage});
    }
    return py::make_tuple(bytes, buffers);
  }

 private:
  void written(std::uint64_t id, const Object& object) override {
    const Half* half = find_half(object.owner.get(), object.type);
    if (half != nullptr) halves_.append(py::make_tuple(id, py::handle(half->self)));
  }

  MessageWriter message_;
  py::list halves_;
};

}  // namespace

void bind_dump(py::module_& module) {
  py::class_<Dump>(module, "Dump", py::module_local())
      .def(py::init<>())
      .def("add_object", &Dump::add_object)
      .def("add_array", &Dump::add_array)
      .def("add_plugin", &Dump::add_plugin)
      .def("is_empty", &Dump::is_empty)
      .def("bound_classes", &Dump::bound_classes)
      .def("finish", &Dump::finish);
}

}  // namespace ironpickle::python
