// Each plugin, and the host, has its own record for every type that it uses. Two records may
// describe one type, as when both include the same header, and objects must then pass between them.
// But two builds of a plugin may also be loaded at once:
//
//   struct Linear { Tensor weight; };               // yesterday's build, from a message
//   struct Linear { Tensor bias; Tensor weight; };  // today's
//
// `typeid` and `dynamic_cast` compare names, so they take these for one class, and code compiled
// for one would misread the other's memory. Here two records are the same type only if their C++
// names, sizes and schemas are equal, and they do not come from two builds of one plugin. Abstract
// classes are exempt from the last rule, so that an interface can serve both builds. A class with a
// vtable must also have the same virtual functions, with the same types (interfaces.hpp).
//
// An upcast follows the bases that the declarations list, through functions compiled with the
// derived class. Only types with no declaration, such as cereal's, go by their type_info.
#include "reflect/cast.hpp"

#include <algorithm>

#include "reflect/interfaces.hpp"
#include "reflect/layout/direct_bases.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::internal {
namespace {

using abi::Kind;

bool are_rivals(const Module* first, const Module* second) {
  return first != nullptr && second != nullptr && first != second && first->name == second->name;
}

/// A cell has all the code of the cells that it links, so their rivals count too.
bool lead_to_rivals(const Module& first, const Module& second) {
  if (!first.has_source && !second.has_source) return are_rivals(&first, &second);
  const auto leads_to_rival_of = [&](const Module* one) {
    const auto is_rival = [&](const Module* other) { return are_rivals(one, other); };
    return is_rival(&second) || std::ranges::any_of(second.dependencies, is_rival);
  };
  return leads_to_rival_of(&first) || std::ranges::any_of(first.dependencies, leads_to_rival_of);
}

/// Two builds of a plugin may lay a class out differently in ways that its schema does not show.
bool rival_builds(const TypeEntry& first, const TypeEntry& second) {
  if (first.module == nullptr || second.module == nullptr ||
      !lead_to_rivals(*first.module, *second.module))
    return false;
  // A cell's copy of an earlier cell's class belongs to the build that it links.
  const TypeEntry& a = canonical(first);
  const TypeEntry& b = canonical(second);
  return &a != &b && (are_rivals(first.module, second.module) || are_rivals(a.module, b.module));
}

/// A property hides where the state is, so nothing would show that it has moved.
bool serves_all_builds(const TypeEntry& type) {
  return type.record->has(abi::flag::abstract) &&
         std::ranges::none_of(type.fields, &Field::is_property);
}

/// With a null object, only answers whether there is such a base.
bool find_base(const abi::TypeRecord& derived, void*& object, const abi::TypeRecord& base) {
  if (same_type(derived, base)) return true;
  if (const Ancestor* found = find_ancestor(entry_of(derived), base)) {
    if (object != nullptr) object = found->locate(object);
    return true;
  }
  if (derived.kind == Kind::structure && base.kind == Kind::structure) {
    // A declaration need not name a base that has none of its own, and such a base may be found.
    const auto is_namesake = [&](const Ancestor& one) {
      return *one.record->cpp_type == *base.cpp_type;
    };
    if (!base.has(abi::flag::found) ||
        std::ranges::any_of(entry_of(derived).ancestors, is_namesake))
      return false;
  }
  // A declaration that leaves out a base with cereal functions would lose its members.
  if (derived.kind == Kind::structure && base.kind == Kind::cereal) return false;
  // No declaration gives the relation, so it is read from the compiler's tables.
  return derived.has(abi::flag::polymorphic) && base.has(abi::flag::polymorphic) &&
         (*derived.cpp_type != *base.cpp_type || base.kind == Kind::none) &&
         move_to_public_base(*derived.cpp_type, object, *base.cpp_type);
}

}  // namespace

