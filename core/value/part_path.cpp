#include "core/value/part_path.hpp"

#include <algorithm>
#include <charconv>

#include "core/system/stack.hpp"
#include "core/value/walk.hpp"
#include "reflect/cast.hpp"

namespace ironpickle::internal {
namespace {

using abi::Kind;

constexpr char base_mark = ':';

bool is_fixed(Kind kind) {
  return kind == Kind::structure || kind == Kind::array || kind == Kind::tuple ||
         kind == Kind::complex || kind == Kind::duration || kind == Kind::time_point;
}

/// Whether a part's name finds it again in a copy of the value that holds it.
bool keeps_its_place(const abi::TypeRecord& holder, const Part& part) {
  if (holder.kind != Kind::map) return holder.kind != Kind::set && holder.reorder == nullptr;
  const abi::TypeRecord* key = part.key != nullptr ? part.key->record : nullptr;
  return key != nullptr && !holder.has(abi::flag::repeats) &&
         (key->kind == Kind::string ? key->extent == 1 : key->kind <= Kind::unsigned_integer);
}

class PartSearch {
 public:
  PartSearch(const std::multimap<const void*, Wanted>& wanted, const FoundPart& found)
      : wanted_(&wanted), found_(&found) {}

  void enter(Located whole) {
    const abi::TypeRecord& record = *whole.record;
    if (record.kind == Kind::cereal) return report_hidden(whole, whole.value, record.size);
    if (record.kind == Kind::adapted && record.conversion->property == nullptr)
      return report_hidden(whole, whole.value, record.size);
    if (record.kind == Kind::string) {
      auto text = [&](std::size_t size, void* first) {
        report_hidden(whole, first, size * record.extent);
      };
      return record.visit(whole.value, abi::Callback<std::size_t, void*>::to(text));
    }
    if (record.kind == Kind::unique) {
      const Object held = pointee_of(record, whole.value);
      if (held.type != nullptr) visit(record, {held.type->record, held.owner.get()});
      return;
    }
    if (record.kind == Kind::structure) {
      for (const Ancestor& base : entry_of(record).ancestors) {
        if (base.record != &record) report({base.record, base.locate(whole.value)}, &base);
      }
    }
    for_each_part(record, whole.value, [&](const Part& part) { visit(record, part); });
  }

 private:
  void visit(const abi::TypeRecord& holder, const Part& part) {
    steps_.emplace_back(&holder, &part);
    report({part.record, part.value}, nullptr);
    with_enough_stack([&] { enter({part.record, part.value}); });
    steps_.pop_back();
  }

  void report(Located part, const Ancestor* base) const {
    for (auto [one, end] = wanted_->equal_range(part.value); one != end; ++one) {
      if (!same_type(*one->second.record, *part.record)) continue;
      const bool is_stable = std::ranges::all_of(
          steps_, [](const auto& step) { return keeps_its_place(*step.first, *step.second); });
      const PartPath path = path_to_here(base);
      (*found_)(one->second.number, is_stable ? &path : nullptr);
    }
  }

  void report_hidden(Located whole, const void* first, std::size_t size) const {
    const auto end = wanted_->lower_bound(static_cast<const std::byte*>(first) + size);
    for (auto one = wanted_->lower_bound(first); one != end; ++one) {
      if (one->first != whole.value || lies_in(*one->second.record, *whole.record))
        (*found_)(one->second.number, nullptr);
    }
  }

  /// For two values at one address. The first could also be the second, or begin with it.
  static bool lies_in(const abi::TypeRecord& part, const abi::TypeRecord& whole) {
    if (part.size != whole.size) return part.size < whole.size;
    return part.kind == Kind::cereal || part.kind == Kind::adapted ? !same_type(part, whole)
                                                                   : part.kind < Kind::array;
  }

