#include "reflect/schema.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

using abi::Kind;
using Pairs = std::set<std::pair<const SchemaNode*, const SchemaNode*>>;

bool identical(const SchemaNode& a, const SchemaNode& b, Pairs& assumed) {
  if (a.kind != b.kind || a.extent != b.extent || a.detail != b.detail || a.name != b.name ||
      a.has_rules != b.has_rules)
    return false;
  if (a.kind == Kind::structure && !assumed.emplace(&a, &b).second) return true;
  return std::equal(a.parts.begin(), a.parts.end(), b.parts.begin(), b.parts.end(),
                    [&](const auto* x, const auto* y) { return identical(*x, *y, assumed); }) &&
         std::equal(
             a.enumerators.begin(), a.enumerators.end(), b.enumerators.begin(), b.enumerators.end(),
             [](const auto& x, const auto& y) { return x.name == y.name && x.value == y.value; }) &&
         std::equal(a.fields.begin(), a.fields.end(), b.fields.begin(), b.fields.end(),
                    [&](const auto& x, const auto& y) {
                      return x.name == y.name && x.owner == y.owner &&
                             identical(*x.type, *y.type, assumed);
                    });
}

constexpr std::array<const char*, 26> kind_names{
    "void",     "bool",  "int",         "uint",       "float",      "complex",  "string",
    "path",     "enum",  "duration",    "time_point", "list",       "set",      "map",
    "array",    "tuple", "optional",    "variant",    "shared_ptr", "weak_ptr", "unique_ptr",
    "Function", "class", "cereal type", "Tensor",     "Type"};

}  // namespace

bool identical(const SchemaNode& first, const SchemaNode& second) {
  Pairs assumed;
  return &first == &second || identical(first, second, assumed);
}

std::string describe(const SchemaNode& node) {
  if (node.kind == Kind::structure) return quote(node.name);
  std::string text = kind_names.at(static_cast<std::size_t>(node.kind));
  const bool number = node.kind >= Kind::signed_integer && node.kind <= Kind::floating;
  if (number || (node.kind == Kind::string && node.extent != 1))
    text += std::to_string(node.extent * 8);
  if (node.parts.empty()) return text;

  for (std::size_t i = 0; i != node.parts.size(); ++i) {
    text += i == 0 ? "<" : ", ";
    if (text.size() > 200) return text + "...>";
    text += describe(*node.parts[i]);
  }
  if (node.kind == Kind::array || node.kind == Kind::duration)
    text += ", " + std::to_string(node.extent);
  if (node.kind == Kind::duration) text += "/" + std::to_string(node.detail) + " s";
  return text + ">";
}

}  // namespace ironpickle::internal