bool same_type(const abi::TypeRecord& first, const abi::TypeRecord& second) {
  if (&first == &second || (first.has(abi::flag::builtin) && second.has(abi::flag::builtin)))
    return true;
  if (first.kind != second.kind || first.size != second.size || *first.cpp_type != *second.cpp_type)
    return false;
  if (first.kind == Kind::structure || first.kind == Kind::cereal) {
    const TypeEntry& a = entry_of(first);
    const TypeEntry& b = entry_of(second);
    return a.layout_bytes() == b.layout_bytes() && (serves_all_builds(a) || !rival_builds(a, b)) &&
           have_one_vtable(a, b);
  }
  return std::equal(first.parts.begin(), first.parts.end(), second.parts.begin(),
                    second.parts.end(),
                    [](abi::RecordOf a, abi::RecordOf b) { return same_type(a(), b()); }) &&
         std::equal(first.parameters.begin(), first.parameters.end(), second.parameters.begin(),
                    second.parameters.end(), [](const abi::Parameter& a, const abi::Parameter& b) {
                      return same_type(a.type(), b.type());
                    });
}

const Ancestor* find_ancestor(const TypeEntry& derived, const abi::TypeRecord& base) {
  const Ancestor* found = nullptr;
  for (const Ancestor& ancestor : derived.ancestors) {
    if (!same_type(*ancestor.record, base)) continue;
    if (found != nullptr) return nullptr;
    found = &ancestor;
  }
  return found;
}

bool is_a(const abi::TypeRecord& derived, const abi::TypeRecord& base) {
  void* none = nullptr;
  return find_base(derived, none, base);
}

void* upcast(const abi::TypeRecord& derived, void* object, const abi::TypeRecord& base) {
  return find_base(derived, object, base) ? object : nullptr;
}

bool upcast_reads_object(const abi::TypeRecord& derived, const abi::TypeRecord& base) {
  return !same_type(derived, base) && has_virtual_base(*derived.cpp_type);
}

std::string explain_not_a(const abi::TypeRecord& derived, const abi::TypeRecord& base) {
  const std::string derived_name = entry_of(derived).label();
  const std::string base_name = entry_of(base).label();
  const auto& ancestors = entry_of(derived).ancestors;
  const auto is_namesake = [&](const Ancestor& ancestor) {
    return *ancestor.record->cpp_type == *base.cpp_type;
  };
  const auto namesakes = std::ranges::count_if(ancestors, is_namesake);
  if (namesakes > 1) return derived_name + " has the base " + base_name + " more than once";
  if (namesakes == 0) return derived_name + " is not declared with the base " + base_name;

  const TypeEntry& own = entry_of(*std::ranges::find_if(ancestors, is_namesake)->record);
  std::string cause = derived_name + " comes from another build of " + base_name;
  if (have_one_vtable(own, entry_of(base)) ||
      (!serves_all_builds(own) && rival_builds(own, entry_of(base))))
    return cause +
           ": make it again, or move it to this build with reload. If its build is the newer one, "
           "compile again the code that takes it";
  throw IncompatibleError(cause + ": " + interface_change(own, entry_of(base)) +
                          ". Build both with the same header.");
}

Object pointee_of(const abi::TypeRecord& pointer_record, const void* pointer) {
  Object object;
  const abi::Pointee pointee = pointer_record.pointer->get(pointer, &object.owner);
  if (pointee.address == nullptr) return {};
  object.owner = std::shared_ptr<void>(std::move(object.owner), pointee.address);
  const DynamicType found = pointee.dynamic_type != nullptr
                                ? find_dynamic(*pointee.dynamic_type)
                                : DynamicType{&entry_of(pointer_record.parts[0]()), false};
  object.type = found.type;
  object.extended = found.extended;
  return object;
}

bool point_at(const abi::TypeRecord& pointer_record, void* pointer, const Object& object) {
  void* target = upcast(*object.type->record, object.owner.get(), pointer_record.parts[0]());
  if (target != nullptr)
    pointer_record.pointer->set(pointer, std::shared_ptr(object.owner), target);
  return target != nullptr;
}

}  // namespace ironpickle::internal
