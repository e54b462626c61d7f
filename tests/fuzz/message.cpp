// The container, its tables and the graph, with the checksums recomputed.
//
// An input is a whole container, or else its sections with a separator between them. That form lets
// a section change its length, which the index of a whole container would refuse.
#include "core/message/message.hpp"

#include "tests/cpp/support/forge.hpp"
#include "tests/cpp/support/zoo.hpp"
#include "tests/fuzz/target.hpp"

namespace {

namespace internal = ironpickle::internal;
constexpr std::string_view separator = "<|>";

ironpickle::Bytes assemble(std::string_view input) {
  internal::MessageWriter message;
  for (const auto section : {internal::Section::graph, internal::Section::types,
                             internal::Section::code, internal::Section::tensors}) {
    const std::string_view part = input.substr(0, input.find(separator));
    input.remove_prefix(std::min(input.size(), part.size() + separator.size()));
    message.graph.append(internal::as_bytes(part));
    message.container.end_section(section);
  }
  message.container.seal({{ironpickle::Tensor::zeros({4}).view().storage}});
  return message.container.take();
}

std::string sections_of(const ironpickle::Bytes& message) {
  std::string parts;
  for (const auto section : {internal::Section::graph, internal::Section::types,
                             internal::Section::code, internal::Section::tensors}) {
    parts.append(internal::as_text(internal::ContainerReader(message).section(section)))
        .append(separator);
  }
  return parts;
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const auto& sample : {zoo::sample(), zoo::sample_with_parts()}) {
    const ironpickle::Bytes whole = ironpickle::dumps(sample);
    std::string evolved = sections_of(whole);
    evolved.replace(evolved.find("\7friends"), 8, "\7frIends");
    if (!zoo::loads_safely(assemble(evolved))) std::abort();
    all.insert(all.end(), {std::string(internal::as_text(whole)), sections_of(whole), evolved});
  }
  return all;
}

void parse(std::string_view input) {
  const bool whole = input.starts_with(internal::container_magic[0]);
  ironpickle::Bytes message =
      whole ? ironpickle::Bytes(internal::as_bytes(input)) : assemble(input);
  if (whole) forge::reseal(message);
  zoo::loads_safely(message);
  if (!zoo::living().empty()) std::abort();
}
