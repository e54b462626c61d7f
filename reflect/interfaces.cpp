#include "reflect/interfaces.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "reflect/calls.hpp"
#include "reflect/layout/layout_change.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

const abi::LayoutRecord* layout_record(const TypeEntry& type) {
  const abi::Declaration* declaration = type.record->declaration;
  return declaration != nullptr && declaration->record_size > offsetof(abi::Declaration, layout) &&
                 declaration->layout != nullptr
             ? &declaration->layout()
             : nullptr;
}

bool is_interface(const TypeEntry& type) {
  const abi::LayoutRecord* layout = layout_record(type);
  return type.record->has(abi::flag::abstract) ||
         (layout != nullptr && layout->header->is_interface);
}

const Field* first_field_missing(const TypeEntry& type, const TypeEntry& from) {
  const auto found = std::ranges::find_if(type.fields, [&](const Field& field) {
    return std::ranges::none_of(from.fields, [&](const Field& other) {
      return std::string_view(field.name()) == other.name();
    });
  });
  return found != type.fields.end() ? &*found : nullptr;
}

std::string record_change(const TypeEntry& before, const TypeEntry& now) {
  if (const Field* gained = first_field_missing(now, before))
    return now.label() + " has gained the field " + quote(gained->name());
  if (const Field* lost = first_field_missing(before, now))
    return now.label() + " has lost the field " + quote(lost->name());
  if (before.record->size != now.record->size) {
    return now.label() + " has gone from " + std::to_string(before.record->size) + " to " +
           std::to_string(now.record->size) + " bytes";
  }
  if (before.layout_bytes() != now.layout_bytes())
    return "the bases of " + now.label() +
           ", or the types or the order of its fields, have changed";
  return base_change(now.label(), *before.record->cpp_type, *now.record->cpp_type);
}

/// Unlike `same_parameters`, it compares two builds, so a type that either has not declared counts
/// as unchanged: its record may be a placeholder.
bool have_one_signature(const abi::MethodRecord& first, const abi::MethodRecord& second) {
  const auto alike = [](const abi::TypeRecord& a, const abi::TypeRecord& b) {
    return a.kind == abi::Kind::none || b.kind == abi::Kind::none || *a.cpp_type == *b.cpp_type;
  };
  return alike(first.result(), second.result()) &&
         std::ranges::equal(first.parameters, second.parameters,
                            [&](const abi::Parameter& a, const abi::Parameter& b) {
                              return a.passing == b.passing && alike(a.type(), b.type());
                            });
}

/// Whether both declare methods of this name, and no two of those have one signature.
bool is_retyped(std::string_view name, const TypeEntry& before, const TypeEntry& now) {
  bool both_have_it = false;
  for (const OwnMethod& first : every_method(*before.record)) {
    for (const OwnMethod& second : every_method(*now.record)) {
      if (first.record->name != name || second.record->name != name) continue;
      if (have_one_signature(*first.record, *second.record)) return false;
      both_have_it = true;
    }
  }
  return both_have_it;
}

/// Where only one side has layouts, they say which of the other's records matter.
std::string change_in_records(const ClassLayouts& known, const TypeEntry& before,
                              const TypeEntry& now) {
  for (const auto& [id, layout] : known.all()) {
    if (layout.cpp_type == nullptr) continue;
    const TypeEntry* first = find_stored(layout.name, before.module);
    const TypeEntry* second = find_stored(layout.name, now.module);
    if (first == nullptr || second == nullptr || first->record->kind != abi::Kind::structure ||
        *first->record->cpp_type != *layout.cpp_type ||
        *second->record->cpp_type != *layout.cpp_type)
      continue;
    if (std::string change = record_change(*first, *second); !change.empty())
      return change + (&layout == &known.root() ? "" : ", and " + now.label() + " uses it");
    for (const ClassPart& function : layout.virtuals) {
      if (is_retyped(function.name, *first, *second))
        return "the virtual function " + quote(function.name) + " of " + second->label() +
               " has changed its type";
    }
  }
  return "";
}

std::string find_change(const TypeEntry& before, const TypeEntry& now) {
  const abi::LayoutRecord* first = layout_record(before);
  const abi::LayoutRecord* second = layout_record(now);
  std::string change;
  if (first != nullptr && second != nullptr) {
    const ClassLayouts old_classes(*first);
    const ClassLayouts new_classes(*second);
    change = layout_change(old_classes, old_classes.root(), new_classes, new_classes.root());
  } else if (first != nullptr || second != nullptr) {
    change = change_in_records(ClassLayouts(first != nullptr ? *first : *second), before, now);
  }
  return change.empty() ? record_change(before, now) : change;
}

/// The host's class of that name, or else that of a plugin which the module links. Those plugins
/// come second, since each has its own copy of the host's interfaces, also of those it does not
/// use.
const TypeEntry* declared_outside(std::string_view name, const Module& module) {
  const Module nothing;
  const TypeEntry* found = find_stored(name, &nothing);
  // The host may have opened another build of this very plugin by itself.
  if (found != nullptr && found->plugin_name == module.name) found = nullptr;
  for (const Module* linked : module.dependencies) {
    if (found == nullptr) found = linked->scope.find(name);
  }
  return found != nullptr && found->name == name && found->record->kind == abi::Kind::structure
             ? found
             : nullptr;
}

