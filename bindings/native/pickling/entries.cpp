// One entry of a dict that a file holds as plain data. Only that entry's tensors are read.
#include <pybind11/stl.h>

#include <map>
#include <unordered_set>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/pickling/archive.hpp"
#include "bindings/native/pickling/bind.hpp"
#include "bindings/native/pickling/plain.hpp"
#include "bindings/native/values/convert.hpp"

namespace ironpickle::python {
namespace {

/// By their rows. Nothing if it holds a native object, whose tensors only a whole load can find.
std::optional<std::map<std::uint64_t, Tensor>> layouts_in(const Plain& entry,
                                                          const ArchiveFile& file) {
  std::map<std::uint64_t, Tensor> layouts;
  std::unordered_set<const Plain*> seen;
  for (std::vector<const Plain*> waiting{&entry}; !waiting.empty();) {
    const Plain& one = *waiting.back();
    waiting.pop_back();
    if (one.tag == Plain::Tag::object) return std::nullopt;
    if (one.tag == Plain::Tag::tensor) layouts[one.number] = file.layout_at(one.number);
    if (!one.items.empty() && seen.insert(&one).second)
      waiting.insert(waiting.end(), one.items.begin(), one.items.end());
  }
  return layouts;
}

class PlainEntries {
 public:
  /// Null unless the file is a plain dict, and the trust lets a part of it be read alone.
  static std::unique_ptr<PlainEntries> of(const OpenArchive& archive,
                                          const std::vector<std::string>& trusted) {
    const ContainerReader& container = archive.file->container();
    if (names_a_key(Trust(trusted)) || container.section(Section::plain).empty() ||
        !container.section(Section::python).empty())
      return nullptr;
    auto entries = std::make_unique<PlainEntries>(archive.file);
    const Plain& root = entries->tree_.root();
    const bool is_dict = root.tag != Plain::Tag::typed || root.text == "ordered_dict";
    return is_dict && root.untyped().tag == Plain::Tag::dict ? std::move(entries) : nullptr;
  }

  explicit PlainEntries(std::shared_ptr<const ArchiveFile> file)
      : file_(std::move(file)), tree_(as_text(file_->container().section(Section::plain))) {}

  /// The position of each key that is text.
  py::dict places() const {
    py::dict found;
    const std::vector<const Plain*>& items = tree_.root().untyped().items;
    for (std::size_t i = 0; i != items.size(); i += 2) {
      if (items[i]->tag == Plain::Tag::text) found[to_text(items[i]->text)] = i / 2;
    }
    return found;
  }

  /// A tuple with the value, or an empty one if only a whole load can give it.
  py::tuple read(std::size_t place, py::handle join, py::handle report) const {
    const Plain& entry = *tree_.root().untyped().items.at((2 * place) + 1);
    std::optional<std::map<std::uint64_t, Tensor>> rows = layouts_in(entry, *file_);
    if (!rows) return py::tuple();
    std::vector<Tensor> tensors;
    for (const auto& [row, layout] : *rows) tensors.push_back(layout);
    without_gil([&] { tensors = file_->read(tensors, progress_to(report)); });
    auto next = tensors.begin();
    for (auto& [row, tensor] : *rows) tensor = *next++;
    return py::make_tuple(
        decode_value(entry, join, [&](std::uint64_t row) { return to_array(rows->at(row)); }, {}));
  }

 private:
  std::shared_ptr<const ArchiveFile> file_;
  PlainTree tree_;
};

}  // namespace

void bind_entries(py::module_& module) {
  py::class_<PlainEntries>(module, "PlainEntries", py::module_local())
      .def_static("of", PlainEntries::of)
      .def("places", &PlainEntries::places)
      .def("read", &PlainEntries::read);
}

}  // namespace ironpickle::python
