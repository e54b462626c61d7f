#include "core/graph/compose.hpp"

#include "core/graph/evolution.hpp"

namespace ironpickle::internal {

void assign(const abi::TypeRecord& record, void* existing, void* source, Settle settle) {
  record.move_into != nullptr ? record.move_into(existing, source)
                              : shallow_copy_into(record, existing, source, settle);
}

Value blank_like(const abi::TypeRecord& record, const void* model) {
  const abi::RuleCalls* rules = rule_calls(record);
  if (rules == nullptr || model == nullptr) return Value::blank(record);
  Value value(record);
  rules->construct_like(value.get(), model);
  value.mark_constructed();
  return value;
}

Value compose(const abi::TypeRecord& record, std::size_t count, const std::vector<Value>& parts,
              Settle settle, const void* model) {
  const std::vector<void*> addresses = addresses_of(parts);
  if (record.assemble != nullptr) {
    Value value(record);
    record.assemble(value.get(), count, addresses.data());
    value.mark_constructed();
    return value;
  }
  const bool is_fixed = record.kind == abi::Kind::array || record.kind == abi::Kind::tuple;
  if (record.construct == nullptr || (!is_fixed && record.fill == nullptr))
    throw Mismatch("the elements of a " + describe(record) + " cannot be moved");
  Value value = blank_like(record, model);
  if (is_fixed) {
    std::size_t next = 0;
    auto place = [&](std::size_t part, void* member) {
      assign(record.parts[part](), member, addresses[next++], settle);
    };
    record.visit(value.get(), abi::Callback<std::size_t, void*>::to(place));
  } else if (!record.fill(value.get(), count, addresses.data())) {
    throw Mismatch("two of the keys are equal as " + describe(record.parts[0]()));
  }
  return value;
}

}  // namespace ironpickle::internal
