// Two classes are compared part by part, and the classes that their parts mention are then paired
// and compared in turn. Only what both sides know is compared: a class may be incomplete or
// undeclared in one module, and one module's declaration may name a virtual function that the
// other's leaves out. The length of the vtable tells whether that function is really new.
#include "reflect/layout/layout_change.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <tuple>

#include "reflect/layout/direct_bases.hpp"

namespace ironpickle::internal {
namespace {

using ClassParts = std::vector<ClassPart>;

std::string in_quotes(std::string_view name) { return "'" + std::string(name) + "'"; }

std::string from_to(std::uint64_t before, std::uint64_t now) {
  return " from " + std::to_string(before) + " to " + std::to_string(now);
}

bool was_called(const ClassPart& part, std::string_view name) {
  return !part.earlier_names.empty() &&
         ("\n" + std::string(part.earlier_names)).find("\n" + std::string(name) + "\n") !=
             std::string::npos;
}

/// Of several overloads, the one in the same place.
const ClassPart* namesake_in(const ClassParts& parts, const ClassPart& wanted) {
  const ClassPart* found = nullptr;
  for (const ClassPart& part : parts) {
    if (part.name != wanted.name && !was_called(part, wanted.name) &&
        !was_called(wanted, part.name))
      continue;
    if (found == nullptr || part.place == wanted.place) found = &part;
  }
  return found;
}

const ClassPart* first_missing(const ClassParts& parts, const ClassParts& from) {
  const auto found = std::ranges::find_if(
      parts, [&](const ClassPart& part) { return namesake_in(from, part) == nullptr; });
  return found != parts.end() ? &*found : nullptr;
}

/// The first of `parts` whose name `from` has fewer times.
const ClassPart* first_extra(const ClassParts& parts, const ClassParts& from) {
  const auto found = std::ranges::find_if(parts, [&](const ClassPart& part) {
    return std::ranges::count(parts, part.name, &ClassPart::name) >
           std::ranges::count(from, part.name, &ClassPart::name);
  });
  return found != parts.end() ? &*found : nullptr;
}

/// What a virtual function has become: its namesake, or else the newcomer in its slot.
const ClassPart* counterpart(const ClassPart& before, const ClassParts& old_parts,
                             const ClassParts& new_parts) {
  if (const ClassPart* now = namesake_in(new_parts, before)) {
    const bool is_other_overload =
        now->place != before.place && namesake_in(old_parts, *now)->place == now->place;
    if (!is_other_overload) return now;
  }
  const auto now = std::ranges::find(new_parts, before.place, &ClassPart::place);
  return now != new_parts.end() && namesake_in(old_parts, *now) == nullptr ? &*now : nullptr;
}

bool is_same_class(const ClassLayout& before, const ClassLayout& now) {
  return before.cpp_name == now.cpp_name || before.cpp_name.empty() || now.cpp_name.empty() ||
         (!before.name.empty() && before.name == now.name);
}

class LayoutComparison {
 public:
  LayoutComparison(const ClassLayouts& old_classes, const ClassLayouts& new_classes)
      : old_(&old_classes), new_(&new_classes) {}

  /// A change in what a class holds also changes its size and moves its fields. So those are
  /// reported only if no better cause is found.
  std::string run(const ClassLayout& before, const ClassLayout& now) {
    pairs_.push_back({&before, &now, false, ""});
    seen_.emplace(&before, &now, false);
    std::string effect;
    for (; !pairs_.empty(); pairs_.pop_front()) {
      const Pair& pair = pairs_.front();
      if (pair.before->size == 0 || pair.now->size == 0) continue;
      if (std::string cause = cause_in(pair); !cause.empty()) return cause + pair.route;
      if (std::string found = effect_in(pair); !found.empty()) effect = found + pair.route;
    }
    return effect;
  }

 private:
  struct Pair {
    const ClassLayout* before;
    const ClassLayout* now;
    bool by_value;
    /// For an error: what has led here.
    std::string route;
  };

  /// If the types are spelled alike, the classes in them wait for their own comparison.
  bool match(const ClassPart& before, const ClassPart& now, const std::string& route) {
    const std::vector<SpelledPiece> first = old_->pieces_of(before.type);
    const std::vector<SpelledPiece> second = new_->pieces_of(now.type);
    if (!std::ranges::equal(first, second, [](const SpelledPiece& a, const SpelledPiece& b) {
          return a.text == b.text && (a.target == nullptr || b.target == nullptr ||
                                      is_same_class(*a.target, *b.target));
        }))
      return false;
    for (std::size_t i = 0; i + 1 != first.size(); ++i) {
      if (seen_.emplace(first[i].target, second[i].target, first[i].by_value).second)
        pairs_.push_back({first[i].target, second[i].target, first[i].by_value, route});
    }
    return true;
  }

  static bool is_resized(const Pair& pair) {
    return pair.before->slots && pair.now->slots && pair.before->slots != pair.now->slots;
  }

  static std::string route_through(const Pair& pair, const ClassPart& part) {
    return pair.route.empty()
               ? ", and " + pair.now->label() + "'s " + in_quotes(part.name) + " uses it"
               : pair.route;
  }

  std::string retyped(const std::string& what, const ClassPart& before,
                      const ClassPart& now) const {
    return what + " has changed its type from " + old_->show(before.type) + " to " +
           new_->show(now.type);
  }

