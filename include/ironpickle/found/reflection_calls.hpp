// The constructors, methods and functions that reflection finds, as items.
//
// Reflection tells that a parameter has a default, and not its value. So each shorter list of
// arguments is an overload of its own, in which the compiler fills in the rest.
//
// The functions that end in `_items` return reflections of variables, each of which is one item.
#pragma once

#include "ironpickle/found/calls.hpp"
#include "ironpickle/found/reflection_scope.hpp"

IRONPICKLE_BEGIN_LOCAL
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
namespace ironpickle::detail::reflection {

template <info Entity>
using TypeOf = [:type_of(Entity):];

/// A parameter has none if its declarations disagree.
template <info Parameter>
inline constexpr const char* parameter_name =
    has_identifier(Parameter) ? std::define_static_string(identifier_of(Parameter)) : nullptr;

consteval Entities as_arguments(Entities first, const Entities& constants) {
  for (const info constant : constants) first.push_back(reflect_constant(constant));
  return first;
}

/// A standard container of a class that is only declared could not even be destroyed.
consteval bool is_defined(info type) {
  if (!is_class_type(type)) return true;
  if (has_template_arguments(type) && is_library(type)) {
    for (const info argument : template_arguments_of(type)) {
      if (is_type(argument) && !is_defined(bare(argument))) return false;
    }
  }
  return is_complete_type(type);
}

consteval bool can_pass(info type) {
  const info value = remove_cvref(type);
  if (is_function_type(value) || is_volatile_type(remove_reference(type))) return false;
  if (is_lvalue_reference_type(type)) return !has_template_arguments(value) || is_defined(value);
  return is_defined(value) && is_move_constructible_type(value);
}

consteval bool can_call(info function) {
  // Nothing else tells a consteval function, which has no address.
  return !is_deleted(function) && !is_vararg_function(function) && !is_transient(function) &&
         !display_string_of(function).contains("consteval ");
}

/// All its parameters, and then each shorter list that their defaults allow.
consteval std::vector<Entities> parameter_lists(info function) {
  Entities parameters = parameters_of(function);
  std::erase_if(parameters, std::meta::is_explicit_object_parameter);
  std::vector<Entities> lists;
  for (;; parameters.pop_back()) {
    if (std::ranges::all_of(parameters, can_pass, std::meta::type_of)) lists.push_back(parameters);
    if (parameters.empty() || !has_default_argument(parameters.back())) return lists;
  }
}

/// Whether a type is an instance of a template, or lies inside one.
consteval bool is_templated(info type) {
  return is_type(type) && (has_template_arguments(type) || is_templated(parent_of(type)));
}

/// C++ would instantiate each function that we name, and those of a template need not compile for
/// every argument. So an instance has functions only if a macro names it.
consteval bool shows_functions(info type) { return !is_templated(type) || is_marked(type); }

/// A class that has none with parameters may have inherited those of a base.
consteval Entities constructors_of(info type) {
  Entities found;
  for (const info member : members_of(type, all_access)) {
    if (is_constructor(member) && !is_copy_constructor(member) && !is_move_constructor(member) &&
        can_call(member) && !parameters_of(member).empty() &&
        (is_public(member) || (is_protected(member) && is_abstract_type(type))))
      found.push_back(member);
  }
  if (!found.empty() || is_aggregate_type(type) || is_abstract_type(type)) return found;
  for (const info base : bases_of(type, all_access)) {
    if (!is_templated(type_of(base)) || satisfies(^^Found, type_of(base)))
      found.append_range(constructors_of(type_of(base)));
  }
  return found;
}

template <class T, info... Parameter>
inline constexpr bool takes = std::is_abstract_v<T> || Constructible<T, TypeOf<Parameter>...>;

template <info... Parameter>
inline constexpr auto init_item =
    CallWords::init<TypeOf<Parameter>...>(parameter_name<Parameter>...);

consteval Entities constructor_items(info type) {
  Entities items;
  for (const info constructor : constructors_of(type)) {
    for (const Entities& parameters : parameter_lists(constructor)) {
      if (!parameters.empty() && satisfies(^^takes, as_arguments({type}, parameters)))
        items.push_back(substitute(^^init_item, as_arguments({}, parameters)));
    }
  }
  return items;
}

template <info Function>
struct Call {
  template <class Self, class... Args>
  auto operator()(Self& self, Args&&... args) const
      -> decltype(self.[:Function:](std::forward<Args>(args)...)) {
    return self.[:Function:](std::forward<Args>(args)...);
  }
};
template <info Function>
  requires(!is_class_member(Function) || is_static_member(Function))
struct Call<Function> {
  template <class Self, class... Args>
  auto operator()(Self& /*unused*/, Args&&... args) const
      -> decltype([:Function:](std::forward<Args>(args)...)) {
    return [:Function:](std::forward<Args>(args)...);
  }
};

/// `Self` is void for a function that takes no object.
template <class Self, const char* Name, info Function, info... Parameter>
consteval auto make_call_item() {
  if constexpr (is_virtual(Function) && parameters_of(Function).size() == sizeof...(Parameter) &&
                requires { signature_of(&[:Function:]); }) {
    // The pointer tells the function's place in the vtable, by which two builds are compared.
    return CallWords::method(Name, &[:Function:], parameter_name<Parameter>...);
  } else {
    constexpr bool is_const =
        std::is_invocable_v<Call<Function>, std::add_lvalue_reference_t<const Self>,
                            TypeOf<Parameter>...>;
    using Object = std::conditional_t<is_const && !std::is_void_v<Self>, const Self, Self>;
    return FoundCalls::method<0, Object>(Name, Call<Function>(),
                                         static_cast<void (*)(TypeOf<Parameter>...)>(nullptr),
                                         parameter_name<Parameter>...);
  }
}

template <class Self, const char* Name, info Function, info... Parameter>
inline constexpr auto call_item = make_call_item<Self, Name, Function, Parameter...>();

/// With `whole`, it leaves out the shorter lists of arguments.
consteval Entities call_items(info self, std::string_view name, info function, bool whole = false) {
  Entities items;
  const info result = return_type_of(function);
  const bool can_return = is_reference_type(result) ? can_pass(result) : is_defined(bare(result));
  if (!can_return || !can_call(function)) return items;
  for (Entities parameters : parameter_lists(function)) {
    if (whole && parameters.size() != parameters_of(function).size()) continue;
    parameters.insert(parameters.begin(), function);
    const info text = std::meta::reflect_constant(std::define_static_string(name));
    items.push_back(substitute(^^call_item, as_arguments({self, text}, parameters)));
  }
  return items;
}

/// Empty for a member that Python cannot call by a name.
consteval std::string_view method_name(info member) {
  if (!is_function(member)) return {};
  if (has_identifier(member)) return identifier_of(member);
  const bool is_call =
      is_operator_function(member) && operator_of(member) == std::meta::operators::op_parentheses;
  return is_call ? name_in_python("operator()") : "";
}

template <class T>
consteval bool lists_virtual(std::string_view name) {
  return std::apply([&](auto... item) { return ((item.name == name) || ...); },
                    ::IronpickleVirtuals<T>::items());
}

/// Whether an IRONPICKLE_VIRTUALS of the class, or of a base, has the name.
consteval bool is_overridable(info type, std::string_view name) {
  return extract<bool (*)(std::string_view)>(instance_of(^^lists_virtual, type))(name) ||
         std::ranges::any_of(bases_of(type, all_access),
                             [&](info base) { return is_overridable(type_of(base), name); });
}

/// The members of a class, and then those of each base that is the user's.
consteval Entities members_with_inherited(info type, std::meta::access_context access) {
  Entities members = members_of(type, all_access);
  for (const info base : bases_of(type, access)) {
    if (satisfies(^^Described, type_of(base)) && !is_library(type_of(base)))
      members.append_range(members_with_inherited(type_of(base), access));
  }
  return members;
}

/// Reflection does not show `using Base::name`, so a name has its bases' overloads too.
consteval Entities method_items(info type) {
  Entities methods;
  for (const info member :
       members_with_inherited(type, std::meta::access_context::unprivileged())) {
    const std::string_view name = method_name(member);
    if (name.empty() || !is_public(member)) continue;
    const auto is_namesake = [&](info other) { return method_name(other) == name; };
    const auto hides = [&](info other) {
      return is_namesake(other) && type_of(other) == type_of(member);
    };
    if (parent_of(member) == type ||
        (shows_functions(parent_of(member)) && std::ranges::any_of(methods, is_namesake) &&
         std::ranges::none_of(methods, hides)))
      methods.push_back(member);
  }
  Entities items;
  for (const info method : methods) {
    // `super()` passes an override only if it calls the function with all of its parameters.
    const bool whole = is_virtual(method) && is_overridable(type, method_name(method));
    items.append_range(
        call_items(is_static_member(method) ? (^^void) : type, method_name(method), method, whole));
  }
  return items;
}

/// A subclass could not override all that Python may.
consteval bool has_final_override(info type) {
  return is_polymorphic_type(type) &&
         std::ranges::any_of(members_with_inherited(type, all_access), [&](info member) {
           return is_final(member) && is_function(member) &&
                  is_overridable(type, method_name(member));
         });
}

}  // namespace ironpickle::detail::reflection
IRONPICKLE_END_LOCAL
