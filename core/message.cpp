#include "core/message.hpp"

#include <algorithm>

#include "core/carried_code.hpp"

namespace ironpickle::internal {
namespace {

std::vector<const Module*> load_code(std::string_view section, const LoadOptions& options) {
  std::vector<CarriedCode> code;
  for (Parser in(section, "the code table"); !in.done();)
    code.push_back({in.counted(), in.counted(), in.counted()});
  return code.empty() ? std::vector<const Module*>() : admit(code, options);
}

}  // namespace

void MessageWriter::require(const Module& module) {
  if (std::find(modules_.begin(), modules_.end(), &module) != modules_.end()) return;
  for (const Module* dependency : module.dependencies) require(*dependency);
  modules_.push_back(&module);
}

const std::vector<const Module*>& MessageWriter::modules() {
  for (const UsedType& used : graph.types) {
    if (used.named && used.type->module != nullptr) require(*used.type->module);
  }
  return modules_;
}

void MessageWriter::write_tables(Carry code) {
  container.end_section(Section::graph);
  const std::vector<const Module*>& needed = modules();
  for (const UsedType& used : graph.types) {
    const auto module =
        used.named ? std::find(needed.begin(), needed.end(), used.type->module) : needed.end();
    graph.varint(module != needed.end() ? static_cast<std::uint64_t>(module - needed.begin()) + 1
                                        : 0);
    graph.counted(used.named ? std::string_view(used.type->name) : "");
    graph.counted(used.guest_class);
    graph.counted(used.type->schema_bytes());
  }
  container.end_section(Section::types);
  for (const Module* module : needed) {
    graph.counted(module->name);
    graph.counted(module->digest);
    const bool is_there = code == Carry::beside || std::ranges::count(received, module) != 0;
    graph.counted(is_there ? "" : package_of(*module));
  }
  container.end_section(Section::code);
}

MessageWriter::Sealed MessageWriter::seal(const Contents& contents) {
  write_tables(Carry::inside);
  TensorTable::Layout layout;
  if (!graph.tensors.empty()) layout = graph.tensors.lay_out();
  graph.append(as_bytes(layout.views));
  container.end_section(Section::tensors);
  for (const std::string_view part : contents.python) graph.append(as_bytes(part));
  container.end_section(Section::pickle);
  return {container.seal(layout.storages, contents.storages == Carry::beside),
          std::move(layout.storages)};
}

void MessageWriter::seal_bare() {
  write_tables(Carry::beside);
  container.seal({}, false);
}

MessageReader::MessageReader(const ContainerReader& container, const LoadOptions& options,
                             const Storages& storages)
    : graph(container.section(Section::graph), options, container.size()) {
  graph.tensors = read_views(as_text(container.section(Section::tensors)), storages);
  const std::vector<const Module*> modules =
      load_code(as_text(container.section(Section::code)), options);
  for (Parser in(as_text(container.section(Section::types)), "the type table"); !in.done();) {
    const std::uint64_t module = in.varint();
    in.require(module <= modules.size() && graph.types.size() != UINT32_MAX);
    graph.types.push_back(
        {in.counted(), in.counted(), in.counted(), module != 0 ? modules[module - 1] : nullptr});
  }
}

}  // namespace ironpickle::internal
