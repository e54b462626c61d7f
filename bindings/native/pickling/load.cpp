#include "bindings/native/pickling/load.hpp"

#include <pybind11/stl.h>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/objects/half.hpp"
#include "bindings/native/pickling/archive.hpp"
#include "bindings/native/pickling/plain.hpp"
#include "bindings/native/values/convert.hpp"

namespace ironpickle::python {
namespace {

constexpr std::size_t halves_freed_per_load = 4096;

}  // namespace

Load::Load(ByteSpan message, std::shared_ptr<Storage> owner) : owner_(std::move(owner)) {
  free_unused_halves(halves_freed_per_load);
  without_gil([&] { container_ = &own_container_.emplace(message); },
              message.size() >= worth_releasing_gil);
}

Load::Load(std::shared_ptr<const ArchiveFile> file, ArchiveFile::Admitted admitted)
    : file_(std::move(file)),
      container_(&file_->container()),
      options_(std::move(admitted.options)),
      storages_(std::move(admitted.storages)) {
  free_unused_halves(halves_freed_per_load);
}

std::string_view Load::python_section() const {
  if (!has_pickle())
    throw IncompatibleError("the data was written by C++. Save it as a file, and use restore.");
  return as_text(container_->section(Section::python));
}

std::vector<std::string_view> Load::plugins() const {
  std::vector<std::string_view> digests;
  for (const CarriedCode& code : code_in(*container_)) digests.push_back(code.digest);
  return digests;
}

py::object Load::value(py::handle join) {
  message_.emplace(*container_, options_, storages_);
  const ByteSpan plain = container_->section(Section::plain);
  if (plain.empty()) return decode_cpp_root(graph());
  while (!graph().at_end()) graph().read_object_root();
  graph().finish();
  return decode_plain(
      as_text(plain), join, [&](std::uint64_t row) { return to_array(graph().tensor(row)); },
      [&](std::uint64_t id) { return object_to_python(graph().object(id), Copies::plain); });
}

void Load::load_native(std::span<PyObject* const> buffers, bool prefer_local_plugins,
                       bool zero_copy) {
  Storages external;
  for (const py::handle buffer : buffers) external.push_back(storage_of_buffer(buffer));
  const bool has_graph = std::ranges::any_of(
      std::array{Section::graph, Section::types, Section::code, Section::connection},
      [&](Section one) { return !container_->section(one).empty(); });
  without_gil(
      [&] {
        if (!file_) storages_ = container_->load_storages(external, zero_copy);
        if (has_graph) {
          LoadOptions options = trusted_without_limits();
          options.prefer_local_plugins = prefer_local_plugins;
          message_.emplace(*container_, options, storages_);
        } else {
          tensors_ = read_views(as_text(container_->section(Section::tensors)), storages_);
        }
      },
      container_->size() >= worth_releasing_gil);
  if (!has_graph) return;
  graph().accepts_guests = true;
  while (!graph().at_end()) graph().read_object_root();
  open_.emplace([this] { graph().finish(); });
}

py::object Load::shell(std::uint64_t id, py::handle cls) {
  const Object object = graph().object(id);
  if (find_half(object.owner.get(), object.type) != nullptr) return wrap(object);
  return wrap_as(cls, object);
}

py::object Load::array(std::size_t index, bool writeable) {
  py::object array = to_array(index < tensors_.size() ? tensors_[index] : graph().tensor(index));
  if (!writeable) array.attr("setflags")(false);
  return array;
}

void Load::finish() {
  if (open_) open_->finish();
}

void Load::close() {
  open_.reset();
  message_.reset();
  tensors_.clear();
  storages_.clear();
}

GraphReader& Load::graph() {
  if (!message_) throw_corrupt("its pickle refers to a tensor or an object that it lacks");
  return message_->graph;
}

py::object begin_load(const std::shared_ptr<const ArchiveFile>& file, const LoadOptions& options,
                      py::handle report) {
  ArchiveFile::Admitted admitted;
  without_gil([&] { admitted = file->admit(options, progress_to(report)); });
  return py::cast(std::make_unique<Load>(file, std::move(admitted)));
}

void bind_load(py::module_& module) {
  py::class_<Load>(module, "Load", py::module_local())
      .def(py::init([](py::handle message) {
        const std::shared_ptr<Storage> memory = storage_of_buffer(message);
        return std::make_unique<Load>(ByteSpan(memory->data, memory->size), memory);
      }))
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
      .def("python_section",
           [](const Load& load) { return py::memoryview::from_memory(load.python_section()); })
      .def("plugins", &Load::plugins)
      .def("value", &Load::value)
      .def("close", &Load::close);
}

}  // namespace ironpickle::python
