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

  /// A weight must arrive writable. So must any writable array that travels beside a native model.
  std::optional<std::uint64_t> add_array(py::handle array, bool is_weight) {
    const std::optional<Tensor> tensor = view_of_array(array);
    if (!tensor) return std::nullopt;
    const std::uint64_t index = message_.graph.tensors.add(*tensor, is_weight);
    if (tensor->view().storage->writable) writable_arrays_.push_back(index);
    return index;
  }

  void add_plugin(const Plugin& plugin) { message_.require(plugin.module()); }

  std::vector<Plugin> plugins() {
    std::vector<Plugin> all;
    for (const Module* module : message_.modules()) all.emplace_back(*module);
    return all;
  }

  void leave_out(const std::vector<Plugin>& plugins) {
    for (const Plugin& plugin : plugins) message_.received.push_back(&plugin.module());
  }

  bool is_empty() {
    return message_.graph.types.empty() && message_.graph.tensors.empty() &&
           message_.modules().empty();
  }

  py::list bound_classes() const { return bound_classes_in(message_.graph.types); }

  /// The container between `prefix`, its size and `suffix`; and the storages, if they go beside it.
  py::tuple finish(const std::vector<std::string_view>& section, bool out_of_band,
                   std::string_view prefix, std::string_view suffix) {
    if (!message_.graph.types.empty()) {
      for (const std::uint64_t index : writable_arrays_)
        message_.graph.tensors.require_writing(index);
    }
    const MessageWriter::Sealed sealed =
        message_.seal({.python = section, .storages = out_of_band ? Carry::beside : Carry::inside});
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
  std::vector<std::uint64_t> writable_arrays_;
};

}  // namespace

void bind_dump(py::module_& module) {
  py::class_<Dump>(module, "Dump", py::module_local())
      .def(py::init<>())
      .def("add_object", &Dump::add_object)
      .def("add_array", &Dump::add_array, py::arg("array"), py::arg("is_weight"))
      .def("plugins", &Dump::plugins)
      .def("leave_out", &Dump::leave_out)
      .def("add_plugin", &Dump::add_plugin)
      .def("is_empty", &Dump::is_empty)
      .def("bound_classes", &Dump::bound_classes)
      .def("finish", &Dump::finish);
}

}  // namespace ironpickle::python
