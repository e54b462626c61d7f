// The schema parser, and all that walks a parsed schema.
#include "core/graph/evolution.hpp"
#include "tests/cpp/support/zoo.hpp"
#include "tests/fuzz/target.hpp"

namespace {

namespace internal = ironpickle::internal;
using Varied =
    std::tuple<std::complex<float>, std::chrono::system_clock::time_point, std::set<std::u16string>,
               std::variant<zoo::Tag, std::optional<long double>>, std::filesystem::path, zoo::Tag>;

}  // namespace

std::vector<std::string> seeds() {
  return {internal::encode_schema(ironpickle::detail::record_of<zoo::Bird>()),
          internal::encode_schema(ironpickle::detail::record_of<Varied>())};
}

void parse(std::string_view input) {
  const internal::Schema schema(input);
  if (!identical(schema.root(), internal::Schema(input).root()) || describe(schema.root()).empty())
    std::abort();
  convertible(schema.root(), ironpickle::detail::record_of<Varied>());
  const std::string graph = std::string(8, '\1') + std::string(200, '\0');
  internal::TypeTable types;
  internal::GraphReader(internal::as_bytes(graph), types, {}, graph.size()).skip(schema.root());
}
