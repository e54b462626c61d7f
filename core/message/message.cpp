#include "core/message/message.hpp"

#include <algorithm>

namespace ironpickle::internal {

void MessageWriter::require(const Module& module) {
  if (std::find(modules_.begin(), modules_.end(), &module) != modules_.end()) return;
  for (const Module* dependency : module.dependencies) require(*dependency);
  modules_.push_back(&module);
}

const std::vector<const Module*>& MessageWriter::modules() {
  for (std::size_t row = rows_sent_; row != graph.types.size(); ++row) {
    const UsedType& used = graph.types[row];
    if (used.named && used.type->module != nullptr) require(*used.type->module);
  }
  return modules_;
}

void MessageWriter::write_tables(Carry code) {
  container.end_section(Section::graph);
  const std::vector<const Module*>& needed = modules();
  for (std::size_t row = rows_sent_; row != graph.types.size(); ++row) {
    const UsedType& used = graph.types[row];
    const auto module =
        used.named ? std::find(needed.begin(), needed.end(), used.type->module) : needed.end();
    graph.varint(module != needed.end() ? static_cast<std::uint64_t>(module - needed.begin()) + 1
                                        : 0);
    graph.counted(used.named ? std::string_view(used.type->name) : "");
    graph.counted(used.guest_class);
    graph.counted(used.type->schema_bytes());
  }
  container.end_section(Section::types);
  for (const Module* module : std::span(needed).subspan(modules_sent_)) {
    graph.counted(module->name);
    graph.counted(module->digest);
    const bool is_there = code == Carry::beside || std::ranges::count(received, module) != 0;
    const auto pieces = is_there ? std::vector<std::string_view>() : package_of(*module);
    std::size_t size = 0;
    for (const std::string_view piece : pieces) size += piece.size();
    graph.varint(size);
    for (const std::string_view piece : pieces) graph.append(as_bytes(piece));
  }
  container.end_section(Section::code);
}

void MessageWriter::seal(const Contents& contents) {
  for (std::size_t row = rows_sent_; row != graph.types.size(); ++row) {
    const UsedType& used = graph.types[row];
    // Python opens its extension modules with dlopen too, and sees to their travel itself.
    if (used.type->plugin_image != nullptr && used.named && graph.observer == nullptr)
      require_linked(*used.type);
  }
  write_tables(Carry::inside);
  std::vector<StoragePart> storages;
  if (!graph.tensors.empty()) {
    TensorTable::Layout layout = graph.tensors.lay_out();
    container.add_section(Section::tensors, layout.views);
    storages = std::move(layout.storages);
  }
  for (const std::string_view part : contents.python) graph.append(as_bytes(part));
  container.end_section(Section::python);
  container.add_section(Section::plain, contents.plain);
  container.add_section(Section::names, contents.names);
  container.add_section(Section::notes, contents.notes);
  if (contents.connection != nullptr) {
    detail::write_raw(graph, *contents.connection);
    graph.varint(rows_sent_);
    graph.varint(modules_sent_);
    container.end_section(Section::connection);
  }
  container.seal(std::move(storages), contents.storages == Carry::beside, contents.is_signed);
}

void MessageWriter::seal_bare() {
  write_tables(Carry::beside);
  container.seal({});
}

std::vector<CarriedCode> code_in(const ContainerReader& container) {
  std::vector<CarriedCode> code;
  for (Parser in(as_text(container.section(Section::code)), "the code table"); !in.done();)
    code.push_back({in.counted(), in.counted(), in.counted()});
  return code;
}

void read_types(std::string_view rows, std::span<const Module* const> modules, TypeTable& types) {
  for (Parser in(rows, "the type table"); !in.done();) {
    const std::uint64_t module = in.varint();
    in.require(module <= modules.size() && types.size() != UINT32_MAX);
    types.push_back(
        {in.counted(), in.counted(), in.counted(), module != 0 ? modules[module - 1] : nullptr});
  }
}

void read_value(const ContainerReader& container, TypeTable& types, const LoadOptions& options,
                const abi::TypeRecord& record, abi::Receiver receiver) {
  GraphReader graph(container.section(Section::graph), types, options, container.size());
  if (container.has_tensors())
    graph.tensors =
        read_views(as_text(container.section(Section::tensors)), container.load_storages());
  graph.read_whole(record, receiver);
}

MessageReader::MessageReader(const ContainerReader& container, const LoadOptions& options,
                             const Storages& storages)
    : graph(container.section(Section::graph), types, options, container.size()) {
  if (!container.section(Section::connection).empty())
    throw IncompatibleError("an Encoder wrote this message. Load it with a Decoder.");
  graph.tensors = read_views(as_text(container.section(Section::tensors)), storages);
  std::vector<const Module*> modules;
  if (!container.section(Section::code).empty()) modules = admit(code_in(container), options);
  read_types(as_text(container.section(Section::types)), modules, types);
}

}  // namespace ironpickle::internal
