#include "bindings/native/pickling/dump.hpp"

#include <fcntl.h>
#include <pybind11/functional.h>
#include <pybind11/stl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <set>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/signals.hpp"
#include "bindings/native/objects/bound_class.hpp"
#include "bindings/native/objects/half.hpp"
#include "bindings/native/objects/loans.hpp"
#include "bindings/native/objects/python_members.hpp"
#include "bindings/native/pickling/archive.hpp"
#include "bindings/native/pickling/plain.hpp"
#include "bindings/native/pickling/sealed_file.hpp"
#include "bindings/native/values/convert.hpp"
#include "core/archive/file_writer.hpp"
#include "core/archive/tensor_names.hpp"
#include "ironpickle/plugins/plugin.hpp"

namespace ironpickle::python {
namespace {

using Parts = std::vector<std::string_view>;

/// The sealed container between `prefix`, its size and `suffix`.
py::object as_enclosed_bytes(ContainerWriter& container, std::string_view prefix,
                             std::string_view suffix) {
  const std::uint64_t size = container.size();
  const std::size_t before = prefix.empty() ? 0 : prefix.size() + sizeof(size);
  py::object bytes = checked(
      PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(before + size + suffix.size())));
  char* start = PyBytes_AS_STRING(bytes.ptr());
  if (!prefix.empty())
    std::memcpy(std::copy(prefix.begin(), prefix.end(), start), &size, sizeof(size));
  without_gil([&] { container.write_to(reinterpret_cast<std::byte*>(start + before)); },
              size >= worth_releasing_gil);
  std::copy(suffix.begin(), suffix.end(), start + before + size);
  return bytes;
}

class Dump final : public ObjectObserver {
 public:
  /// `earlier` is the last pass over the same value for which `needs_another_pass` was true.
  Dump(bool names_tensors, const Dump* earlier) : names_tensors_(names_tensors) {
    flush_loans();
    message_.graph.observer = this;
    if (earlier != nullptr) message_.graph.ownership = earlier->message_.graph.ownership;
  }

  MessageWriter& message() { return message_; }
  bool needs_another_pass() { return message_.graph.needs_another_pass(); }

  /// The object's number, and the Python objects found under it for the first time, children first.
  py::tuple add_object(py::handle object) {
    Half& half = *half_of(object);
    const Object native = native_of(half);
    halves_ = py::list();
    const Object saved = half.parent ? copy_of(*native.type, native.owner.get()) : native;
    const std::uint64_t id = message_.graph.write_root(saved);
    if (names_tensors_ && has_tensors()) {
      members_.add_with_copy(native, saved);
      members_.read_fields();  // As they were written: another thread may change them later.
    }
    return py::make_tuple(id, halves_);
  }

  /// Its row, or nothing if a tensor cannot have its dtype or layout.
  std::optional<std::uint64_t> add_array(py::handle array, bool needs_writing, bool alone) {
    const std::optional<Tensor> tensor = view_of_array(array);
    if (!tensor) return std::nullopt;
    return message_.graph.tensors.add(*tensor, needs_writing, alone);
  }

