#include "core/graph/stored_rules.hpp"

#include "core/graph/evolution.hpp"

namespace ironpickle::internal {
namespace {

using abi::RuleForm;

RuleForm read_rule_form(GraphReader& in) {
  const auto form = detail::read_raw<RuleForm>(in);
  if (form > RuleForm::stored) detail::fail(in, abi::Fault::bad_value);
  return form;
}

void skip_rule(GraphReader& in) {
  const SchemaNode& stored = in.schema_of(in.row(detail::read_varint(in)), nullptr);
  detail::nested(in, [&] { in.skip(stored); });
}

}  // namespace

void GraphReader::skip_rules(const SchemaNode& stored) {
  if (!stored.has_rules) return;
  for (std::size_t count = detail::read_count(*this); count != 0; --count) {
    if (read_rule_form(*this) == RuleForm::stored) skip_rule(*this);
  }
}

bool load_rules(GraphReader& in, const SchemaNode& stored, const abi::TypeRecord& record,
                void* container) {
  if (!stored.has_rules) return false;
  const abi::RuleCalls* calls = rule_calls(record);
  const GraphReader::Mark start = in.mark();
  std::size_t count = 0;
  in.read_at(start, [&] { count = detail::read_count(in); });
  if (calls == nullptr || stored.kind != record.kind || count != calls->rules.size) {
    in.skip_rules(stored);  // It has become another sort of container.
    return false;
  }

  detail::read_count(in);
  bool has_own = false;
  bool was_null = false;
  auto load = [&](std::size_t index, void* rule) {
    const RuleForm form = read_rule_form(in);
    was_null |= form == RuleForm::null;
    if (form == RuleForm::stored && calls->rules[index] != nullptr)
      return in.calls->tagged(in, calls->rules[index](), rule);
    if (form == RuleForm::stored) skip_rule(in);
    has_own = true;
  };
  calls->edit(container, abi::Callback<std::size_t, void*>::to(load));
  if (!was_null) calls->require(container);
  return has_own;
}

}  // namespace ironpickle::internal

namespace ironpickle::abi {

void fail_null_rule(const std::type_info& rule) {
  throw LoadError("a container's comparator or hash, a " + internal::demangle(rule) +
                  ", is null here, since a function is not saved. Make it a class, or have the "
                  "constructor of the container's owner supply it.");
}

void fail_other_order(const std::type_info& comparator) {
  throw LoadError("a container was saved in another order than its comparator gives here. A " +
                  internal::demangle(comparator) +
                  " has state that was not saved. Make it a declared class, and keep the container "
                  "in a declared field; or have the constructor of its owner supply the same one.");
}

bool has_met_cycle(const Reader& in) noexcept {
  return static_cast<const internal::GraphReader&>(in).has_met_cycle();
}

}  // namespace ironpickle::abi
