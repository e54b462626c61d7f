// Memory for a value whose type is known only by its record.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "ironpickle/reflect/record.hpp"

namespace ironpickle::internal {

/// That of a value which `Value::share` has handed over.
struct ValueDeleter {
  const abi::TypeRecord* record;
  void operator()(void* value) const;
};

class TypeEntry;

/// Owns heap memory for one value, and the value once it has been constructed there.
class Value {
 public:
  Value() = default;
  explicit Value(const abi::TypeRecord& record);
  Value(Value&& other) noexcept { swap(other); }
  Value& operator=(Value&& other) noexcept {
    Value(std::move(other)).swap(*this);
    return *this;
  }
  ~Value();

  /// A default-constructed value. The record must have `construct`.
  static Value blank(const abi::TypeRecord& record);

  void* get() const { return memory_; }
  const abi::TypeRecord& record() const { return *record_; }
  bool constructed() const { return constructed_; }
  void mark_constructed() { constructed_ = true; }

  /// Gives the value up, to a unique_ptr of its own type.
  void* release() { return std::exchange(memory_, nullptr); }
  std::shared_ptr<void> share() &&;

 private:
  void swap(Value& other) noexcept {
    std::swap(record_, other.record_);
    std::swap(memory_, other.memory_);
    std::swap(constructed_, other.constructed_);
  }

  const abi::TypeRecord* record_ = nullptr;
  void* memory_ = nullptr;
  bool constructed_ = false;
};

/// A value that has its shared owner before it is constructed, so that the arguments of its
/// constructor can point to it. The owner destroys it only if it has been constructed.
class SharedEarly {
 public:
  /// False for a class whose `shared_from_this` cannot be given such an owner.
  static bool can_hold(const abi::TypeRecord& record);
  explicit SharedEarly(const abi::TypeRecord& record);

  std::shared_ptr<void> owner() const { return {value_, value_->get()}; }
  void mark_constructed() const;

 private:
  std::shared_ptr<Value> value_;
};

std::vector<void*> addresses_of(const std::vector<Value>& values);

/// An object on the heap. `owner` points at the whole of it, and not at a base.
struct Object {
  std::shared_ptr<void> owner;
  const TypeEntry* type = nullptr;
  /// It belongs to a Python subclass, so its virtual functions call Python: see
  /// ironpickle/core/extended.hpp.
  bool extended = false;
};

/// Throws SaveError unless a load could make a new value of this type.
void require_buildable(const abi::TypeRecord& record);

}  // namespace ironpickle::internal
