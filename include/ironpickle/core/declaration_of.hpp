// Turns the items of IRONPICKLE_TYPE into the plain records that the library reads.
#pragma once

#include <functional>
#include <string_view>

#include "ironpickle/core/calls_of.hpp"
#include "ironpickle/core/coverage.hpp"
#include "ironpickle/core/edit_calls.hpp"
#include "ironpickle/core/value_calls.hpp"
#include "ironpickle/reflect/layout_of.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

/// The compiler's note on this error shows the field, as `Field`.
template <auto Field, bool Storable, bool Writable, bool Once>
struct CheckField {
  static_assert(
      Storable,
      "ironpickle cannot save the type of this Field. Declare that type with IRONPICKLE_TYPE, "
      "give it a cereal serialize function or an ip::Adapter (ironpickle/eigen.hpp has Eigen's), "
      "or leave the field out");
  static_assert(Writable,
                "ironpickle cannot load this const Field. Name it in construct_from(...)");
  static_assert(Once,
                "ironpickle: this Field is named twice, here or in a base's declaration. Name each "
                "member once");
};

/// The compiler's note on this error shows what the getter returns, as `Value`.
template <class Value, bool Storable, bool Writable>
struct CheckProperty {
  static_assert(Storable,
                "ironpickle cannot save the Value that a property's getter returns. Return a type "
                "that a field could have, such as std::string in place of a view");
  static_assert(Writable,
                "ironpickle cannot load a property that has no setter. Give it one, or name it in "
                "construct_from(...)");
};

/// The compiler's note on this error shows the class, as `Type`, and its `Base`.
template <class Type, class... Base>
struct CheckBase {
  static_assert(sizeof...(Base) == 0,
                "ironpickle would lose this Base of Type. Declare it, and add base<Base>() to "
                "Type's IRONPICKLE_TYPE; or add transient<Base>() to leave it out");
};

/// Whether a T holds by value a found class that has a transient member.
template <class T, int Depth = 4>
constexpr bool holds_transient() {
  if constexpr (Pointer<T> || Depth == 0) {
    return false;
  } else if constexpr (!KindIs<T, Kind::structure>) {
    return
        []<class... P>(Pack<P...>) { return (holds_transient<P, Depth>() || ...); }(PartsOf<T>{});
  } else {
    return []<class... B, std::size_t... F>(Pack<B...>, std::index_sequence<F...>) {
      return (Found<T> && Items<T>::template has<Role::transient_member>) ||
             (holds_transient<B, Depth>() || ...) ||
             (holds_transient<MemberAt<T, F>, Depth - 1>() || ...);
    }(NamedBases<T>{}, typename Items<T>::template With<Role::field>{});
  }
}

template <class T>
struct DeclarationOf {
  using All = Items<T>;

  template <std::size_t I>
  static constexpr typename All::template At<I> item = item_at<I>(All::all);

  template <Role R>
  static constexpr typename All::template At<All::template positions<R>[0]> only =
      item<All::template positions<R>[0]>;

  /// Finds the field of `Class` that has the Nth name in `construct_from`. Returns a Pack of its
  /// type, or an empty Pack.
  template <std::size_t N, class Class>
  static constexpr auto find_member() {
    using Its = Items<Class>;
    return []<std::size_t... B, std::size_t... F>(std::index_sequence<B...>,
                                                  std::index_sequence<F...>) {
      return ((Pack<>{} | ... | find_member<N, typename Its::template At<B>::Base>()) | ... |
              std::conditional_t<std::string_view(item_at<F>(Its::all).name) ==
                                     only<Role::construct_from>.names[N],
                                 Pack<ValueAt<Class, F>>, Pack<>>{});
    }(typename Its::template With<Role::base>{}, typename Its::template With<Role::saved>{});
  }

  template <class... Member>
  static auto sole_member(Pack<Member...> /*found*/) {
    static_assert(sizeof...(Member) == 1,
                  "ironpickle: construct_from names a field that is not declared");
    return static_cast<std::tuple_element_t<0, std::tuple<Member..., int>>*>(nullptr);
  }

  static constexpr bool is_constructor_field(std::string_view name) {
    if constexpr (All::template has<Role::construct_from>) {
      for (const char* passed : only<Role::construct_from>.names) {
        if (passed == name) return true;
      }
    }
    return false;
  }

