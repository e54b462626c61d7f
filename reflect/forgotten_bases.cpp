// ironpickle/core/coverage.hpp has the rules, and applies them with g++. Here they are applied to a
// class's type_info, which lists its bases with their offsets, but not with their sizes. So whether
// an undeclared base has members is told from what lies around it:
//
//   struct Tagged : Tag { int x; };      // x is at offset 0, like Tag, which is therefore empty.
//   struct Modern : Legacy { int x; };   // x is at offset 4, and nothing that is named is before
//   it.
//
// A gap may also be padding, an undeclared member of the derived class, or the vtable pointer of a
// second interface. That cannot be told from here, so such a class is refused as well.
#include "reflect/forgotten_bases.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "ironpickle/reflect/error.hpp"
#include "reflect/layout/direct_bases.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::internal {
namespace {

class BaseSearch {
 public:
  explicit BaseSearch(const abi::TypeRecord& record)
      : record_(&record), coverage_(record.declaration->coverage) {}

  void run() {
    const std::type_info& type = *record_->cpp_type;
    const bool has_vtable = record_->has(abi::flag::polymorphic) || has_virtual_base(type);
    const std::size_t first = has_vtable ? sizeof(void*) : 0;
    const std::size_t last = std::max(first, add_contents(type, 0, nullptr));
    for (const Suspect& suspect : suspects_) {
      // Where its own members would begin. A virtual base's come after all the rest.
      const std::size_t start =
          suspect.offset ? std::max({*suspect.offset, suspect.end_of_bases, first}) : last;
      const bool is_overlaid = suspect.offset == 0U && suspect.end_of_bases == 0 && is_taken(0);
      if (!is_overlaid && !is_taken(start) && start < coverage_->data_size) refuse(*suspect.type);
    }
  }

 private:
  using Offset = std::optional<std::size_t>;

  /// A base that is neither declared nor named.
  struct Suspect {
    const std::type_info* type;
    Offset offset;
    std::size_t end_of_bases;
  };

  bool is_taken(std::size_t offset) const { return std::ranges::count(taken_, offset) != 0; }

  // Each of the next three returns the end of what it has found, or 0.

  std::size_t take(Offset offset, std::size_t size) {
    if (!offset || size == 0) return 0;
    taken_.push_back(*offset);
    return *offset + size;
  }

  /// The named members of a class, and its bases: those that `declaration` lists, if there is one.
  std::size_t add_contents(const std::type_info& type, Offset offset,
                           const abi::Declaration* declaration) {
    std::size_t end = 0;
    for (const abi::NamedPart& part : coverage_->parts) {
      if (!offset || part.member == nullptr || *part.type != type) continue;
      std::size_t inside = 0;  // A pointer to a data member is its offset.
      std::memcpy(&inside, part.member, sizeof(inside));
      end = std::max(end, take(*offset + inside, part.size));
    }
    for (const DirectBase& base : direct_bases(type)) {
      const auto is_it = [&](const abi::BaseRecord& one) {
        return *one.type().cpp_type == *base.type;
      };
      if (declaration != nullptr && std::ranges::none_of(declaration->bases, is_it)) continue;
      const Offset place = offset && base.offset ? Offset(*offset + *base.offset) : std::nullopt;
      end = std::max(end, add_base(*base.type, place, !base.offset));
    }
    return end;
  }

  std::size_t add_base(const std::type_info& type, Offset offset, bool is_virtual) {
    std::size_t named_members = 0;
    for (const abi::NamedPart& part : coverage_->parts) {
      if (part.member != nullptr) {
        named_members += *part.type == type ? 1U : 0U;
      } else if (*part.type == type || (is_virtual && has_virtual_base(*part.type, &type))) {
        return take(offset, part.size);
      }
    }
    if (std::string_view(type.name()).starts_with("St23enable_shared_from_this"))
      return take(offset, sizeof(std::weak_ptr<void>));

    const TypeEntry* entry = find_dynamic(type).type;
    if (const auto* declaration = entry != nullptr && !entry->record->has(abi::flag::found)
                                      ? entry->record->declaration
                                      : nullptr) {
      if (named_members < declaration->fields.size || declaration->after_load != nullptr)
        refuse(type);
      const bool has_vtable = entry->record->has(abi::flag::polymorphic);
      return std::max(take(offset, has_vtable ? sizeof(void*) : 0),
                      add_contents(type, offset, declaration));
    }
    // It is listed before its own bases, so that an error has the name that the user wrote.
    const std::size_t row = suspects_.size();
    if (named_members == 0) suspects_.push_back({&type, offset, 0});
    const std::size_t end = add_contents(type, offset, nullptr);
    if (named_members == 0) suspects_[row].end_of_bases = end;
    return end;
  }

  [[noreturn]] void refuse(const std::type_info& base) const {
    const std::string name = demangle(base);
    throw SaveError(
        "cannot save " + entry_of(*record_).label() + ": its declaration does not name its base " +
        name + ", whose members would be lost. Declare that base, and add base<" + name +
        ">() to this IRONPICKLE_TYPE; or add transient<" + name + ">() if it has nothing to save.");
  }

  const abi::TypeRecord* record_;
  const abi::Coverage* coverage_;
  /// The offsets at which something that is named begins.
  std::vector<std::size_t> taken_;
  std::vector<Suspect> suspects_;
};

}  // namespace

void require_no_forgotten_base(const abi::TypeRecord& record) {
  const abi::Declaration& declaration = *record.declaration;
  if (declaration.record_size > offsetof(abi::Declaration, coverage) &&
      declaration.coverage != nullptr)
    BaseSearch(record).run();
}

}  // namespace ironpickle::internal
