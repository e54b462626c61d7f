#include "core/graph/compose.hpp"

#include "core/graph/evolution.hpp"
#include "core/tensor/tensor_view.hpp"
#include "core/value/form.hpp"

namespace ironpickle::internal {
namespace {

void convert(const abi::TypeRecord& adapted, void (*function)(void*, void*), void* target,
             void* form) {
  try {
    function(target, form);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    std::string_view reason = error.what();
    if (reason.ends_with('.')) reason.remove_suffix(1);
    throw Mismatch(describe_conversion(adapted) + " refused the value: " + std::string(reason));
  }
}

}  // namespace

Tensor borrowed_tensor(const abi::TypeRecord& record, const void* value) {
  if (record.kind != abi::Kind::adapted || record.conversion->property != nullptr ||
      record.parts[0]().kind != abi::Kind::tensor)
    return {};
  const LiveForm form(record, value);
  const Tensor& tensor = *static_cast<const Tensor*>(form.value.get());
  return form.is_copy() && is_borrowed(tensor) ? tensor : Tensor();
}

void write_form(const abi::TypeRecord& adapted, void* subject, void* form) {
  if (adapted.conversion->write == nullptr)
    throw Mismatch(describe_conversion(adapted) + " has no setter");
  convert(adapted, adapted.conversion->write, subject, form);
}

void make_from_form(const abi::TypeRecord& adapted, void* memory, void* form) {
  convert(adapted, adapted.conversion->make, memory, form);
}

Value from_form(const abi::TypeRecord& adapted, void* form) {
  require_buildable(adapted);
  if (adapted.conversion->make == nullptr) {
    Value value = Value::blank(adapted);
    write_form(adapted, value.get(), form);
    return value;
  }
  Value value(adapted);
  make_from_form(adapted, value.get(), form);
  value.mark_constructed();
  return value;
}

void assign(const Field& field, void* object, void* source, Settle settle) {
  if (field.is_property()) return write_form(field.type(), field.locate(object), source);
  assign(field.type(), field.locate(object), source, settle);
}

void assign(const abi::TypeRecord& record, void* existing, void* source, Settle settle) {
  // A matrix keeps its buffer, as it would in C++, where somebody may have a pointer into it.
  if (Tensor values = borrowed_tensor(record, source); values && existing != source)
    return write_form(record, existing, &values);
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

namespace ironpickle::abi {

void fail_capacity(const std::type_info& sequence, std::size_t count) {
  throw internal::Mismatch("a " + internal::demangle(sequence) + " cannot hold " +
                           std::to_string(count) + " elements");
}

}  // namespace ironpickle::abi
