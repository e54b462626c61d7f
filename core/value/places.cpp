#include "core/value/places.hpp"

#include <algorithm>

#include "core/system/stack.hpp"
#include "core/value/form.hpp"
#include "core/value/plain_arrays.hpp"
#include "core/value/walk.hpp"
#include "reflect/cast.hpp"

namespace ironpickle::internal {
namespace {

using abi::Kind;

bool may_hold_adapted(const abi::TypeRecord& record) {
  if (record.pointer != nullptr) return record.kind == Kind::unique;
  return record.kind == Kind::adapted || record.kind == Kind::structure ||
         as_matrix(record) != nullptr || std::ranges::any_of(record.parts, [](abi::RecordOf part) {
           return may_hold_adapted(part());
         });
}

void add_places(AdaptedPlaces& places, const abi::TypeRecord& record, void* value) {
  if (!may_hold_adapted(record)) return;
  with_enough_stack([&] {
    if (record.kind == Kind::unique) {
      const Object object = pointee_of(record, value);
      if (object.type != nullptr) add_places(places, *object.type->record, object.owner.get());
    } else if (const abi::TypeRecord* matrix = as_matrix(record)) {
      places.emplace(value, matrix);
    } else if (record.kind != Kind::adapted) {
      for_each_part(record, value,
                    [&](const Part& part) { add_places(places, *part.record, part.value); });
    } else if (record.parts[0]().kind == Kind::tensor) {
      places.emplace(value, &record);
    } else if (record.conversion->in_place) {
      const LiveForm form(record, value);
      if (!form.is_copy()) add_places(places, *form.record, form.value.get());
    }
  });
}

}  // namespace

bool has_fixed_place(const abi::TypeRecord& whole_record, void* whole,
                     const abi::TypeRecord& part_record, const void* part) {
  if (whole == part && (&whole_record == &part_record || as_matrix(whole_record) == &part_record))
    return true;
  const Kind kind = whole_record.kind;
  const auto offset =
      reinterpret_cast<std::uintptr_t>(part) - reinterpret_cast<std::uintptr_t>(whole);
  if (offset >= whole_record.size ||
      (kind != Kind::structure && kind != Kind::array && kind != Kind::tuple))
    return false;
  bool found = false;
  for_each_part(whole_record, whole, [&](const Part& inner) {
    found = found || has_fixed_place(*inner.record, inner.value, part_record, part);
  });
  return found;
}

AdaptedPlaces adapted_places(const abi::TypeRecord& record, void* value) {
  AdaptedPlaces places;
  add_places(places, record, value);
  return places;
}

}  // namespace ironpickle::internal
