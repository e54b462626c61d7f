#include "bindings/arrays.hpp"
#include "bindings/half.hpp"
#include "bindings/messages.hpp"
#include "core/message.hpp"

namespace ironpickle::python {
namespace {

class Load;
thread_local std::vector<Load*> unfinished;

py::memoryview pickle_in(const ContainerReader& container) {
  const ByteSpan pickle = container.section(Section::pickle);
  if (pickle.empty())
    throw IncompatibleError(
        "the data was written by ironpickle's C++ dumps. Load it with its C++ loads.");
  return py::memoryview::from_memory(static_cast<const void*>(pickle.data()), std::ssize(pickle));
}

class Load {
 public:
  explicit Load(py::handle container) : bytes_(storage_of_buffer(container)) {
    free_unused_halves(4096);
  }
  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;
  ~Load() { close(); }

  /// Returns the Python section, which is valid while this exists.
  py::memoryview python_section() {
    without_gil([&] { container_.emplace(ByteSpan(bytes_->data, bytes_->size)); },
                bytes_->size >= worth_releasing_gil);
    return pickle_in(container_.value());
  }

  void load_native(const py::tuple& buffers, bool prefer_local_plugins, bool zero_copy) {
    std::vector<std::shared_ptr<Storage>> external;
    for (const py::handle buffer : buffers) external.push_back(storage_of_buffer(buffer));
    LoadOptions options = fully_trusted();
    options.prefer_local_plugins = prefer_local_plugins;
    without_gil(
        [&] {
          message_.emplace(container_.value(), options,
                           container_.value().load_storages(external, zero_copy));
        },
        bytes_->size >= worth_releasing_gil);
    GraphReader& reader = graph();
    reader.accepts_guests = true;
    while (!reader.at_end()) reader.read_object_root();
    unfinished.push_back(this);
  }

  py::object shell(std::uint64_t id, py::handle cls) {
    const Object object = graph().object(id);
    if (find_half(object.owner.get(), object.type) != nullptr) return wrap(object);
    return wrap_as(cls, object);
  }

  py::object array(std::size_t index, bool writeable) {
    if (index >= graph().tensors.size())
      throw_corrupt("the pickle names a tensor that is not there");
    py::object array = to_array(graph().tensors[index]);
    if (!writeable) array.attr("setflags")(false);
    return array;
  }

  void finish() {
    if (std::erase(unfinished, this) != 0) graph().finish();
  }

  void close() {
    std::erase(unfinished, this);
    message_.reset();
  }

 private:
  GraphReader& graph() { return message_.value().graph; }

  std::shared_ptr<Storage> bytes_;
  std::optional<ContainerReader> container_;
  std::optional<MessageReader> message_;
};

}  // namespace

void finish_open_loads() {
  while (!unfinished.empty()) unfinished.back()->finish();
}

void bind_load(py::module_& module) {
  py::class_<Load>(module, "Load", py::module_local())
      .def(py::init<py::handle>())
      .def("python_section", &Load::python_section)
      .def("load_native", &Load::load_native)
      .def("shell", &Load::shell)
      .def("array", &Load::array)
      .def("finish", &Load::finish)
      .def("close", &Load::close);
}

}  // namespace ironpickle::python