  template <std::size_t I>
  static constexpr bool is_const = std::is_const_v<typename All::template At<I>::Member>;

  /// The checks are here since an error in a constant expression would bring others after it.
  template <std::size_t I>
  static void* locate(void* object) {
    constexpr bool writable =
        !is_const<I> || Found<T> || std::is_abstract_v<T> || is_constructor_field(item<I>.name);
    using Check = CheckField<(item<I>.member), storable<MemberAt<T, I>>(), writable,
                             !is_repeated<T>(item<I>.member, I)>;
    static_assert(sizeof(Check) != 0);
    return std::addressof(stored(static_cast<T*>(object)->*item<I>.member));
  }

  template <std::size_t I>
  static void* locate_property(void* object) {
    constexpr bool writable = PropertyConversion<T, I>::has_setter || std::is_abstract_v<T> ||
                              is_constructor_field(item<I>.name);
    static_assert(sizeof(CheckProperty<ValueAt<T, I>, storable<ValueAt<T, I>>(), writable>) != 0);
    return object;
  }

  template <std::size_t I>
  static constexpr abi::FieldRecord field() {
    if constexpr (is_property<MemberAt<T, I>>) {
      return {item<I>.name, list_of(item<I>.earlier_names), record_or_none<MemberAt<T, I>>(),
              locate_property<I>, !PropertyConversion<T, I>::has_setter};
    } else {
      return {item<I>.name, list_of(item<I>.earlier_names), record_or_none<MemberAt<T, I>>(),
              locate<I>, is_const<I>};
    }
  }

  template <class B, class... Listed>
  static void* upcast(void* object) {
    static_assert((int{std::is_same_v<B, Listed>} + ...) == 1,
                  "ironpickle: the base B is named twice. Name each base once");
    return PointerTo<B>(static_cast<T*>(object));
  }

  template <class B, class... Listed>
  static constexpr abi::BaseRecord base(Pack<Listed...> /*bases*/) {
    return {record_of<B>, upcast<B, Listed...>, InheritsVirtually<T, B>};
  }

  static constexpr bool has_default =
      std::is_class_v<T> && (Constructible<T> || extensible_with<T>());

  /// The item does more than call a constructor, so it serves only loads.
  static constexpr bool has_own_rebuild() {
    if constexpr (All::template has<Role::construct_from>) {
      return requires { only<Role::construct_from>.construct; };
    } else {
      return false;
    }
  }

  static constexpr abi::ConstructorRecord make_rebuild() {
    if constexpr (All::template has<Role::construct_from>) {
      static_assert(All::template positions<Role::construct_from>.size() == 1,
                    "ironpickle: a load calls one constructor, so give construct_from once");
      abi::ConstructorRecord made = []<std::size_t... N>(std::index_sequence<N...>) {
        return CallsOf<T>::template constructor<All::template positions<Role::construct_from>[0]>(
            Pack<std::remove_pointer_t<decltype(sole_member(find_member<N, T>()))>...>{});
      }(std::make_index_sequence<only<Role::construct_from>.names.size()>{});
      if constexpr (has_own_rebuild()) made.construct = only<Role::construct_from>.construct;
      return made;
    } else if constexpr (has_default) {
      return {{}, construct_with<T>};
    } else if constexpr (GivenBlank<T>) {
      return {{}, [](void* memory, void* const* /*arguments*/, bool extended) {
                auto blank = Description<T>::blank();
                void* argument = &blank;
                construct_with<T, decltype(blank)>(memory, &argument, extended);
              }};
    } else {
      return {};
    }
  }

