// Which types IRONPICKLE_REFLECT covers, and what they are called.
//
// The macro *marks* a namespace, a class, a class template or an enum, and a type is covered if it
// is marked or lies inside something that is. So two macros may overlap, or repeat each other. A
// mark is a definition of IronpickleMarked<entity>, which C++26 lets a consteval function write.
//
// A class is of no use without its bases and the types of its members, so those are marked too, but
// only if they are the same author's: the insides of another library's class may be handles.
#pragma once

#include <meta>

#include "ironpickle/found/cell.hpp"

IRONPICKLE_BEGIN_LOCAL

// They are global because a specialisation must be defined from a namespace around its template.
template <std::meta::info Entity>
struct IronpickleMarked;
/// For a class whose parts have been marked. Searching a list would exceed the compiler's limits.
template <class T>
struct IronpickleVisited;

namespace ironpickle::detail::reflection {

using std::meta::info;
using Entities = std::vector<info>;

inline constexpr auto all_access = std::meta::access_context::unchecked();

struct Transient {};
struct StableName {
  const char* text;
};

consteval bool is_transient(info entity) {
  return !annotations_of_with_type(entity, ^^Transient).empty();
}

consteval info instance_of(info pattern, std::same_as<info> auto... arguments) {
  return substitute(pattern, std::array{arguments...});
}

/// Whether a variable template, or a concept, is true of the arguments.
consteval bool satisfies(info predicate, const Entities& arguments) {
  return extract<bool>(substitute(predicate, arguments));
}
consteval bool satisfies(info predicate, info type) { return satisfies(predicate, Entities{type}); }

consteval info bare(info type) { return remove_cv(remove_all_extents(remove_reference(type))); }

consteval info template_or_self(info entity) {
  return has_template_arguments(entity) ? template_of(entity) : entity;
}

/// The outermost namespace with a name that holds the entity, or else the global one.
consteval info project_of(info entity) {
  info found = ^^::;
  for (; has_parent(entity); entity = parent_of(entity)) {
    if (is_namespace(entity) && has_identifier(entity)) found = entity;
  }
  return found;
}

consteval bool is_library(info entity) {
  return project_of(entity) == (^^std) || project_of(entity) == (^^ironpickle);
}

/// A class with no name, as in `struct { int x; } point;`, goes by that of its member.
consteval std::string_view own_name(info entity) {
  if (has_identifier(template_or_self(entity))) return identifier_of(template_or_self(entity));
  if (is_type(entity) && is_aggregate_type(entity) && is_type(parent_of(entity))) {
    for (const info member : nonstatic_data_members_of(parent_of(entity), all_access)) {
      if (bare(type_of(member)) == entity && has_identifier(member)) return identifier_of(member);
    }
  }
  return {};
}

/// It leaves out template arguments, and namespaces that have no name.
consteval std::string qualified_name(info scope, std::string_view last) {
  std::string name(last);
  for (; has_parent(scope); scope = parent_of(scope)) {
    if (!own_name(scope).empty()) name = std::string(own_name(scope)) + "::" + name;
  }
  return name;
}

/// The name in stored data, of a type, a member or an enumerator.
consteval const char* stored_name(info entity) {
  const Entities given = annotations_of_with_type(entity, ^^StableName);
  if (!given.empty()) return extract<StableName>(given.back()).text;
  if (!is_type(entity)) return std::define_static_string(identifier_of(entity));
  return std::define_static_string(qualified_name(parent_of(entity), own_name(entity)));
}

consteval info mark_of(info entity) {
  return instance_of(^^IronpickleMarked, reflect_constant(entity));
}

consteval bool is_marked(info entity) { return is_complete_type(mark_of(entity)); }

consteval void mark(info entity) {
  if (!is_marked(entity)) define_aggregate(mark_of(entity), {});
}

consteval bool is_covered(info type) {
  bool marked = false;
  for (info scope = type; has_parent(scope); scope = parent_of(scope)) {
    if (!is_type(scope) && !is_namespace(scope)) return false;
    marked = marked || is_marked(scope) || is_marked(template_or_self(scope));
  }
  if (!marked || !is_enumerable_type(type) || own_name(type).empty()) return false;
  for (info scope = type; has_parent(scope); scope = parent_of(scope)) {
    if (is_transient(scope)) return false;
  }
  return true;
}

/// A function that takes a base of T cannot take this.
template <class T>
struct Exactly {
  template <class Wanted>
    requires std::is_same_v<const Wanted, const T>
  operator Wanted&() const;
};

template <class T, class... Version>
concept HasFreeCerealFunctions = requires(OutputArchive& archive, Version... version) {
  CEREAL_SERIALIZE_FUNCTION_NAME(archive, Exactly<T>(), version...);
} || requires(OutputArchive& archive, Version... version) {
  CEREAL_SAVE_FUNCTION_NAME(archive, Exactly<T>(), version...);
};

/// cereal also takes a base's functions for those of the class, and they would lose its members.
template <class T>
consteval bool has_own_cereal_functions() {
  if constexpr (!CerealType<T>) {
    return false;
  } else if (std::ranges::none_of(bases_of(^^T, all_access), [](info base) {
               return satisfies(^^CerealType, type_of(base));
             })) {
    return true;
  } else {
    return HasFreeCerealFunctions<T> || HasFreeCerealFunctions<T, std::uint32_t> ||
           std::ranges::any_of(members_of(^^T, all_access), [](info member) {
             const std::string_view name = has_identifier(member) ? identifier_of(member) : "";
             return (name == "serialize" || name == "save" || name == "save_minimal") &&
                    is_function_template(member);
           });
  }
}

/// Whether reflection describes T, unless it has a declaration. A cell describes its own types.
template <class T>
concept Reflectable =
    (std::is_class_v<T> || std::is_enum_v<T>) && std::is_same_v<T, std::remove_cv_t<T>> &&
    is_covered(dealias(^^T)) && !HasAdapter<T> && !CellClass<T> && !CellEnum<T> &&
    !(std::is_enum_v<T> && (SpecializedEnum<T> || minimal_probe::HasOwn<T>));

template <class T>
concept Reflected = Description<T>::is_reflected;

/// The types that a namespace or a class defines or gives an alias, at any depth, and the
/// namespaces and classes that it has looked in.
consteval void add_contents(info scope, Entities& found) {
  found.push_back(scope);
  if (is_type(scope) && !(is_class_type(scope) && is_complete_type(scope))) return;
  for (const info member : members_of(scope, all_access)) {
    if (is_type_alias(member)) {
      const info type = dealias(member);
      if (is_namespace(scope) && has_template_arguments(type) && is_covered(type))
        add_contents(type, found);
    } else if (is_type(member) || (is_namespace(member) && !is_namespace_alias(member))) {
      if (!is_transient(member)) add_contents(member, found);
    }
  }
}

consteval bool can_reflect(info entity) {
  const bool has_members = is_type(entity) && (is_class_type(entity) || is_enum_type(entity));
  return (has_members ? is_enumerable_type(entity)
                      : is_class_template(entity) || is_namespace(entity)) &&
         entity != (^^::) && !is_library(entity);
}

consteval Entities contents_of(info entity) {
  Entities found;
  if (can_reflect(entity) && !is_template(entity)) add_contents(entity, found);
  return found;
}

consteval bool have_one_author(info first, info second) {
  const std::string_view file = source_location_of(first).file_name();
  return (project_of(first) == project_of(second) && project_of(first) != (^^::)) ||
         file == source_location_of(second).file_name();
}

/// True once for each class that has been defined.
consteval bool visit_first(info type) {
  const info visited = instance_of(^^IronpickleVisited, type);
  if (!is_class_type(type) || !is_complete_type(type) || is_complete_type(visited)) return false;
  define_aggregate(visited, {});
  return true;
}

consteval void mark_parts(info type);

consteval void mark_used(info type, info user) {
  if (!is_class_type(type) && !is_enum_type(type)) return;
  if (has_template_arguments(type)) {
    for (const info argument : template_arguments_of(type)) {
      if (is_type(argument)) mark_used(bare(argument), user);
    }
  }
  if (is_library(type) || !have_one_author(template_or_self(type), template_or_self(user))) return;
  mark(template_or_self(type));
  if (visit_first(type)) mark_parts(type);
}

consteval void mark_parts(info type) {
  for (const info part : subobjects_of(type, all_access)) {
    if (!is_transient(part)) mark_used(bare(type_of(part)), type);
  }
}

consteval void mark_with_parts(info entity) {
  if (!can_reflect(entity)) return;
  mark(entity);
  for (const info inner : contents_of(entity)) {
    if (is_type(inner) && visit_first(inner)) mark_parts(inner);
  }
}

}  // namespace ironpickle::detail::reflection
IRONPICKLE_END_LOCAL
