#include "reflect/value.hpp"

#include <cstring>
#include <new>

#include "ironpickle/reflect/error.hpp"
#include "reflect/calls.hpp"
#include "reflect/type_entry.hpp"
#include "reflect/unsaved.hpp"

namespace ironpickle::internal {
namespace {

bool over_aligned(const abi::TypeRecord& record) {
  return record.alignment > __STDCPP_DEFAULT_NEW_ALIGNMENT__;
}

void* allocate(const abi::TypeRecord& record) {
  if (record.heap != nullptr) return record.heap->allocate();
  return over_aligned(record) ? ::operator new(record.size, std::align_val_t{record.alignment})
                              : ::operator new(record.size);
}

void deallocate(const abi::TypeRecord& record, void* memory) {
  if (record.heap != nullptr) {
    record.heap->deallocate(memory);
  } else if (over_aligned(record)) {
    ::operator delete(memory, std::align_val_t{record.alignment});
  } else {
    ::operator delete(memory);
  }
}

}  // namespace

Value::Value(const abi::TypeRecord& record) : record_(&record), memory_(allocate(record)) {}

Value::~Value() {
  if (memory_ == nullptr) return;
  if (constructed_) record_->destroy(memory_);
  deallocate(*record_, memory_);
}

Value Value::blank(const abi::TypeRecord& record) {
  Value value(record);
  record.construct(value.get());
  value.mark_constructed();
  return value;
}

void ValueDeleter::operator()(void* value) const {
  record->destroy(value);
  deallocate(*record, value);
}

std::shared_ptr<void> Value::share() && {
  if (record_->heap != nullptr && record_->heap->share != nullptr)
    return record_->heap->share(release());
  return {release(), ValueDeleter{record_}};
}

bool SharedEarly::can_hold(const abi::TypeRecord& record) {
  const abi::HeapCalls* heap = record.heap;
  return heap == nullptr || heap->share == nullptr ||
         (heap->record_size > offsetof(abi::HeapCalls, adopt) && heap->adopt != nullptr);
}

SharedEarly::SharedEarly(const abi::TypeRecord& record) : value_(std::make_shared<Value>(record)) {
  std::memset(value_->get(), 0, record.size);  // A pointer that is followed too soon finds no junk.
}

void SharedEarly::mark_constructed() const {
  value_->mark_constructed();
  const abi::HeapCalls* heap = value_->record().heap;
  if (heap != nullptr && heap->share != nullptr) heap->adopt(owner());
}

std::vector<void*> addresses_of(const std::vector<Value>& values) {
  std::vector<void*> addresses;
  addresses.reserve(values.size());
  for (const Value& value : values) addresses.push_back(value.get());
  return addresses;
}

void require_buildable(const abi::TypeRecord& record) {
  if (const abi::RuleCalls* rules = rule_calls(record); rules != nullptr && rules->blank_is_null) {
    throw SaveError(
        "cannot save " + entry_of(record).label() +
        ", because its comparator or hash is a function, and would load as null. Make "
        "that a class, or keep the container in a field whose initializer supplies it.");
  }
  // An interface with a protected destructor has only extended objects.
  if (memory_of(record, true).destroy != nullptr) {
    if (record.construct != nullptr || record.load_new != nullptr) return;
    if (record.kind == abi::Kind::structure && record.declaration->rebuild != nullptr) return;
    if (record.kind == abi::Kind::adapted) {
      if (record.conversion->make != nullptr) return;
      throw SaveError("cannot save " + entry_of(record).label() +
                      ", because no load could construct it. It has no default constructor, so "
                      "its Adapter needs a `static T load(Form)`.");
    }
    if (record.assemble != nullptr) {
      for (const abi::RecordOf part : record.parts) require_buildable(part());
      return;
    }
  }
  for (const Ancestor& ancestor : entry_of(record).ancestors) require_all_saved(*ancestor.record);
  throw SaveError(
      "cannot save " + entry_of(record).label() +
      ", because no load could construct it. Give it a default constructor and a public "
      "destructor, or declare construct_from(...) with the fields that its constructor takes.");
}

}  // namespace ironpickle::internal