void refuse_if_changed(const Module& module, const TypeEntry& now, const std::string& change) {
  if (change.empty()) return;
  throw IncompatibleError(
      "the plugin " + quote(module.name) + " was built for another " + now.label() + " than " +
      (now.module != nullptr ? "the plugin " + quote(now.module->name) : "this program") +
      " has: " + change +
      ". Build the plugin again with today's header. To move stored objects to that build, load "
      "it, and then load them with prefer_local_plugins.");
}

}  // namespace

const std::string& interface_change(const TypeEntry& before, const TypeEntry& now) {
  struct Verdict {
    const TypeEntry* before;
    const TypeEntry* now;
    std::string change;
    const Verdict* next;
  };
  // Lists that only grow need no lock, which casts on many threads would wait for.
  static std::array<std::atomic<const Verdict*>, 251> lists{};
  std::atomic<const Verdict*>& list = lists[(reinterpret_cast<std::uintptr_t>(&before) +
                                             (3 * reinterpret_cast<std::uintptr_t>(&now))) %
                                            lists.size()];
  for (const Verdict* known = list; known != nullptr; known = known->next) {
    if (known->before == &before && known->now == &now) return known->change;
  }
  auto* added = new Verdict{&before, &now, find_change(before, now), list};
  while (!list.compare_exchange_weak(added->next, added)) {
  }
  return added->change;
}

void check_interfaces(const Module& module, const ClassLayouts& library) {
  // Each is paired with whether it is used as a base.
  std::vector<std::pair<const ClassLayout*, bool>> open;
  std::set<std::pair<const ClassLayout*, bool>> seen;
  const auto follow = [&](const std::vector<ClassPart>& parts, bool as_base) {
    for (const ClassPart& part : parts) {
      // A base's template arguments come after it.
      bool is_base = as_base;
      for (const SpelledPiece& piece : library.pieces_of(part.type)) {
        const std::pair use{piece.target, std::exchange(is_base, false) && piece.text.empty()};
        if (piece.target != nullptr && seen.insert(use).second) open.push_back(use);
      }
    }
  };
  for (const auto& [id, layout] : library.all()) {
    if (!layout.name.empty() && declared_outside(layout.name, module) == nullptr)
      open.emplace_back(&layout, false);
  }
  while (!open.empty()) {
    const auto [used, as_base] = open.back();
    open.pop_back();
    const TypeEntry* now = declared_outside(used->name, module);
    const abi::LayoutRecord* layout = now != nullptr ? layout_record(*now) : nullptr;
    if (layout != nullptr && (as_base || used->is_interface)) {
      const ClassLayouts classes(*layout);
      if (classes.root().cpp_name == used->cpp_name)
        refuse_if_changed(module, *now, layout_change(library, *used, classes, classes.root()));
    }
    follow(used->bases, true);
    follow(used->fields, false);
    follow(used->virtuals, false);
  }
}

void check_interfaces(const Module& module) {
  std::vector<std::pair<const abi::TypeRecord*, bool>> open;
  std::set<std::pair<const abi::TypeRecord*, bool>> seen;
  const auto follow = [&](abi::RecordOf type, bool as_base = false) {
    if (type != nullptr && seen.emplace(&type(), as_base).second)
      open.emplace_back(&type(), as_base);
  };
  const auto follow_all = [&](abi::List<abi::Parameter> parameters) {
    for (const abi::Parameter& parameter : parameters) follow(parameter.type);
  };
  for (const TypeEntry* type : module.scope.types) {
    if (declared_outside(type->name, module) == nullptr) open.emplace_back(type->record, false);
  }
  while (!open.empty()) {
    const auto [record, as_base] = open.back();
    open.pop_back();
    for (const abi::RecordOf part : record->parts) follow(part);
    follow_all(record->parameters);
    if (record->kind != abi::Kind::structure || record->has(abi::flag::builtin)) continue;

    const TypeEntry& used = entry_of(*record);
    const TypeEntry* now = declared_outside(used.name, module);
    if (now != nullptr && *now->record->cpp_type == *record->cpp_type &&
        (is_interface(used) ||
         (as_base && (record->has(abi::flag::polymorphic) || now->module != nullptr))))
      refuse_if_changed(module, *now, interface_change(used, *now));

    const abi::Declaration& declaration = *record->declaration;
    for (const abi::BaseRecord& base : declaration.bases) follow(base.type, true);
    for (const abi::FieldRecord& field : declaration.fields) follow(field.type);
    for (const abi::ConstructorRecord& constructor : declaration.constructors)
      follow_all(constructor.parameters);
    for (const OwnMethod& method : every_method(*record)) {
      follow(method.record->result);
      follow_all(method.record->parameters);
    }
  }
}

}  // namespace ironpickle::internal