  std::string cause_in(const Pair& pair) {
    if (pair.before->name.empty() || pair.now->name.empty()) return "";
    for (const auto compare : {&LayoutComparison::in_bases, &LayoutComparison::in_virtuals,
                               &LayoutComparison::in_fields}) {
      if (std::string change = (this->*compare)(pair); !change.empty()) return change;
    }
    for (const ClassPart& before : pair.before->enumerators) {
      const ClassPart* now = namesake_in(pair.now->enumerators, before);
      if (now != nullptr && now->type != before.type)
        return "the enumerator " + in_quotes(before.name) + " of " + pair.now->label() +
               " has another value";
    }
    return "";
  }

  std::string in_bases(const Pair& pair) {
    ClassParts gained = pair.now->bases;
    for (const ClassPart& before : pair.before->bases) {
      const auto now = std::ranges::find_if(
          gained, [&](const ClassPart& base) { return match(before, base, pair.route); });
      if (now == gained.end())
        return pair.now->label() + " has lost the base " + old_->show(before.type);
      gained.erase(now);
    }
    return gained.empty()
               ? ""
               : pair.now->label() + " has gained the base " + new_->show(gained[0].type);
  }

  std::string in_virtuals(const Pair& pair) {
    const std::string label = pair.now->label();
    const ClassParts& old_parts = pair.before->virtuals;
    const ClassParts& new_parts = pair.now->virtuals;
    const ClassPart* gained = first_extra(new_parts, old_parts);
    const ClassPart* lost = first_extra(old_parts, new_parts);
    if (gained != nullptr && is_resized(pair) && pair.now->slots > pair.before->slots)
      return label + " has gained the virtual function " + in_quotes(gained->name);
    if (lost != nullptr && is_resized(pair) && pair.now->slots < pair.before->slots)
      return label + " has lost the virtual function " + in_quotes(lost->name);
    for (const ClassPart& before : old_parts) {
      const std::string what = "the virtual function " + in_quotes(before.name) + " of " + label;
      const ClassPart* now = counterpart(before, old_parts, new_parts);
      if (now == nullptr) continue;
      if (now->name != before.name && !now->is_method && !before.is_method)
        return what + " has been replaced by " + in_quotes(now->name);
      // If the vtable's length has changed too, that is the cause.
      if (now->place != before.place && !is_resized(pair))
        return what + " has moved from slot " + std::to_string(before.place) + " to " +
               std::to_string(now->place);
      if (!match(before, *now, route_through(pair, before))) return retyped(what, before, *now);
    }
    return "";
  }

  std::string in_fields(const Pair& pair) {
    const std::string label = pair.now->label();
    const ClassPart* gained = first_missing(pair.now->fields, pair.before->fields);
    const ClassPart* lost = first_missing(pair.before->fields, pair.now->fields);
    const bool only_declaration_differs = (gained == nullptr || lost == nullptr) &&
                                          pair.now->members != 0 &&
                                          pair.now->members == pair.before->members;
    if (gained != nullptr && !only_declaration_differs)
      return label + " has gained the field " + in_quotes(gained->name);
    if (lost != nullptr && !only_declaration_differs)
      return label + " has lost the field " + in_quotes(lost->name);
    for (const ClassPart& before : pair.before->fields) {
      const ClassPart* now = namesake_in(pair.now->fields, before);
      if (now == nullptr) continue;
      if (!match(before, *now, route_through(pair, before)))
        return retyped("the field " + in_quotes(before.name) + " of " + label, before, *now);
    }
    return "";
  }

  static std::string effect_in(const Pair& pair) {
    const ClassLayout& before = *pair.before;
    const ClassLayout& now = *pair.now;
    const std::string label = now.label();
    if (before.slots && now.slots && before.slots != now.slots) {
      return label + (*now.slots > *before.slots ? " has gained" : " has lost") +
             " a virtual function that no declaration names, so its vtable has gone" +
             from_to(*before.slots, *now.slots) + " slots";
    }
    if (before.members != 0 && now.members != 0 && before.members != now.members)
      return label + " has gone" + from_to(before.members, now.members) + " members";
    if (before.size != now.size)
      return label + " has gone" + from_to(before.size, now.size) + " bytes";
    if (before.alignment != now.alignment)
      return "the alignment of " + label + " has gone" + from_to(before.alignment, now.alignment);
    for (const ClassPart& field : before.fields) {
      const ClassPart* moved = namesake_in(now.fields, field);
      if (moved != nullptr && moved->place != field.place) {
        return "the field " + in_quotes(field.name) + " of " + label + " has moved from offset " +
               std::to_string(field.place) + " to " + std::to_string(moved->place);
      }
    }
    if (pair.by_value && before.is_trivial != now.is_trivial) {
      return label + (now.is_trivial ? " has lost" : " has gained") +
             " a destructor or a copy or move constructor, so it is passed in another way";
    }
    if (before.cpp_type == nullptr || now.cpp_type == nullptr) return "";
    return base_change(label, *before.cpp_type, *now.cpp_type);
  }

  const ClassLayouts* old_;
  const ClassLayouts* new_;
  std::deque<Pair> pairs_;
  std::set<std::tuple<const ClassLayout*, const ClassLayout*, bool>> seen_;
};

}  // namespace

std::string layout_change(const ClassLayouts& old_classes, const ClassLayout& before,
                          const ClassLayouts& new_classes, const ClassLayout& now) {
  return LayoutComparison(old_classes, new_classes).run(before, now);
}

std::string base_change(const std::string& label, const std::type_info& before,
                        const std::type_info& now) {
  for (const DirectBase& old_base : direct_bases(before)) {
    for (const DirectBase& new_base : direct_bases(now)) {
      if (*old_base.type == *new_base.type && old_base.offset != new_base.offset)
        return "the bases of " + label + " have moved";
    }
  }
  return "";
}

}  // namespace ironpickle::internal
