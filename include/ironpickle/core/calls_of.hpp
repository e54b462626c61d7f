// Turns a type's constructors, methods and virtuals into records.
#pragma once

#include "ironpickle/core/backward_of.hpp"
#include "ironpickle/core/extended.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class T>
struct CallsOf {
  using All = Items<T>;

  template <std::size_t I>
  struct Callee {
    static constexpr auto item = item_at<I>(All::all);
    static constexpr const char* name = item.name;
    static constexpr auto names = item.names;
    static constexpr auto function() { return item.function; }
  };

  template <std::size_t I>
  using TypesAt = decltype(signature_of(typename All::template At<I>::Function()));

  template <std::size_t I, class... Args>
  static constexpr std::array<abi::Parameter, sizeof...(Args)> parameters =
      passed_parameters(Pack<Args...>{}, item_at<I>(All::all).names);

  template <std::size_t I, class... Args>
  static constexpr abi::ConstructorRecord constructor(Pack<Args...> /*types*/) {
    static_assert(Found<T> || Constructible<T, Args...> || extensible_with<T, Args...>(),
                  "ironpickle: no constructor takes the arguments of this init or construct_from");
    return {list_of(parameters<I, Args...>), construct_with<T, Args...>};
  }

  template <std::size_t I>
  static constexpr auto record_at() {
    if constexpr (All::template At<I>::role == Role::init) {
      return constructor<I>(typename TypesAt<I>::Parameters{});
    } else {
      return MethodOf<T, Callee<I>, TypesAt<I>>::record;
    }
  }

  template <class Record, std::size_t... I>
  static constexpr std::array<Record, sizeof...(I)> records_at(
      std::index_sequence<I...> /*items*/) {
    return {record_at<I>()...};
  }

  static constexpr auto constructors =
      records_at<abi::ConstructorRecord>(typename All::template With<Role::init>{});
  static constexpr auto methods =
      records_at<abi::MethodRecord>(typename All::template With<Role::method>{});

  /// Constructs the default of the Nth parameter of the Ith item.
  template <std::size_t I, std::size_t N, class... Args>
  static void construct_default(void* memory) {
    using Parameter = std::tuple_element_t<N, std::tuple<Args...>>;
    using Made = std::remove_cvref_t<typename PassedArgument<Parameter>::Recorded>;
    static_assert(std::is_pointer_v<Made> || storable<Made>(),
                  "ironpickle: a parameter with a default is a pointer, or has a type that can be "
                  "saved. Declare that type, or leave the default out");
    constexpr auto value = std::get<N>(item_at<I>(All::all).given).value;
    if constexpr (IsView<Parameter> && std::is_invocable_r_v<Parameter, decltype(value)>) {
      ::new (memory) Made(View<std::remove_cvref_t<Parameter>>::own(value()));
    } else if constexpr (std::is_invocable_v<decltype(value)>) {
      ::new (memory) Made(value());
    } else if constexpr (std::is_null_pointer_v<decltype(value)> && IsView<Parameter>) {
      ::new (memory) Made();
    } else {
      ::new (memory) Made(value);
    }
  }

  template <std::size_t I, std::size_t N, class... Args>
  static constexpr auto default_at(Pack<Args...> /*types*/) {
    if constexpr (requires { std::get<N>(item_at<I>(All::all).given).value; }) {
      return std::tuple(
          abi::DefaultRecord{&record_at<I>().parameters[N], construct_default<I, N, Args...>});
    } else {
      return std::tuple<>();
    }
  }

  template <std::size_t I>
  static constexpr bool has_defaults() {
    if constexpr (requires { All::template At<I>::has_defaults; }) {
      return All::template At<I>::has_defaults;
    } else {
      return false;
    }
  }

  template <std::size_t I>
  static constexpr auto defaults_at() {
    if constexpr (has_defaults<I>()) {
      return []<std::size_t... N>(std::index_sequence<N...>) {
        return std::tuple_cat(default_at<I, N>(typename TypesAt<I>::Parameters{})...);
      }(std::make_index_sequence<item_at<I>(All::all).names.size()>{});
    } else {
      return std::tuple<>();
    }
  }

  template <std::size_t... I>
  static constexpr bool any_defaults(std::index_sequence<I...> /*items*/) {
    return (has_defaults<I>() || ...);
  }
  using EveryItem = typename All::Every;

  template <std::size_t... I>
  static constexpr auto all_defaults(std::index_sequence<I...> items) {
    if constexpr (any_defaults(decltype(items){})) {
      return std::apply([](auto... one) { return std::array{one...}; },
                        std::tuple_cat(defaults_at<I>()...));
    } else {
      return std::array<abi::DefaultRecord, 0>{};
    }
  }

  template <class Item>
  static constexpr abi::VirtualRecord virtual_record() {
    if constexpr (extensible<T>()) {
      return {Item::name, is_pure_in<T, Item>()};
    } else {
      return {Item::name, false};
    }
  }

  /// A template, so that a type with none of these compiles nothing for them.
  template <class Own, class Inherited>
  struct Rest;
  template <class... Own, class... Item>
  struct Rest<Pack<Own...>, Pack<Item...>> {
    static constexpr auto static_methods =
        records_at<abi::MethodRecord>(typename All::template With<Role::static_method>{});
    static constexpr std::array<abi::MethodRecord, sizeof...(Own)> virtual_methods{
        MethodOf<T, VirtualCallee<Own>, typename TraitsOfItem<Own>::Types>::record...};
    static constexpr std::array<abi::VirtualRecord, sizeof...(Item)> virtuals{
        virtual_record<Item>()...};
    static constexpr auto defaults = all_defaults(EveryItem{});

    static constexpr abi::CallRecords make() {
      abi::CallRecords made{.static_methods = list_of(static_methods),
                            .virtual_methods = list_of(virtual_methods),
                            .virtuals = list_of(virtuals),
                            .defaults = list_of(defaults),
                            .backward = backward_of<T>()};
      if constexpr (extensible<T>()) {
        made.extended = &ExtendedRecord<T>::record;
        made.extension_of = ExtendedRecord<T>::extension_of;
      }
      return made;
    }
    static constexpr abi::CallRecords records = make();
  };

  static constexpr const abi::CallRecords* if_any() {
    using Virtuals = decltype(all_virtuals<T>());
    if constexpr (!std::is_same_v<Virtuals, Pack<>> || All::template has<Role::static_method> ||
                  any_defaults(EveryItem{})) {
      return &Rest<OwnVirtuals<T>, Virtuals>::records;
    } else {
      return nullptr;
    }
  }
};

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
