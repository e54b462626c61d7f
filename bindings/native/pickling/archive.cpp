#include "bindings/native/pickling/archive.hpp"

#include <fcntl.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <chrono>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/values/convert.hpp"
#include "core/archive/foreign_file.hpp"
#include "core/archive/range_source.hpp"
#include "core/system/atomic_file.hpp"
#include "core/system/user_path.hpp"

namespace ironpickle::python {
namespace {

namespace fs = std::filesystem;

template <class Work>
auto released(Work work) {
  std::optional<decltype(work())> result;
  without_gil([&] { result.emplace(work()); });
  return std::move(*result);  // NOLINT(bugprone-unchecked-optional-access): or `work` threw.
}

py::list tensors_in(const OpenArchive& self) {
  py::list all;
  for (const TensorInfo& one : Archive(self.file).tensors()) all.append(as_tuple(one));
  return all;
}

py::list types_in(const OpenArchive& self) {
  py::list all;
  for (const TypeInfo& one : Archive(self.file).types()) {
    py::dict fields;
    for (const auto& [name, type] : one.fields) fields[to_text(name)] = to_text(type);
    all.append(py::make_tuple(to_text(one.name), to_text(one.python_class), fields));
  }
  return all;
}

py::list code_of(const OpenArchive& self) {
  py::list all;
  for (const CodeInfo& one : Archive(self.file).code())
    all.append(py::make_tuple(one.kind, to_text(one.name), to_text(one.digest), one.size));
  return all;
}

/// `read(offset, size)` gives bytes.
OpenArchive open_ranges(const fs::path& name, std::size_t size, std::size_t request_size,
                        const py::object& read) {
  auto read_range = [function = py::handle(read), kept = keep_alive(read)](std::size_t offset,
                                                                           std::size_t count) {
    const WithGil gil;
    return storage_of_buffer(function(offset, count));
  };
  auto source = std::make_unique<RangeSource>(name, size, request_size, std::move(read_range));
  return {released([&] { return std::make_shared<const ArchiveFile>(std::move(source)); })};
}

void bind_open_archive(py::module_& module) {
  py::class_<OpenArchive>(module, "Archive", py::module_local())
      .def(py::init([](const fs::path& path, bool mmap) {
             return OpenArchive{released([&] {
               return std::make_shared<const ArchiveFile>(path, OpenOptions{.mmap = mmap});
             })};
           }),
           py::arg("path"), py::arg("mmap") = false)
      .def_static("in_memory",
                  [](int descriptor) {
                    return OpenArchive{std::make_shared<ArchiveFile>(
                        Descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)), "shared memory")};
                  })
      .def_static("of_ranges", open_ranges)
      .def("tensors", tensors_in)
      .def("types", types_in)
      .def("code", code_of)
      .def("size", [](const OpenArchive& self) { return self.file->container().size(); })
      .def("signer", [](const OpenArchive& self) { return self.file->signer(); })
      .def("notes",
           [](const OpenArchive& self, std::string_view key) {
             py::list values;
             for (const std::string_view value : self.file->notes(key))
               values.append(to_text(value));
             return values;
           })
      .def("tensor",
           [](const OpenArchive& self, const std::string& name) {
             return to_array(released([&] { return Archive(self.file).tensor(name); }));
           })
      .def("rows",
           [](const OpenArchive& self, const std::string& name, std::int64_t begin,
              std::int64_t end) {
             return to_array(released([&] { return Archive(self.file).rows(name, begin, end); }));
           })
      .def("digest",
           [](const OpenArchive& self, py::handle report) {
             return released([&] { return self.file->digest(progress_to(report)); });
           })
      .def("verify",
           [](const OpenArchive& self, py::handle report) {
             without_gil([&] { self.file->verify(progress_to(report)); });
           })
      .def("copy_to", [](const OpenArchive& self, const fs::path& path, const SaveOptions& options,
                         py::handle report) {
        without_gil([&] { self.file->copy_to(path, options, progress_to(report)); });
      });
}

/// Takes one part at a time, so that only that one need be in memory.
void publish(const fs::path& path, const py::iterable& parts, bool overwrite) {
  std::optional<AtomicFile> file;
  without_gil([&] { file.emplace(path, overwrite); });
  AtomicFile& opened = file.value();
  for (const py::handle part : parts) {
    const std::shared_ptr<Storage> bytes = storage_of_buffer(part);
    without_gil([&] {
      if (!opened.descriptor().write_all(as_text({bytes->data, bytes->size}))) fail_to_write(path);
    });
  }
  without_gil([&] { opened.commit(); });
}

}  // namespace

py::tuple as_tuple(const TensorInfo& tensor) {
  return py::make_tuple(to_text(tensor.name), name_of(tensor.dtype), size_of(tensor.dtype),
                        py::tuple(py::cast(tensor.shape)));
}

Progress progress_to(py::handle report) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds interval(100);
  return [report, interval, next = Clock::now() + interval](double done) mutable {
    if (Clock::now() < next) return;
    const WithGil gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!report.is_none()) report(done);
    next = Clock::now() + interval;
  };
}

void bind_archive(py::module_& module) {
  py::class_<SaveOptions>(module, "SaveOptions", py::module_local())
      .def(py::init([](const std::optional<fs::path>& sign, bool overwrite) {
        if (sign && sign->empty())
          throw py::value_error("sign is empty. Pass a key file, or None.");
        return SaveOptions{.sign = sign.value_or(""), .overwrite = overwrite};
      }))
      .def_readonly("overwrite", &SaveOptions::overwrite);
  bind_open_archive(module);
  module.def("publish", [](const fs::path& path, const py::bytes& contents) {
    publish(path, py::make_tuple(contents), true);
  });
  module.def("publish_parts", publish);
  module.def("user_path", user_path<LoadError>);
  module.def("explain_foreign_file", explain_foreign_file);
  module.def("generate_key", generate_key);
  module.def("holds_secret_key", holds_secret_key);
  module.def("trust_entry",
             [](std::string typed) { return Trust(std::vector{std::move(typed)}).entries()[0]; });
}

}  // namespace ironpickle::python
