// The native side of `loads` and `restore`: a container's tensors, plugins and graph.
#pragma once

#include "bindings/native/interpreter/gil.hpp"
#include "bindings/native/objects/open_loads.hpp"
#include "core/archive/archive_file.hpp"
#include "core/message/message.hpp"

namespace ironpickle::python {

class Load {
 public:
  /// A message, in memory that `owner` keeps. It comes from a pickle, which could run anything, so
  /// its code is trusted.
  Load(ByteSpan message, std::shared_ptr<Storage> owner);
  Load(std::shared_ptr<const ArchiveFile> file, ArchiveFile::Admitted admitted);
  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;

  bool has_pickle() const { return !container_->section(Section::python).empty(); }
  /// It is valid while this exists.
  std::string_view python_section() const;
  /// The digest of each plugin that it names.
  std::vector<std::string_view> plugins() const;

  /// The whole value of a file that has no pickle.
  py::object value(py::handle join);

  // For a container that has a pickle, in this order.

  void load_native(std::span<PyObject* const> buffers, bool prefer_local_plugins, bool zero_copy);
  /// The Python object for a native one, as a `cls` that has no attributes yet.
  py::object shell(std::uint64_t id, py::handle cls);
  py::object array(std::size_t index, bool writeable);
  /// Runs the after-load hooks.
  void finish();
  void close();

 private:
  GraphReader& graph();

  std::shared_ptr<Storage> owner_;
  std::shared_ptr<const ArchiveFile> file_;
  std::optional<ContainerReader> own_container_;
  const ContainerReader* container_ = nullptr;
  LoadOptions options_;
  Storages storages_;
  std::optional<MessageReader> message_;
  /// Those of a container that has no graph, and so needs no reader of one.
  std::vector<Tensor> tensors_;
  std::optional<OpenLoad> open_;
};

/// A `_native.Load` of the file, once it has been verified and found trusted.
py::object begin_load(const std::shared_ptr<const ArchiveFile>& file, const LoadOptions& options,
                      py::handle report = Py_None);

void bind_load(py::module_& module);

}  // namespace ironpickle::python
