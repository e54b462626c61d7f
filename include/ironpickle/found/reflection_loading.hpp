// How a load makes an object of a reflected class that has no default constructor.
//
// An aggregate is made from empty braces, or else from its first members. Any other class needs a
// constructor whose parameters are named like its members:
//
//   explicit Circle(double radius) : radius_(2 * radius) {}
//
// Nobody has promised that it keeps them as they are. So it gets copies of the stored values, and
// then the members are set to the originals. A copy that shared anything with its original, as a
// pointer does, would let the constructor change what has been loaded, and so rules it out.
#pragma once

#include "ironpickle/found/reflection_calls.hpp"
#include "ironpickle/found/reflection_members.hpp"

IRONPICKLE_BEGIN_LOCAL
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
namespace ironpickle::detail::reflection {

template <class M>
M separate_copy(const M& value) {
  if constexpr (std::is_same_v<M, Tensor>) {
    return value ? value.clone() : value;
  } else {
    return value;
  }
}

template <class T, info... Member>
struct ConstructThenSet : ConstructFromItem<sizeof...(Member)> {
  static void construct(void* memory, void* const* arguments, bool extended) {
    const auto work = [&](Stored<TypeOf<Member>>&&... values) {
      auto [... copies] = std::tuple<Stored<TypeOf<Member>>...>(separate_copy(values)...);
      const std::array<void*, sizeof...(Member)> addresses{std::addressof(copies)...};
      construct_with<T, Stored<TypeOf<Member>>...>(memory, addresses.data(), extended);
      T* object = static_cast<T*>(memory);
      ((stored(PointerTo<typename[:parent_of(Member):]>(object)->[:Member:]) = std::move(values)),
       ...);
    };
    call_with<Stored<TypeOf<Member>>...>(work, arguments);
  }
};

template <class T, info... Member>
inline constexpr ConstructThenSet<T, Member...> construct_then_set{{{stored_name(Member)...}}};

template <info... Member>
inline constexpr auto construct_from_item = IronpickleWords::construct_from(stored_name(Member)...);

template <class T, info... Member>
inline constexpr bool takes_members =
    std::is_abstract_v<T> || Constructible<T, Stored<TypeOf<Member>>...>;

template <class T>
inline constexpr Kind kind_as_stored = kind_of<Stored<T>>();

/// It assumes so of a class whose members it cannot list, unless that is plain bytes.
consteval bool copy_may_share(info type, Entities& seen) {
  if (!is_class_type(type) || std::ranges::contains(seen, type)) return is_pointer_type(type);
  seen.push_back(type);
  const auto shares = [&](info part) { return is_type(part) && copy_may_share(bare(part), seen); };
  if (satisfies(^^Found, type))
    return std::ranges::any_of(subobjects_of(type, all_access), shares, std::meta::type_of);
  const Kind kind = extract<Kind>(instance_of(^^kind_as_stored, type));
  if (kind >= Kind::sequence && kind <= Kind::variant && has_template_arguments(type))
    return std::ranges::any_of(template_arguments_of(type), shares);
  return kind != Kind::string && kind != Kind::path && !is_empty_type(type) &&
         !is_trivially_copyable_type(type);
}

/// The data members of a class and of its reflected bases, with its own last.
consteval Entities all_data_members(info type) {
  Entities members;
  for (const info base : bases_of(type, all_access)) {
    if (!is_transient(base) && satisfies(^^Reflected, type_of(base)) &&
        satisfies(^^Declared, type_of(base)))
      members.append_range(all_data_members(type_of(base)));
  }
  members.append_range(nonstatic_data_members_of(type, all_access));
  return members;
}

consteval bool is_field(info member) { return role_of(parent_of(member), member) == Role::field; }

/// So `size`, `size_`, `_size` and `m_size` are alike.
consteval std::string_view stem_of(info entity) {
  std::string_view name = has_identifier(entity) ? identifier_of(entity) : "";
  if (name.starts_with("m_")) name.remove_prefix(2);
  if (name.starts_with('_')) name.remove_prefix(1);
  if (name.ends_with('_')) name.remove_suffix(1);
  return name;
}

/// A transient member may point into the memory that setting another would free.
consteval bool can_set_again(info member, const Entities& members) {
  const info type = remove_cv(type_of(member));
  Entities seen;
  const auto has_its_name = [&](info other) {
    return is_field(other) && std::string_view(stored_name(other)) == stored_name(member);
  };
  return std::ranges::count_if(members, has_its_name) == 1 && is_copy_constructible_type(type) &&
         is_nothrow_move_assignable_type(type) &&
         (type == (^^Tensor) || !copy_may_share(type, seen)) &&
         (is_trivially_copyable_type(type) || std::ranges::none_of(members, is_transient));
}

/// The member for each parameter. It is empty if one has none.
consteval Entities members_for(const Entities& parameters, const Entities& members) {
  Entities passed;
  for (const info parameter : parameters) {
    const auto found = std::ranges::find_if(members, [&](info member) {
      return is_field(member) && stem_of(member) == stem_of(parameter);
    });
    if (found == members.end() || std::ranges::contains(passed, *found) ||
        !is_convertible_type(remove_cv(type_of(*found)), type_of(parameter)) ||
        !can_set_again(*found, members))
      return {};
    passed.push_back(*found);
  }
  return passed;
}

/// The members of an aggregate, up to the last that must be given a value.
consteval Entities needed_members(info type) {
  Entities members = nonstatic_data_members_of(type, all_access);
  while (!members.empty() && !is_const_type(type_of(members.back())) &&
         is_default_constructible_type(type_of(members.back())))
    members.pop_back();
  return members;
}

consteval bool can_be_given(info aggregate, const Entities& members) {
  return !members.empty() && bases_of(aggregate, all_access).empty() &&
         std::ranges::all_of(members, is_field) &&
         satisfies(^^takes_members, as_arguments({aggregate}, members));
}

template <info... Member>
inline constexpr auto init_from_members =
    CallWords::init<Stored<TypeOf<Member>>...>(stored_name(Member)...);

template <class T>
concept MadeByBraces = std::is_aggregate_v<T> && requires { T{}; };

/// Python cannot make such an aggregate first and assign its fields then, so it gets constructors.
/// A load uses one only if it must, since no cycle can pass through the arguments.
consteval Entities aggregate_items(info type) {
  const Entities needed = needed_members(type);
  if (!can_be_given(type, needed)) return {};
  Entities items;
  for (Entities given = nonstatic_data_members_of(type, all_access); given.size() >= needed.size();
       given.pop_back()) {
    if (can_be_given(type, given))
      items.push_back(substitute(^^init_from_members, as_arguments({}, given)));
  }
  if (!satisfies(^^Constructible, type) && !satisfies(^^MadeByBraces, type))
    items.push_back(substitute(^^construct_from_item, as_arguments({}, needed)));
  return items;
}

/// The object behind a Python subclass of an abstract class is made by one of its constructors.
consteval bool has_default_constructor(info type) {
  if (!is_abstract_type(type)) return satisfies(^^Constructible, type);
  return std::ranges::any_of(members_of(type, all_access), [](info member) {
    return is_default_constructor(member) && !is_deleted(member);
  });
}

/// There is no `construct_from` among them if none is needed, or if there is no exact way.
consteval Entities loading_items(info type) {
  if (is_aggregate_type(type)) return aggregate_items(type);
  if (has_default_constructor(type)) return {};
  const Entities members = all_data_members(type);
  for (const info constructor : constructors_of(type)) {
    for (const Entities& parameters : parameter_lists(constructor)) {
      const Entities passed = members_for(parameters, members);
      if (!passed.empty() && satisfies(^^takes_members, as_arguments({type}, passed)))
        return {substitute(^^construct_then_set, as_arguments({type}, passed))};
    }
  }
  return {};
}

/// Makes an aggregate that `T{}` can make and `T()` cannot, as when a member is const.
template <class T>
struct EmptyBraces {
  operator T() const { return {}; }
};

}  // namespace ironpickle::detail::reflection
IRONPICKLE_END_LOCAL
