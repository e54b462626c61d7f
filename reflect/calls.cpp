#include "reflect/calls.hpp"

#include <algorithm>

namespace ironpickle::internal {

const abi::CallRecords& calls_of(const abi::TypeRecord& record) {
  static constexpr abi::CallRecords none;
  const abi::Declaration* declaration = record.declaration;
  const bool has_them = declaration != nullptr &&
                        declaration->record_size > offsetof(abi::Declaration, calls) &&
                        declaration->calls != nullptr;
  return has_them ? *declaration->calls : none;
}

std::vector<OwnMethod> every_method(const abi::TypeRecord& record) {
  std::vector<OwnMethod> all;
  const auto add = [&](abi::List<abi::MethodRecord> methods, bool are_static) {
    for (const abi::MethodRecord& method : methods) all.push_back({&method, are_static});
  };
  add(record.declaration->methods, false);
  add(calls_of(record).virtual_methods, false);
  add(calls_of(record).static_methods, true);
  return all;
}

const abi::TypeRecord& memory_of(const abi::TypeRecord& record, bool extended) {
  const abi::TypeRecord* larger = extended ? calls_of(record).extended : nullptr;
  return larger != nullptr ? *larger : record;
}

const abi::DefaultRecord* find_default(const abi::TypeRecord& owner,
                                       const abi::Parameter& parameter) {
  for (const abi::DefaultRecord& one : calls_of(owner).defaults) {
    if (one.parameter == &parameter) return &one;
  }
  return nullptr;
}

Value make_default(const abi::DefaultRecord& record) {
  Value value(record.parameter->type());
  record.construct(value.get());
  value.mark_constructed();
  return value;
}

bool same_parameters(abi::List<abi::Parameter> first, abi::List<abi::Parameter> second) {
  return std::equal(first.begin(), first.end(), second.begin(), second.end(),
                    [](const abi::Parameter& a, const abi::Parameter& b) {
                      return a.passing == b.passing && *a.type().cpp_type == *b.type().cpp_type;
                    });
}

}  // namespace ironpickle::internal
