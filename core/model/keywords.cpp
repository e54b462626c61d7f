#include "ironpickle/reflect/keywords.hpp"

#include <algorithm>

#include "core/graph/compose.hpp"
#include "core/value/guest.hpp"
#include "core/value/guest_layers.hpp"
#include "reflect/cast.hpp"
#include "reflect/factory.hpp"
#include "reflect/number.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle {
namespace {

/// The value of a keyword that C++ gave, as another type.
internal::Value converted_keyword(const abi::Keyword& keyword, const abi::TypeRecord& wanted) {
  using abi::Kind;
  const auto refusal = [&](const std::string& given) {
    return internal::CallError("the keyword " + internal::quote(keyword.name) + " must be a " +
                               internal::describe(wanted) + ", and is " + given + ".");
  };
  if (!keyword.value) {
    if (wanted.kind != Kind::optional && wanted.kind != Kind::tensor && wanted.pointer == nullptr)
      throw refusal("empty");
    return internal::Value::blank(wanted);
  }
  const abi::TypeRecord& given = *keyword.type;
  if (internal::same_type(given, wanted)) return internal::shallow_copy(given, keyword.value.get());
  if (wanted.kind == Kind::optional) {
    std::vector<internal::Value> inner;
    inner.push_back(converted_keyword(keyword, wanted.parts[0]()));
    return internal::compose(wanted, 1, inner);
  }
  if (!internal::is_number(given.kind) || !internal::is_number(wanted.kind) ||
      (given.kind == Kind::floating && wanted.kind != Kind::floating))
    throw refusal("a " + internal::describe(given));
  internal::Value value = internal::Value::blank(wanted);
  if (!internal::write_number(wanted, value.get(),
                              internal::read_number(given.kind, given.size, keyword.value.get())))
    throw refusal("out of its range");
  return value;
}

}  // namespace

Keywords::Keywords(std::initializer_list<abi::Keyword> keywords) {
  for (const abi::Keyword& keyword : keywords) {
    if (contains(keyword.name))
      throw Error("the keyword " + internal::quote(keyword.name) + " is given twice. Drop one.");
    all_.push_back(keyword);
  }
}

bool Keywords::contains(std::string_view name) const {
  return std::ranges::find(all_, name, &abi::Keyword::name) != all_.end();
}

void Keywords::erase(std::string_view name) {
  const auto found = std::ranges::find(all_, name, &abi::Keyword::name);
  if (found != all_.end()) all_.erase(found);
}

void Keywords::put(abi::Keyword keyword) {
  const auto found = std::ranges::find(all_, keyword.name, &abi::Keyword::name);
  if (found == all_.end()) return all_.push_back(std::move(keyword));
  *found = std::move(keyword);
}

std::shared_ptr<const void> Keywords::read(std::string_view name,
                                           const abi::TypeRecord& wanted) const {
  const auto found = std::ranges::find(all_, name, &abi::Keyword::name);
  if (found == all_.end())
    throw internal::CallError("the layer needs the keyword " + internal::quote(name) +
                              ". Pass it.");
  if (found->type != nullptr && internal::same_type(*found->type, wanted)) return found->value;
  const bool is_guests = found->type == nullptr && found->value;
  return (is_guests ? internal::guest()->layers().read(*found, wanted)
                    : converted_keyword(*found, wanted))
      .share();
}

}  // namespace ironpickle
