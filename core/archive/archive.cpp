#include "ironpickle/messages/archive.hpp"

#include "core/archive/archive_file.hpp"
#include "core/archive/file_writer.hpp"
#include "core/archive/plain_to_value.hpp"
#include "core/graph/compose.hpp"
#include "core/graph/evolution.hpp"
#include "core/system/options.hpp"
#include "core/value/guest.hpp"
#include "core/value/settle.hpp"
#include "reflect/cast.hpp"

namespace ironpickle {
namespace {

using internal::ArchiveFile;
using internal::Section;
using internal::Value;

internal::TypeTable stored_types(const ArchiveFile& file) {
  const std::vector<const internal::Module*> unloaded(code_in(file.container()).size());
  internal::TypeTable rows;
  read_types(internal::as_text(file.container().section(Section::types)), unloaded, rows);
  return rows;
}

[[noreturn]] void refuse_python(const ArchiveFile& file) {
  std::vector<std::string_view> classes = file.code().python_names;
  for (const internal::StoredType& row : stored_types(file)) {
    if (!row.guest_class.empty()) classes.insert(classes.begin(), row.guest_class);
  }
  throw IncompatibleError(
      "the file holds " + (classes.empty() ? "a value" : "a " + internal::quote(classes.front())) +
      ", which only Python can load. Load it in Python, or in a host that embeds Python and has "
      "imported ironpickle. Its tensors can be read here, through Archive::tensor.");
}

Value load_through_python(const std::shared_ptr<const ArchiveFile>& file,
                          const abi::TypeRecord& record, std::string_view key,
                          const LoadOptions& options) {
  if (internal::guest() == nullptr) {
    // A caller may well answer that refusal by reading the tensors.
    file->require_provenance(options.trust);
    refuse_python(*file);
  }
  if (record.kind != abi::Kind::shared)
    throw internal::Mismatch("the file holds Python objects, which load only behind a shared_ptr");
  const internal::Object object = internal::guest()->load(file, key, options);
  Value pointer = Value::blank(record);
  if (!point_at(record, pointer.get(), object))
    throw internal::Mismatch(internal::explain_not_a(*object.type->record, record.parts[0]()));
  return pointer;
}

Value load_plain(internal::GraphReader& graph, internal::ByteSpan section,
                 const abi::TypeRecord& record, std::string_view key) {
  const internal::PlainTree tree(internal::as_text(section));
  while (!graph.at_end()) graph.read_object_root();
  graph.finish();
  return to_value(graph, key.empty() ? tree.root() : entry_of(tree.root(), key), record);
}

void hand_over(const abi::TypeRecord& record, const Value& value, abi::Receiver receiver) {
  if (receiver.blank != nullptr)
    internal::assign(record, receiver.blank, value.get(), internal::Settle::later);
  internal::Settler().run(&record, receiver.blank != nullptr ? receiver.blank : value.get());
  if (receiver.blank == nullptr) receiver.take(value.get());
}

}  // namespace

void abi::save_file(const TypeRecord& record, const void* value, const std::filesystem::path& path,
                    const SaveOptions& options) {
  if (internal::is_of_another_release(options))
    return save_file(record, value, path, internal::upgraded(options));
  internal::MessageWriter message;
  seal_value(message, record, value, options);
  write_file(message.container, path, options);
}

Archive open(const std::filesystem::path& path) { return open(path, OpenOptions()); }

Archive open(const std::filesystem::path& path, const OpenOptions& options) {
  return Archive(std::make_shared<ArchiveFile>(path, internal::upgraded(options)));
}

std::vector<TensorInfo> Archive::tensors() const {
  std::vector<TensorInfo> all;
  for (const internal::TensorName& one : file_->names()) {
    const Tensor& layout = file_->layout_of(one.name);
    all.push_back({one.name, layout.dtype(), layout.shape()});
  }
  return all;
}

Tensor Archive::tensor(std::string_view name) const { return file_->read(file_->layout_of(name)); }

Tensor Archive::rows(std::string_view name, std::int64_t begin, std::int64_t end) const {
  return file_->read(file_->layout_of(name).slice(0, begin, end));
}

std::vector<TypeInfo> Archive::types() const {
  std::vector<TypeInfo> all;
  for (const internal::StoredType& row : stored_types(*file_)) {
    const internal::Schema schema(row.schema_bytes);
    TypeInfo& info = all.emplace_back(
        TypeInfo{row.name.empty() ? describe(schema.root()) : std::string(row.name),
                 std::string(row.guest_class),
                 {}});
    for (const internal::SchemaField& field : schema.root().fields) {
      if (field.owner != "ironpickle.Layer")
        info.fields.emplace_back(field.name, describe(*field.type));
    }
  }
  return all;
}

std::vector<CodeInfo> Archive::code() const {
  std::vector<CodeInfo> all;
  const internal::FileCode code = file_->code();
  all.reserve(code.plugins.size() + code.parcels.size() + 1);
  for (const internal::CarriedCode& one : code.plugins)
    all.push_back({"plugin", std::string(one.name), std::string(one.digest), one.package.size()});
  all.insert(all.end(), code.parcels.begin(), code.parcels.end());
  if (code.pickle_size != 0) {
    std::string names;
    for (const std::string_view name : code.python_names)
      names.append(names.empty() ? "" : ", ").append(name);
    all.push_back({"python", names, "", code.pickle_size});
  }
  return all;
}

const std::string& Archive::signer() const { return file_->signer(); }
std::string Archive::digest() const { return file_->digest(); }
void Archive::verify() const { file_->verify(); }

void Archive::load_value(const abi::TypeRecord& record, std::string_view key,
                         const LoadOptions& options, abi::Receiver receiver) const {
  if (internal::is_of_another_release(options))
    return load_value(record, key, internal::upgraded(options), receiver);
  const internal::ContainerReader& container = file_->container();
  const internal::ByteSpan plain = container.section(Section::plain);
  internal::explain_mismatch(record, [&] {
    if (!container.section(Section::python).empty())
      return hand_over(record, load_through_python(file_, record, key, options), receiver);
    if (plain.empty() && !key.empty())
      throw internal::Mismatch("only a dict from Python has entries");
    const ArchiveFile::Admitted admitted = file_->admit(options);
    internal::MessageReader reader(container, admitted.options, admitted.storages);
    if (plain.empty()) return reader.graph.read_whole(record, receiver);
    hand_over(record, load_plain(reader.graph, plain, record, key), receiver);
  });
}

}  // namespace ironpickle
