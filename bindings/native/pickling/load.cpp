#include "bindings/native/pickling/load.hpp"

#include <pybind11/stl.h>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/objects/half.hpp"
#include "bindings/native/objects/open_loads.hpp"
#include "bindings/native/pickling/archive.hpp"
#include "bindings/native/pickling/plain.hpp"
#include "bindings/native/values/convert.hpp"
#include "core/message/message.hpp"

namespace ironpickle::python {
namespace {

constexpr std::size_t halves_freed_per_load = 4096;

class Load {
 public:
  /// A message. It comes from a pickle, which could run anything, so its code is trusted.
  explicit Load(py::handle message) : bytes_(storage_of_buffer(message)) {
    free_unused_halves(halves_freed_per_load);
    without_gil([&] { container_ = &own_container_.emplace(ByteSpan(bytes_->data, bytes_->size)); },
                bytes_->size >= worth_releasing_gil);
  }

  Load(std::shared_ptr<const ArchiveFile> file, ArchiveFile::Admitted admitted)
      : file_(std::move(file)),
        container_(&file_->container()),
        options_(std::move(admitted.options)),
        storages_(std::move(admitted.storages)) {
    free_unused_halves(halves_freed_per_load);
  }

  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;

  bool has_pickle() const { return !container_->section(Section::python).empty(); }

  /// It is valid while this exists.
  py::memoryview python_section() const {
    if (!has_pickle())
      throw IncompatibleError("the data was written by C++. Save it as a file, and use restore.");
    const ByteSpan pickle = container_->section(Section::python);
    return py::memoryview::from_memory(static_cast<const void*>(pickle.data()), std::ssize(pickle));
  }

  /// The digest of each plugin that it names.
  std::vector<std::string_view> plugins() const {
    std::vector<std::string_view> digests;
    for (const CarriedCode& code : code_in(*container_)) digests.push_back(code.digest);
    return digests;
  }

  void load_native(const py::tuple& buffers, bool prefer_local_plugins, bool zero_copy) {
    Storages external;
    for (const py::handle buffer : buffers) external.push_back(storage_of_buffer(buffer));
    LoadOptions options = trusted_without_limits();
    options.prefer_local_plugins = prefer_local_plugins;
    without_gil(
        [&] {
          if (!file_) storages_ = container_->load_storages(external, zero_copy);
          message_.emplace(*container_, options, storages_);
        },
        container_->size() >= worth_releasing_gil);
    graph().accepts_guests = true;
    while (!graph().at_end()) graph().read_object_root();
    open_.emplace([this] { graph().finish(); });
  }

  /// The whole value of a file that has no pickle.
  py::object value(py::handle join) {
    message_.emplace(*container_, options_, storages_);
    const ByteSpan plain = container_->section(Section::plain);
    if (plain.empty()) return decode_cpp_root(graph());
    while (!graph().at_end()) graph().read_object_root();
    graph().finish();
    return decode_plain(
        as_text(plain), join, [&](std::uint64_t row) { return to_array(graph().tensor(row)); },
        [&](std::uint64_t id) { return object_to_python(graph().object(id), Copies::plain); });
  }

  /// The Python object for a native one, as a `cls` that has no attributes yet.
  py::object shell(std::uint64_t id, py::handle cls) {
    const Object object = graph().object(id);
    if (find_half(object.owner.get(), object.type) != nullptr) return wrap(object);
    return wrap_as(cls, object);
  }

  py::object array(std::size_t index, bool writeable) {
    py::object array = to_array(graph().tensor(index));
    if (!writeable) array.attr("setflags")(false);
    return array;
  }

  void finish() { open_.value().finish(); }

  void close() {
    open_.reset();
    message_.reset();
    storages_.clear();
  }

 private:
  GraphReader& graph() { return message_.value().graph; }

  std::shared_ptr<Storage> bytes_;
  std::shared_ptr<const ArchiveFile> file_;
  std::optional<ContainerReader> own_container_;
  const ContainerReader* container_ = nullptr;
  LoadOptions options_;
  Storages storages_;
  std::optional<MessageReader> message_;
  std::optional<OpenLoad> open_;
};

}  // namespace

py::object begin_load(const std::shared_ptr<const ArchiveFile>& file, const LoadOptions& options,
                      py::handle report) {
  ArchiveFile::Admitted admitted;
  without_gil([&] { admitted = file->admit(options, progress_to(report)); });
  return py::cast(std::make_unique<Load>(file, std::move(admitted)));
}

void bind_load(py::module_& module) {
  py::class_<Load>(module, "Load", py::module_local())
      .def(py::init<py::handle>())
      .def_static(
          "from_file",
          [](const OpenArchive& archive, const std::optional<std::vector<std::string>>& trusted,
             bool prefer_local_plugins, py::handle report) {
            LoadOptions options =
                trusted ? LoadOptions{.trust = Trust(*trusted)} : trusted_without_limits();
            options.prefer_local_plugins = prefer_local_plugins;
            return begin_load(archive.file, options, report);
          })
      // Sealed memory cannot change after it was written, so its tensors need no second look.
      .def_static("from_sealed_memory",
                  [](const OpenArchive& archive) {
                    return std::make_unique<Load>(
                        archive.file, ArchiveFile::Admitted{archive.file->map_unverified(),
                                                            trusted_without_limits()});
                  })
      .def("has_pickle", &Load::has_pickle)
      .def("python_section", &Load::python_section)
      .def("plugins", &Load::plugins)
      .def("load_native", &Load::load_native)
      .def("value", &Load::value)
      .def("shell", &Load::shell)
      .def("array", &Load::array)
      .def("finish", &Load::finish)
      .def("close", &Load::close);
}

}  // namespace ironpickle::python