  PartPath path_to_here(const Ancestor* last_base) const {
    PartPath path;
    const auto add_base = [&](const Ancestor& base) {
      path.push_back(base_mark + entry_of(*base.record).name);
    };
    for (const auto& [holder, part] : steps_) {
      const auto is_namesake = [part = part](const Field& other) {
        return &other != part->field && other.name() == std::string_view(part->field->name());
      };
      if (part->field != nullptr && part->field->owner->record != holder &&
          std::ranges::any_of(entry_of(*holder).fields, is_namesake))
        add_base(*part->field->owner);
      path.push_back(part->name());
    }
    if (last_base != nullptr) add_base(*last_base);
    return path;
  }

  const std::multimap<const void*, Wanted>* wanted_;
  const FoundPart* found_;
  std::vector<std::pair<const abi::TypeRecord*, const Part*>> steps_;
};

bool was_called(const abi::List<const char*>& earlier_names, std::string_view name) {
  return std::find(earlier_names.begin(), earlier_names.end(), name) != earlier_names.end();
}

Located member_of(Located whole, std::string_view name) {
  const TypeEntry& type = entry_of(*whole.record);
  if (name.starts_with(base_mark)) {
    for (const Ancestor& base : type.ancestors) {
      if (entry_of(*base.record).name == name.substr(1) ||
          was_called(base.record->declaration->earlier_names, name.substr(1)))
        return {base.record, base.locate(whole.value)};
    }
    return {};
  }
  // A class's own field comes last, and hides those of its bases.
  const Field* named = nullptr;
  const Field* renamed = nullptr;
  for (const Field& field : type.fields) {
    if (field.name() == name) named = &field;
    if (was_called(field.record->earlier_names, name)) renamed = &field;
  }
  // Which of the two got the stored value depends on the other stored fields.
  if ((named == nullptr) == (renamed == nullptr)) return {};
  const Field& field = named != nullptr ? *named : *renamed;
  return {&field.type(), field.locate(whole.value)};
}

}  // namespace

void search_parts(Located whole, const std::multimap<const void*, Wanted>& wanted,
                  const FoundPart& found) {
  PartSearch(wanted, found).enter(whole);
}

Located PartFinder::find(Located whole, const PartPath& path, bool only_fixed) {
  for (const std::string& step : path) {
    if (whole.record == nullptr || (only_fixed && !is_fixed(whole.record->kind))) return {};
    whole = step_into(whole, step);
  }
  return whole;
}

Located PartFinder::step_into(Located whole, const std::string& step) {
  const abi::TypeRecord& record = *whole.record;
  if (record.kind == Kind::structure) return member_of(whole, step);
  if (record.kind == Kind::unique) {
    const Object held = pointee_of(record, whole.value);
    return held.type != nullptr && step.empty() ? Located{held.type->record, held.owner.get()}
                                                : Located{};
  }
  if (record.kind == Kind::map) {
    const auto& by_key = contents_of(whole).by_key;
    const auto found = by_key.find(step);
    return found != by_key.end() ? Located{&record.parts[1](), found->second} : Located{};
  }
  if (record.kind == Kind::sequence || record.kind == Kind::array) {
    const std::vector<void*>& by_index = contents_of(whole).by_index;
    std::size_t index = by_index.size();
    std::from_chars(step.data(), step.data() + step.size(), index);
    return index < by_index.size() ? Located{&record.parts[0](), by_index[index]} : Located{};
  }
  Located found;
  if (record.kind != Kind::set && record.kind != Kind::enumeration) {
    for_each_part(record, whole.value, [&](const Part& part) {
      if (part.name() == step) found = {part.record, part.value};
    });
  }
  return found;
}

const PartFinder::Contents& PartFinder::contents_of(Located container) {
  const abi::TypeRecord& record = *container.record;
  const auto [place, is_new] = entered_.try_emplace({container.value, &record});
  Contents& contents = place->second;
  // The elements of a vector<bool> have no addresses.
  const bool may_be_packed =
      record.kind == Kind::sequence && record.parts[0]().kind == Kind::boolean;
  if (!is_new || may_be_packed) return contents;
  for_each_part(record, container.value, [&](const Part& part) {
    if (!keeps_its_place(record, part)) return;
    if (record.kind == Kind::map) {
      contents.by_key.emplace(part.name(), part.value);
    } else {
      contents.by_index.push_back(part.value);
    }
  });
  return contents;
}

}  // namespace ironpickle::internal