  template <class Record, Role R, class Make>
  static constexpr auto collect(Make make) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return std::array<Record, sizeof...(I)>{make(std::integral_constant<std::size_t, I>{})...};
    }(typename All::template With<R>{});
  }

  static constexpr auto earlier_names =
      collect<const char*, Role::earlier_name>([](auto i) { return item<i()>.name; });
  static constexpr auto bases = collect<abi::BaseRecord, Role::base>(
      [](auto i) { return base<typename All::template At<i()>::Base>(NamedBases<T>{}); });
  static constexpr auto fields =
      collect<abi::FieldRecord, Role::saved>([](auto i) { return field<i()>(); });
  static constexpr auto edits = collect<const abi::EditCalls*, Role::saved>(
      [](auto i) { return edit_calls_of<MemberAt<T, i()>>(); });
  static constexpr auto enumerators = collect<abi::Enumerator, Role::enumerator>(
      [](auto i) { return abi::Enumerator{item<i()>.name, enumerator_bits<T>(item<i()>.value)}; });
  template <class Part = abi::Unsaved>
  static constexpr auto unsaved =
      collect<Part, Role::unsaved>([](auto i) { return item<i()>.part; });
  static constexpr abi::ConstructorRecord rebuild = make_rebuild();

  template <std::size_t... B>
  static constexpr void check_bases(std::index_sequence<B...> /*listed*/) {
    constexpr bool are_declared = (Declared<typename All::template At<B>::Base> && ...);
    static_assert(are_declared, "ironpickle: declare each base with IRONPICKLE_TYPE first");
    constexpr bool has_layer =
        !std::is_base_of_v<Layer, T> || std::is_same_v<Layer, T> ||
        (std::is_base_of_v<Layer, typename All::template At<B>::Base> || ...);
    static_assert(has_layer,
                  "ironpickle: this type is a layer, so its declaration needs base<...>()");
    static_assert([]<class... Left>(Pack<Left...>) { return (std::is_base_of_v<Left, T> && ...); }(
                      NamedBases<T, Role::transient_base>{}),
                  "ironpickle: transient<B>() takes a base. For a member, write transient(&T::m)");
    if constexpr (are_declared && has_layer && std::is_class_v<T>)
      static_assert(sizeof(*check_of(forgotten_base<T>())) != 0);
  }

  template <class... Base>
  static CheckBase<T, Base...>* check_of(Pack<Base...> /*forgotten*/);

  template <std::size_t... I, class... Args>
  static void run_hooks(std::index_sequence<I...> /*hooks*/, void* object, Args&... args) {
    (static_cast<void>(std::invoke(item<I>.value, *static_cast<T*>(object), args...)), ...);
  }

  static constexpr abi::Declaration make() {
    if constexpr (!Found<T>) check_bases(typename All::template With<Role::base>{});
    abi::Declaration made{.name = Description<T>::type_name,
                          .earlier_names = list_of(earlier_names),
                          .bases = list_of(bases),
                          .fields = list_of(fields),
                          .enumerators = list_of(enumerators),
                          .constructors = list_of(CallsOf<T>::constructors),
                          .methods = list_of(CallsOf<T>::methods),
                          .coverage = coverage_of<T>(),
                          .edits = edits.data(),
                          .calls = CallsOf<T>::if_any()};
    if constexpr (All::template has<Role::construct_from> || has_default) {
      made.rebuild = &rebuild;
      if constexpr (has_own_rebuild()) made.unfinished_fields = "";
    } else if constexpr (GivenBlank<T>) {
      made.rebuild = &rebuild;
      // A reflected aggregate is made whole, by `T{}`.
      if constexpr (requires { T::ironpickle_unfinished; })
        made.unfinished_fields = T::ironpickle_unfinished;
    }
    if constexpr (All::template has<Role::unsaved>) made.unsaved = list_of(unsaved<>);
    if constexpr (Found<T>) {
      if constexpr (holds_transient<T>() && can_copy<T>()) {
        made.copy = [](void* memory, const void* source) {
          ::new (memory) T(*static_cast<const T*>(source));
        };
      }
    }
    if constexpr (Declared<T>) made.layout = layout_if_polymorphic<T>();
    if constexpr (All::template has<Role::after_load>) {
      made.after_load = [](void* object) {
        run_hooks(typename All::template With<Role::after_load>{}, object);
      };
    }
    if constexpr (All::template has<Role::migrate>) {
      made.migrate = [](void* object, StoredFields& old) {
        run_hooks(typename All::template With<Role::migrate>{}, object, old);
      };
    }
    if constexpr (extensible<T>()) made.extended_type = &typeid(Extended<T>);
    return made;
  }

  static constexpr abi::Declaration declaration = make();
};

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
