#include "core/graph/cereal_pointers.hpp"

#include "core/graph/graph_reader.hpp"
#include "core/graph/graph_writer.hpp"

namespace ironpickle::abi {
namespace {

/// cereal's mark on the first appearance of an object.
constexpr std::uint32_t first_appearance = 1U << 31U;

}  // namespace

std::uint32_t number_cereal_pointer(Writer& out, const std::shared_ptr<const void>& pointer) {
  if (!pointer) return 0;
  auto& table = static_cast<internal::GraphWriter&>(out).cereal_pointers;
  if (table.size() == message_wide_number) {
    throw SaveError(
        "cannot save more than 1,073,741,824 objects through registerSharedPointer. Split the "
        "value.");
  }
  const auto number = static_cast<std::uint32_t>(table.size()) | message_wide_number;
  const auto [place, is_new] = table.try_emplace(pointer.get(), number, pointer);
  return is_new ? number | first_appearance : place->second.first;
}

void add_cereal_pointer(Reader& in, std::uint32_t number, std::shared_ptr<void> pointer) {
  auto& reader = static_cast<internal::GraphReader&>(in);
  reader.count_object(internal::GraphReader::object_overhead);
  reader.cereal_pointers[number & ~first_appearance] = std::move(pointer);
}

std::shared_ptr<void> find_cereal_pointer(Reader& in, std::uint32_t number) {
  const auto& table = static_cast<internal::GraphReader&>(in).cereal_pointers;
  const auto found = table.find(number);
  if (found != table.end()) return found->second;
  throw SchemaError(
      "a cereal function asked getSharedPointer for an object that has not loaded. If a field that "
      "shared it has been removed or retyped, restore that field.");
}

}  // namespace ironpickle::abi