  void require_writing(std::uint64_t row) { message_.graph.tensors.require_writing(row); }
  std::uint64_t checksum_of(std::uint64_t row) const {
    return message_.graph.tensors.checksum_of(row);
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

  bool has_tensors() const { return !message_.graph.tensors.empty(); }

  py::list bound_classes() const { return bound_classes_in(message_.graph.types); }

  // The next two name the tensors of a file or a preview, once everything has been added.

  py::object array(std::size_t row) {
    if (tensors_.empty()) tensors_ = message_.graph.tensors.tensors();
    return to_array(tensors_.at(row));
  }

  void name_tensors(py::handle root, py::handle members_of) {
    members_.add_guest_members = [members_of](MemberGraph& graph, MemberGraph::Node& node) {
      add_python_members(graph, node, members_of);
    };
    names_ = write_names(members_, node_for(members_, root), message_.graph.tensors);
  }

  // Exactly one of the next five is called, last.

  /// The size that the container would have, and each tensor's first name, dtype and shape.
  py::tuple preview(const Parts& section) {
    const std::vector<Tensor> tensors = message_.graph.tensors.tensors();
    std::set<std::size_t> listed;
    py::list named;
    for (const auto& [name, row] : read_names(names_, tensors.size())) {
      if (listed.insert(row).second)
        named.append(as_tuple({name, tensors[row].dtype(), tensors[row].shape()}));
    }
    message_.seal({.python = section});
    return py::make_tuple(message_.container.size(), named);
  }

  /// The container between `prefix`, its size and `suffix`; and the storages, if they go beside it.
  py::tuple finish(const Parts& section, bool out_of_band, std::string_view prefix,
                   std::string_view suffix) {
    message_.seal({.python = section, .storages = out_of_band ? Carry::beside : Carry::inside});
    const py::object bytes = as_enclosed_bytes(message_.container, prefix, suffix);
    py::list buffers;
    for (const StoragePart& part : message_.container.storages()) {
      if (out_of_band) buffers.append(StorageObject{part.storage});
    }
    return py::make_tuple(bytes, buffers);
  }

  /// The container alone, in the buffer that holds its head, which `finish` would copy.
  StorageObject take(const Parts& section) {
    message_.seal({.python = section});
    const auto bytes = std::make_shared<Bytes>();
    without_gil([&] { *bytes = message_.container.take(); },
                message_.container.size() >= worth_releasing_gil);
    return {std::make_shared<Storage>(Storage{bytes->data(), bytes->size(), bytes})};
  }

  /// The result points into this object, and keeps it.
  SealedFile seal_file(const Parts& section, std::string_view plain,
                       const std::vector<std::pair<std::string, std::string>>& notes,
                       const SaveOptions& options) {
    std::string encoded;
    for (const auto& [key, value] : notes) {
      append_counted(encoded, key);
      append_counted(encoded, value);
    }
    message_.seal({.python = section,
                   .plain = plain,
                   .names = names_,
                   .notes = encoded,
                   .is_signed = !options.sign.empty()});
    return {std::shared_ptr<MessageWriter>(keep_alive(py::cast(this)), &message_)};
  }

  /// A new, sealed memfd. A Python that was built for an old glibc has no calls to make one.
  int write_to_memory(const Parts& section, const std::string& name, std::size_t available) {
    message_.seal({.python = section});
    if (message_.container.size() > available) {
      errno = ENOMEM;
      fail_on<SaveError>("put " + std::to_string(message_.container.size()) + " bytes in",
                         "shared memory",
                         "Free some memory, or save a file, which the receivers can map.");
    }
    Descriptor file(memfd_create(name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!file || fchmod(file.get(), S_IRUSR | S_IWUSR) != 0)
      fail_on<SaveError>("make", "shared memory", "Close some handles.");
    without_gil([&] { internal::write_to_memory(message_.container, file); });
    if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) !=
        0)
      fail_on<SaveError>("seal", "shared memory", "Send the value itself.");
    return file.release();
  }

 private:
  void written(std::uint64_t id, const Object& object) override {
    const Half* half = find_half(object.owner.get(), object.type);
    if (half != nullptr) halves_.append(py::make_tuple(id, py::handle(half->self)));
  }

  MessageWriter message_;
  py::list halves_;
  bool names_tensors_;
  MemberGraph members_;
  std::vector<Tensor> tensors_;
  std::string names_;
};

}  // namespace

py::object new_dump() { return py::cast(std::make_unique<Dump>(false, nullptr)); }

std::optional<std::uint64_t> add_array_to(py::handle dump, py::handle array, bool needs_writing) {
  return dump.cast<Dump&>().add_array(array, needs_writing, false);
}

py::object finish_dump(py::handle dump, std::span<const std::string_view> section,
                       std::string_view prefix, std::string_view suffix) {
  const SignalWatch watch;
  std::optional<MessageWriter> own;
  MessageWriter& message = dump.is_none() ? own.emplace() : dump.cast<Dump&>().message();
  message.seal({.python = section});
  return as_enclosed_bytes(message.container, prefix, suffix);
}

void bind_dump(py::module_& module) {
  py::class_<Dump>(module, "Dump", py::module_local())
      .def(py::init<bool, const Dump*>(), py::keep_alive<1, 3>())
      .def("needs_another_pass", &Dump::needs_another_pass)
      .def("add_object", &Dump::add_object, StopsOnSignals())
      .def("add_array", &Dump::add_array)
      .def("require_writing", &Dump::require_writing)
      .def("checksum_of", &Dump::checksum_of)
      .def("add_plugin", &Dump::add_plugin)
      .def("plugins", &Dump::plugins)
      .def("leave_out", &Dump::leave_out)
      .def("is_empty", &Dump::is_empty)
      .def("has_tensors", &Dump::has_tensors)
      .def("bound_classes", &Dump::bound_classes)
      .def("array", &Dump::array)
      .def("name_tensors", &Dump::name_tensors)
      .def("preview", &Dump::preview, StopsOnSignals())
      .def("finish", &Dump::finish, StopsOnSignals())
      .def("take", &Dump::take, StopsOnSignals())
      .def("seal_file", &Dump::seal_file, StopsOnSignals())
      .def("write_to_memory", &Dump::write_to_memory, StopsOnSignals());
  module.def("encode_plain", encode_plain);
  module.def("decode_plain", decode_plain);
}

}  // namespace ironpickle::python
